"""The plain loss that a special one has to beat."""

from dataclasses import replace

import numpy as np

from lossforge.losses import bind
from lossforge.planning import Plan
from lossforge.schemas.losses import Objective
from lossforge.tasks import Outcomes
from lossforge_workers.training.calibrate import calibrate
from lossforge_workers.training.choose import choose_settings
from lossforge_workers.training.fits import Fits
from lossforge_workers.training.validate import validate
from lossforge_workers.training.workspace import Workspace


def train_rival(work: Workspace, model: Outcomes) -> Outcomes:
    """The plain loss's outcomes on the model's held-out rows, judged as the model's are."""
    plan, plain = work.plan, _plain_plan(work.plan)
    fits = Fits(replace(work, plan=plain), plain.folds)
    validated = validate(fits, choose_settings(plain, work.source.width, fits, work.progress), work.progress, "compare")
    _, rival = calibrate(plain, validated)
    data = validated.held
    losses = plan.loss.values(data.label, plan.task.margins_for(plan.loss, rival, data.columns), data.columns)
    # Its one prediction stands for every quantile.
    prediction = np.broadcast_to(rival.prediction, model.prediction.shape)
    return replace(model, margin=rival.margin, prediction=prediction, loss=losses)


def _plain_plan(plan: Plan) -> Plan:
    """The same rows, folds and features."""
    objective = Objective(loss=plan.task.plain_loss)
    loss = bind(objective).fitted_to(plan.data.label, plan.classes)
    booster = plan.spec.booster.model_copy(update={"base_margin": None})
    if plan.loss.definition.link == "log" and (plan.roles.exposure or plan.roles.offset):
        # An exposure multiplies the prediction, so squared error needs the log link too.
        loss = replace(loss, definition=replace(loss.definition, formula="(exp(z) - y)**2", link="log"))
    return replace(plan, loss=loss, spec=plan.spec.model_copy(update={"objective": objective, "booster": booster}))
