"""What each feature column holds, and how it becomes matrix columns before the target is consulted."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from lossforge.features import DATE_PARTS, Column, Encoder, Encoding, Input, column_cells, count_levels, level_codes
from lossforge.runtime.arrays import Floats, Indices, Singles, evenly
from lossforge.schemas.tables import Field
from lossforge_workers.matrix.target_encoding import signal

FEWEST_ROWS_FOR_IDS = 20
PRECISION_SAMPLE = 20_000
ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|key|uuid|guid|no|nr|number|ref|index|row|rownames|unnamed.*))$|[a-z]I[dD]$")


@dataclass(frozen=True)
class Surveyed:
    input: Input
    columns: list[tuple[Column, Singles]]  # those that vary, as columns of input 0. A lookup gives the level's index
    complete: bool
    sample_cells: Floats


def survey(
    values: pl.Series, field: Field, label: Floats, named: bool, sample: Indices, warnings: list[str]
) -> Surveyed | None:
    """None if the column is no feature. A column that the spec has `named` always is one."""
    name, present = field.name, len(values) - values.null_count()
    if not present:
        warnings.append(f"Column {name!r} is empty, so it is not a feature.")
        return None
    levels = list(count_levels(values, field)) if field.type == "categorical" else []
    cells = level_codes(values, field, levels) if levels else column_cells(values)
    if not named and present >= FEWEST_ROWS_FOR_IDS and _is_id(name, values, cells, len(levels), label):
        warnings.append(
            f"Column {name!r} holds ids, so it is not a feature. List it in columns.{field.type} to use it."
        )
        return None
    if levels:
        columns = [Column(input=0, kind="lookup", values=list(range(len(levels) + 1)))]
    else:
        shift = _shift(cells, name, warnings if field.type == "numeric" else [])
        kinds = DATE_PARTS if field.type == "date" else ("number",)
        columns = [Column(input=0, kind=kind, shift=shift if kind in ("number", "trend") else 0) for kind in kinds]
    source, complete = Input(field=field, levels=levels), present == len(values)
    encoder = Encoder(Encoding(inputs=[source], columns=columns))
    encoded = encoder.matrix(np.require(cells[None], requirements=("C", "W"))).T
    varying = [
        (column, numbers)
        for column, numbers in zip(columns, encoded, strict=True)
        if (not complete and column.kind in ("number", "trend")) or np.fmin.reduce(numbers) < np.fmax.reduce(numbers)
    ]
    return Surveyed(source, varying, complete, cells[sample])


def _is_id(name: str, values: pl.Series, cells: Floats, levels: int, label: Floats) -> bool:
    if levels:
        return levels >= 0.95 * (len(values) - values.null_count()) and levels >= 0.5 * len(values)
    first = cells[:1000]
    if values.dtype != pl.Float64 or (first != np.round(first)).any() or len(np.unique(first)) < len(first):
        return False
    if values.has_nulls() or values.n_unique() < len(values):
        return False
    if ID_NAME.search(name):
        return True
    # A counter under another name may be a real quantity, such as a day's number. The target tells which.
    if np.ptp(cells) > 2 * len(cells):
        return False
    stretch = ((cells - cells.min()) / (np.ptp(cells) + 1) * 10).astype(np.intp)
    return signal(stretch, label - label.mean(), np.ones(len(label))).evidence < 4


def _shift(cells: Floats, name: str, warnings: list[str]) -> float:
    """What to subtract so that values which differ still do in float32."""
    sample = cells[evenly(len(cells), PRECISION_SAMPLE)]
    distinct = np.unique(sample[~np.isnan(sample)])

    def merged(shift: float) -> int:
        return int((np.diff((distinct - shift).astype(np.float32)) == 0).sum())

    # Among many thousands of continuous values a few always collide, well inside one histogram bin.
    harmless = len(distinct) // 200 if len(distinct) > 1000 else 0
    if len(distinct) < 2 or merged(0) <= harmless:
        return 0.0
    collisions = distinct[1:][np.diff(distinct.astype(np.float32)) == 0]
    shift = min((0.0, float(collisions[len(collisions) // 2])), key=merged)
    # Values that differ only by float64's own rounding, as 0.3 and 0.1 + 0.2 do, are not distinct.
    apart = np.diff(distinct) > 1e-14 * np.abs(distinct[1:])
    if ((np.diff((distinct - shift).astype(np.float32)) == 0) & apart).sum() > harmless:
        warnings.append(f"Distinct values of {name!r} merge in float32. If they are codes, make it categorical.")
    return shift if (np.diff(distinct.astype(np.float32))[apart] == 0).any() else 0.0
