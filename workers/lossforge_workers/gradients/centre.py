"""The centre of a number, whatever the loss: its mean, on the fit's scale and without its wildest values.

A lopsided or kinked loss says little about a row that is far from its label. Squared error shows the way.
"""

from dataclasses import replace

import numpy as np

from lossforge.losses import BoundLoss, bind
from lossforge.planning import Labelled
from lossforge.runtime.arrays import Array, Floats, evenly
from lossforge.schemas.losses import Objective
from lossforge.tasks.cutoffs import LOPSIDED


def tamed(values: Array) -> Array:
    """Held to within the width of their own middle 98%."""
    low, high = np.quantile(values[evenly(len(values), 100_000)], [0.01, 0.99])
    return values if low == high else np.clip(values, 2 * low - high, 2 * high - low)


def centre_problem(data: Labelled, sums: Floats) -> tuple[BoundLoss, Labelled]:
    """`sums` are the labels on the fit's scale, less exposure and offset."""
    return bind(Objective(loss="squared")), replace(data, label=tamed(sums), exposure=None, offset=None, columns={})


def is_lopsided(loss: BoundLoss, data: Labelled) -> bool:
    """Whether an error to one side pulls much harder than one to the other."""
    some = data.take(np.arange(len(data))[evenly(len(data), 500)])
    step, outputs = np.abs(some.label - np.median(some.label)).mean() / 10, len(loss.quantiles or [0])
    over, under = (
        np.nanmean(np.abs(loss.slopes(some.label, np.tile(some.label + side, (outputs, 1)).T, some.columns)[0]), axis=0)
        for side in (step, -step)
    )
    return bool((np.maximum(over, under) > LOPSIDED * np.minimum(over, under)).any())
