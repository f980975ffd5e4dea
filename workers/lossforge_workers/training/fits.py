"""One or more fits that are boosted together: the folds of a validation, or the single fit on all rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lossforge.bundle import Forest
from lossforge.losses import BoundLoss
from lossforge.planning import Fold, Plan
from lossforge.runtime.arrays import Floats, Indices, Singles, evenly
from lossforge.schemas.specs import Booster
from lossforge_workers.boosting import Boosted, Objective, Problem, Trainer, Watch
from lossforge_workers.monitor import Monitor
from lossforge_workers.training.calibration import known_link, plain_link
from lossforge_workers.training.dense import DenseFeatures
from lossforge_workers.training.intercept import start_at_intercept
from lossforge_workers.training.sparse import SparseFeatures
from lossforge_workers.training.units import Units, pose
from lossforge_workers.training.watching import CURVE_METRICS, TRAINING_CURVE_ROWS, Gauge, Gauges

if TYPE_CHECKING:
    from lossforge_workers.boosting.cluster import ClusterTrainer

Features = DenseFeatures | SparseFeatures
MAX_BIN = 256
# Each node of a tree costs time for every bin of every column, however few entries a sparse table has.
SPARSE_BINS = 2**18
# One worker of a cluster holds the rows that early stopping watches, so their number is bounded.
WATCHED_ON_CLUSTER = 200_000


def bins_for(plan: Plan, width: int) -> int:
    usual = min(MAX_BIN, max(8, SPARSE_BINS // width)) if plan.table.profile.sparse else MAX_BIN
    return plan.spec.booster.max_bin or usual


def cluster_for(plan: Plan, monitor: Monitor) -> str | None:
    return monitor.dask_url if len(plan.data) >= monitor.dask_min_rows and not plan.table.profile.sparse else None


def load_features(plan: Plan, sample: Indices, warnings: list[str], monitor: Monitor) -> Features:
    if plan.table.profile.sparse:
        return SparseFeatures(plan, sample)
    datasets = [plan.spec.dataset, (plan.spec.validation and plan.spec.validation.dataset) or plan.spec.dataset]
    locations = [*map(monitor.location, datasets)] if cluster_for(plan, monitor) else []
    return DenseFeatures(plan, sample, warnings, locations, monitor.threads)


@dataclass(frozen=True)
class Start:
    problem: Problem
    units: Units
    intercept: Floats

    @property
    def base(self) -> Floats:
        return self.units.origin + self.units.unit * self.intercept


class Fits:
    """Everything learnt from labels (units, intercept, lookups) comes from a fold's own training rows."""

    def __init__(self, plan: Plan, features: Features, folds: Sequence[Fold], monitor: Monitor) -> None:
        self.plan, self.features, self.folds = plan, features, folds
        self.starts = [self._start(plan.loss, fold.train) for fold in folds]
        slopes = [self._first_slopes(start.problem) for start in self.starts]
        self.designs = [features.design(fold.train, *pair) for fold, pair in zip(folds, slopes, strict=True)]
        pairs = list(zip(self.designs, folds, strict=True))
        self._held: list[Any] = [
            features.rows(design, fold.held, held=True) for design, fold in pairs if len(fold.held)
        ]
        train: list[Any] = [features.rows(design, fold.train, training=True) for design, fold in pairs]
        self.held = np.concatenate([fold.held for fold in folds])
        max_bin, self._watched = bins_for(plan, features.width), slice(None)
        self._trainer: Trainer | ClusterTrainer
        if url := cluster_for(plan, monitor):
            from lossforge_workers.boosting import cluster  # Dask is an extra

            self._watched = evenly(len(self.held), WATCHED_ON_CLUSTER)
            watched = [rows.take(self._watched) for rows in self._held]
            self._trainer = cluster.ClusterTrainer(url, train, watched, max_bin)
        else:
            # With exact curvature XGBoost gets the rows as they are, as it would from a callback's script.
            gradients = [gradient for gradient, _ in slopes if plan.spec.objective.curvature == "safe"]
            self._trainer = Trainer(train, self._held, max_bin, monitor.threads, gradients)

    def _start(self, loss: BoundLoss, positions: Indices) -> Start:
        plan, given = self.plan, self.plan.spec.booster.base_margin
        problem, units = pose(loss, plan.data.take(positions), plan.outputs, plan.spec.objective.curvature == "exact")
        problem, intercept = start_at_intercept(problem, None if given is None else (given - units.origin) / units.unit)
        return Start(problem, units, intercept)

    def _first_slopes(self, problem: Problem) -> tuple[Singles, Singles]:
        gradient, curvature = (s.T for s in Objective(problem).slopes(np.zeros(problem.start.T.shape, np.float32)))
        if problem.exact:
            # The true Hessian may be negative or tiny, and so no measure of how many rows a level has.
            curvature = np.broadcast_to(problem.weight / problem.weight.mean(), gradient.shape)
        # One order of the levels serves all quantiles.
        outputs = [len(gradient) // 2] if problem.loss.quantiles else slice(None)
        return gradient[outputs], curvature[outputs]

    def boost(
        self,
        settings: Booster,
        monitor: Monitor,
        stage: str,
        metric: str | None = None,
        patience: int = 0,
        curves: bool = True,
        loss: BoundLoss | None = None,
    ) -> Boosted:
        """With `loss`, other parameters of the plan's loss are tried on the same matrices."""
        plan = self.plan
        starts = self.starts if loss is None else [self._start(loss, fold.train) for fold in self.folds]
        loss = loss or plan.loss
        link = known_link(loss, plan.spec.calibration == "auto") or plain_link(loss)
        names = (
            [*dict.fromkeys(["loss", *CURVE_METRICS[plan.task], metric or "loss"])] if curves else [metric or "loss"]
        )
        train = held = None
        first_share = self.folds[0].train[:: self._trainer.shares]
        followed = evenly(len(first_share), TRAINING_CURVE_ROWS)
        if curves:
            data = plan.data.take(first_share[followed])
            train = Gauge(loss, link, names, data, starts[0].base + data.added[:, None], [starts[0].units.leaf])
        if self._held:
            watched = [fold.held[self._watched] for fold in self.folds]
            data = plan.held_data.take(np.concatenate(watched))
            bases = np.repeat([start.base for start in starts], [len(rows) for rows in watched], axis=0)
            held = Gauge(loss, link, names, data, bases + data.added[:, None], [start.units.leaf for start in starts])
        watch = Watch(Gauges(train, held), followed, metric, patience)
        problems, monotone = [start.problem for start in starts], [design.monotone for design in self.designs]
        return self._trainer.boost(problems, settings, monotone, plan.spec.seed, watch, monitor, stage)

    def forests(self, boosted: Boosted) -> list[Forest]:
        """Each fit's forest as it would be served."""
        forests = []
        each = zip(boosted.forests(), self.starts, self.designs, self.folds, strict=True)
        for forest, start, design, fold in each:
            forest = start.units.restore(forest, start.intercept)
            # Training gives no direction for a value that is never missing. The larger branch is the likelier.
            nodes = forest.nodes
            unguided = np.flatnonzero((nodes["left"] >= 0) & design.complete[nodes["column"]])
            left = nodes["left"][unguided]
            nodes["missing_left"][unguided] = nodes["cover"][left] >= nodes["cover"][left + 1]
            if self.plan.loss.definition.keeps_total:
                data = self.plan.data.take(fold.train)
                margins = self.features.margins(forest, self.features.rows(design, fold.train))[:, 0] + data.added
                actual, expected = (np.average(v, weights=data.weight) for v in (data.label, np.exp(margins)))
                forest.base[:] += np.log(actual / expected) if actual > 0 else 0
            forests.append(forest)
        return forests

    def held_margins(self, forests: Sequence[Forest]) -> Floats:
        """In the order of `held`, from the production scorer."""
        margins = [self.features.margins(forest, rows) for forest, rows in zip(forests, self._held, strict=True)]
        return np.concatenate(margins) + self.plan.held_data.added[self.held, None]
