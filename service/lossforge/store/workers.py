"""Which workers are alive. This informs operators; no job depends on it."""

import sqlalchemy as sa

from lossforge.store.database import Database, upsert
from lossforge.store.schema import Now, workers


class Workers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def vouch(self, id: str, seconds: float) -> None:
        """Count this worker as alive for `seconds` more."""
        with self._database.write(lock="workers") as connection:
            upsert(connection, workers, {"id": id, "alive_until": Now() + seconds}, {"alive_until": Now() + seconds})
            connection.execute(workers.delete().where(workers.c.alive_until <= Now()))

    def alive(self) -> list[str]:
        return [row["id"] for row in self._database.rows(sa.select(workers).where(workers.c.alive_until > Now()))]
