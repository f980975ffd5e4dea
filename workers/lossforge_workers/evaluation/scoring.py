"""Margins and labelled rows, made into outcomes."""

import numpy as np

from lossforge.bundle.links import Link
from lossforge.losses import BoundLoss
from lossforge.planning import Labelled
from lossforge.runtime.arrays import Floats
from lossforge.tasks import Outcomes, task_of_loss


def own_loss(loss: BoundLoss, link: Link, data: Labelled, margins: Floats) -> Floats:
    """Each row's loss. Amounts are judged as they are served: sorted, rounded and no lower than their floor."""
    as_served = loss.quantiles or link.calibration.moves_amounts
    return loss.values(data.label, link.apply(margins) if as_served else margins, data.columns)


def outcomes_of(
    loss: BoundLoss, link: Link, data: Labelled, margins: Floats, source: str = "", weighted_by: str | None = None
) -> Outcomes:
    complete = data.columns.keys() >= loss.column_names.keys()
    rows = Outcomes(
        task_of_loss(loss),
        data.label,
        margins,
        link.apply(margins),
        data.weight,
        data.exposure,
        loss=own_loss(loss, link, data, margins) if complete else None,
        mistake_cost=_mistake_cost(loss, data) if complete else None,
        levels=loss.quantiles or (),
        power=_deviance_power(loss) if link.kind == "exp" else 1.0,
        source=source if data.weight is None else f"{source}, weighted by {weighted_by}",
        rows=data.rows,
        ends=_ends(loss, data) if link.kind == "distribution" else None,
    )
    return rows.task.judged(rows, link)


def _ends(loss: BoundLoss, data: Labelled) -> Floats:
    found = loss.arguments(data.label, data.columns)
    low, high = np.where(found["has_low"], found["low"], -np.inf), np.where(found["has_high"], found["high"], np.inf)
    return np.column_stack([low, high])


def _mistake_cost(loss: BoundLoss, data: Labelled) -> Floats | None:
    if not loss.definition.mistake_costs:
        return None
    arguments = loss.arguments(data.label, data.columns)
    return np.where(data.label == 0, *(arguments[name] for name in loss.definition.mistake_costs))


@np.errstate(all="ignore")
def _deviance_power(loss: BoundLoss) -> float:
    """A Tweedie loss's gradient is a multiple of m**(1 - power) * (m - y), however it is typed. Else 1."""
    margins, labels = (np.ravel(grid) for grid in np.meshgrid([-1.0, 0.0, 1.5], [0.6, 2.0]))
    gradients = loss.slopes(labels, margins[:, None], dict.fromkeys(loss.column_names, np.ones(6)))[0][:, 0]
    factors = np.log(gradients / (np.exp(margins) - labels))
    power = round(1 - float(factors[1] - factors[0]), 9)
    return power if np.ptp(factors - (1 - power) * margins) < 1e-6 else 1.0
