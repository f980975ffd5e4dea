"""What a pair needs for a row with a gap, and for explanations."""

import numpy as np
import polars as pl

from lossforge.features import Pair
from lossforge.features.pairs import pair_values
from lossforge.runtime.arrays import Singles
from lossforge_workers.matrix.design import Design

USUAL_VALUES = 24
LEAST_AGREEMENT, TOGETHER = 0.7, 0.9


def with_usual_values(pair: Pair, both: Singles, design: Design) -> Pair:
    """A gap is filled with the median only where that keeps the pair's order: for `debt / income` it may, and for
    `price - paid` it would not. A missing pair counts as an average one, as an unseen level must."""
    whole, medians, fills = pair_values(pair, both), np.nanmedian(both, axis=1), []
    for side in 0, 1:
        filled = both.copy()
        filled[side] = medians[side]
        keeps_order = _agreement(whole, pair_values(pair, filled)) > LEAST_AGREEMENT
        fills.append(float(medians[side]) if keeps_order and pair.columns[side] not in design.lookups else None)
    # Of two columns that move together, neither does anything alone.
    count = 0 if abs(_agreement(both[0], both[1])) > TOGETHER else USUAL_VALUES
    usual = np.nanquantile(both, (np.arange(count) + 0.5) / USUAL_VALUES, axis=1)
    return pair.model_copy(update={"fills": tuple(fills), "usual": list(map(tuple, usual.tolist()))})


def _agreement(first: Singles, second: Singles) -> float:
    """Their rank correlation, where both are present."""
    frame = pl.DataFrame({"first": first, "second": second}).drop_nans()
    return float(frame.select(pl.corr("first", "second", method="spearman")).item() or 0)
