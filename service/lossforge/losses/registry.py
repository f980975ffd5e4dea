"""Losses as the API shows and evaluates them."""

from functools import cache
from typing import Any

import numpy as np

from lossforge.errors import InvalidInput
from lossforge.losses.binding import bind, expand_saved
from lossforge.losses.bound import BoundLoss, Columns
from lossforge.losses.catalog import BUILT_IN
from lossforge.losses.definition import Loss
from lossforge.losses.derivatives import derive
from lossforge.runtime.arrays import Array, Floats
from lossforge.schemas.base import FEWEST_ORDERED, MAX_CLASSES
from lossforge.schemas.losses import LossInfo, LossQuery, LossValues, Objective, SavedLoss

_MARGINS_AT_ONCE = 2**16


def _describe(loss: Loss, **changes: Any) -> LossInfo:
    texts = [derive(loss.formula, loss.task != "regression", margin).texts() for margin in loss.margins]
    gradient, hessian = (each[0] if len(each) == 1 else f"[{', '.join(each)}]" for each in zip(*texts, strict=True))
    return LossInfo(
        name=loss.name,
        task=loss.task,
        link=loss.link,
        formula=loss.formula,
        margins=list(loss.margins),
        predict=loss.predict,
        gradient=gradient,
        hessian=hessian,
        params=list(loss.params),
        labels=loss.domain.words,
        use=loss.use,
        punishes=loss.punishes,
        built_in=True,
    ).model_copy(update=changes)


@cache
def describe_built_ins() -> list[LossInfo]:
    return [_describe(loss) for loss in BUILT_IN.values()]


def describe_saved(saved: SavedLoss) -> LossInfo:
    loss = bind(expand_saved(Objective(loss=saved.name), saved))
    return _describe(loss.definition, name=saved.name, use=saved.description, built_in=False)


def evaluate(query: LossQuery) -> LossValues:
    loss, label = bind(query.objective), np.array(query.label, np.float64)
    margins, columns = _margins(loss, query), _columns(loss, query)
    classes = _count_classes(loss, label, margins)
    outside = ~np.isin(label, range(classes)) if classes else loss.definition.domain.outside(label, loss.params)
    if outside.any():
        accepted = f"class numbers from 0 to {classes - 1}" if classes else loss.definition.domain.words
        raise InvalidInput(f"The label {label[outside][0]:g} is outside the loss's domain: {accepted}.", "label")
    nested = isinstance(query.margin[0], list) or margins.shape[1] > 1
    # Checking millions of floats that were made here would take longer than making them.
    found = LossValues.model_construct(loss=[], gradient=[], hessian=[])
    with np.errstate(all="ignore"):
        loss = loss.fitted_to(label, [str(number) for number in range(classes or 0)])
        step = max(1, _MARGINS_AT_ONCE // margins.shape[1])
        for start in range(0, len(label), step):
            rows = slice(start, start + step)
            points = label[rows], margins[rows], {name: values[rows] for name, values in columns.items()}
            gradient, hessian = loss.slopes(*points)
            hessian[_kinks(loss, *points)] = np.nan
            found.loss += _listed(loss.values(*points))
            found.gradient += _listed(gradient if nested else gradient[:, 0])
            found.hessian += _listed(hessian if nested else hessian[:, 0])
    return found


def _count_classes(loss: BoundLoss, label: Floats, margins: Floats) -> int | None:
    if loss.definition.link != "ordered":
        return {"binary": 2, "multiclass": margins.shape[1]}.get(loss.definition.task)
    cuts = loss.params["cuts"]
    return len(cuts) + 1 if isinstance(cuts, list) else int(np.clip(label.max() + 1, FEWEST_ORDERED, MAX_CLASSES))


def _margins(loss: BoundLoss, query: LossQuery) -> Floats:
    if not 0 < len(query.label) == len(query.margin):
        raise InvalidInput("Give at least one label, and one margin for each label.", "margin")
    if len({len(row) if isinstance(row, list) else 1 for row in query.margin}) > 1:
        raise InvalidInput("Every row of `margin` needs the same number of values.", "margin")
    margins = np.array(query.margin, np.float64).reshape(len(query.label), -1)
    if loss.definition.link == "softmax":
        if margins.shape[1] < 2:
            raise InvalidInput("This loss needs a list of margins for each row, one for each class.", "margin")
        return margins
    outputs = len(loss.quantiles or loss.definition.margins)
    if margins.shape[1] not in (outputs if loss.has_several_margins else 1, outputs):
        raise InvalidInput(f"This loss takes {outputs} margin{'s' * (outputs > 1)} for each row.", "margin")
    return np.broadcast_to(margins, (len(margins), outputs))


def _columns(loss: BoundLoss, query: LossQuery) -> Columns:
    for column in loss.column_names.values():
        if len(query.columns.get(column, ())) != len(query.label):
            message = f"The loss uses {column!r}: give it in `params`, or in `columns` with a value for each label."
            raise InvalidInput(message, "columns")
    return {name: np.array(query.columns[column]) for name, column in loss.column_names.items()}


def _kinks(loss: BoundLoss, label: Floats, margins: Floats, columns: Columns) -> Array:
    """Where the gradient or the Hessian jumps between the floats on either side of the margin."""
    step = 2 * np.spacing(np.maximum(np.abs(margins), 1e-100))
    (g0, h0), (g1, h1) = (loss.slopes(label, margins + side * step, columns) for side in (-1, 1))
    gradient_jumps = np.abs(g1 - g0) > 1e-6 * (np.abs(g0) + np.abs(g1)) + 8 * step * (np.abs(h0) + np.abs(h1))
    # A true jump is large beside the rounding of terms that cancel, which the gradient further out measures.
    far = np.abs(loss.slopes(label, margins + 1e6 * step + 1e-6, columns)[0])
    rounding = 1e-8 * np.nan_to_num(far)
    hessian_jumps = np.abs(h1 - h0) > 1e-6 * (np.abs(h0) + np.abs(h1)) + rounding
    return np.asarray((gradient_jumps & (np.abs(g1 - g0) > 1e-3 * far)) | hessian_jumps)


def _listed(values: Floats) -> Any:
    finite = np.isfinite(values)
    return (values if finite.all() else np.where(finite, values, np.array(None))).tolist()
