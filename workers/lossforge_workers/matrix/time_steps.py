"""Where trees may split the column that says when a row was made.

Every future row falls in its last step. Fine steps would give them all the last days' accidents.
"""

import numpy as np
import scipy

from lossforge.planning import Labelled
from lossforge.runtime.arrays import Array, Singles
from lossforge.tasks.cutoffs import CHANCE_OF_A_LATE_CHANGE

STEPS = 12
LAST_SHARES, FEWEST_ROWS_IN_A_STEP = (1 / 24, 1 / 48), 300


def time_steps(times: Array, data: Labelled) -> Singles:
    """The last step is halved, and halved again, where the latest labels differ from those just before them."""
    steps = np.unique(np.quantile(times, np.arange(STEPS) / STEPS, method="lower"))
    in_last = times >= steps[-1]
    labels, finer = (data.label if data.exposure is None else data.label / data.exposure)[in_last], []
    for share in (share for share in LAST_SHARES if share * len(times) >= FEWEST_ROWS_IN_A_STEP):
        start = np.quantile(times, 1 - share, method="lower")
        late = times[in_last] >= start
        if not late.all() and scipy.stats.mannwhitneyu(labels[late], labels[~late]).pvalue < CHANCE_OF_A_LATE_CHANGE:
            finer.append(start)
    return np.unique(np.array([*steps, *finer], times.dtype))
