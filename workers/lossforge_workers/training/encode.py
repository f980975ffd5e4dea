"""The lookups of one fit's categories.

A few levels are simply ranked. Many levels are measured against what a small pilot model makes of the other columns,
since a strong column would otherwise drown their differences.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from lossforge.bundle import Forest
from lossforge.runtime.arrays import Array, Indices, Singles, at_random
from lossforge.schemas.specs import Booster
from lossforge.scoring import Scorer
from lossforge.tasks.cutoffs import FEW_LEVELS
from lossforge_workers.backends import Run, Watch
from lossforge_workers.backends.cpu.trainer import CpuTrainer
from lossforge_workers.gradients.start import Start
from lossforge_workers.matrix.design import Design
from lossforge_workers.matrix.pairs import Partner, pair_lookups
from lossforge_workers.matrix.rows import Rows
from lossforge_workers.matrix.source import Source
from lossforge_workers.matrix.target_encoding import Category, Lookup, signal
from lossforge_workers.matrix.unseen import average_unseen
from lossforge_workers.progress import Progress

Lookups = dict[int, list[Lookup]]

PILOT = Booster(rounds=40, learning_rate=0.3, max_depth=3, reg_lambda=10, min_child_weight=10, max_bin=256)
PILOT_TREES, FEWEST_PILOT_ROUNDS = 160, 12
PILOT_ROWS, PILOT_CELLS = (5000, 50_000), 2_000_000
MOST_OUTPUTS, MOST_PAIRED_OUTPUTS = 8, 3


def encode_categories(source: Source, positions: Indices, start: Start, plain: bool, spreads: bool) -> Lookups:
    """`start` is of these rows. With `plain`, levels are only ranked. With `spreads`, errors' sizes count too."""
    if not source.categories:
        return {}

    def values_of(column: int) -> Array:
        return source.values(column)[positions]

    def category(column: int) -> Category:
        return Category(values_of(column).astype(np.intp), source.categories[column], source.parts[positions])

    slopes, lookups, many = start.slopes(), Lookups(), []
    for column in source.categories:
        levels = category(column)
        if levels.seen > FEW_LEVELS and not plain:
            many.append(column)
        encode = levels.steps if column in many else levels.ranks
        lookups[column] = [encode(*pair) for pair in _telling_outputs(levels, *slopes)]
    if not many:
        return lookups

    design = source.design(positions, lookups, months=True)
    sample = at_random(np.arange(len(positions)), int(np.clip(PILOT_CELLS // design.width, *PILOT_ROWS)))
    pilot = _train_pilot(source, design, positions, sample, start)
    partners = [Partner.of(at, values_of(at)[sample], source.categories.get(at)) for at in range(source.width)]
    errors = start.slopes(_sums_without(-1, pilot, source, design, positions)) if spreads else None
    for column in many:
        levels, others = category(column), [partner for partner in partners if partner.column != column]
        outputs = _telling_outputs(levels, *start.slopes(_sums_without(column, pilot, source, design, positions)))
        gradients, curvatures = zip(*outputs[:MOST_PAIRED_OUTPUTS], strict=True)
        lookups[column] = [levels.steps(*pair) for pair in outputs]
        lookups[column] += pair_lookups(levels, gradients, curvatures, others, sample, values_of)
        if errors and (spread := levels.steps(-np.abs(errors[0][0]), errors[1][0])).proven:
            lookups[column].append(spread)
    return lookups


def _telling_outputs(levels: Category, gradients: Array, curvatures: Array) -> list[tuple[Array, Array]]:
    """The slopes of those that get a lookup, the most telling first."""
    pairs = list(zip(gradients, curvatures, strict=True))
    if len(pairs) > 1:
        pairs.sort(key=lambda pair: -signal(levels.codes, *pair).evidence)
    return pairs[: min(MOST_OUTPUTS, levels.seen - 1)]


def _train_pilot(source: Source, design: Design, positions: Indices, sample: Indices, start: Start) -> Forest:
    """In this process, whatever the backend. Its leaves are in the units of `start`'s problem."""
    matrix = np.concatenate(list(source.rows(design, positions[sample], "train").chunks()))
    trainer = CpuTrainer([Rows(partial(matrix.take, axis=0), np.arange(len(matrix)), design.width)], [], 256, 1)
    unwatched = Watch(lambda *sums: {}, slice(0))
    rounds = int(np.clip(PILOT_TREES // start.problem.shape[0], FEWEST_PILOT_ROUNDS, PILOT.rounds or 0))
    run = Run("encode", [start.problem.take(sample)], [[]], PILOT.model_copy(update={"rounds": rounds}), 0, unwatched)
    (forest,) = trainer.boost(run, Progress()).forests()
    average_unseen(forest, design.categories)
    return forest


def _sums_without(column: int, pilot: Forest, source: Source, design: Design, positions: Indices) -> Singles:
    """The pilot's sums as they would be if every row had an average level of this category."""
    blanked = {at: table * np.nan if design.sources[at] == column else table for at, table in design.lookups.items()}
    scorer, rows = Scorer(pilot), source.rows(replace(design, lookups=blanked), positions, "train")
    return np.concatenate([scorer.margins(chunk).astype(np.float32) for chunk in rows.chunks()])
