"""Margins and labelled rows, made into outcomes."""

from lossforge.bundle.links import Link
from lossforge.losses import BoundLoss
from lossforge.planning import Labelled
from lossforge.runtime.arrays import Floats
from lossforge.tasks import Outcomes, task_of_loss


def own_loss(loss: BoundLoss, link: Link, data: Labelled, margins: Floats) -> Floats:
    """Each row's loss. Quantiles are judged as they are served: sorted."""
    return loss.values(data.label, link.apply(margins) if link.kind == "sorted" else margins, data.columns)


def outcomes_of(loss: BoundLoss, link: Link, data: Labelled, margins: Floats, source: str = "") -> Outcomes:
    return Outcomes(
        task_of_loss(loss),
        data.label,
        margins,
        link.apply(margins),
        data.weight,
        data.exposure,
        loss=own_loss(loss, link, data, margins) if data.columns.keys() >= loss.column_names.keys() else None,
        levels=loss.quantiles or (),
        power=_deviance_power(loss),
        source=source,
        rows=data.rows,
    )


def _deviance_power(loss: BoundLoss) -> float:
    name = loss.definition.name
    return float(loss.params["power"]) if name == "tweedie" else 2.0 if name == "gamma" else 1.0  # type: ignore[arg-type]
