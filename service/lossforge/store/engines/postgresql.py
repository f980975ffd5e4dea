"""PostgreSQL, through psycopg. That is an extra, so this is imported only where it is used."""

import zlib
from typing import Any

import psycopg
import sqlalchemy as sa

from lossforge.errors import Misconfigured
from lossforge.store.engines import OPTIONS
from lossforge.store.schema import metadata

_CONNECT_SECONDS = 3
_STATEMENT_SECONDS = 10
_CONNECTION = {
    "client_encoding": "utf8",
    "connect_timeout": _CONNECT_SECONDS,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 10,
    "keepalives_interval": 3,
}


class _Impatient(psycopg.Connection[Any]):
    """A frozen server enforces no timeout, and its kernel still answers keepalives, so the client must give up."""

    patience: float | None = _CONNECT_SECONDS

    def wait(self, *args: Any, **options: Any) -> Any:
        try:
            return super().wait(*args, **{"timeout": self.patience, **options})
        except psycopg.OperationalError:
            if self.pgconn.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
                self.close()  # The answer is still owed, so nothing else can be asked here.
            raise


class Postgresql:
    def __init__(self, url: sa.URL, lease_seconds: float) -> None:
        self.name = sa.URL.create("postgresql", url.username, None, url.host, url.port, url.database).render_as_string()
        self.engine = sa.create_engine(url, pool_pre_ping=True, connect_args=_CONNECTION, **OPTIONS)

        @sa.event.listens_for(self.engine, "do_connect")
        def connect(_dialect: Any, _record: Any, args: Any, options: Any) -> _Impatient:
            connection = _Impatient.connect(*args, **options)
            # A process frozen in the middle of a transaction would otherwise hold its job's row for ever.
            connection.execute(f"SET idle_in_transaction_session_timeout = {int(lease_seconds * 1000)}")
            connection.commit()
            return connection

        @sa.event.listens_for(self.engine, "checkout")
        def allow_for_locks(connection: _Impatient, *_: Any) -> None:
            connection.patience = lease_seconds + _STATEMENT_SECONDS

        @sa.event.listens_for(self.engine, "checkin")
        def allow_for_a_ping(connection: _Impatient | None, _: Any) -> None:
            if connection is not None:
                connection.patience = _CONNECT_SECONDS

    def begin(self, connection: sa.Connection, lock: str | None) -> None:
        if lock is not None:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(ascii(lock).encode()))))

    def prepare_migration(self, connection: sa.Connection, first: bool) -> None:
        driver: Any = connection.connection.driver_connection
        driver.patience = None
        encoding = driver.info.parameter_status("server_encoding")
        if first and encoding not in ("UTF8", "SQL_ASCII"):
            raise Misconfigured(
                f"The database {self.name} is encoded as {encoding}, which cannot hold every column's name. "
                "Create it with ENCODING 'UTF8'."
            )

    def check_writable(self, connection: sa.Connection) -> None:
        """Statements that touch no row need the same rights as any."""
        for table in metadata.tables.values():
            column = table.columns[0]
            connection.execute(table.update().values({column: column}).where(sa.false()))
            connection.execute(table.delete().where(sa.false()))

    def is_lasting(self, error: BaseException) -> bool:
        return isinstance(error, psycopg.errors.InsufficientPrivilege | psycopg.errors.UndefinedTable)
