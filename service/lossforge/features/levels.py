"""A categorical column's levels, and its values as their indices."""

import numpy as np
import polars as pl

from lossforge.runtime.arrays import Floats
from lossforge.schemas.tables import Field
from lossforge.tables import level_keys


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


def codes_by_key(field: Field, levels: list[str]) -> dict[str, int]:
    return {key: code for code, key in enumerate(level_keys(pl.Series(levels, dtype=pl.String), field))}


def level_codes(values: pl.Series, field: Field, levels: list[str] | dict[str, int], unknown: float = np.nan) -> Floats:
    """Each value's index; NaN if it is missing, and `unknown` if it is no level. `levels` may be `codes_by_key`."""
    codes = levels if isinstance(levels, dict) else codes_by_key(field, levels)
    # Keys are worked out once for each spelling, not once for each row.
    spellings = values.drop_nulls().unique()
    found = np.array([*(codes.get(key, unknown) for key in level_keys(spellings, field)), np.nan], np.float64)
    position = values.cast(pl.Enum(spellings)).to_physical().cast(pl.Int32).fill_null(len(spellings))
    return np.asarray(found[position.to_numpy()])
