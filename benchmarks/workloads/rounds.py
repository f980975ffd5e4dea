"""A boosting round on 1M x 30, and the kernel alone. Our rounds alternate with XGBoost's own, on the same rows."""

import time

import numpy as np
import xgboost

from benchmarks.common import BOOSTER, frame_of, made_up, report, seconds
from lossforge.losses import bind
from lossforge.losses.kernel import Kernel
from lossforge.runtime.cpu import usable_cpus
from lossforge.schemas.losses import Objective
from lossforge_workers.progress import Progress
from tests.support.samples import BY_KERNEL
from tests.support.training import fit, store

ROWS, ROUNDS = 1_000_000, 100
BUILT_IN_OBJECTIVES = {"logit": "binary:logistic", "identity": "reg:squarederror", "log": "count:poisson"}
FORMULA = {"formula": "where(y > z, k, 1) * abs(y - z)**1.5", "task": "regression", "params": {"k": 4}}


class Alternating(Progress):
    def __init__(self, matrix, objective):
        self.matrix, self.theirs, self.ours, self.since = matrix, [], [], None
        self.booster = xgboost.Booster(BOOSTER | {"objective": objective, "nthread": usable_cpus()}, [matrix])

    def round(self, stage, number, total, metrics):
        ended = time.perf_counter()
        took = seconds(lambda: self.booster.update(self.matrix, number - 1))
        if self.since:
            self.ours.append(1e3 * (ended - self.since))
            self.theirs.append(1e3 * took)
        self.since = time.perf_counter()


def focal_by_hand(margin, label):
    side = 2 * label - 1
    right = 1 / (1 + np.exp(-side * margin))
    wrong, log_right, alpha = 1 - right, np.log(right), 0.75 - 0.5 * label
    common = alpha * wrong * wrong
    return side * common * (2 * right * log_right - wrong), common * right * (5 * wrong + log_right * (2 - 6 * right))


def time_kernel(bench, label):
    margin = np.random.default_rng(0).normal(0, 3, ROWS).astype(np.float32)
    loss, (gradient, hessian, zeros, ones) = (
        bind(Objective(loss="focal", params={"alpha": 0.25})),
        np.zeros((4, ROWS), np.float32),
    )
    kernel, ones[:] = Kernel(loss.formula, "exact", loss.arguments(label, {}), scaled=False), 1
    calls = (lambda: focal_by_hand(margin, label), lambda: kernel(margin, zeros, label, ones, gradient, hessian))
    calls[1]()
    np.testing.assert_allclose([gradient, hessian], calls[0](), atol=1e-5)
    runs = [[1e3 * seconds(call) for call in calls] for _ in range(7 * bench.repeats)]
    report("Focal gradient and Hessian, 1M rows", "NumPy, simplified by hand", *zip(*runs, strict=True), 5, "ms")


def run(bench):
    matrix, signal = made_up(ROWS)
    matrix = np.nan_to_num(matrix)  # we fill gaps and XGBoost does not, which would hide the cost of our gradients
    labels = {"logit": np.float32(signal > np.quantile(signal, 0.9)), "identity": signal, "log": np.exp(signal / 8)}
    time_kernel(bench, labels["logit"])
    table, theirs = store(frame_of(matrix, **labels)), xgboost.QuantileDMatrix(matrix)
    losses = {name: {"loss": name} for name, loss in BY_KERNEL.items() if loss.task != "multiclass"}
    for name, objective in (losses | {"a formula": FORMULA}).items():
        definition = bind(Objective(**objective)).definition
        link = definition.link
        target = "log" if link == "identity" and definition.domain.above == 0 and not definition.domain.flag else link
        theirs.set_label(labels[target])
        progress, ignored = Alternating(theirs, BUILT_IN_OBJECTIVES[link]), [name for name in labels if name != target]
        booster = BOOSTER | {"rounds": ROUNDS}
        fit(
            table,
            objective,
            progress=progress,
            threads=usable_cpus(),
            target=target,
            columns={"ignore": ignored},
            validation=None,
            booster=booster,
        )
        report(
            f"A round of {name}", BUILT_IN_OBJECTIVES[link], progress.theirs, progress.ours, 1.05, "ms", faster=False
        )
