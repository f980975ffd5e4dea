"""The checks of a start-up, for faults that would otherwise show only at the first upload or job.

Their messages name hosts and users, so they are for operators and never reach a caller.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import sqlalchemy as sa

from lossforge.errors import Misconfigured, Unavailable
from lossforge.runtime import logs
from lossforge.settings import Settings
from lossforge.store.blobs import open_blobs
from lossforge.store.database import Database, drivers_words
from lossforge.store.migrate import migrate
from lossforge.store.permissions import require_writable
from lossforge.store.queue import open_queue


def set_up_store(settings: Settings) -> None:
    """Migrate, or raise an error that names what is wrong."""
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    require_writable(settings.scratch_dir if settings.scratch_dir.exists() else settings.data_dir)
    _set_up_database(Database(settings))
    try:
        open_blobs(settings).check_writable()
    except Misconfigured:
        raise
    except Unavailable as error:
        logs.note("the blob store is not answering; starting without it", logging.WARNING, error)
    open_queue(settings).reachable()  # It logs why not.


def _set_up_database(database: Database) -> None:
    try:
        migrate(database, partial(_explaining, database))
        with _explaining(database, "write to"):
            database.check_writable()
    finally:
        database.engine.dispose()


@contextmanager
def _explaining(database: Database, step: str) -> Iterator[None]:
    try:
        yield
    except (Unavailable, sa.exc.DBAPIError) as error:
        failed = error if isinstance(error, sa.exc.DBAPIError) else error.__cause__
        if not isinstance(failed, sa.exc.DBAPIError):
            raise
        raise Misconfigured(f"Cannot {step} the database {database.name}: {drivers_words(failed)}.") from None
