import numpy as np
import pytest
from pytest import approx

from lossforge.errors import InvalidInput
from lossforge.schemas.specs import Threshold
from lossforge_workers.evaluation.threshold import choose_threshold
from tests.support.scored import outcomes, two_classes

COSTS = Threshold(costs={"false_negative": 5, "false_positive": 1})


def candidates(rows):
    return np.append(np.unique(rows.expected), 1)


@pytest.mark.parametrize("seed", range(5))
def test_no_other_threshold_costs_less(seed):
    rows = two_classes(seed=seed)

    def cost(value):
        return rows.weights @ np.where(rows.expected >= value, 1 - rows.actual, 5 * rows.actual)

    chosen, warnings = choose_threshold(rows, COSTS)
    assert cost(chosen.value) == approx(min(map(cost, candidates(rows))))
    assert (chosen.break_even, warnings) == (approx(1 / 6), [])


@pytest.mark.parametrize("wanted", [0.05, 0.8, 1])
def test_the_fewest_rows_that_reach_a_recall(wanted):
    rows = two_classes()
    positives = rows.weights * rows.actual
    best = max(v for v in candidates(rows) if positives[rows.expected < v].sum() <= (1 - wanted) * positives.sum())
    chosen, _ = choose_threshold(rows, Threshold(recall=wanted))
    assert np.array_equal(rows.expected >= chosen.value, rows.expected >= best)


def test_the_nearest_approval_rate():
    rows = two_classes()

    def gap(value):
        return abs(np.average(rows.expected < value, weights=rows.weight) - 0.7)

    assert gap(choose_threshold(rows, Threshold(approval_rate=0.7))[0].value) == min(map(gap, candidates(rows)))


def test_adjacent_floats_are_still_told_apart():
    scores = np.array([0.3, np.nextafter(0.3, 1)])
    chosen, _ = choose_threshold(outcomes("binary", [0, 1], scores), Threshold(recall=1))
    assert (scores >= chosen.value).tolist() == [False, True]


def test_an_approval_rate_out_of_reach_is_said_to_be():
    _, warnings = choose_threshold(outcomes("binary", [0, 1, 0, 0], [0.25] * 4), Threshold(approval_rate=0.7))
    assert "nearest approves 100%" in warnings[0]


def test_held_out_rows_of_one_class():
    rows = outcomes("binary", [0, 0, 0], [0.1, 0.4, 0.9])
    chosen, warnings = choose_threshold(rows, COSTS)
    assert chosen.value == approx(1 / 6) and "one class" in warnings[0]
    with pytest.raises(InvalidInput, match="no positives"):
        choose_threshold(rows, Threshold(recall=0.9))
