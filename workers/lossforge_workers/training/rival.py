"""The plain loss that a special one has to beat."""

from dataclasses import replace

import numpy as np

from lossforge.bundle.scales import within_reach
from lossforge.losses import bind
from lossforge.planning import Plan
from lossforge.runtime.arrays import Floats
from lossforge.schemas.losses import Objective
from lossforge.tasks import Outcomes
from lossforge_workers.training.calibrate import calibrate
from lossforge_workers.training.choose import choose
from lossforge_workers.training.recent import validate_recent
from lossforge_workers.training.validate import validate
from lossforge_workers.training.workspace import Workspace


def train_rival(work: Workspace, model: Outcomes) -> tuple[Outcomes, Outcomes]:
    """The model's outcomes and the plain loss's, on the same held-out rows and judged alike."""
    plan, plain = work.plan, replace(work, plan=plain_plan(work.plan))
    validated = validate(*choose(plain), work.progress, "compare", curves=False)
    rival, data = calibrate(plain, validated, validate_recent(plain, validated)).held_out, validated.held

    def losses(rows: Outcomes) -> Floats:
        if plan.stand_in:
            return plan.loss.values(data.label, plan.stand_in.margins_for(rows.prediction), data.columns)
        if plan.terrain and plan.loss.definition.link == "identity":  # squared error knows of no bounds
            rows = rows.predicting(within_reach(plan.terrain.scale, rows.prediction, np.abs(data.label).mean() / 1000))
        return plan.task.losses_for(plan.loss, rows, data.columns)

    # Its one prediction stands for every quantile.
    prediction = np.broadcast_to(rival.prediction, model.prediction.shape)
    rival = replace(model, margin=rival.margin, prediction=prediction, loss=losses(rival), threshold=rival.threshold)
    # Where probabilities do not lead back to the model's own margins, both sides go by their probabilities.
    one_way = not plan.stand_in and plan.task.derived_link(plan.loss, plan.plain_link) is None
    return replace(model, loss=losses(model)) if one_way else model, rival


def plain_plan(plan: Plan) -> Plan:
    """The same rows, folds and features."""
    objective = Objective(loss=plan.task.plain_loss)
    loss = bind(objective).fitted_to(plan.data.label, plan.classes)
    booster = plan.spec.booster.model_copy(update={"base_margin": None})
    if (plan.loss.definition.link == "log" and plan.roles.offset) or (plan.roles.exposure and not plan.classes):
        # An exposure multiplies the prediction, so squared error needs the log link too.
        loss = replace(loss, definition=replace(loss.definition, formula="(exp(z) - y)**2", link="log"))
    recipe = plan.spec.recipe.model_copy(update={"blur": None})
    spec = plan.spec.model_copy(update={"objective": objective, "booster": booster, "recipe": recipe})
    return replace(plan, loss=loss, spec=spec, terrain=None, stand_in=None)
