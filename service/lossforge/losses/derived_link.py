"""The probabilities that a classification loss's margins stand for."""

from dataclasses import replace

import numpy as np

from lossforge.bundle.links import Link
from lossforge.losses.bound import BoundLoss, Columns
from lossforge.runtime.arrays import Floats

REACH, STEP = 24.0, 1 / 32


def derived_link(loss: BoundLoss) -> Link | None:
    """With gradients g0 at y = 0 and g1 at y = 1, a margin is optimal for the probability g0 / (g0 - g1).

    None if that depends on the row or does not rise with the margin: such a loss needs a fitted calibration.
    """
    if loss.definition.task == "multiclass":
        (name,) = loss.named("class_weights")
        two = replace(loss.with_params({name: 1.0}), definition=replace(loss.definition, task="binary"))
        link = derived_link(two)
        if link is None or not np.allclose(link.logits[:2], (0, 1)) or len(link.logits) > 2:
            return None
        return Link(kind="softmax", bias=tuple(-np.log(np.asarray(loss.params[name]))))
    if loss.column_names:
        return None
    margins = np.arange(-REACH, REACH + STEP, STEP)
    g0, g1 = (loss.slopes(np.full(len(margins), y), margins[:, None], {})[0][:, 0] for y in (0.0, 1.0))
    with np.errstate(all="ignore"):
        logits = np.log(g0) - np.log(-g1)
        if not (np.isfinite(logits).all() and (np.diff(logits) > 0).all()):
            return None
    if np.abs(np.diff(logits, 2)).max() < 1e-11:
        ends = np.round(np.interp([0, 1], margins, logits), 12) + 0.0
        return Link(kind="sigmoid", logits=tuple(ends))
    return Link(kind="sigmoid", start=-REACH, step=STEP, logits=tuple(logits))


def best_margins(loss: BoundLoss, probability: Floats, columns: Columns) -> Floats:
    """The other way: for each row's probability of y = 1, the margin at which its expected loss is least."""
    margins, step = np.zeros((len(probability), 1)), REACH / 2
    while step > 1e-5:
        g0, g1 = (loss.slopes(np.full(len(margins), y), margins, columns)[0] for y in (0.0, 1.0))
        margins -= step * np.sign(g0 + probability[:, None] * (g1 - g0))
        step /= 2
    return margins
