"""The plain loss that a special one has to beat."""

from dataclasses import replace

import numpy as np

from lossforge.losses import bind
from lossforge.losses.derived_link import best_margins
from lossforge.planning import Plan
from lossforge.runtime.arrays import Floats
from lossforge.schemas.losses import Objective
from lossforge_workers.evaluation.scored import Scored

PLAIN = {"regression": "squared", "binary": "logistic", "multiclass": "softmax"}


def plain_plan(plan: Plan) -> Plan:
    """The same rows, folds and features."""
    objective = Objective(loss=PLAIN[plan.task])
    loss = bind(objective).fitted_to(plan.data.label, plan.classes)
    booster = plan.spec.booster.model_copy(update={"base_margin": None})
    if plan.loss.definition.link == "log" and (plan.roles.exposure or plan.roles.offset):
        # An exposure multiplies the prediction, so squared error needs the log link too.
        loss = replace(loss, definition=replace(loss.definition, formula="(exp(z) - y)**2", link="log"))
    return replace(plan, loss=loss, spec=plan.spec.model_copy(update={"objective": objective, "booster": booster}))


def rescore_loss(plan: Plan, plain: Scored) -> Floats:
    """Each row's value of the plan's loss at the plain model's predictions.

    Probabilities are first moved to where that loss wants them, since anyone could do that without retraining.
    """
    loss, data = plan.loss, plan.held_data.take(np.searchsorted(plan.held_data.rows, plain.rows))
    margins = np.broadcast_to(plain.prediction, (len(data), plan.outputs))
    if plan.task == "binary":
        margins = best_margins(loss, plain.prediction[:, 0], data.columns)
    elif plan.task == "multiclass":
        margins = np.log(plain.prediction * np.asarray(loss.params[loss.named("class_weights")[0]]))
    elif loss.definition.link == "log":
        # Squared error can predict below zero, where a user would put a small floor.
        margins = np.log(np.maximum(margins, plan.data.label.mean() / 1000))
    return loss.values(data.label, margins, data.columns)
