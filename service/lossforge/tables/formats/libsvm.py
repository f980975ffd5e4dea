"""libsvm: a label, then `index:value` entries. Column f7 is always index 7, and an absent entry is 0."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from lossforge.errors import InvalidInput, TooLarge
from lossforge.schemas.tables import Detected, LibsvmIndexRange
from lossforge.tables.formats.text import Text
from lossforge.tables.notes import counted, shown
from lossforge.tables.reader import Batch, Reader, ReadRequest, batch_rows

LABEL = "label"
FEATURE = re.compile(r"f(0|[1-9][0-9]{0,9})")

_DENSE_WIDTH = 500
_DENSE_SHARE = 0.25


class Entries(NamedTuple):
    labels: pl.Series
    lines: list[int]
    cells: pl.DataFrame  # row (within this block), index, value


class LibsvmReader(Reader):
    unit = "line"

    def __init__(self, text: Text, request: ReadRequest) -> None:
        super().__init__(request, Detected(format="libsvm"))
        self._text = text
        self.index_range = next((field.libsvm for field in request.fields if field.libsvm), None)
        self.sparse = False
        features = sorted(filter(FEATURE.fullmatch, request.keys)) if request.fields else self._measure()
        self.names = [LABEL, *features]
        self.positions = {name: position for position, name in enumerate(self.names)}

    def _measure(self) -> list[str]:
        rows, entries, first, last = 0, 0, 1, 0
        for labels, _, cells in self.entries():
            indexes = cells["index"].to_numpy()
            rows, entries = rows + len(labels), entries + len(indexes)
            first, last = int(indexes.min(initial=first)), int(indexes.max(initial=last))
        self.index_range = LibsvmIndexRange(first_index=first, last_index=last)
        width = last - first + 1
        self.sparse = width >= self.limits.columns or (width > _DENSE_WIDTH and entries < _DENSE_SHARE * rows * width)
        self.implied_cells = 0 if self.sparse else rows * width
        return [] if self.sparse else [f"f{index}" for index in range(first, last + 1)]

    def batches(self, wanted: Sequence[int], numeric: set[int]) -> Iterator[Batch]:
        features = [position for position in wanted if position]
        slots = pl.DataFrame({"index": [int(self.names[at][1:]) for at in features]}, {"index": pl.Int64})
        slots = slots.with_row_index("slot")
        # Twice the usual rows, since these columns are many and cost little but their fixed part.
        step = batch_rows(len(features) // 2) if len(features) < 2**14 else max(2**24 // len(features), 1)
        beyond, example = 0, ""
        for entries in self.entries():
            labels, lines, cells = entries
            if (outside := self._outside(entries)).height:
                example = example or f"index {outside['index'][0]} on line {lines[outside['row'][0]]}"
                beyond += outside.height
            cells = cells.join(slots, on="index", maintain_order="left")
            row, slot, value = (cells[name].to_numpy() for name in ("row", "slot", "value"))
            for start in range(0, len(lines), step):
                places = lines[start : start + step]
                part = slice(*np.searchsorted(row, [start, start + step]))
                matrix = np.zeros((len(features), len(places)))
                matrix[slot[part], row[part] - start] = value[part]
                columns = dict(zip(features, map(pl.Series, matrix), strict=True))
                yield Batch(columns | {0: labels.slice(start, step)} if 0 in wanted else columns, places)
        if beyond and (trained := self.index_range):
            self.warn(
                f"Ignored {counted(beyond, 'libsvm value')} past index {trained.last_index}, the last in training; "
                f"the first is {example}. Check that the file counts from {trained.first_index}, as training did."
            )

    def _outside(self, entries: Entries) -> pl.DataFrame:
        cells = entries.cells
        if self.index_range is None:
            return cells.clear()
        if (below := cells.filter(cells["index"] < self.index_range.first_index)).height:
            raise InvalidInput(
                f"The libsvm file has index 0 on line {entries.lines[below['row'][0]]}, but the indexes in training "
                "started at 1. Write it with the same index base."
            )
        return cells.filter((cells["index"] > self.index_range.last_index) & (cells["value"] != 0))

    def entries(self) -> Iterator[Entries]:
        line = 1
        for block in self._text.blocks(2**22):
            lines = block.decode().removesuffix("\n").split("\n")
            frame = pl.DataFrame({"text": lines}).with_row_index("line", line)
            line += len(lines)
            tokens = pl.col("text").str.replace("#.*", "").str.extract_all(r"\S+")
            frame = frame.select("line", tokens=tokens).filter(pl.col("tokens").list.len() > 0)
            if frame.height:
                yield self._split(frame)

    def _split(self, frame: pl.DataFrame) -> Entries:
        first = pl.col("tokens").list.first()
        labelled = ~first.str.contains(":", literal=True)
        labels = frame.select(pl.when(labelled).then(first).alias("")).to_series()
        token = pl.col("token")
        parts = token.str.splitn(":", 2).struct
        cells = (
            frame.select(token=pl.col("tokens").list.slice(labelled.cast(pl.Int64)))
            .with_row_index("row")
            .filter(token.list.len() > 0)
            .explode("token")
            .filter(~token.str.starts_with("qid:"))
            .with_columns(
                index=parts.field("field_0").cast(pl.Int64, strict=False),
                value=parts.field("field_1").cast(pl.Float64, strict=False),
            )
        )
        lines = frame["line"].to_list()
        self._check(cells, lines)
        return Entries(labels, lines, cells.select(pl.col("row").cast(pl.Int64), "index", "value"))

    def _check(self, cells: pl.DataFrame, lines: list[int]) -> None:
        index, most = pl.col("index"), self.limits.libsvm_index

        def find(fault: pl.Expr) -> str | None:
            found = cells.filter(fault)
            return f"{shown(found['token'][0])} on line {lines[found['row'][0]]}" if found.height else None

        if where := find(index.is_null() | (index < 0) | pl.col("value").is_null()):
            raise InvalidInput(f"The libsvm entry {where} is not valid. Write each as index:number, like 3:0.5.")
        if where := find(index > most):
            raise TooLarge(
                f"The libsvm entry {where} has an index past the limit of {most:,}. "
                "Number the features from 1, or raise LOSSFORGE_MAX_LIBSVM_INDEX."
            )
        unordered = (index.diff() <= 0) & (pl.col("row") == pl.col("row").shift())
        if find(unordered) and (where := find(~pl.struct("row", "index").is_first_distinct())):
            raise InvalidInput(f"The libsvm entry {where} repeats an index. Give each index once in a row.")
