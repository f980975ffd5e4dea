"""True probabilities under a two-class loss whose costs differ from row to row.

Its margin is the log-odds plus whatever the features tell of a row's costs. That is right for the label, but no link
can take the costs out again. So plain cross-entropy is trained too, and its trees give the probability.
"""

from dataclasses import replace

from lossforge.planning import Plan
from lossforge.tasks import cutoffs
from lossforge.tasks.metrics import log_losses
from lossforge_workers.training.gains import Gain
from lossforge_workers.training.package import Trained


def costs_may_bend_probabilities(plan: Plan) -> bool:
    return plan.task.takes_threshold and bool(plan.loss.column_names) and plan.spec.calibration == "auto"


def with_probabilities_of(plain: Trained, trained: Trained) -> Trained:
    """One forest is kept if held-out rows show that it does as well, as it may where features hide the costs."""
    held_out = trained.held_out
    if held_out and plain.held_out:
        gain = Gain.between(log_losses(held_out), log_losses(plain.held_out), held_out.weight)
        if gain.size + cutoffs.CLEARLY * gain.standard_error < cutoffs.AS_GOOD * gain.before:
            return trained
        held_out = replace(held_out, prediction=plain.held_out.prediction, threshold=plain.held_out.threshold)
    return replace(trained, probability_fit=plain.fit, link=plain.link, threshold=plain.threshold, held_out=held_out)
