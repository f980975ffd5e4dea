"""What every format gives: column names, then batches of cells that are not yet typed."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from lossforge.errors import InvalidInput, TooLarge
from lossforge.schemas.tables import Detected, Field, ReadOptions
from lossforge.settings import Limits
from lossforge.tables.notes import shown
from lossforge.tables.words import PADDING, name_key

BATCH_CELLS = 2**21


@dataclass(frozen=True)
class ReadRequest:
    options: ReadOptions
    limits: Limits
    fields: Sequence[Field] = ()  # what the caller will ask for, if it knows
    keep: Sequence[str] = ()
    keep_if_present: Sequence[str] = ()
    scoring: bool = False  # each row is owed an answer, so a row of empty cells is a row
    names: Sequence[str] | None = None
    totals: bool = True  # whether the last row may be one of totals
    merged_cells: bool = True  # whether each row of a worksheet's merged cell has its value
    admitted: bool = False  # a stored file, in which formulas without results are no longer a reason to refuse
    early_names: bool = False  # the names may come from the first records, since the caller can start again

    @cached_property
    def keys(self) -> frozenset[str]:
        """The names that the file must have."""
        return frozenset(map(name_key, [*(field.name for field in self.fields), *self.keep]))


class NeedsAllNames(Exception):
    """The names that the first records gave will not do."""


@dataclass
class Batch:
    columns: dict[int, pl.Series]  # by position in the file; the series' own names are never the user's
    places: Sequence[int]  # each row's line or row number
    # Where a column mixes text and floats it comes as text, and its floats here too, safe from any decimal comma.
    floats: dict[int, pl.Series] = field(default_factory=dict)
    percent: dict[int, pl.Series] = field(default_factory=dict)  # true where a worksheet shows 0.12 as 12%
    percent_signs: dict[int, pl.Series] = field(default_factory=dict)  # and where it shows 12 as 12%
    spellings: dict[int, pl.Series] = field(default_factory=dict)  # a text column's different cells, if already found


class Reader(ABC):
    unit = "row"
    implied_cells = 0  # how many an upload makes, in a format that need not write each out
    fixed_types = True  # whether a column has the same type in every batch
    names_are_early = False  # if so, `batches` may raise NeedsAllNames

    def __init__(self, request: ReadRequest, detected: Detected) -> None:
        self.request = request
        self.limits = request.limits
        self.detected = detected
        self.warnings: list[str] = []
        self.names: list[str] = []
        self.positions: dict[str, int] = {}
        self.unnamed: set[int] = set()
        self.zones: dict[int, str] = {}  # of the columns whose type names one

    @abstractmethod
    def batches(self, wanted: Sequence[int], numeric: set[int]) -> Iterator[Batch]:
        """Starts from the top. Columns in `numeric`, which the caller may add to on the way, may come as floats."""

    def name_columns(self, header: Sequence[str]) -> None:
        self.check_width(len(header))
        self.names = [name.strip(PADDING).replace("\0", " ") for name in header]  # Arrow's names end at a NUL
        self.unnamed = {position for position, name in enumerate(self.names) if not name}
        for position, name in enumerate(self.names):
            self.check_cell(len(name), "the header")
            if name and (first := self.positions.setdefault(name_key(name), position)) != position:
                raise repeated_header(self.names[first], name)
        for position in self.unnamed:
            name = f"column_{position + 1}"
            while name in self.positions:
                name += "_"
            self.names[position], self.positions[name] = name, position

    def place(self, batch: Batch, row: int) -> str:
        return f"{self.unit} {batch.places[row]}"

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def check_width(self, width: int) -> None:
        if width > self.limits.columns:
            raise TooLarge(
                f"The table has {width:,} columns, past the limit of {self.limits.columns:,}. "
                "Send fewer, send sparse data as libsvm, or raise LOSSFORGE_MAX_COLUMNS."
            )

    def check_cell(self, size: int, where: str) -> None:
        if size > self.limits.cell_bytes:
            raise TooLarge(
                f"A cell in {where} has {size:,} bytes, past the limit of {self.limits.cell_bytes:,}. "
                "Shorten it, or raise LOSSFORGE_MAX_CELL_BYTES."
            )

    def check_memory(self, size: int, what: str) -> None:
        if size > self.limits.memory_bytes:
            raise TooLarge(
                f"{what} unpacks to {size:,} bytes, past the limit of {self.limits.memory_bytes:,}. "
                "Write smaller ones, or raise LOSSFORGE_MAX_MEMORY_BYTES."
            )

    def checked(self, batch: Batch) -> Batch:
        for position, column in batch.columns.items():
            if column.dtype == pl.String and column.estimated_size() > self.limits.cell_bytes:
                sizes = column.str.len_bytes()
                if (row := sizes.arg_max()) is not None:
                    self.check_cell(sizes[row], f"column {shown(self.names[position])}, {self.place(batch, row)},")
        return batch


def repeated_header(first: str, second: str) -> InvalidInput:
    also = "" if first == second else f" (again as {shown(second)}; letter case and spaces do not count)"
    return InvalidInput(f"Duplicate column name: {shown(first)} is repeated{also}. Rename or remove one.", first)


def batch_rows(width: int) -> int:
    """Wide tables get larger batches, since each column of a batch has a fixed cost."""
    return min(2**18, max(BATCH_CELLS // max(width, 1), 1000))
