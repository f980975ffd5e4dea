"""Formulas that users have saved under a name."""

import sqlalchemy as sa

from lossforge.errors import Conflict, NotFound
from lossforge.schemas.losses import SavedLoss
from lossforge.store.database import Database
from lossforge.store.schema import losses


class Losses:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, loss: SavedLoss, by: str) -> None:
        """Saving the same definition again changes nothing."""
        with self._database.write(lock=f"loss {loss.name}") as connection:
            earlier = connection.scalar(sa.select(losses.c.definition).where(losses.c.name == loss.name))
            if earlier is None:
                connection.execute(losses.insert().values(name=loss.name, definition=loss, created_by=by))
            elif SavedLoss.model_validate(earlier) != loss:
                raise Conflict(f"Another loss is saved as {loss.name!r}. Delete it, or choose a new name.", "name")

    def find(self, name: str) -> SavedLoss | None:
        row = self._database.row(sa.select(losses).where(losses.c.name == name))
        return SavedLoss.model_validate(row["definition"]) if row else None

    def all(self) -> list[SavedLoss]:
        rows = self._database.rows(sa.select(losses).order_by(losses.c.name))
        return [SavedLoss.model_validate(row["definition"]) for row in rows]

    def delete(self, name: str) -> None:
        with self._database.write() as connection:
            if not connection.execute(losses.delete().where(losses.c.name == name)).rowcount:
                raise NotFound(f"No loss is saved as {name[:100]!r}. GET /v1/losses lists them.")
