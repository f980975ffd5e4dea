"""A categorical column's levels, and its values as their indices."""

from functools import cached_property

import numpy as np
import polars as pl

from lossforge.runtime.arrays import Floats
from lossforge.schemas.tables import Field
from lossforge.tables import level_keys

_MANY_VALUES = 1000  # fewer do not repay a look-up among all the levels


def count_levels(values: pl.Series, field: Field) -> dict[str, int]:
    """Rows for each level, in order of key. Spellings of one level merge under the commonest."""
    spellings = values.drop_nulls().to_frame("spelling").group_by("spelling").len("rows")
    levels = (
        spellings.with_columns(key=level_keys(spellings.get_column("spelling"), field))
        .sort("rows", "spelling", descending=[True, False])
        .group_by("key")
        .agg(pl.col("spelling").first(), pl.col("rows").sum())
        .sort("key")
    )
    return dict(zip(levels.get_column("spelling"), levels.get_column("rows"), strict=True))


class LevelCodes(dict[str, int]):
    """Each level's index, by its key."""

    def __init__(self, field: Field, levels: list[str]) -> None:
        self._levels = pl.Series(levels, dtype=pl.String)
        self._keys = level_keys(self._levels, field)
        super().__init__({key: code for code, key in enumerate(self._keys.to_list())})

    @cached_property
    def as_spelled(self) -> tuple[pl.Enum, Floats]:
        """The levels' own spellings, and the index for each."""
        first = self._levels.is_first_distinct()
        codes = [self[key] for key in self._keys.filter(first).to_list()]
        return pl.Enum(self._levels.filter(first)), np.array(codes, np.float64)


def codes_by_key(field: Field, levels: list[str]) -> LevelCodes:
    return LevelCodes(field, levels)


def level_codes(values: pl.Series, field: Field, levels: list[str] | LevelCodes, unknown: float = np.nan) -> Floats:
    """Each value's index; NaN if it is missing, and `unknown` if it is no level. `levels` may be `codes_by_key`."""
    codes = levels if isinstance(levels, LevelCodes) else LevelCodes(field, levels)
    values = values.alias("")
    if len(values) < max(_MANY_VALUES, len(codes) // 10):
        return _by_key(values, field, codes, unknown)
    # Most values are spelled as their level is, and need no key.
    found = _looked_up(values, *codes.as_spelled)
    if np.count_nonzero(missed := np.isnan(found)) > values.null_count():
        found[missed] = _by_key(values.filter(missed), field, codes, unknown)
    return found


def _by_key(values: pl.Series, field: Field, codes: LevelCodes, unknown: float) -> Floats:
    """Keys are worked out once for each spelling, not once for each row."""
    spellings = values.drop_nulls().unique()
    found = [codes.get(key, unknown) for key in level_keys(spellings, field).to_list()]
    return _looked_up(values, pl.Enum(spellings), np.array(found, np.float64))


def _looked_up(values: pl.Series, spellings: pl.Enum, codes: Floats) -> Floats:
    """NaN for a value that is not among the spellings."""
    positions = values.cast(spellings, strict=False).to_physical().cast(pl.Int32).fill_null(len(codes))
    return np.append(codes, np.nan).take(positions.to_numpy())
