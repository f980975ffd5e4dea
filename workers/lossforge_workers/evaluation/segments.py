"""The figures broken down by a column."""

import numpy as np
import polars as pl

from lossforge.features import column_cells
from lossforge.runtime.arrays import Floats, Indices
from lossforge.schemas.models import ModelCard
from lossforge.schemas.report import Segment, Segments
from lossforge.schemas.tables import Field
from lossforge.tables import StoredTable, level_keys
from lossforge.tasks.metrics import by_group
from lossforge.tasks.outcomes import Outcomes, sum_by
from lossforge.tasks.tally import Tally
from lossforge_workers.evaluation.bands import band_fields
from lossforge_workers.evaluation.ranges import MISSING, OTHER, choose_edges, place, range_labels, spell

MOST_VALUES = 24  # the hours of a day
MOST_CATEGORIES = 50
MOST_TALLY_CELLS = 500_000


def read_column(
    table: StoredTable, outcomes: Outcomes, name: str, card: ModelCard | None = None
) -> tuple[Field, pl.Series]:
    """A column's values on the scored rows. One of the model's features is parsed as the model parses it."""
    field = table.field(name, param="segments")
    field = next((known for known in (card.features if card else []) if known.name == field.name), field)
    # polars would take a name such as "^a$" for a pattern.
    return field, table.read([field]).to_series().alias("").gather(np.asarray(outcomes.rows))


def segments(outcomes: Outcomes, card: ModelCard, table: StoredTable, column: str) -> Segments:
    field, values = read_column(table, outcomes, column, card)
    if field.type == "categorical":
        group, labels = _group_categories(values, field, outcomes.size)
    else:
        group, labels = _group_numbers(column_cells(values), field.type == "date")
    tally = Tally(outcomes, group, len(labels), MOST_TALLY_CELLS // len(labels))
    metrics = by_group(tally, outcomes.task.metrics(outcomes))
    bands = [
        Segment(**fields, metrics={name: float(values[index]) for name, values in metrics.items()})
        for index, fields in band_fields(outcomes, group, labels).items()
    ]
    return Segments(rows=outcomes.source, column=field.name, bands=bands)


def _group_numbers(cells: Floats, dates: bool) -> tuple[Indices, list[str]]:
    distinct = np.unique(cells[~np.isnan(cells)])
    if len(distinct) <= MOST_VALUES:
        return np.searchsorted(distinct, cells), [*spell(distinct, dates), MISSING]
    edges = choose_edges(cells)
    return place(cells, edges), range_labels(edges, dates)


def _group_categories(values: pl.Series, field: Field, size: Floats) -> tuple[Indices, list[str]]:
    """The largest categories in alphabetical order, then the others together, then the missing."""
    code = level_keys(values, field).rank("dense").fill_null(0).to_numpy().astype(np.intp)
    sizes = sum_by(code, size, int(code.max()) + 1)
    shown = np.sort(np.argsort(-sizes[1:], kind="stable")[:MOST_CATEGORIES]) + 1
    group = np.full(len(sizes), len(shown))
    group[shown], group[0] = np.arange(len(shown)), len(shown) + 1
    labels = [str(values[int((code == each).argmax())]) for each in shown]
    return group[code], [*labels, OTHER, MISSING]
