"""The features of an ordinary table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lossforge.bundle import Forest
from lossforge.errors import InvalidInput
from lossforge.features import DATE_PARTS, Column, Encoding, Input, column_of
from lossforge.planning import Plan
from lossforge.runtime.arrays import Array, Floats, Indices, Singles
from lossforge.runtime.threads import map_ahead
from lossforge.schemas.tables import Field
from lossforge.scoring import Scorer
from lossforge.tables import Notes
from lossforge_workers.boosting import Rows
from lossforge_workers.training.design import Design, load_base
from lossforge_workers.training.levels import fit_lookups, share_out
from lossforge_workers.training.spill import Spill
from lossforge_workers.training.streamed import StreamedRows
from lossforge_workers.training.survey import Surveyed, survey

CELLS_A_READ = 2**20
MOST_READERS = 4  # each holds a few copies of a whole column
# Every future row falls in the time column's last leaf. Fine steps would give them all the last day's accidents.
TIME_STEPS = 12


class DenseFeatures:
    """Holds the table once, in float32, with categories as indices. Each fit adds only its own lookups.

    Given the `locations` of the table and the held-out table, it holds nothing, and a cluster reads them from there.
    """

    def __init__(self, plan: Plan, sample: Indices, warnings: list[str], locations: list[str], threads: int) -> None:
        self._plan, self._locations, self._parts = plan, locations, share_out(len(plan.data))
        self._sample_cells: list[Floats] = []
        self._complete: list[bool] = []
        spec, table = plan.spec.columns, plan.table
        named = {table.field(name).name for name in (*spec.numeric, *spec.categorical, *spec.date, *plan.monotone)}
        fields = [table.field(name, kind) for name, kind in plan.features.items()]
        room = sum(len(DATE_PARTS) if field.type == "date" else 1 for field in fields)
        self._spill = Spill(0 if locations else room, len(plan.data))
        base = self._spill.values
        inputs: list[Input] = []
        columns: list[Column] = []
        for found in self._survey(fields, named, sample, warnings, threads):
            for column, encoded in found.columns:
                if not locations:
                    base[len(columns)] = encoded
                    self._spill.let_go()
                columns.append(column.model_copy(update={"input": len(inputs)}))
                self._complete.append(found.complete)
            inputs.append(found.input)
            self._sample_cells.append(found.sample_cells)
        if not inputs:
            raise InvalidInput(f"No column is left to be a feature. {' '.join(warnings[-3:])}", "columns")
        self.encoding = Encoding(inputs=inputs, columns=columns)
        self.width = len(columns)
        self._base = self._held_base = base[: len(columns)]
        if plan.held_data is not plan.data and not locations:
            notes = Notes()
            self._held_base = load_base(plan.held_table, self.encoding, plan.held_data.rows, notes)
            warnings += [f"In the validation data set: {note}" for note in notes.warnings()]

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

    def _values(self, column: int) -> Array:
        """One column of the base."""
        if not self._locations:
            return np.asarray(self._base[column])
        one = self.encoding.columns[column]
        alone = Encoding(inputs=[self.encoding.inputs[one.input]], columns=[one.model_copy(update={"input": 0})])
        return np.asarray(load_base(self._plan.table, alone, self._plan.data.rows, Notes())[0])

    def design(self, positions: Indices, gradients: Array, curvatures: Array) -> Design:
        """Fitted on these rows alone, from their slopes [outputs, rows] at the intercept."""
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

    def rows(self, design: Design, positions: Indices, held: bool = False, training: bool = False) -> Any:
        """`Rows`, or for a cluster `StreamedRows`."""
        plan, parts = self._plan, self._parts if training else None
        if not self._locations:

            def read(chosen: Indices) -> Singles:
                matrix = design.matrix(self._held_base if held else self._base, parts, chosen)
                self._spill.let_go()
                return matrix

            return Rows(read, positions, design.width)
        table, data = (plan.held_table, plan.held_data) if held else (plan.table, plan.data)
        parts = None if parts is None else parts[positions]
        return StreamedRows(table, self._locations[held], self.encoding, design, data.rows[positions], parts)

    def margins(self, forest: Forest, rows: Rows | StreamedRows) -> Floats:
        scorer = Scorer(forest)
        return np.concatenate([scorer.margins(chunk) for chunk in rows.chunks()])

    def finish(self, design: Design, forest: Forest) -> tuple[Encoding, Forest, Floats]:
        """The served encoding and forest, and the sample's cells under them."""
        return design.encoding, forest, np.array(self._sample_cells)
