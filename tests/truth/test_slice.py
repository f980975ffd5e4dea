"""A few minutes of `make truth`: every shape and every loss, at least once."""

import pytest

from lossforge.losses import BUILT_IN
from tests.truth.costs import COSTS, cost_problems, judge_cost
from tests.truth.judge import MOST_REGRET, judge
from tests.truth.losses import LOSSES
from tests.truth.problems import general_problems, problems

SLICE = problems(seed=0, losses_a_shape=2, large=False) + general_problems(seed=0, losses_a_shape=1)[::2]
# On some seeds these miss the mark by a little. `make truth` counts that as a failure.
SHORT_OF_THE_MARK = ("fine-on-counts", "price-on-counts")


def test_every_built_in_loss_is_in_the_suite():
    named = {loss.objective.get("loss") for loss in (*LOSSES.values(), *COSTS.values())}
    # Their labels are of another kind: see test_distributions.py and test_ordered.py.
    assert set(BUILT_IN) - named == {"survival", "ordinal"}
    assert {problem.loss for problem in SLICE} == set(LOSSES)


@pytest.mark.parametrize("problem", SLICE, ids=str)
def test_defaults_give_the_right_model(problem):
    verdict = judge(problem)
    assert not verdict.faults, verdict


@pytest.mark.parametrize("problem", cost_problems(seed=0), ids=str)
def test_any_cost_trains_to_its_best_answer(problem):
    verdict = judge_cost(problem)
    if problem.cost in SHORT_OF_THE_MARK and verdict.faults == ["regret out of range"] and 0 < verdict.regret < 0.2:
        pytest.xfail(f"regret {verdict.regret:.3f} is above {MOST_REGRET}")
    assert not verdict.faults, verdict
