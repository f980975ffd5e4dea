"""The link that a model is served with."""

import numpy as np
from scipy import optimize, special

from lossforge.bundle.links import Link
from lossforge.losses import BoundLoss
from lossforge.losses.derived_link import derived_link
from lossforge.planning import Labelled
from lossforge.runtime.arrays import Floats
from lossforge_workers.evaluation.metrics import measure

CROSS_FITS = 4
# A derived link is adjusted only on this much evidence: rows in each class, and gain in log-likelihood.
ROWS_TO_ADJUST, GAIN_TO_ADJUST = 30, 4.0
EVIDENCE_TO_SHIFT = 3.0  # standard errors of the mean gradient


def plain_link(loss: BoundLoss) -> Link:
    if len(loss.quantiles or ()) > 1:
        return Link(kind="sorted")
    kinds = {"identity": "identity", "log": "exp", "logit": "sigmoid", "softmax": "softmax"}
    return Link.model_validate({"kind": kinds[loss.definition.link]})


def known_link(loss: BoundLoss, calibrate: bool) -> Link | None:
    """None where the link has to be fitted on held-out rows."""
    return derived_link(loss) if calibrate and loss.definition.task != "regression" else plain_link(loss)


def calibrate(
    known: Link | None, adjust: bool, label: Floats, margins: Floats, weight: Floats | None
) -> tuple[Link, Floats]:
    """The link to serve, and the held-out rows' predictions.

    A derived link is right for the loss's exact minimiser. Trees overfit, a heavily weighted class first, which
    biases it, so with `adjust` it is corrected where the held-out rows clearly show that.
    """
    if known is None:
        return fit_link(label, margins, weight), _cross_fitted(label, margins, weight)
    derived = known.apply(margins)
    if not adjust or np.unique(label, return_counts=True)[1].min() < ROWS_TO_ADJUST or np.ptp(label) == 0:
        return known, derived
    logits = special.logit(derived) if known.kind == "sigmoid" else margins + (known.bias or 0.0)
    adjusted = _cross_fitted(label, logits, weight)
    before, after = (measure("log_loss", label, margins, p, weight) or 0.0 for p in (derived, adjusted))
    if (before - after) * len(label) < GAIN_TO_ADJUST:
        return known, derived
    outer = fit_link(label, logits, weight)
    if known.kind == "softmax":
        bias = outer.scale * np.array(known.bias) + outer.bias
        return Link(kind="softmax", scale=outer.scale, bias=tuple(bias)), adjusted
    line = outer.logits[0] + (outer.logits[1] - outer.logits[0]) * np.array(known.logits)
    return Link(kind="sigmoid", start=known.start, step=known.step, logits=tuple(line)), adjusted


def held_out_shifts(loss: BoundLoss, data: Labelled, margins: Floats) -> Floats:
    """What to add to each output so that the loss is least on held-out rows; 0 unless they clearly ask for it.

    Residuals on training rows are too small, so a lopsided loss learns too small a safety margin.
    """
    weight = np.ones(len(data)) if data.weight is None else data.weight / data.weight.mean()
    shifts, reach = np.zeros(margins.shape[1]), float(np.abs(margins - data.label[:, None]).mean())
    for k, margin in enumerate(margins.T):

        def slopes(shift: float, k: int = k, margin: Floats = margin) -> Floats:
            arguments = loss.arguments(data.label, data.columns, k)
            return weight * loss.formula.slopes(data.label, margin + shift * reach, arguments)[0]

        now = slopes(0)
        far = -float(np.sign(now.sum()))
        if now.sum() ** 2 > EVIDENCE_TO_SHIFT**2 * (now**2).sum() and slopes(far).sum() * far > 0:
            shifts[k] = reach * optimize.brentq(lambda shift: slopes(shift).sum(), 0, far, xtol=1e-9, disp=False)
    return shifts


def fit_link(label: Floats, margins: Floats, weight: Floats | None) -> Link:
    """Platt scaling; for several classes, one temperature and a bias for each.

    The slope stays positive, so the order of rows, and any monotone constraint, survives.
    """
    rows, outputs = margins.shape
    weight = np.ones(rows) if weight is None else weight / weight.mean()
    truth = label[:, None] == (1 if outputs == 1 else np.arange(outputs))

    def link(numbers: Floats) -> Link:
        slope, bias = float(np.exp(numbers[0])), numbers[1:].tolist()
        if outputs == 1:
            return Link(kind="sigmoid", logits=(bias[0], bias[0] + slope))
        return Link(kind="softmax", scale=slope, bias=tuple(bias))

    def cost_and_slope(numbers: Floats) -> tuple[float, Floats]:
        probability = link(numbers).apply(margins)
        of_truth = np.where(truth, probability, 1 - probability)[:, 0] if outputs == 1 else probability[truth]
        error = weight[:, None] * (probability - truth)
        slopes = np.array([np.exp(numbers[0]) * (error * margins).sum(), *error.sum(axis=0)])
        # A weak pull towards no change keeps separable or very few rows from giving certainty.
        pull = np.array([1.0, *[0.1] * outputs]) * numbers
        return float(pull @ numbers / 2 - (weight * np.log(of_truth)).sum()), slopes + pull

    bounds = [(-6, 4), *[(-30, 30)] * outputs]
    return link(optimize.minimize(cost_and_slope, np.zeros(1 + outputs), jac=True, bounds=bounds).x)


def _cross_fitted(label: Floats, margins: Floats, weight: Floats | None) -> Floats:
    """Each row's prediction by a link fitted without it, so that held-out figures stay held out."""
    part = np.empty(len(label), np.intp)
    part[np.argsort(label, kind="stable")] = np.arange(len(label)) % CROSS_FITS
    predictions = np.empty_like(margins)
    for own in (part == k for k in range(min(CROSS_FITS, len(label)))):
        rest = ~own if len(label) > 1 else own
        predictions[own] = fit_link(label[rest], margins[rest], None if weight is None else weight[rest]).apply(
            margins[own]
        )
    return predictions
