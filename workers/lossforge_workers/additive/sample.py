"""As many of a fit's rows as its curves and its pairs need."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from lossforge.runtime.arrays import Indices, Singles, at_random
from lossforge_workers.gradients import AnyProblem
from lossforge_workers.matrix.design import Design
from lossforge_workers.matrix.source import Source

Slopes = Callable[[Singles], tuple[Singles, Singles]]  # gradients and curvatures for sums, all [rows, outputs]
# What the curves fit. Far from its label, a loss with steps has no useful slope, so it starts from the centre.
Aim = Literal["loss", "centre", "centre, then loss"]

ROWS, CELLS = (5000, 50_000), 1_500_000


@dataclass(frozen=True)
class Sample:
    matrix: Singles
    design: Design
    stages: list[Slopes]  # to follow in turn
    outputs: int

    @classmethod
    def of(cls, source: Source, design: Design, positions: Indices, problem: AnyProblem, aim: Aim) -> Self:
        """`problem` is of these rows."""
        some = at_random(np.arange(len(positions)), int(np.clip(CELLS // design.width, *ROWS)))
        matrix = np.concatenate(list(source.rows(design, positions[some], "train").chunks()))
        gradients = (problem if aim == "loss" else problem.centred()).take(some).gradients()
        centre, loss = gradients.towards_centre, gradients.slopes
        stages: dict[Aim, list[Slopes]] = {"loss": [loss], "centre": [centre], "centre, then loss": [centre, loss]}
        return cls(matrix, design, stages[aim], problem.shape[0])
