"""Columns from the Python values of JSON and worksheets, where each cell has a type of its own."""

import math
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Any

import polars as pl

from lossforge.errors import TooLarge
from lossforge.tables.reader import Batch
from lossforge.tables.words import cell_text

EXACT = 2**53


def batch_of(columns: Iterable[tuple[int, Sequence[Any]]], places: Sequence[int], json_depth: int) -> Batch:
    batch = Batch({}, places)
    for position, values in columns:
        kinds = set(map(type, values)) - {type(None)}
        if kinds & {list, dict}:
            _check_depth(values, json_depth)
            # Only where the nested cells are matters, since such a column is left out or refused.
            marks: list[list[None] | None] = [[] if isinstance(value, list | dict) else None for value in values]
            batch.columns[position] = pl.Series(marks, dtype=pl.List(pl.Null))
        elif (typed := _typed(values, kinds)) is not None:
            batch.columns[position] = typed
        else:
            texts = [None if value is None else cell_text(value) for value in values]
            batch.columns[position] = pl.Series(texts, dtype=pl.String)
            if float in kinds:
                floats = [value if type(value) is float and not math.isnan(value) else None for value in values]
                batch.floats[position] = pl.Series(floats, dtype=pl.Float64)
    return batch


def _typed(values: Sequence[Any], kinds: set[type]) -> pl.Series | None:
    if kinds <= {str}:
        return pl.Series(values, dtype=pl.String)
    if kinds == {float}:
        return pl.Series(values, dtype=pl.Float64)
    if kinds <= {int, float} and all(-EXACT <= value <= EXACT for value in values if type(value) is int):
        return pl.Series(values, dtype=pl.Float64 if float in kinds else pl.Int64, strict=False)
    if kinds == {date} or (kinds == {datetime} and not any(value and value.tzinfo for value in values)):
        return pl.Series(values)
    return None


def _check_depth(values: Iterable[Any], most: int) -> None:
    for _ in range(most):
        nested = [value for value in values if isinstance(value, list | dict)]
        values = [inner for value in nested for inner in (value.values() if isinstance(value, dict) else value)]
        if not nested:
            return
    raise too_deep(most)


def too_deep(most: int) -> TooLarge:
    return TooLarge(
        f"The JSON is nested past the limit of {most} levels. Send flat records, or raise LOSSFORGE_MAX_JSON_DEPTH."
    )
