"""One or more fits that are boosted together: the folds of a validation, or the single fit on all rows."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lossforge.bundle import Forest
from lossforge.bundle.links import Link
from lossforge.bundle.scales import to_margins
from lossforge.losses import BoundLoss
from lossforge.planning import Fold, Labelled, Plan
from lossforge.runtime.arrays import Floats, Indices, evenly
from lossforge.schemas.models import Scale
from lossforge.schemas.specs import Booster, Recipe
from lossforge.tasks.metrics import METRICS
from lossforge_workers.backends import XGBOOST_VERSION, Boosted, Run, Watch
from lossforge_workers.gradients.balance import BalancedLoss, log_scale_for
from lossforge_workers.gradients.centre import centre_problem
from lossforge_workers.gradients.start import Start, start_fit
from lossforge_workers.matrix.design import Design
from lossforge_workers.matrix.source import Source
from lossforge_workers.matrix.unseen import average_unseen, with_most_rows
from lossforge_workers.progress import KeyedProgress, Progress
from lossforge_workers.training.encode import Lookups, encode_categories
from lossforge_workers.training.watch import BALANCED_LOSS, CENTRE_LOSS, WatchedRows, measure_round
from lossforge_workers.training.workspace import Workspace

MAX_BIN = 256
MOST_ROUNDS, UNWATCHED_ROUNDS = 2000, 300
# Each node of a tree costs time for every bin of every column, however few entries a sparse table has.
SPARSE_BINS = 2**18
# The training curve is for the eye. On all rows it would cost as much as the round itself.
TRAINING_CURVE_ROWS = 10_000


def bins_for(plan: Plan, width: int) -> int:
    usual = min(MAX_BIN, max(8, SPARSE_BINS // width)) if plan.table.profile.sparse else MAX_BIN
    return plan.spec.booster.max_bin or usual


def round_limit(plan: Plan) -> int:
    return plan.spec.booster.rounds or (MOST_ROUNDS if plan.spec.validation else UNWATCHED_ROUNDS)


def known_link(plan: Plan, loss: BoundLoss) -> Link | None:
    """None where the link has to be fitted on held-out rows."""
    return plan.task.derived_link(loss, plan.plain_link) if plan.spec.calibration == "auto" else plan.plain_link


@dataclass(frozen=True)
class Fit:
    design: Design
    forest: Forest
    scale: Scale
    rows: Indices  # those that it was trained on

    def margins(self, source: Source, data: Labelled, positions: Indices, held: bool = False) -> Floats:
        """From the production scorer. With `held`, `data` is the held-out table's."""
        sums = source.sums(self.forest, source.rows(self.design, positions, held=held))
        return to_margins(self.scale, sums) + data.added[positions, None]


class Fits:
    """The intercept and the lookups come from each fold's own training rows."""

    def __init__(self, work: Workspace, folds: Sequence[Fold], recipe: Recipe, lookups: Sequence[Lookups] = ()) -> None:
        """`recipe` has every choice filled in. `lookups` may come from other fits with these folds and this scale."""
        plan, source = work.plan, work.source
        self.work, self.plan, self.folds, self.recipe = work, plan, folds, recipe
        self.scale = log_scale_for(plan.data.label) if recipe.scale == "log" else Scale()
        self.starts = [self._start(plan.loss, fold.train) for fold in folds]
        self.lookups = lookups or [self._encode(*pair) for pair in zip(folds, self.starts, strict=True)]
        self.designs = [self._design(*pair) for pair in zip(folds, self.lookups, strict=True)]
        pairs = list(zip(self.designs, folds, strict=True))
        train = [source.rows(design, fold.train, "train") for design, fold in pairs]
        held = [source.rows(design, fold.held, "watch", held=True) for design, fold in pairs if len(fold.held)]
        # With exact curvature XGBoost gets the rows as they are, as it would from a callback's script.
        gradients = [] if plan.exact else [start.slopes()[0] for start in self.starts]
        self._trainer = work.backend.trainer(train, held, bins_for(plan, source.width), gradients)
        positions = np.concatenate([fold.held for fold in folds])
        self._order = np.argsort(positions)
        self.held = positions[self._order]

    def _start(self, loss: BoundLoss, positions: Indices) -> Start:
        plan = self.plan
        data, outputs = plan.data.take(positions), len(plan.outputs)
        return start_fit(loss, data, outputs, self.scale, plan.exact, plan.spec.booster.base_margin)

    def _encode(self, fold: Fold, start: Start) -> Lookups:
        plan, source = self.plan, self.work.source
        number = plan.loss.definition.link == "identity"
        if source.categories and (number or plan.exact):  # a true Hessian may be negative, and so no measure of rows
            data = plan.data.take(fold.train)
            loss, data = centre_problem(data, self.scale) if number else (plan.loss, data)
            start = start_fit(loss, data, 1 if number else len(plan.outputs), Scale())
        return encode_categories(
            source,
            fold.train,
            start,
            self.recipe.categories == "plain",
            spreads=number and plan.loss.definition.name != "squared",
        )

    def _design(self, fold: Fold, lookups: Lookups) -> Design:
        every = self.recipe.categories != "proven"
        used = {column: [each for each in found if every or each.proven] for column, found in lookups.items()}
        return self.work.source.design(fold.train, used, bool(self.recipe.months))

    def balanced(self, loss: BoundLoss) -> BalancedLoss | None:
        data = self.plan.data
        return None if self.scale.kind == "linear" else BalancedLoss(loss, self.scale, data.label, data.columns)

    def stopping_metric(self, wanted: str) -> str:
        return BALANCED_LOSS if wanted == "loss" and self.scale.kind != "linear" else wanted

    def boost(
        self,
        settings: Booster,
        progress: Progress,
        stage: str,
        metric: str | None = None,
        patience: int = 0,
        curves: bool = False,
        loss: BoundLoss | None = None,
    ) -> Boosted:
        """With `loss`, other parameters of the plan's loss are tried on the same matrices."""
        plan = self.plan
        starts = self.starts if loss is None else [self._start(loss, fold.train) for fold in self.folds]
        rounds = settings.rounds or 0
        centre_rounds = round((self.recipe.centre or 0) / (settings.learning_rate or 1))
        # A low limit must still leave rounds for the loss itself.
        centre_rounds = min(centre_rounds, 2 * round_limit(plan) // 3)
        watch = replace(self._watch(loss or plan.loss, starts, metric, patience, curves), from_round=centre_rounds)
        centre_rounds = rounds if metric == CENTRE_LOSS else centre_rounds
        starts = [start.centred() for start in starts] if centre_rounds else starts
        problems, monotone = [start.problem for start in starts], [design.monotone for design in self.designs]
        sizes = [(len(fold.train), design.width) for fold, design in zip(self.folds, self.designs, strict=True)]
        shaped_by = (
            plan.spec,
            loss or plan.loss.params,
            self.recipe,
            settings,
            metric,
            patience,
            sizes,
            XGBOOST_VERSION,
        )
        keyed = KeyedProgress(progress, hashlib.sha256(repr(shaped_by).encode()).hexdigest())
        return self._trainer.boost(
            Run(stage, problems, monotone, settings, plan.spec.seed, watch, centre_rounds), keyed
        )

    def _watch(self, loss: BoundLoss, starts: list[Start], metric: str | None, patience: int, curves: bool) -> Watch:
        plan, trainer = self.plan, self._trainer
        shown = ["loss", *plan.task.neutral_metrics] if curves else []
        names = [*dict.fromkeys([*shown, *filter(None, [metric])])]
        rows = partial(WatchedRows, loss, self.balanced(loss), known_link(plan, loss) or plan.plain_link, names)
        visible = self.folds[0].train[trainer.visible_train]
        train, held, followed = None, None, evenly(len(visible), TRAINING_CURVE_ROWS)
        if curves:
            data = plan.data.take(visible[followed])
            train = rows(data, starts[0].base + data.added[:, None], [starts[0].leaf_unit])
        if len(self.held) and names:
            watched = [fold.held[trainer.visible_held] for fold in self.folds]
            data = plan.held_data.take(np.concatenate(watched))
            bases = np.repeat([start.base for start in starts], [len(each) for each in watched], axis=0)
            held = rows(data, bases + data.added[:, None], [start.leaf_unit for start in starts])
        maximise = metric in METRICS and METRICS[str(metric)].better == "higher"
        return Watch(partial(measure_round, train, held), followed, metric, patience, maximise)

    def finish(self, boosted: Boosted) -> list[Fit]:
        """Each fold's fit as it would be served."""
        fits, each = [], zip(boosted.forests(), self.starts, self.designs, self.folds, strict=True)
        for grown, start, design, fold in each:
            nodes = grown.nodes.copy()
            nodes["value"] = nodes["value"].astype(np.float64) * start.leaf_unit
            fit = Fit(design, Forest(nodes, grown.roots, start.base.copy()), self.scale, fold.train)
            with_most_rows(fit.forest, design.complete)
            average_unseen(fit.forest, design.categories)
            if self.plan.loss.definition.keeps_total:
                fit.forest.base[:] += total_shift(
                    self.plan.data.take(fold.train), fit.margins(self.work.source, self.plan.data, fold.train)
                )
            fits.append(fit)
        return fits

    def held_margins(self, fits: Sequence[Fit]) -> Floats:
        """In the order of `held`."""
        source, data = self.work.source, self.plan.held_data
        margins = [fit.margins(source, data, fold.held, held=True) for fit, fold in zip(fits, self.folds, strict=True)]
        return np.asarray(np.concatenate(margins)[self._order])


def total_shift(data: Labelled, margins: Floats) -> float:
    """What to add to these logarithms so that the predicted total is the actual one."""
    actual, expected = (np.average(values, weights=data.weight) for values in (data.label, np.exp(margins[:, 0])))
    return float(np.log(actual / expected)) if actual > 0 else 0.0
