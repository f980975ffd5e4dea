"""An encoding at work: typed columns to cells, and cells to a matrix."""

import math
from typing import get_args

import numpy as np
import polars as pl

from lossforge.features.encoding import UNSEEN, Encoding, Kind
from lossforge.features.levels import codes_by_key, level_codes
from lossforge.features.pairs import fill_pairs, pair_table
from lossforge.runtime.arrays import Array, Floats, Singles
from lossforge.runtime.jit import compiled
from lossforge.schemas.tables import Field
from lossforge.tables import Notes

NUMBER, NONZERO, LOOKUP, TREND, MONTH, WEEKDAY, HOUR = range(len(get_args(Kind)))
SECONDS_A_DAY = 86_400
FLOAT32_MAX = float(np.finfo(np.float32).max)


def column_of(frame: pl.DataFrame, field: Field) -> pl.Series:
    """Without its name, which polars would read as a pattern if it were `*` or `^a$`."""
    return frame.get_column(field.name).alias("")


def column_cells(values: pl.Series) -> Floats:
    """The cells of a numeric or date column."""
    if values.dtype == pl.Datetime:
        return np.asarray(values.to_physical().to_numpy() / 1e6)
    return values.to_numpy()


class Encoder:
    def __init__(self, encoding: Encoding) -> None:
        self.inputs = encoding.inputs
        self.codes = [
            codes_by_key(source.field, source.levels) if source.field.type == "categorical" else None
            for source in encoding.inputs
        ]
        columns = encoding.columns
        tables = [[*column.values, column.missing, column.unseen] for column in columns]
        starts = np.cumsum([0, *map(len, tables)])
        kinds = get_args(Kind)
        self._plan = np.array(
            [(c.input, kinds.index(c.kind), starts[i], len(c.values)) for i, c in enumerate(columns)], np.int64
        ).reshape(-1, 4)
        self._shifts = np.array([column.shift for column in columns], np.float64)
        self._values = np.array([value for table in tables for value in table], np.float64)
        self._pairs = pair_table(encoding.pairs)

    def fill_cells(self, frame: pl.DataFrame, cells: Floats, notes: Notes) -> None:
        """Write the frame's inputs, found by name, into the first rows of `cells`."""
        for index, (source, codes) in enumerate(zip(self.inputs, self.codes, strict=True)):
            values = column_of(frame, source.field)
            if codes is None:
                cells[index] = column_cells(values)
                continue
            cells[index] = level_codes(values, source.field, codes, UNSEEN)
            if (unseen := cells[index] == UNSEEN).any():
                notes.add(
                    source.field.name, "unseen", int(unseen.sum()), values.filter(unseen).unique(maintain_order=True)
                )

    def matrix(self, cells: Floats) -> Singles:
        """[inputs, rows] to [rows, columns], laid out column by column."""
        matrix = np.empty((len(self._plan) + len(self._pairs), cells.shape[1]), np.float32)
        _encode(cells, self._plan, self._shifts, self._values, matrix)
        fill_pairs(matrix, self._pairs)
        return matrix.T


@compiled
def _month(days: int) -> int:
    """The month of a day since 1970, counting 400-year eras whose years start in March."""
    day_of_era = (days + 719_468) % 146_097
    year_of_era = (day_of_era - day_of_era // 1460 + day_of_era // 36_524 - day_of_era // 146_096) // 365
    day_of_year = day_of_era - (365 * year_of_era + year_of_era // 4 - year_of_era // 100)
    return ((5 * day_of_year + 2) // 153 + 2) % 12 + 1


@compiled
def _encode(cells: Floats, plan: Array, shifts: Floats, values: Floats, matrix: Singles) -> None:
    rows = cells.shape[1]
    for column in range(len(plan)):
        source, kind, start, levels = plan[column, 0], plan[column, 1], plan[column, 2], plan[column, 3]
        if kind in (NUMBER, TREND):
            shift = shifts[column]
            for row in range(rows):
                value = cells[source, row] - shift
                matrix[column, row] = value if abs(value) <= FLOAT32_MAX else np.nan
            continue
        for row in range(rows):
            cell = cells[source, row]
            if kind == LOOKUP:
                value = values[start + (int(cell) if 0 <= cell < levels else levels + (cell == UNSEEN))]
            elif math.isnan(cell):
                value = np.nan
            elif kind == NONZERO:
                value = cell if cell != 0 else np.nan
            elif kind == MONTH:
                value = _month(math.floor(cell / SECONDS_A_DAY))
            elif kind == WEEKDAY:
                value = (math.floor(cell / SECONDS_A_DAY) + 3) % 7
            else:
                value = cell % SECONDS_A_DAY / 3600
            matrix[column, row] = value
