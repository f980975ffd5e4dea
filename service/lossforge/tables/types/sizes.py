"""How large training's numbers were, and what that says of a cell that may be on another scale."""

from collections import Counter

import numpy as np
import polars as pl

from lossforge.runtime.arrays import Floats
from lossforge.schemas.tables import DecimalMark, Field
from lossforge.tables.notes import shown

_USUAL = (0.05, 0.99)  # quantiles. Small values trail off towards 0, so more of them are left out.
_OUTLIER = 4  # times the largest usual size


class Sizes:
    """Counts a column's numbers by their power of two, which depends on neither row order nor batches."""

    def __init__(self) -> None:
        self.whole = True
        self._powers: Counter[int] = Counter()

    def add(self, values: pl.Series) -> None:
        """`values` has no nulls."""
        numbers = values.to_numpy()
        self.whole = self.whole and bool((np.floor(numbers) == numbers).all())
        if len(powers := np.frexp(numbers[numbers != 0])[1]):
            least = int(powers.min())
            self._powers.update(dict(enumerate(np.bincount(powers - least).tolist(), least)))

    def usual(self) -> tuple[float, float] | None:
        if not self._powers:
            return None
        powers, counts = zip(*sorted(self._powers.items()), strict=True)
        low, high = np.searchsorted(np.cumsum(counts), np.multiply(_USUAL, sum(counts)))
        return 2.0 ** (powers[low] - 1), 2.0 ** powers[high]


def may_group_thousands(field: Field) -> bool:
    """Whether training's numbers were whole, and large enough for 1.234 to stand for 1234."""
    return bool(field.whole and field.usual_sizes and _OUTLIER * field.usual_sizes[1] > 1000)


def mark_by_size(as_fractions: pl.Series, field: Field) -> DecimalMark | None:
    """The decimal mark under which cells such as 1.234 are like training's. None if that is both, or neither."""
    assert field.usual_sizes
    (low, high), size = field.usual_sizes, float(np.median(np.abs(as_fractions.to_numpy())))
    if 1000 * size > _OUTLIER * high:
        return "."
    return "," if size < low and 1000 * size <= high else None


def other_percent_scale(field: Field) -> tuple[float, float] | None:
    """For a column of percentages, the sizes that would be odd as they are, yet usual 100 times larger or smaller."""
    if field.type != "numeric" or not field.usual_sizes:
        return None
    low, high = field.usual_sizes
    if field.percent == "fraction":
        return max(2 * high, 1), 100 * high
    return (0, min(low / 2, high / 100)) if field.unit == "%" else None


def mostly_within(numbers: Floats, least: float, most: float) -> bool:
    """An outlier among ordinary rows says nothing of the column's scale."""
    if len(numbers) == 1:
        return least < abs(float(numbers[0])) <= most
    sizes = np.abs(numbers)
    return bool(2 * np.count_nonzero((least < sizes) & (sizes <= most)) > np.count_nonzero(sizes > 0))


def percent_scale_warning(field: Field) -> str:
    seem, taken = ("large", "0.12") if field.percent == "fraction" else ("small", "12")
    return (
        f"Column {shown(field.name)}: its numbers without a % sign seem 100 times too {seem} for training's "
        f"percentages, and were read as they are. Write 12% as '12%' or as {taken}."
    )
