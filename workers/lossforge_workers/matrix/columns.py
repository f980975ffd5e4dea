"""What each feature column holds, and how it becomes matrix columns before the target is consulted."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lossforge.features import DATE_PARTS, Column, Encoder, Encoding, Input, column_cells, count_levels, level_codes
from lossforge.runtime.arrays import Floats, Indices, Singles, evenly
from lossforge.schemas.tables import Field

PRECISION_SAMPLE = 20_000


@dataclass(frozen=True)
class Surveyed:
    input: Input
    columns: list[tuple[Column, Singles]]  # those that vary, as columns of input 0. A lookup gives the level's code
    complete: bool
    sample_cells: Floats


def survey(values: pl.Series, field: Field, sample: Indices, warnings: list[str]) -> Surveyed | None:
    """None if the column is no feature."""
    name, present = field.name, len(values) - values.null_count()
    if not present:
        warnings.append(f"Column {name!r} is empty, so it is not a feature.")
        return None
    levels = list(count_levels(values, field)) if field.type == "categorical" else []
    cells = level_codes(values, field, levels) if levels else column_cells(values)
    if levels:
        columns = [
            Column(input=0, kind="lookup", values=list(range(len(levels))), missing=len(levels), unseen=len(levels) + 1)
        ]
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
