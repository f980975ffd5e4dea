"""One or more fits that are boosted together: the folds of a validation, or the single fit on all rows."""

import hashlib
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from lossforge.bundle import Forest
from lossforge.bundle.links import Calibration
from lossforge.bundle.scales import offset_shares, to_margins
from lossforge.losses import BoundLoss
from lossforge.planning import Fold, Labelled
from lossforge.planning.surface import Surface
from lossforge.runtime.arrays import Floats, Indices, evenly
from lossforge.schemas.models import Scale
from lossforge.schemas.specs import Booster, Recipe
from lossforge.tasks.metrics import METRICS
from lossforge_workers.additive import Aim
from lossforge_workers.backends import XGBOOST_VERSION, Boosted, Run, Watch
from lossforge_workers.backends.protocol import Trainer
from lossforge_workers.gradients.balance import BalancedLoss
from lossforge_workers.gradients.centre import centre_problem, tamed
from lossforge_workers.gradients.start import Start, start_fit, start_general, start_spread
from lossforge_workers.matrix.design import Design
from lossforge_workers.matrix.unseen import average_unseen, with_most_rows
from lossforge_workers.progress import KeyedProgress, Progress
from lossforge_workers.training.choose_settings import bins_for, round_limit
from lossforge_workers.training.encode import Lookups, encode_categories
from lossforge_workers.training.fit import Fit, balanced_loss, known_link, scale_for, total_shift
from lossforge_workers.training.fold_rows import FoldRows, Lead, boost_after, lead_on_watched
from lossforge_workers.training.watch import BALANCED_LOSS, CENTRE_LOSS, WatchedRows, measure_round
from lossforge_workers.training.workspace import Workspace

# The training curve is for the eye. On all rows it would cost as much as the round itself.
TRAINING_CURVE_ROWS = 10_000


class Fits:
    """The intercept and the lookups come from each fold's own training rows."""

    def __init__(self, work: Workspace, folds: Sequence[Fold], recipe: Recipe, lookups: Sequence[Lookups] = ()) -> None:
        """`recipe` has every choice filled in. `lookups` may come from other fits with these folds and this scale."""
        plan = work.plan
        self.work, self.plan, self.folds, self.recipe = work, plan, folds, recipe
        self.scale = scale_for(plan, recipe)
        self.offset_shares = offset_shares(len(plan.loss.definition.margins))
        self.starts = [self._start(plan.loss, fold.train) for fold in folds]
        self.lookups = lookups or [self._encode(*pair) for pair in zip(folds, self.starts, strict=True)]
        designs = [self._design(*pair) for pair in zip(folds, self.lookups, strict=True)]
        # Both are shared with every variant.
        self._forms = {False: FoldRows(work, folds, self.starts, designs, bins_for(plan, work.source.width))}
        self.grown: dict[str, list[Forest]] = {}
        positions = np.concatenate([fold.held for fold in folds])
        self._order = np.argsort(positions)
        self.held = positions[self._order]

    def variant(self, **choices: object) -> Self:
        """On the same lookups and matrices, so only `additive`, `pairs`, `centre` and `blend` may change."""
        other = copy(self)
        other.recipe = self.recipe.model_copy(update=choices)
        return other

    def rows(self, pairs: bool | None) -> FoldRows:
        if pairs and True not in self._forms:
            self._forms[True] = self._forms[False].paired("centre" if self.plan.is_rough else "loss")
        return self._forms[bool(pairs)]

    @property
    def designs(self) -> list[Design]:
        """They suit the companions too: pairs come last, so trees that have none can pass them by."""
        return self.rows(self.recipe.pairs or any(companion.pairs for companion in self.recipe.blend or ())).designs

    @property
    def _trainer(self) -> Trainer:
        return self.rows(self.recipe.pairs).trainer

    def _start(self, loss: BoundLoss, positions: Indices) -> Start:
        plan = self.plan
        data, base = plan.data.take(positions), plan.spec.booster.base_margin
        if plan.terrain:
            # Under a floor, the cliff beside a heap of labels no longer drives every row away from it.
            floored = Surface(loss, self.scale, data, Calibration(floor=plan.terrain.settling.floor))
            return start_general(floored, plan.terrain, self.recipe, base)
        return start_fit(loss, data, plan.margins, self.scale, plan.exact, base)

    def _centres(self, data: Labelled) -> Floats | None:
        """Each row's label as the first margin's sum, where the two are compared."""
        if self.plan.terrain:
            return Surface(self.plan.loss, self.scale, data).targets[0]
        if self.plan.loss.definition.link != "identity":
            return None
        balanced = self.balanced(self.plan.loss)
        return balanced.onto_scale(data.label) if balanced else data.label - data.added

    @property
    def has_centre(self) -> bool:
        return self._centres(self.plan.data) is not None

    def _encode(self, fold: Fold, start: Start) -> Lookups:
        plan, source = self.plan, self.work.source
        if not source.categories:
            return {}
        data = plan.data.take(fold.train)
        centres = self._centres(data) if plan.is_staged or not plan.loss.has_several_margins else None
        if centres is not None:
            start = start_fit(*centre_problem(data, centres), 1, Scale())
        elif plan.exact:  # a true Hessian may be negative, and so no measure of rows
            start = start_fit(plan.loss, data, plan.margins, Scale())
        return encode_categories(
            source,
            fold.train,
            start,
            self.recipe.categories == "plain",
            spreads=centres is not None and plan.loss.definition.name != "squared",
        )

    def _design(self, fold: Fold, lookups: Lookups) -> Design:
        every = self.recipe.categories != "proven"
        used = {column: [each for each in found if every or each.proven] for column, found in lookups.items()}
        return self.work.source.design(fold.train, used, bool(self.recipe.months))

    def balanced(self, loss: BoundLoss) -> BalancedLoss | None:
        return balanced_loss(self.plan, loss, self.scale)

    def stopping_metric(self, wanted: str) -> str:
        return BALANCED_LOSS if wanted == "loss" and self.balanced(self.plan.loss) else wanted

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
        # Curves reach the centre in the trees' place.
        centre_rounds = 0 if self.recipe.additive else round((self.recipe.centre or 0) / (settings.learning_rate or 1))
        # A low limit must still leave rounds for the loss itself.
        centre_rounds = min(centre_rounds, 2 * round_limit(plan) // 3)
        aim: Aim = "centre" if self.recipe.centre else "centre, then loss" if plan.is_rough else "loss"
        rows = self.rows(self.recipe.pairs)
        leads = rows.leads(starts, aim) if self.recipe.additive else []
        watch = self._watch(loss or plan.loss, starts, leads, metric, patience, curves)
        watch = replace(watch, from_round=centre_rounds)
        centre_rounds = rounds if metric == CENTRE_LOSS else centre_rounds
        problems = [start.problem.centred() if centre_rounds else start.problem for start in starts]
        monotone = [design.monotone for design in rows.designs]
        sizes = [(len(fold.train), design.width) for fold, design in zip(self.folds, rows.designs, strict=True)]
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
        run = Run(stage, problems, monotone, settings, plan.spec.seed, watch, centre_rounds)
        return boost_after(leads, rows.trainer, run, keyed)

    def _watch(
        self, loss: BoundLoss, starts: list[Start], leads: list[Lead], metric: str | None, patience: int, curves: bool
    ) -> Watch:
        plan, trainer = self.plan, self._trainer
        shown = ["loss", *plan.task.neutral_metrics] if curves else []
        names = [*dict.fromkeys([*shown, *filter(None, [metric])])]
        link = known_link(plan, loss) or plan.plain_link
        rows = partial(WatchedRows, loss, self.scale, self.balanced(loss), link, names)
        visible = self.folds[0].train[trainer.visible_train]
        train, held, followed = None, None, evenly(len(visible), TRAINING_CURVE_ROWS)
        if curves:
            data = plan.data.take(visible[followed])
            ahead = leads[0].train[trainer.visible_train][followed] * starts[0].leaf_unit if leads else 0
            train = rows(data, starts[0].base + ahead + self._added(data), [starts[0].leaf_unit])
        if len(self.held) and names:
            watched = self.watched_rows()
            take = plan.heeded if self.scale.kind == "linear" else plan.held_data.take
            data = take(np.concatenate(watched))
            bases = np.repeat([start.base for start in starts], [len(each) for each in watched], axis=0)
            bases += lead_on_watched(leads, starts)
            held = rows(data, bases + self._added(data), [start.leaf_unit for start in starts])
            if metric == CENTRE_LOSS:
                centres = np.asarray(self._centres(data))
                held = replace(held, centres=(centres if held.balanced else tamed(centres)) + data.added)
        maximise = metric in METRICS and METRICS[str(metric)].better == "higher"
        return Watch(partial(measure_round, train, held), followed, metric, patience, maximise)

    def _added(self, data: Labelled) -> Floats:
        return data.added[:, None] * self.offset_shares

    def finish(self, forests: Sequence[Forest], spread: bool = True) -> list[Fit]:
        """Each fold's fit as it would be served. Without `spread`, a staged loss's later margins stay as they start."""
        fits, each = [], zip(self._in_margins(forests, spread), self.designs, self.folds, strict=True)
        for forest, design, fold in each:
            fit = Fit(design, forest, self.scale, fold.train, self.offset_shares)
            with_most_rows(fit.forest, design.complete)
            average_unseen(fit.forest, design.categories)
            if self.plan.loss.definition.keeps_total:
                fit.forest.base[:] += total_shift(
                    self.plan.data.take(fold.train), fit.margins(self.work.source, self.plan.data, fold.train)
                )
            fits.append(fit)
        return fits

    def _in_margins(self, forests: Sequence[Forest], spread: bool) -> list[Forest]:
        grown = list(zip(forests, self.starts, strict=True))
        if not self.plan.is_staged:
            return [forest.scaled(start.leaf_unit, start.base) for forest, start in grown]
        firsts = [forest.scaled(np.ravel(start.leaf_unit)[:1], start.base[:1]) for forest, start in grown]
        if self.work.spread is None or not spread:
            return [
                first.beside(Forest.of_constant(start.base[1:]))
                for first, start in zip(firsts, self.starts, strict=True)
            ]
        starts = self.spread_starts(self.work.spread.centres)
        leads = self.rows(pairs=False).leads(starts, "loss") if self.work.spread.additive else []
        settings = self.work.spread.settings.model_copy(update={"max_bin": bins_for(self.plan, self.work.source.width)})
        spreads = self.boost_spread(starts, leads, settings, Watch(partial(measure_round, None, None), slice(0)))
        each = zip(firsts, spreads.forests(), starts, strict=True)
        return [first.beside(forest.scaled(start.leaf_unit, start.base)) for first, forest, start in each]

    def spread_starts(self, centres: Floats) -> list[Start]:
        plan = self.plan
        assert plan.terrain
        surface = partial(Surface, plan.loss, plan.terrain.scale)
        return [
            start_spread(surface(plan.data.take(fold.train)), plan.terrain, centres[fold.train]) for fold in self.folds
        ]

    def boost_spread(self, starts: list[Start], leads: list[Lead], settings: Booster, watch: Watch) -> Boosted:
        """On the same matrices as the first margin."""
        problems = [start.problem for start in starts]
        run = Run("spread", problems, [[]] * len(starts), settings, self.plan.spec.seed, watch)
        return boost_after(leads, self._trainer, run, Progress())

    def watched_rows(self) -> list[Indices]:
        """Of each fold's held-out rows, those that a watch sees."""
        return [fold.held[self._trainer.visible_held] for fold in self.folds]

    def held_margins(self, fits: Sequence[Fit]) -> Floats:
        """In the order of `held`."""
        return self.margins_of(self.held_sums(fits))

    def held_sums(self, fits: Sequence[Fit]) -> Floats:
        source, apart = self.work.source, self.plan.holds_out_apart
        sums = [fit.sums(source, fold.held, apart) for fit, fold in zip(fits, self.folds, strict=True)]
        return np.asarray(np.concatenate(sums)[self._order])

    def margins_of(self, held_sums: Floats) -> Floats:
        return to_margins(self.scale, held_sums) + self.plan.held_data.added[self.held, None] * self.offset_shares
