"""Formulas that users have saved under a name."""

from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError

from lossforge.errors import Conflict, NotFound
from lossforge.schemas.losses import LossInfo, SavedLoss
from lossforge.store.database import Database
from lossforge.store.near import names_near
from lossforge.store.schema import losses

# The member of a definition that holds what was derived from it, so that a list derives nothing.
_INFO = "info"


class Losses:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, loss: SavedLoss, by: str, info: LossInfo | None = None) -> None:
        """Saving the same definition again changes nothing."""
        with self._database.write(lock=f"loss {loss.name}") as connection:
            earlier = _find(connection, loss.name)
            if earlier is None:
                definition = {**dict(loss), _INFO: info}
                connection.execute(losses.insert().values(name=loss.name, definition=definition, created_by=by))
            elif earlier != loss:
                raise Conflict(f"Another loss is saved as {loss.name!r}. Delete it, or choose a new name.", "name")

    def set_info(self, loss: SavedLoss, info: LossInfo) -> None:
        """Unless the loss has been deleted or replaced meanwhile."""
        with self._database.write(lock=f"loss {loss.name}") as connection:
            if _find(connection, loss.name) == loss:
                definition = {**dict(loss), _INFO: info}
                connection.execute(losses.update().where(losses.c.name == loss.name).values(definition=definition))

    def find(self, name: str) -> SavedLoss | None:
        with self._database.read() as connection:
            return _find(connection, name)

    def infos(self, name: str | None = None) -> list[LossInfo | SavedLoss]:
        """Of every loss, or of the one named. A loss that has none in today's form comes as it was saved."""
        query = sa.select(losses.c.definition).order_by(losses.c.name)
        rows = self._database.rows(query if name is None else query.where(losses.c.name == name))
        return [_info(row["definition"]) for row in rows]

    def near(self, name: str) -> list[str]:
        with self._database.read() as connection:
            return names_near(connection, losses.c.name, name)

    def delete(self, name: str) -> None:
        with self._database.write() as connection:
            if not connection.execute(losses.delete().where(losses.c.name == name)).rowcount:
                raise NotFound(f"No loss is saved as {name[:100]!r}. GET /v1/losses lists them.")


def _find(connection: sa.Connection, name: str) -> SavedLoss | None:
    definition = connection.scalar(sa.select(losses.c.definition).where(losses.c.name == name))
    return None if definition is None else _saved(definition)


def _saved(definition: dict[str, Any]) -> SavedLoss:
    return SavedLoss.model_validate({name: value for name, value in definition.items() if name != _INFO})


def _info(definition: dict[str, Any]) -> LossInfo | SavedLoss:
    with suppress(KeyError, ValidationError):
        return LossInfo.model_validate(definition[_INFO])
    return _saved(definition)
