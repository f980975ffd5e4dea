"""Blob folders that no row owns: not yet, or no longer.

A folder is listed here before it is written, and struck off in the transaction that gives it an owner. The
transaction that deletes an owner lists it again. So whatever a crash leaves is on the list, and the sweep deletes
nothing else: a wrong or restored database cannot make it destroy blobs that it merely does not know.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from lossforge.errors import LossforgeError, Unavailable
from lossforge.schemas.jobs import ACTIVE_STATES
from lossforge.store.blobs import Blobs
from lossforge.store.database import Database, upsert
from lossforge.store.schema import Now, jobs, loose_blobs

_WRITE_SECONDS = 6 * 3600


class LooseBlobs:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs

    @contextmanager
    def writing(self, folder: str) -> Iterator[None]:
        """Wrap the writing of a folder and the transaction that adopts it."""
        with self._database.write() as connection:
            let_go(connection, folder, seconds=_WRITE_SECONDS)
        try:
            yield
        except Exception as error:
            with suppress(LossforgeError, OSError):
                # A store that has just hung would hang again, so it is left to the next sweep.
                if self._give_up(folder) and not isinstance(error, Unavailable):
                    self._delete(folder)
            raise

    def sweep(self) -> None:
        needed = sa.exists().where(jobs.c.id == loose_blobs.c.job, jobs.c.state.in_(ACTIVE_STATES))
        for row in self._database.rows(sa.select(loose_blobs).where(loose_blobs.c.keep_until <= Now(), ~needed)):
            self._delete(row["folder"])

    def _give_up(self, folder: str) -> bool:
        """Whether it is still on the list: a commit can succeed although its answer was lost. This waits for one."""
        due_now = loose_blobs.update().where(loose_blobs.c.folder == folder).values(keep_until=0)
        with self._database.write() as connection:
            return bool(connection.execute(due_now).rowcount)

    def _delete(self, folder: str) -> None:
        self._blobs.delete(folder)
        with self._database.write() as connection:
            connection.execute(loose_blobs.delete().where(loose_blobs.c.folder == folder))


def let_go(connection: sa.Connection, folder: str, *, seconds: float = 0, job: str | None = None) -> None:
    """Have `folder` swept once `seconds` have passed and `job` has ended."""
    terms = {"keep_until": Now() + seconds if seconds else 0, "job": job}
    upsert(connection, loose_blobs, {"folder": folder, **terms}, terms)


def adopt(connection: sa.Connection, folder: str) -> None:
    out_of_reach = sa.or_(loose_blobs.c.job.is_not(None), loose_blobs.c.keep_until > Now() + 60)
    if not connection.execute(loose_blobs.delete().where(loose_blobs.c.folder == folder, out_of_reach)).rowcount:
        raise Unavailable("Storing the file took so long that it was given up. Send it again.")
