"""SQLite, the database of one machine."""

import sqlite3
import time
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from lossforge.errors import Misconfigured
from lossforge.store.engines import OPTIONS, WAIT_SECONDS, WITHOUT_SQLITE
from lossforge.store.permissions import require_writable

_LASTING = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_READONLY)


class Sqlite:
    def __init__(self, url: sa.URL) -> None:
        if sqlite3.sqlite_version_info < (3, 35):  # The first to have RETURNING.
            raise Misconfigured(
                f"This Python has SQLite {sqlite3.sqlite_version}, and Lossforge needs 3.35 or newer. {WITHOUT_SQLITE}"
            )
        self.name = str(url.database)
        self.engine = sa.create_engine(url, connect_args={"timeout": WAIT_SECONDS, "isolation_level": None}, **OPTIONS)
        sa.event.listen(self.engine, "connect", _configure)

    def begin(self, connection: sa.Connection, lock: str | None) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def prepare_migration(self, connection: sa.Connection, first: bool) -> None:
        pass

    def check_writable(self, connection: sa.Connection) -> None:
        file = Path(connection.exec_driver_sql("PRAGMA database_list").all()[0].file)
        require_writable(file, file.parent)

    def is_lasting(self, error: BaseException) -> bool:
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in _LASTING


def _configure(connection: sqlite3.Connection, _: Any) -> None:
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
