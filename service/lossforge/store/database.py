"""Connections and transactions, alike on SQLite and PostgreSQL."""

import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

import msgspec
import sqlalchemy as sa
from pydantic_core import to_json
from sqlalchemy.dialects import postgresql, sqlite

from lossforge.errors import Conflict, InvalidInput, StorageFull, Unavailable, disk_is_full
from lossforge.schemas.pages import Page
from lossforge.settings import Settings

Item = TypeVar("Item")
Row = sa.RowMapping

_WAIT_SECONDS = 20
_OPTIONS: dict[str, Any] = {
    "json_serializer": lambda value: to_json(value, inf_nan_mode="null").decode(),
    "json_deserializer": msgspec.json.decode,
    "hide_parameters": True,
    "pool_size": 5,
    "max_overflow": 10,
    "pool_timeout": _WAIT_SECONDS,
    "pool_use_lifo": True,
}


class Database:
    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = _sqlite(url) if self.is_sqlite else _postgresql(url, settings.lease_seconds)
        # SQLite's waiting writers sleep and retry; a lock hands over at once, at least within this process.
        self._turn: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with _translated(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self, lock: str | None = None) -> Iterator[sa.Connection]:
        """A transaction. Those that name the same `lock` run one after another, as all do on SQLite."""
        with _translated(), self._turn, self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif lock is not None:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(ascii(lock).encode()))))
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


def upsert(connection: sa.Connection, table: sa.Table, values: dict[str, Any], changes: dict[str, Any]) -> Row:
    """Insert `values`, or make `changes` to the row that has the same primary key."""
    insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table).values(values)
    statement = insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes).returning(table)
    row: Row = connection.execute(statement).mappings().one()
    return row


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except sa.exc.IntegrityError as error:
        raise Conflict("Another request changed what this one depends on at the same moment. Try again.") from error
    except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError, sa.exc.TimeoutError) as error:
        if disk_is_full(error):
            raise StorageFull() from error
        raise Unavailable("The database is not answering, or cannot be written. Try again shortly.") from error


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        path = settings.data_dir / "lossforge.db"
        if not path.exists():
            path.touch(mode=0o600)  # SQLite would let every user of the machine read it.
        return sa.URL.create("sqlite", database=str(path))
    scheme = settings.database_url.partition("://")[0].partition("+")[0]
    if scheme not in ("sqlite", "postgres", "postgresql") or "://" not in settings.database_url:
        raise InvalidInput("LOSSFORGE_DATABASE_URL must start with postgresql:// or sqlite:///.")
    return sa.make_url(settings.database_url).set(drivername="sqlite" if scheme == "sqlite" else "postgresql+psycopg")


def _sqlite(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(url, connect_args={"timeout": _WAIT_SECONDS, "isolation_level": None}, **_OPTIONS)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        # A short log soon reaches its size and is then reused, so most writes still succeed on a full disk.
        connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 200")
        for tries_left in reversed(range(100)):
            try:
                connection.execute("PRAGMA journal_mode = WAL").close()
                return
            except sqlite3.OperationalError as error:
                # Processes that create the file together collide here, and SQLite does not wait on this one lock.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not tries_left:
                    raise
                time.sleep(0.05)

    return engine


def _postgresql(url: sa.URL, lease_seconds: float) -> sa.Engine:
    timeouts = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 10, "keepalives_interval": 3}
    try:
        engine = sa.create_engine(url, pool_pre_ping=True, connect_args=timeouts, **_OPTIONS)
    except ImportError:
        raise InvalidInput("PostgreSQL needs a driver: pip install 'lossforge[postgres]'.") from None

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        # A process frozen in the middle of a transaction would otherwise hold its job's row for ever.
        connection.execute(f"SET idle_in_transaction_session_timeout = {int(lease_seconds * 1000)}")
        connection.commit()

    return engine
