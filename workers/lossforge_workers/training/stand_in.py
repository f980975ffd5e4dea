"""Training on cross-entropy in place of a loss that prices a decision, and coming back to that loss's margins."""

from dataclasses import replace

from lossforge.planning import Plan
from lossforge.planning.decisions import with_stakes
from lossforge_workers.evaluation.scoring import outcomes_of
from lossforge_workers.training.package import Trained


def standing_in(plan: Plan) -> Plan:
    assert plan.stand_in
    data = with_stakes(plan.loss, plan.stand_in, plan.data)
    held = with_stakes(plan.loss, plan.stand_in, plan.held_data) if plan.holds_out_apart else data
    return replace(plan, loss=plan.stand_in.loss, data=data, held_data=held, stand_in=None)


def as_true_loss(trained: Trained, plan: Plan) -> Trained:
    """The margins are stretched, and the link with them, so that the probabilities stay as they are."""
    assert plan.stand_in
    slope, bias, name = plan.stand_in.slope, plan.stand_in.bias, plan.stand_in.loss.definition.name
    forest, link, calibration = trained.fit.forest, trained.link, trained.link.calibration
    if plan.spec.calibration == "auto":
        line = {"start": slope * calibration.start + bias, "step": slope * calibration.step}
        link = replace(link, calibration=calibration.model_copy(update=line))
    held_out, checks = trained.held_out, trained.checks
    if held_out is not None and trained.positions is not None:
        rows = outcomes_of(plan.loss, link, plan.held_data.take(trained.positions), slope * held_out.margin + bias)
        held_out = replace(held_out, margin=rows.margin, loss=rows.loss, mistake_cost=None)
    curves = trained.curves
    return replace(
        trained,
        plan=replace(plan, spec=trained.plan.spec),
        fit=replace(trained.fit, forest=forest.scaled(slope, slope * forest.base + bias)),
        link=link,
        held_out=held_out,
        checks=checks and checks.model_copy(update={"rows": f"{checks.rows}, by the {name} loss that stood in"}),
        curves=curves.model_copy(
            update={
                "metric": _renamed(curves.metric),
                "train": {_renamed(metric): values for metric, values in curves.train.items()},
                "validation": {_renamed(metric): values for metric, values in curves.validation.items()},
            }
        ),
    )


def _renamed(metric: str) -> str:
    return "stand_in_loss" if metric == "loss" else metric
