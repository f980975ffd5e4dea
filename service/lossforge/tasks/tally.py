"""Sums over groups of rows, from which every metric follows.

The whole table is one group, a segment is another, and a bootstrap resample is a weighted sum of groups. So one
vectorised pass serves them all, where scikit-learn would need a call and a sort for each.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lossforge.runtime.arrays import Array, Floats, Indices
from lossforge.tasks.outcomes import Outcomes, sum_by


@dataclass
class Tally:
    """Every sum is weighted, and has the group, or with `draws` the resample, as its first axis."""

    rows: Outcomes
    group: Indices | None = None
    groups: int = 1
    most_scores: int | None = None  # past this many distinct scores, neighbours count as tied
    draws: Floats | None = None  # [resamples, groups]: how often each resample takes each group

    def total(self, values: Array) -> Floats:
        weighted = values if self.rows.weight is None else values * self.rows.weight
        if self.group is None:
            return np.array([weighted.sum()], np.float64)
        return self._resampled(sum_by(self.group, weighted, self.groups))

    def mean(self, values: Array) -> Floats:
        return self.total(values) / self.weight

    @cached_property
    def weight(self) -> Floats:
        return self.total(np.ones(len(self.rows)))

    @cached_property
    def members(self) -> Floats:
        """[groups, classes]: the rows of each class."""
        return self._crossed(self.rows.label.astype(np.intp), self.rows.classes, self.rows.weights)

    @cached_property
    def missed(self) -> Floats:
        """[groups, classes]: those of them that get another label."""
        rows = self.rows
        return self._crossed(rows.label.astype(np.intp), rows.classes, rows.weights * (rows.label != rows.decision))

    @cached_property
    def called(self) -> Floats:
        """[groups, classes]: the rows that get each label."""
        return self._crossed(self.rows.decision, self.rows.classes, self.rows.weights)

    @cached_property
    def steps(self) -> tuple[Floats, Floats]:
        """[groups, scores]: what each score, from the highest down, adds to x and y of the ROC or Lorenz curve."""
        rows = self.rows
        score, scores = rows.ranking.level, len(rows.ranking.scores)
        if self.most_scores and scores > self.most_scores:
            score, scores = rows.ranking.bands(rows.size, self.most_scores)[score], self.most_scores
        x, y = (self._crossed(score, scores, values) for values in rows.task.curve_axes(rows))
        return x, y

    @cached_property
    def curve(self) -> tuple[Floats, Floats]:
        """The running totals of `steps`."""
        return self.steps[0].cumsum(axis=1), self.steps[1].cumsum(axis=1)

    def _crossed(self, column: Indices, columns: int, values: Floats) -> Floats:
        cell = column if self.group is None else self.group * columns + column
        return self._resampled(sum_by(cell, values, self.groups * columns).reshape(self.groups, columns))

    def _resampled(self, sums: Floats) -> Floats:
        return sums if self.draws is None else self.draws @ sums
