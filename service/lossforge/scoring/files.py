"""Batch scoring: a table in and a table out, a chunk at a time."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from lossforge.runtime.arrays import Floats
from lossforge.schemas.questions import Question
from lossforge.scoring.explain import Direction, Explainer
from lossforge.scoring.predictor import Predictor
from lossforge.scoring.questions import answer, answer_names, check_question
from lossforge.settings import Limits
from lossforge.tables import Chunk, Notes, OutputFormat, Source, TableWriter, name_key, scan

Answer = Literal["prediction", "margin"]
NO_QUESTION = Question()

# Rows that one thread scores at a time: some tens of milliseconds of work, without reasons and with them.
TASK_ROWS, EXPLAINED_TASK_ROWS = 32_000, 3_840


@dataclass(frozen=True)
class ScoredFile:
    rows: int
    warnings: list[str]


def score_file(
    predictor: Predictor,
    source: Source,
    destination: Path,
    format: OutputFormat,
    *,
    keep: Sequence[str] = (),
    reasons: int = 0,
    direction: Direction = "any",
    output: Answer = "prediction",
    question: Question = NO_QUESTION,
    limits: Limits,
    threads: int = 1,
    progress: Callable[[int], object] = lambda rows: None,
) -> ScoredFile:
    """`progress` is told the rows written so far, and may raise to stop. A failure leaves no file."""
    scoring, rows = TableScoring(predictor, reasons, direction, output, question), 0
    chunks = scan(source, predictor.fields, keep, limits, scoring.notes, keep_if_present=predictor.bundle.card.ids)
    try:
        with TableWriter(destination, format) as writer, closing(scoring.frames(chunks, threads)) as frames:
            for frame in frames:
                writer.write(frame)
                rows += frame.height
                progress(rows)
    except BaseException:
        destination.unlink(missing_ok=True)
        raise
    return ScoredFile(rows, scoring.warnings())


class TableScoring:
    """One table's chunks to the answer's: the kept columns, the outputs, `label`, and the reasons."""

    def __init__(
        self, predictor: Predictor, reasons: int, direction: Direction, output: Answer, question: Question
    ) -> None:
        check_question(predictor.bundle.card, question, output)
        self._question = question
        self.notes = Notes()
        self._predictor, self._reasons, self._direction, self._output = predictor, reasons, direction, output
        self._explainer = Explainer(predictor) if reasons else None
        card = predictor.bundle.card
        self._names = answer_names(question) if question.is_asked else card.column_names(output)
        self._classes = pl.Series("label", card.classes or [], pl.String)
        self._fields = pl.Series([*(field.name for field in predictor.fields), None], dtype=pl.String)
        self._kept: dict[str, str] = {}

    def frames(self, chunks: Iterable[Chunk], threads: int) -> Generator[pl.DataFrame, None, None]:
        """In order. Later chunks are being scored while the caller deals with this one."""
        step, rows = EXPLAINED_TASK_ROWS if self._reasons else TASK_ROWS, 0
        pending: deque[tuple[pl.DataFrame, list[Future[pl.DataFrame]]]] = deque()
        pool = ThreadPoolExecutor(threads, "batch")
        try:
            for chunk in chunks:
                tasks = []
                for start in range(0, max(chunk.frame.height, 1), step):
                    cells = self._predictor.cells(chunk.frame.slice(start, step), self.notes)
                    tasks.append(pool.submit(self._score, cells, rows + start))
                rows += chunk.frame.height
                pending.append((chunk.kept, tasks))
                while sum(len(later) for _, later in pending) - len(pending[0][1]) >= threads:
                    yield self._join(*pending.popleft())
            while pending:
                yield self._join(*pending.popleft())
        finally:
            pool.shutdown(cancel_futures=True)
            if isinstance(chunks, Generator):
                chunks.close()  # Stops its reading thread now, and not when the error is collected.

    def warnings(self) -> list[str]:
        kept = {name_key(name) for name in self._kept}
        card = self._predictor.bundle.card
        absent = [name for name in card.ids if name_key(name) not in kept and name not in card.found_ids]
        return [
            *self.notes.warnings(),
            *(f"The id column {name!r} is not in the input, so it is not in the answer." for name in absent),
            *(
                f"The answer has its own column {name!r}, so the input's is named {new!r}."
                for name, new in self._kept.items()
                if new != name
            ),
        ]

    def _score(self, cells: Floats, first_row: int) -> pl.DataFrame:
        margins = self._predictor.margins(cells, first_row)
        predictions = self._predictor.predictions(margins, cells)
        values = margins if self._output == "margin" else predictions
        if self._question.is_asked:
            values = answer(self._predictor.bundle, margins, self._question)
        columns = [pl.Series(name, values[:, index]) for index, name in enumerate(self._names)]
        if (decisions := self._predictor.decisions(margins, predictions)) is not None:
            columns.append(self._classes.gather(decisions))
        if self._explainer:
            reasons = self._explainer.reasons(cells, margins, self._reasons, self._direction)
            reasons.fields[reasons.contributions == 0] = len(cells)
            for rank in range(reasons.fields.shape[1]):
                name = f"reason_{rank + 1}"
                columns.append(self._fields.gather(reasons.fields[:, rank]).alias(name))
                columns.append(pl.Series(f"{name}_contribution", reasons.contributions[:, rank]).replace(0.0, None))
        return pl.DataFrame(columns)

    def _join(self, kept: pl.DataFrame, tasks: list[Future[pl.DataFrame]]) -> pl.DataFrame:
        scores = pl.concat([task.result() for task in tasks])
        self._kept = self._kept or _avoid_clashes(kept.columns, scores.columns)
        return pl.DataFrame([*(column.alias(self._kept[column.name]) for column in kept), *scores])


def _avoid_clashes(kept: list[str], outputs: list[str]) -> dict[str, str]:
    """Outputs hold on to their names, so that a program never takes the input's `label` for the model's."""
    reserved = set(map(name_key, outputs))
    taken = reserved | set(map(name_key, kept))
    names = {}
    for name in kept:
        new = name
        while name_key(new) in (reserved if new == name else taken):
            new = f"input_{new}"
        taken.add(name_key(new))
        names[name] = new
    return names
