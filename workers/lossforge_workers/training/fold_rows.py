"""Each fold's rows in the forms that its fits need. Each form is made once, and only if it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lossforge.bundle import Forest
from lossforge.planning import Fold
from lossforge.runtime.arrays import Floats, Singles
from lossforge_workers.additive import Aim, Sample, find_pairs, fit_additive
from lossforge_workers.backends.protocol import Boosted, Run, Trainer
from lossforge_workers.gradients.start import Start
from lossforge_workers.matrix.design import Design
from lossforge_workers.progress import Progress
from lossforge_workers.training.workspace import Workspace


@dataclass(frozen=True)
class Lead:
    """An additive model for the trees to start from, in the units of their leaves, and its sums."""

    forest: Forest
    train: Singles
    watched: Singles


def boost_after(leads: Sequence[Lead], trainer: Trainer, run: Run, progress: Progress) -> Boosted:
    """Each fold's trees start from its lead, and their forest begins with it. There may be no leads."""
    if not leads:
        return trainer.boost(run, progress)
    problems = [problem.moved(lead.train) for problem, lead in zip(run.problems, leads, strict=True)]
    grown = trainer.boost(replace(run, problems=problems), progress)
    return Boosted(grown.history, lambda: list(map(Forest.plus, (lead.forest for lead in leads), grown.forests())))


def lead_on_watched(leads: Sequence[Lead], starts: Sequence[Start]) -> Floats | float:
    """What the leads add to the sums of the folds' watched rows."""
    if not leads:
        return 0.0
    return np.concatenate(
        [lead.watched * start.leaf_unit for lead, start in zip(leads, starts, strict=True)], dtype=float
    )


class FoldRows:
    def __init__(
        self, work: Workspace, folds: Sequence[Fold], starts: list[Start], designs: list[Design], max_bin: int
    ) -> None:
        self._work, self._folds, self._starts, self._max_bin = work, folds, starts, max_bin
        self.designs = designs
        self._leads: dict[Aim, list[Lead]] = {}

    def paired(self, aim: Aim) -> "FoldRows":
        """With each fold's own pairs. If no fold has any, it is this very object."""
        designs = [
            design.paired(find_pairs(self._sample(replace(design, steps={}), fold, start, aim), design.steps))
            for design, fold, start in zip(self.designs, self._folds, self._starts, strict=True)
        ]
        if not any(design.encoding.pairs for design in designs):
            return self
        return FoldRows(self._work, self._folds, self._starts, designs, self._max_bin)

    @cached_property
    def trainer(self) -> Trainer:
        plan, source, each = self._work.plan, self._work.source, list(zip(self.designs, self._folds, strict=True))
        train, apart = [source.rows(design, fold.train, "train") for design, fold in each], plan.holds_out_apart
        held = [source.rows(design, fold.held, "watch", apart) for design, fold in each if len(fold.held)]
        # With exact curvature XGBoost gets the rows as they are, as it would from a callback's script.
        gradients = [] if plan.exact else [start.slopes()[0] for start in self._starts]
        return self._work.backend.trainer(train, held, self._max_bin, gradients)

    def leads(self, starts: list[Start], aim: Aim) -> list[Lead]:
        """Those for the folds' own `starts` are kept."""
        kept = self._leads if starts is self._starts else {}
        if aim not in kept:
            each = zip(self.designs, self._folds, starts, strict=True)
            kept[aim] = [self._lead(design, fold, start, aim) for design, fold, start in each]
        return kept[aim]

    def _lead(self, design: Design, fold: Fold, start: Start, aim: Aim) -> Lead:
        plan, source = self._work.plan, self._work.source
        forest = fit_additive(self._sample(design, fold, start, aim)).forest
        train = source.sums(forest, source.rows(design, fold.train, "train")).astype(np.float32)
        if not len(fold.held):
            return Lead(forest, train, train[:0])
        watched = source.rows(design, fold.held[self.trainer.visible_held], "watch", plan.holds_out_apart)
        return Lead(forest, train, source.sums(forest, watched).astype(np.float32))

    def _sample(self, design: Design, fold: Fold, start: Start, aim: Aim) -> Sample:
        return Sample.of(self._work.source, design, fold.train, start.problem, aim)
