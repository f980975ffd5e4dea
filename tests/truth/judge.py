"""Trains on a problem with defaults, and holds the result to its marks on fresh rows.

Losses on fresh rows are expected values under the true law, so they carry no luck of the labels.
"""

import time
from dataclasses import dataclass, field

import numpy as np

from lossforge.errors import LossforgeError
from tests.support.training import fit, predict
from tests.truth.losses import LOSSES
from tests.truth.peer import plain_xgboost
from tests.truth.shapes import SHAPES

MOST_REGRET, FROM_ROWS, ABOVE_XGBOOST, MOST_JUMP = 0.10, 5000, 0.05, 0.05
# The size of a fifth's errors, over the least that it could be. On `signed-powers`, trees that are told the true scale
# leave up to 1.8 at 5,000 rows.
FAR_OFF, MOST_FIFTH_JUMP = 2.0, 1.5
RARE = 0.0002  # a reported figure may be as unusual as this for a sample of its size


@dataclass
class Verdict:
    problem: str
    regret: float = np.nan
    xgboost: float = np.nan
    worst_fifth: float = np.nan
    seconds: float = np.nan
    too_hard: bool = False
    faults: list = field(default_factory=list)

    def __str__(self):
        figures = f"regret {self.regret:.3f}"
        if not np.isnan(self.xgboost):
            figures += f" (XGBoost {self.xgboost:.3f}), worst fifth {self.worst_fifth:.2f}"
        return f"{'FAIL' if self.faults else 'ok  '} {self.problem}: {figures}, {self.seconds:.0f} s. " + "; ".join(
            self.faults
        )


class Truth:
    """What is known of the fresh rows. Predictions are [rows, outputs], as they are served."""

    def __init__(self, problem, params):
        self.loss, self.params, self.fresh = LOSSES[problem.loss], params, problem.sample("fresh")
        self.law, self.weight = self.fresh.law, self.fresh.weight
        if self.loss.value is None:
            best = self.law.chances[:, self.loss.kind == "binary" :]
            constant = np.tile(np.average(best, axis=0, weights=self.weight), (len(best), 1))
        else:
            each = np.atleast_1d(params.get("level", 0))
            best, constant = (np.column_stack([self._search(at, alike) for at in each]) for alike in (False, True))
        self.best, self.least = best, self.expected(best)
        self.gain = self.mean(self.expected(constant) - self.least)
        order = np.argsort(best[:, -1] / self.fresh.exposure, kind="stable")
        self.fifths = np.array_split(order, 5)

    def _search(self, level, alike):
        """Golden section, since every loss here is convex. With `alike`, for one value or rate on all rows."""
        points, size = self.law.points, self.fresh.exposure
        low, high = np.arcsinh(1e3 * points.min(axis=1) / size), np.arcsinh(1e3 * points.max(axis=1) / size)
        low, high = (low.min(), high.max()) if alike else (low, high)

        def loss(at):
            values = self.loss.value(points, (size * np.sinh(at) / 1e3)[:, None], self.params | {"level": level})
            values = (values * self.law.chances).sum(axis=1)
            return self.mean(values) if alike else values

        for _ in range(22):
            left, right = high - 0.618 * (high - low), low + 0.618 * (high - low)
            lower = loss(left) < loss(right)
            low, high = np.where(lower, low, left), np.where(lower, right, high)
        return size * np.sinh((low + high) / 2) / 1e3

    def values(self, labels, predictions):
        if self.loss.value is None:
            chances = np.c_[1 - predictions, predictions] if self.loss.kind == "binary" else predictions
            return -np.log(np.take_along_axis(chances, labels, 1).clip(1e-15))
        each = zip(np.atleast_1d(self.params.get("level", 0)), predictions.T, strict=True)
        return np.mean([self.loss.value(labels, z[:, None], self.params | {"level": at}) for at, z in each], axis=0)

    def expected(self, predictions):
        return (self.values(self.law.points, predictions) * self.law.chances).sum(axis=1)

    def sampled(self, predictions):
        return self.values(self.law.sample[:, None], predictions)[:, 0]

    def mean(self, values, rows=slice(None)):
        return np.average(values[rows], weights=self.weight[rows])

    def regret(self, predictions):
        return self.mean(self.expected(predictions) - self.least) / self.gain

    def worst_fifth(self, predictions):
        """By the best prediction. A fifth whose least loss is next to nothing counts as having a small one."""
        excess, least = self.expected(predictions) - self.least, self.sampled(self.best)
        floor = self.mean(least) / 4 if self.loss.value is None or (self.law.sample == 0).any() else 0
        ratio = 1 + max(self.mean(excess, rows) / max(self.mean(least, rows), floor) for rows in self.fifths)
        return ratio ** (1 / self.loss.degree)


def train(problem, frame):
    held = problem.sample("held").frame if problem.scheme == "dataset" else None
    return fit(frame, LOSSES[problem.loss].objective, held=held, **problem.spec())


def served(bundle, fresh):
    predictions = predict(bundle, fresh).reshape(fresh.height, -1)
    return predictions[:, :1] if bundle.card.named_outputs else predictions


def judge(problem):
    verdict, frame, start = Verdict(str(problem)), problem.sample("train").frame, time.perf_counter()
    try:
        bundle = train(problem, frame)
    except LossforgeError as error:
        verdict.faults.append(f"the job failed: {error.message}")
        return verdict
    verdict.seconds = time.perf_counter() - start
    params = bundle.card.spec["objective"]["params"]
    truth = Truth(problem, params)
    fresh = truth.fresh.frame
    ours = served(bundle, fresh)
    # On a small table, much depends on which rows XGBoost stops on. Its middle result of three is the mark.
    runs = [plain_xgboost(problem, frame, fresh, params, seed) for seed in range(3 if problem.rows < FROM_ROWS else 1)]
    theirs = sorted(runs, key=truth.regret)[len(runs) // 2]
    verdict.regret, verdict.xgboost = truth.regret(ours), truth.regret(theirs)
    verdict.worst_fifth, solvable = truth.worst_fifth(ours), SHAPES[problem.shape].solvable
    if verdict.regret > verdict.xgboost + ABOVE_XGBOOST:
        verdict.faults.append("behind XGBoost")
    if problem.rows >= FROM_ROWS:
        # Without early stopping, no recipe can promise more than to be as good as another.
        solvable = solvable and problem.scheme != "none"
        verdict.too_hard = not solvable and verdict.xgboost > MOST_REGRET
        if verdict.regret > MOST_REGRET and not verdict.too_hard:
            verdict.faults.append("regret too high")
        if verdict.worst_fifth > max(FAR_OFF, 0 if solvable else truth.worst_fifth(theirs)):
            verdict.faults.append("a fifth is far off")
    if problem.scheme != "none":
        verdict.faults += untrue_figures(problem, bundle, truth, ours)
    if problem.also_one_fewer:
        other = served(train(problem, frame[:-1]), fresh)
        jump, ratio = truth.regret(other) - verdict.regret, truth.worst_fifth(other) / verdict.worst_fifth
        if abs(jump) > MOST_JUMP or not 1 / MOST_FIFTH_JUMP < ratio < MOST_FIFTH_JUMP:
            verdict.faults.append(f"one row fewer moves regret by {jump:+.3f}, and the worst fifth {ratio:.2f} times")
    return verdict


def untrue_figures(problem, bundle, truth, predictions):
    """Each reported figure is a mean over rows, so fresh rows show what samples of that many would give."""
    label, reported = truth.law.sample, bundle.card.metrics
    # A fit on fewer rows is worse than the one that is served, so it may have up to three times as much to learn.
    unlearnt = 2 * truth.mean(truth.expected(predictions) - truth.least)
    unlearnt = np.inf if problem.scheme == "time-folds" else unlearnt  # the first fold has a quarter of the rows
    own = "log_loss" if truth.loss.value is None else truth.loss.reported_as
    figures = {own: (truth.sampled(predictions), unlearnt)} if own else {}
    if bundle.calibration.distribution:
        low, high = bundle.link.answers.quantiles(predict(bundle, truth.fresh.frame, "margin"), [0.05, 0.95]).T
        figures["coverage"] = (1.0 * ((low <= label) & (label <= high)), 0)
    elif "coverage" in reported:
        inside = (label <= predictions[:, -1]) & (predictions.shape[1] == 1 or label >= predictions[:, 0])
        figures["coverage"] = (1.0 * inside, 0)
    if problem.extra == "approval":
        figures["approval_rate"] = (1.0 * (predictions[:, 0] < bundle.card.threshold), 0)
    if problem.shape == "shift":
        # The report is of a model that had not seen the shift. Only the threshold's promise is about the future.
        figures = {name: figures[name] for name in figures if name == "approval_rate"}
    elif problem.shape == "wild-value":
        figures.pop(own, None)  # fresh rows have no wild value
    count = bundle.report["count"] // (3 if problem.shape == "copies" and problem.scheme != "dataset" else 1)
    # The fresh rows are a sample too.
    size = round(1 / (1 / count + 1 / len(label)))
    picks = np.random.default_rng(0).integers(len(label), size=(round(1 / RARE), size), dtype=np.int32)
    faults, weights = [], truth.weight[picks]
    for name, (values, slack) in figures.items():
        means = (values[picks] * weights).sum(axis=1) / weights.sum(axis=1)
        if not means.min() <= reported[name] <= means.max() + slack:
            faults.append(f"{name} is reported as {reported[name]:.4g}, and is {truth.mean(values):.4g} on fresh rows")
    return faults
