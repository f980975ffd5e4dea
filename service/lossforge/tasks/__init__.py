"""Kinds of target. A task owns its labels, outputs, calibration, metrics and report sections."""

from typing import TYPE_CHECKING

from lossforge.schemas.models import ModelCard
from lossforge.tasks.distributions import Distributions
from lossforge.tasks.expressions import Expressions
from lossforge.tasks.number import Number, Rate
from lossforge.tasks.ordered_classes import OrderedClasses
from lossforge.tasks.outcomes import Outcomes
from lossforge.tasks.quantiles import Quantiles
from lossforge.tasks.several_classes import SeveralClasses
from lossforge.tasks.survival import Survival
from lossforge.tasks.task import Task
from lossforge.tasks.two_classes import TwoClasses

if TYPE_CHECKING:
    from lossforge.losses import BoundLoss

__all__ = ["Outcomes", "Task", "task_of_card", "task_of_loss"]

_BY_LINK: dict[str, Task] = {
    "identity": Number(),
    "exp": Rate(),
    "sigmoid": TwoClasses(),
    "softmax": SeveralClasses(),
}


def task_of_loss(loss: "BoundLoss") -> Task:
    if loss.definition.link == "distribution":
        return Survival() if "event" in loss.params else Distributions()
    if loss.definition.link == "ordered":
        order = loss.params["order"]
        return OrderedClasses([str(name) for name in order] if isinstance(order, list) else None)
    if loss.definition.link == "formula":
        return Expressions(list(loss.definition.predictions))
    return Quantiles(loss.quantiles) if loss.quantiles else _BY_LINK[loss.definition.inverse_link]


def task_of_card(card: ModelCard) -> Task:
    if card.outputs[0].link == "distribution":
        return Survival() if card.censored else Distributions()
    if card.outputs[0].link == "ordered":
        return OrderedClasses(card.classes)
    if card.margins:
        return Expressions([output.name for output in card.outputs])
    return Quantiles(card.quantiles) if card.quantiles else _BY_LINK.get(card.outputs[0].link, Number())
