"""Data sets: a row with the profile, and a folder with the files."""

import sqlalchemy as sa

from lossforge.errors import Conflict, NotFound
from lossforge.schemas.datasets import Dataset, DatasetSummary
from lossforge.schemas.pages import Page
from lossforge.schemas.tables import TableProfile
from lossforge.store.database import Database, Row
from lossforge.store.loose import adopt, let_go
from lossforge.store.schema import datasets, pins

_SUMMARY = [datasets.c[name] for name in DatasetSummary.model_fields]


def dataset_folder(id: str) -> str:
    return f"datasets/{id}"


class Datasets:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, id: str, filename: str | None, size: int, profile: TableProfile, by: str) -> Dataset:
        insert = datasets.insert().values(
            id=id,
            filename=filename,
            rows=profile.rows,
            column_count=len(profile.columns),
            bytes=size,
            created_by=by,
            profile=profile,
        )
        with self._database.write() as connection:
            adopt(connection, dataset_folder(id))
            summary = connection.execute(insert.returning(*_SUMMARY)).mappings().one()
        return Dataset.model_validate({**summary, **dict(profile)})

    def get(self, id: str) -> Dataset:
        row = self._row(id)
        return Dataset.model_validate({**row, **row["profile"]})

    def profile(self, id: str) -> TableProfile:
        return TableProfile.model_validate(self._row(id)["profile"])

    def page(self, limit: int, cursor: str | None = None) -> Page[DatasetSummary]:
        return self._database.page(
            sa.select(*_SUMMARY), datasets.c.id, limit, cursor, lambda rows: [DatasetSummary(**row) for row in rows]
        )

    def delete(self, id: str) -> None:
        with self._database.write() as connection:
            if job := connection.scalar(sa.select(pins.c.job).where(pins.c.dataset == id)):
                raise Conflict(f"Job {job} needs this data set. Cancel it, or wait until it ends.")
            if not connection.execute(datasets.delete().where(datasets.c.id == id)).rowcount:
                raise _missing(id)
            let_go(connection, dataset_folder(id))

    def _row(self, id: str) -> Row:
        if row := self._database.row(sa.select(datasets).where(datasets.c.id == id)):
            return row
        raise _missing(id)


def _missing(id: str) -> NotFound:
    return NotFound(f"There is no data set {id[:100]!r}. Use an id that POST /v1/datasets gave; GET lists them.")
