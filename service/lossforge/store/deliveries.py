"""Webhook calls still to be made. Each is written in the transaction that ends its job, so none is lost."""

from typing import NamedTuple

import sqlalchemy as sa

from lossforge.store.database import Database
from lossforge.store.schema import Now, deliveries

_DUE = sa.select(deliveries.c.id).where(deliveries.c.due_at <= Now()).order_by(deliveries.c.due_at).limit(1)


class Delivery(NamedTuple):
    id: str
    job: str
    url: str
    body: str
    tries: int


class Deliveries:
    def __init__(self, database: Database) -> None:
        self._database = database

    def take(self, seconds: float) -> Delivery | None:
        """One that is due, counted as tried and hidden from other senders for `seconds`."""
        if not self._database.row(_DUE):
            return None
        update = (
            deliveries.update()
            .where(deliveries.c.id == _DUE.with_for_update(skip_locked=True).correlate(None).scalar_subquery())
            .values(tries=deliveries.c.tries + 1, due_at=Now() + seconds)
            .returning(*(deliveries.c[name] for name in Delivery._fields))
        )
        with self._database.write() as connection:
            row = connection.execute(update).first()
        return Delivery(*row) if row else None

    def postpone(self, id: str, seconds: float) -> None:
        with self._database.write() as connection:
            connection.execute(deliveries.update().where(deliveries.c.id == id).values(due_at=Now() + seconds))

    def remove(self, id: str) -> None:
        with self._database.write() as connection:
            connection.execute(deliveries.delete().where(deliveries.c.id == id))
