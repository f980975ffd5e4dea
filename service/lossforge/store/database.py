"""Connections and transactions, alike on SQLite and PostgreSQL."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from time import monotonic
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from lossforge.errors import Conflict, Misconfigured, StorageFull, Unavailable, disk_is_full
from lossforge.schemas.pages import Page
from lossforge.settings import Settings
from lossforge.store.engines import open_engine

Item = TypeVar("Item")
Row = sa.RowMapping

_AWAY = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError, sa.exc.TimeoutError)


class Database:
    def __init__(self, settings: Settings) -> None:
        self._kind = open_engine(settings)
        self.engine, self.name = self._kind.engine, self._kind.name
        # SQLite's waiting writers sleep and retry; a lock hands over at once, at least within this process.
        self._turn: AbstractContextManager[Any] = threading.Lock() if self.engine.name == "sqlite" else nullcontext()
        self._away_since: float | None = None

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self._translated(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self, lock: str | None = None) -> Iterator[sa.Connection]:
        """A transaction. Those that name the same `lock` run one after another, as all do on SQLite."""
        with self._translated(), self._turn, self.engine.begin() as connection:
            self._kind.begin(connection, lock)
            yield connection

    @contextmanager
    def migrating(self, first: bool) -> Iterator[sa.Connection]:
        """A transaction that may take any time, as may the wait for another process's."""
        with self._translated(), self._turn, self.engine.begin() as connection:
            self._kind.prepare_migration(connection, first)
            self._kind.begin(connection, "migrate")
            yield connection

    def rows(self, query: sa.Select[Any]) -> list[Row]:
        with self.read() as connection:
            return list(connection.execute(query).mappings())

    def row(self, query: sa.Select[Any]) -> Row | None:
        return next(iter(self.rows(query)), None)

    def page(
        self,
        query: sa.Select[Any],
        key: sa.Column[Any],
        limit: int,
        cursor: str | int | None,
        build: Callable[[list[Row]], list[Item]],
        ascending: bool = False,
    ) -> Page[Item]:
        """Rows past `cursor` in the order of `key`, which stays right while rows come and go."""
        if cursor is not None:
            query = query.where(key > cursor if ascending else key < cursor)
        rows = self.rows(query.order_by(key if ascending else key.desc()).limit(limit + 1))
        return Page(items=build(rows[:limit]), next=str(rows[limit - 1][key.name]) if len(rows) > limit else None)

    def check(self) -> None:
        self.rows(sa.select(sa.column("version_num")).select_from(sa.table("alembic_version")))

    def check_writable(self) -> None:
        with self.read() as connection:
            self._kind.check_writable(connection)

    def seconds_away(self) -> float:
        """For how long every call has failed."""
        since = self._away_since
        return 0 if since is None else monotonic() - since

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.IntegrityError as error:
            raise Conflict("Another request changed what this one depends on at the same moment. Try again.") from error
        except sa.exc.SQLAlchemyError as error:
            if isinstance(error, sa.exc.DBAPIError) and error.orig and self._kind.is_lasting(error.orig):
                fault: Unavailable = Misconfigured(f"The database needs its operator: {drivers_words(error)}.")
            elif not isinstance(error, _AWAY):
                raise
            elif disk_is_full(error):
                raise StorageFull() from error
            else:
                fault = Unavailable("The database is not answering, or cannot be written. Try again shortly.")
            self._away_since = self._away_since or monotonic()
            raise fault from error
        self._away_since = None


def upsert(connection: sa.Connection, table: sa.Table, values: dict[str, Any], changes: dict[str, Any]) -> Row:
    """Insert `values`, or make `changes` to the row that has the same primary key."""
    insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table).values(values)
    statement = insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes).returning(table)
    row: Row = connection.execute(statement).mappings().one()
    return row


def drivers_words(error: sa.exc.DBAPIError) -> str:
    """The first line names the cause. The rest may quote a statement."""
    return str(error.orig).strip().partition("\n")[0].rstrip(".")
