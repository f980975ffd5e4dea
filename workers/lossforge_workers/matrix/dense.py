"""The features of an ordinary table."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from lossforge.bundle import Forest
from lossforge.errors import InvalidInput
from lossforge.features import Column, Encoding, Input, column_of
from lossforge.planning import Plan
from lossforge.runtime.arrays import Array, Floats, Indices, Singles
from lossforge.runtime.threads import map_ahead
from lossforge.schemas.tables import Field
from lossforge.scoring import Scorer
from lossforge_workers.matrix.columns import Surveyed, survey
from lossforge_workers.matrix.design import Design
from lossforge_workers.matrix.target_encoding import SERVED, Lookup, share_out
from lossforge_workers.matrix.time_steps import time_steps

CELLS_A_READ = 2**20
MOST_READERS = 4  # each holds a few copies of a whole column


class DenseSource(ABC):
    """The base is float32 columns, with categories as codes. All fits share it, and each adds only its lookups."""

    def __init__(self, plan: Plan, sample: Indices, threads: int) -> None:
        self._plan, self.parts = plan, share_out(len(plan.data), plan.groups)
        self._sample_cells: list[Floats] = []
        self._complete: list[bool] = []
        self.warnings: list[str] = []
        inputs: list[Input] = []
        columns: list[Column] = []
        for found in self._survey(plan.feature_fields, sample, self.warnings, threads):
            for column, encoded in found.columns:
                self._keep(len(columns), encoded)
                columns.append(column.model_copy(update={"input": len(inputs)}))
                self._complete.append(found.complete)
            inputs.append(found.input)
            self._sample_cells.append(found.sample_cells)
        if not inputs:
            raise InvalidInput(f"No column is left to be a feature. {' '.join(self.warnings[-3:])}", "columns")
        self.encoding = Encoding(inputs=inputs, columns=columns)
        self.width = len(columns)
        self.categories = {at: len(each.values) + 2 for at, each in enumerate(columns) if each.kind == "lookup"}

    @abstractmethod
    def _keep(self, column: int, values: Singles) -> None: ...

    @abstractmethod
    def values(self, column: int) -> Array: ...

    def _survey(self, fields: list[Field], sample: Indices, warnings: list[str], threads: int) -> Iterator[Surveyed]:
        table, data = self._plan.table, self._plan.data

        def read(group: list[Field]) -> tuple[list[Surveyed | None], list[str]]:
            frame, notes = table.read(group), list[str]()
            frame = frame if len(data) == frame.height else frame[data.rows]
            return [survey(column_of(frame, f), f, sample, notes) for f in group], notes

        together = max(1, CELLS_A_READ // table.profile.rows)
        groups = [fields[start : start + together] for start in range(0, len(fields), together)]
        for found, notes in map_ahead(read, groups, min(threads, MOST_READERS)):
            warnings += notes
            yield from filter(None, found)

    def design(self, positions: Indices, lookups: Mapping[int, Sequence[Lookup]], months: bool) -> Design:
        plan = self._plan
        columns, sources, monotone, tables, steps = list[Column](), [], [], dict[int, Array](), {}
        for source, column in enumerate(self.encoding.columns):
            name, ordered = self.encoding.inputs[column.input].field.name, column.kind in ("number", "trend")
            made = [column]
            if column.kind == "lookup":
                tables |= {at: lookup.table for at, lookup in enumerate(lookups[source], len(columns))}
                made = [_served(column, lookup) for lookup in lookups[source]]
            elif name in plan.monotone and not ordered:
                made = []  # month, weekday and hour go up and down as a date advances
            elif column.kind == "month" and not months:
                made = []
            elif name == plan.time and ordered:
                steps[len(columns)] = time_steps(self.values(source)[positions], plan.data.take(positions))
            columns += made
            sources += [source] * len(made)
            monotone += [plan.monotone.get(name, 0)] * len(made)
        complete = np.array([self._complete[source] for source in sources] or [True])
        return Design(
            Encoding(inputs=self.encoding.inputs, columns=columns), sources, tables, monotone, complete, steps
        )

    def sums(self, forest: Forest, rows: Any) -> Floats:
        scorer = Scorer(forest)
        return np.concatenate([scorer.margins(chunk) for chunk in rows.chunks()])

    def finish(self, design: Design, forest: Forest) -> tuple[Encoding, Forest, Floats]:
        return design.encoding, forest, np.array(self._sample_cells)


def _served(column: Column, lookup: Lookup) -> Column:
    *values, missing, unseen = (None if math.isnan(value) else value for value in lookup.table[SERVED].tolist())
    return column.model_copy(update={"values": values, "missing": missing, "unseen": unseen})
