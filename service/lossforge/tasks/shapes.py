"""The shape of a distribution, from held-out rows' errors in units of their own predicted spread.

Each error is only known to lie in an interval, so the histograms are fitted by expectation-maximisation (Turnbull's
estimate, which for right-censored times is Kaplan-Meier's).
"""

import numpy as np
import scipy

from lossforge.bundle.distribution import LOG_ODDS, Distribution
from lossforge.runtime.arrays import Floats, at_random, row_numbers

EDGES = 1.5 * np.sinh(np.linspace(-4.2, 4.2, 57))
SMOOTHING = 0.1  # an exact error counts as an interval that reaches this far to each side
KNOT_LEVELS = (0.1, 0.5, 0.9)
# The shape of all rows leans on the logistic law, that of each centre on it, and that of each spread on its centre's,
# with the weight of this many rows.
PRIOR_ROWS, CENTRE_PRIOR_ROWS, LOCAL_PRIOR_ROWS = 20, 100, 200
PASSES, MOST_ROWS = 25, 20_000


def fit_shapes(plain: Distribution, margins: Floats, ends: Floats, weight: Floats) -> Distribution:
    """`ends` is [rows, 2], on the model's own scale, and infinite where an interval is open."""
    some = at_random(row_numbers(len(margins)), MOST_ROWS)
    margins, ends, weight = margins[some], ends[some], weight[some] / weight[some].mean()
    centres, spreads = (tuple(np.unique(np.quantile(each, KNOT_LEVELS)).tolist()) for each in margins.T)
    knotted = plain.model_copy(update={"centres": centres, "spreads": spreads})
    overlaps = _overlaps((ends - margins[:, :1]) * np.exp(-margins[:, 1:]))
    logistic = np.diff(scipy.special.expit(EDGES)) + 1e-9
    overall = _histograms(overlaps, weight[:, None], logistic, PRIOR_ROWS)[0]
    blend = weight[:, None] * knotted.blend(margins)
    of_centres = blend.reshape(len(blend), len(centres), -1).sum(axis=2)
    by_centre = _histograms(overlaps, of_centres, overall, CENTRE_PRIOR_ROWS)
    local = _histograms(overlaps, blend, by_centre.repeat(len(spreads), axis=0), LOCAL_PRIOR_ROWS)
    levels = scipy.special.expit(LOG_ODDS)
    table = [np.interp(levels, np.append(0, shares.cumsum()), EDGES) for shares in local]
    return knotted.model_copy(update={"table": tuple(np.ravel(table).tolist())})


def _overlaps(errors: Floats) -> Floats:
    """[rows, bins]: the share of each bin that lies in each row's interval."""
    low, high = np.clip(errors, EDGES[0] + SMOOTHING, EDGES[-1] - SMOOTHING).T
    padding = np.maximum(SMOOTHING - (high - low) / 2, 0)
    below, up_to = (
        np.clip((end[:, None] - EDGES[:-1]) / np.diff(EDGES), 0, 1) for end in (low - padding, high + padding)
    )
    return np.asarray(up_to - below)


def _histograms(overlaps: Floats, weights: Floats, prior: Floats, prior_rows: float) -> Floats:
    """[histograms, bins], for `weights` [rows, histograms]."""
    shares = np.broadcast_to(prior, (weights.shape[1], overlaps.shape[1]))
    for _ in range(PASSES):
        counts = shares * ((weights / (overlaps @ shares.T)).T @ overlaps) + prior_rows * prior
        shares = counts / counts.sum(axis=1, keepdims=True)
    return shares
