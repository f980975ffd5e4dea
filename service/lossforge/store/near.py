"""Candidates for "Did you mean", from the index, so that a miss costs the same however many names there are."""

import sqlalchemy as sa

_EACH_SIDE = 15


def names_near(connection: sa.Connection, column: sa.Column[str], name: str) -> list[str]:
    """The names that sort next to `name`."""
    names = sa.select(column).distinct().limit(_EACH_SIDE)
    before = connection.scalars(names.where(column < name).order_by(column.desc())).all()
    return [*reversed(before), *connection.scalars(names.where(column >= name).order_by(column))]
