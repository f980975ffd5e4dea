"""Models, their immutable versions, and the aliases that point at them."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from lossforge.errors import Conflict, NotFound, suggest
from lossforge.schemas.models import ModelCard
from lossforge.schemas.pages import Page
from lossforge.schemas.versions import Alias, Model, Version, VersionSummary
from lossforge.store.database import Database, Row, upsert
from lossforge.store.loose import adopt, let_go
from lossforge.store.near import names_near
from lossforge.store.schema import Now, aliases, models, pins, versions

BUNDLE_FILE = "model.lossforge"

_MOST_HINTS = 30
_SUMMARY = [column for column in versions.c if column.name in VersionSummary.model_fields]


@dataclass(frozen=True)
class NewVersion:
    """A bundle that is already in `folder`."""

    model: str
    folder: str
    sha256: str
    bytes: int
    card: ModelCard


class StoredVersion(NamedTuple):
    model: str
    version: int
    sha256: str
    folder: str


class Models:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, new: NewVersion, by: str) -> int:
        with self._database.write() as connection:
            return register(connection, new, by, job=None)

    def resolve(self, ref: str, hint: bool = True) -> StoredVersion:
        """With `hint`, an error names models, versions or aliases that do exist."""
        return StoredVersion(**self._find(ref, *(versions.c[name] for name in StoredVersion._fields), hint=hint))

    def get(self, ref: str) -> Version:
        row = self._find(ref, *_SUMMARY, versions.c.card)
        return Version.model_validate({**row["card"], **dict(self._summaries([row])[0])})

    def page(self, limit: int, cursor: str | None = None) -> Page[Model]:
        others = versions.alias()
        newest = sa.select(sa.func.max(others.c.version)).where(others.c.model == versions.c.model).scalar_subquery()
        count = sa.select(sa.func.count()).where(others.c.model == versions.c.model).scalar_subquery()

        def build(rows: list[Row]) -> list[Model]:
            named = self._aliases(rows)
            return [
                Model(name=row["model"], versions=row["count"], aliases=named[row["model"]], latest=latest)
                for row, latest in zip(rows, self._summaries(rows), strict=True)
            ]

        query = sa.select(*_SUMMARY, count.label("count")).where(versions.c.version == newest)
        return self._database.page(query, versions.c.model, limit, cursor, build, ascending=True)

    def versions(self, name: str, limit: int, cursor: int | None = None) -> Page[VersionSummary]:
        query = sa.select(*_SUMMARY).where(versions.c.model == self.resolve(name).model)
        return self._database.page(query, versions.c.version, limit, cursor, self._summaries)

    def delete(self, ref: str) -> None:
        """A bare name means every version."""
        found = self.resolve(ref)

        def within(table: sa.Table) -> sa.ColumnElement[bool]:
            one_version = table.c.version == found.version if "@" in ref else sa.true()
            return sa.and_(table.c.model == found.model, one_version)

        with self._database.write() as connection:
            if held := connection.execute(sa.select(aliases).where(within(aliases))).first():
                raise Conflict(
                    f"The alias {held.alias!r} points at {held.model}@{held.version}. Move or delete the alias first."
                )
            if job := connection.scalar(sa.select(pins.c.job).where(within(pins))):
                raise Conflict(f"Job {job} needs this model. Cancel it, or wait until it ends.")
            deleted = connection.scalars(versions.delete().where(within(versions)).returning(versions.c.folder))
            for folder in deleted.all():
                let_go(connection, folder)

    def aliases(self, name: str) -> list[Alias]:
        query = sa.select(aliases).where(aliases.c.model == self.resolve(name).model).order_by(aliases.c.alias)
        return [Alias(**row) for row in self._database.rows(query)]

    def move_alias(self, name: str, alias: str, version: int, by: str) -> Alias:
        self.resolve(f"{name}@{version}")
        changes = {"version": version, "updated_at": Now(), "updated_by": by}
        with self._database.write() as connection:
            return Alias(**upsert(connection, aliases, {"model": name, "alias": alias, **changes}, changes))

    def delete_alias(self, name: str, alias: str) -> None:
        self.resolve(f"{name}@{alias}")
        with self._database.write() as connection:
            connection.execute(aliases.delete().where(aliases.c.model == name, aliases.c.alias == alias))

    def _find(self, ref: str, *columns: sa.Column[Any], hint: bool = True) -> Row:
        name, at, which = ref.partition("@")
        query = sa.select(*columns).where(versions.c.model == name)
        if not at:
            query = query.order_by(versions.c.version.desc()).limit(1)
        elif re.fullmatch("[0-9]{1,9}", which):
            query = query.where(versions.c.version == int(which))
        else:
            query = query.join_from(versions, aliases).where(aliases.c.alias == which)
        if row := self._database.row(query):
            return row
        raise self._missing(name, which, hint)

    def _missing(self, name: str, which: str, hint: bool) -> NotFound:
        newest = sa.select(versions.c.version).where(versions.c.model == name).order_by(versions.c.version.desc())
        with self._database.read() as connection:
            if numbers := connection.scalars(newest.limit(_MOST_HINTS)).all():
                fault, sought = f"Model {name!r} has no version or alias {which[:100]!r}.", which
                named = sa.select(aliases.c.alias).where(aliases.c.model == name).limit(_MOST_HINTS)
                choices = [*connection.scalars(named), *map(str, numbers)] if hint else []
            else:
                fault, sought = f"There is no model {name[:100]!r}.", name
                choices = names_near(connection, versions.c.model, name) if hint else []
        return NotFound(f"{fault} {suggest(sought, choices) if hint else 'GET /v1/models lists them.'}")

    def _aliases(self, rows: list[Row]) -> dict[str, dict[str, int]]:
        named: dict[str, dict[str, int]] = defaultdict(dict)
        query = sa.select(aliases).where(aliases.c.model.in_({row["model"] for row in rows})).order_by(aliases.c.alias)
        for row in self._database.rows(query):
            named[row["model"]][row["alias"]] = row["version"]
        return named

    def _summaries(self, rows: list[Row]) -> list[VersionSummary]:
        named = self._aliases(rows)
        return [
            VersionSummary(**row, aliases=[alias for alias, at in named[row["model"]].items() if at == row["version"]])
            for row in rows
        ]


def register(connection: sa.Connection, new: NewVersion, by: str, job: str | None) -> int:
    """Give the bundle its model's next version number."""
    adopt(connection, new.folder)
    model = upsert(
        connection, models, {"name": new.model, "last_version": 1}, {"last_version": models.c.last_version + 1}
    )
    objective = new.card.spec.get("objective")  # An imported card's spec can hold anything.
    loss = objective.get("loss") if isinstance(objective, dict) else None
    connection.execute(
        versions.insert().values(
            **vars(new),
            version=model["last_version"],
            job=job,
            task=new.card.task,
            loss=loss if isinstance(loss, str) else None,
            metrics=new.card.metrics,
            created_by=by,
        )
    )
    return int(model["last_version"])
