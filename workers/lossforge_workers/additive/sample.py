"""As many of a fit's rows as its curves and its pairs need."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from lossforge.runtime.arrays import Indices, Singles, at_random
from lossforge_workers.gradients import AnyProblem
from lossforge_workers.matrix.design import Design
from lossforge_workers.matrix.source import Source

Slopes = Callable[[Singles], tuple[Singles, Singles]]

ROWS, CELLS = (5000, 50_000), 1_500_000


@dataclass(frozen=True)
class Sample:
    matrix: Singles
    design: Design
    slopes: Slopes  # the rows' gradients and curvatures for their sums, all [rows, outputs]
    outputs: int

    @classmethod
    def of(cls, source: Source, design: Design, positions: Indices, problem: AnyProblem, to_centre: bool) -> Self:
        """`problem` is of these rows."""
        some = at_random(np.arange(len(positions)), int(np.clip(CELLS // design.width, *ROWS)))
        matrix = np.concatenate(list(source.rows(design, positions[some], "train").chunks()))
        gradients = (problem.centred() if to_centre else problem).take(some).gradients()
        return cls(matrix, design, gradients.towards_centre if to_centre else gradients.slopes, problem.shape[0])
