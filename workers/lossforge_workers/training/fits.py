"""One or more fits that are boosted together: the folds of a validation, or the single fit on all rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lossforge.bundle import Forest
from lossforge.bundle.links import Link
from lossforge.losses import BoundLoss
from lossforge.planning import Fold, Plan
from lossforge.runtime.arrays import Floats, Indices, Singles, evenly
from lossforge.schemas.specs import Booster
from lossforge_workers.backends import Boosted, Run, Watch
from lossforge_workers.gradients import Gradients, Problem
from lossforge_workers.gradients.intercept import start_at_intercept
from lossforge_workers.gradients.units import Units, pose
from lossforge_workers.matrix.design import Design
from lossforge_workers.progress import Progress
from lossforge_workers.training.watch import WatchedRows, measure_round
from lossforge_workers.training.workspace import Workspace

MAX_BIN = 256
# Each node of a tree costs time for every bin of every column, however few entries a sparse table has.
SPARSE_BINS = 2**18
# The training curve is for the eye. On all rows it would cost as much as the round itself.
TRAINING_CURVE_ROWS = 10_000


def bins_for(plan: Plan, width: int) -> int:
    usual = min(MAX_BIN, max(8, SPARSE_BINS // width)) if plan.table.profile.sparse else MAX_BIN
    return plan.spec.booster.max_bin or usual


def known_link(plan: Plan, loss: BoundLoss) -> Link | None:
    """None where the link has to be fitted on held-out rows."""
    return plan.task.derived_link(loss, plan.plain_link) if plan.spec.calibration == "auto" else plan.plain_link


@dataclass(frozen=True)
class Fit:
    design: Design
    forest: Forest
    rows: Indices  # those that it was trained on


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

    def __init__(self, work: Workspace, folds: Sequence[Fold]) -> None:
        plan, source = work.plan, work.source
        self.plan, self.source, self.folds = plan, source, folds
        self.starts = [self._start(plan.loss, fold.train) for fold in folds]
        slopes = [self._first_slopes(start.problem) for start in self.starts]
        self.designs = [source.design(fold.train, *pair) for fold, pair in zip(folds, slopes, strict=True)]
        pairs = list(zip(self.designs, folds, strict=True))
        self._held = [source.rows(design, fold.held, held=True) for design, fold in pairs if len(fold.held)]
        train = [source.rows(design, fold.train, training=True) for design, fold in pairs]
        self.held = np.concatenate([fold.held for fold in folds])
        # With exact curvature XGBoost gets the rows as they are, as it would from a callback's script.
        gradients = [] if plan.exact else [gradient for gradient, _ in slopes]
        self._trainer = work.backend.trainer(train, self._held, bins_for(plan, source.width), gradients)

    def _start(self, loss: BoundLoss, positions: Indices) -> Start:
        plan, given = self.plan, self.plan.spec.booster.base_margin
        problem, units = pose(loss, plan.data.take(positions), len(plan.outputs), plan.exact)
        problem, intercept = start_at_intercept(problem, None if given is None else (given - units.origin) / units.unit)
        return Start(problem, units, intercept)

    def _first_slopes(self, problem: Problem) -> tuple[Singles, Singles]:
        gradient, curvature = (s.T for s in Gradients(problem).slopes(np.zeros(problem.start.T.shape, np.float32)))
        if problem.exact:
            # The true Hessian may be negative or tiny, and so no measure of how many rows a level has.
            curvature = np.broadcast_to(problem.weight / problem.weight.mean(), gradient.shape)
        # One order of the levels serves all quantiles.
        outputs = [len(gradient) // 2] if problem.loss.quantiles else slice(None)
        return gradient[outputs], curvature[outputs]

    def boost(
        self,
        settings: Booster,
        progress: Progress,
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
        link = known_link(plan, loss) or plan.plain_link
        names = [*dict.fromkeys([*(["loss", *plan.task.neutral_metrics] if curves else []), metric or "loss"])]
        train = held = None
        visible = self.folds[0].train[self._trainer.visible_train]
        followed = evenly(len(visible), TRAINING_CURVE_ROWS)
        if curves:
            data = plan.data.take(visible[followed])
            train = WatchedRows(loss, link, names, data, starts[0].base + data.added[:, None], [starts[0].units.leaf])
        if self._held:
            watched = [fold.held[self._trainer.visible_held] for fold in self.folds]
            data = plan.held_data.take(np.concatenate(watched))
            bases = np.repeat([start.base for start in starts], [len(rows) for rows in watched], axis=0)
            leaves = [start.units.leaf for start in starts]
            held = WatchedRows(loss, link, names, data, bases + data.added[:, None], leaves)
        watch = Watch(partial(measure_round, train, held), followed, metric, patience)
        problems, monotone = [start.problem for start in starts], [design.monotone for design in self.designs]
        return self._trainer.boost(Run(stage, problems, monotone, settings, plan.spec.seed, watch), progress)

    def finish(self, boosted: Boosted) -> list[Fit]:
        """Each fold's fit as it would be served."""
        fits = []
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
                margins = self.source.sums(forest, self.source.rows(design, fold.train))[:, 0] + data.added
                actual, expected = (np.average(v, weights=data.weight) for v in (data.label, np.exp(margins)))
                forest.base[:] += np.log(actual / expected) if actual > 0 else 0
            fits.append(Fit(design, forest, fold.train))
        return fits

    def held_margins(self, fits: Sequence[Fit]) -> Floats:
        """In the order of `held`, from the production scorer."""
        margins = [self.source.sums(fit.forest, rows) for fit, rows in zip(fits, self._held, strict=True)]
        return np.concatenate(margins) + self.plan.held_data.added[self.held, None]
