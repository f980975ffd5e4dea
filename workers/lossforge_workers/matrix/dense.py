"""The features of an ordinary table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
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
from lossforge_workers.matrix.target_encoding import fit_lookups, share_out

CELLS_A_READ = 2**20
MOST_READERS = 4  # each holds a few copies of a whole column
# Every future row falls in the time column's last leaf. Fine steps would give them all the last day's accidents.
TIME_STEPS = 12


class DenseSource(ABC):
    """The *base* is the table before the target is consulted: float32 columns, with categories as indices.

    All fits share it, and each adds only its own lookups.
    """

    def __init__(self, plan: Plan, sample: Indices, threads: int) -> None:
        self._plan, self._parts = plan, share_out(len(plan.data))
        self._sample_cells: list[Floats] = []
        self._complete: list[bool] = []
        self.warnings: list[str] = []
        spec, table = plan.spec.columns, plan.table
        named = {table.field(name).name for name in (*spec.numeric, *spec.categorical, *spec.date, *plan.monotone)}
        fields = [table.field(name, kind) for name, kind in plan.features.items()]
        inputs: list[Input] = []
        columns: list[Column] = []
        for found in self._survey(fields, named, sample, self.warnings, threads):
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

    @abstractmethod
    def _keep(self, column: int, values: Singles) -> None: ...

    @abstractmethod
    def _values(self, column: int) -> Array:
        """One column of the base."""

    def _survey(
        self, fields: list[Field], named: set[str], sample: Indices, warnings: list[str], threads: int
    ) -> Iterator[Surveyed]:
        table, data = self._plan.table, self._plan.data

        def read(group: list[Field]) -> tuple[list[Surveyed | None], list[str]]:
            frame, notes = table.read(group), list[str]()
            frame = frame if len(data) == frame.height else frame[data.rows]
            return [survey(column_of(frame, f), f, data.label, f.name in named, sample, notes) for f in group], notes

        together = max(1, CELLS_A_READ // table.profile.rows)
        groups = [fields[start : start + together] for start in range(0, len(fields), together)]
        for found, notes in map_ahead(read, groups, min(threads, MOST_READERS)):
            warnings += notes
            yield from filter(None, found)

    def design(self, positions: Indices, gradients: Array, curvatures: Array) -> Design:
        plan, parts = self._plan, self._parts[positions]
        time = plan.spec.validation and plan.spec.validation.time and plan.table.field(plan.spec.validation.time).name
        columns, sources, monotone, lookups, steps = list[Column](), [], [], dict[int, Array](), {}
        for source, column in enumerate(self.encoding.columns):
            name, ordered = self.encoding.inputs[column.input].field.name, column.kind in ("number", "trend")
            made = [column]
            if column.kind == "lookup":
                codes = self._values(source)[positions].astype(np.intp)
                tables = fit_lookups(codes, len(column.values), parts, gradients, curvatures)
                lookups |= dict(enumerate(tables, len(columns)))
                made = [column.model_copy(update={"values": table[-1].tolist()}) for table in tables]
            elif name in plan.monotone and not ordered:
                made = []  # month, weekday and hour go up and down as a date advances
            elif name == time and ordered:
                shares = np.arange(TIME_STEPS) / TIME_STEPS
                steps[len(columns)] = np.unique(np.quantile(self._values(source)[positions], shares, method="lower"))
            columns += made
            sources += [source] * len(made)
            monotone += [plan.monotone.get(name, 0)] * len(made)
        complete = np.array([self._complete[source] for source in sources] or [True])
        return Design(
            Encoding(inputs=self.encoding.inputs, columns=columns), sources, lookups, monotone, complete, steps
        )

    def sums(self, forest: Forest, rows: Any) -> Floats:
        scorer = Scorer(forest)
        return np.concatenate([scorer.margins(chunk) for chunk in rows.chunks()])

    def finish(self, design: Design, forest: Forest) -> tuple[Encoding, Forest, Floats]:
        return design.encoding, forest, np.array(self._sample_cells)
