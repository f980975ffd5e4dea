"""Files and frames as request bodies that are sent in pieces, and can be sent again."""

import io
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

from lossforge.client.progress import Step, transfer
from lossforge.runtime.frames import arrow_column, is_frame_of

ARROW = "application/vnd.apache.arrow.stream"
PIECE_BYTES = 2**20
BATCH_CELLS = 2**20

FilePath = str | os.PathLike[str]


class Frame(Protocol):
    """A pandas or polars DataFrame. Neither library is imported to say so."""

    @property
    def shape(self) -> tuple[int, int]: ...


Table = FilePath | Frame
Rows = Sequence[Mapping[str, Any]]


class Body(NamedTuple):
    pieces: Callable[[], Iterator[tuple[bytes, Step]]]
    headers: dict[str, str]
    filename: str | None = None


@contextmanager
def body_of(table: Table) -> Iterator[Body]:
    if not isinstance(table, str | os.PathLike):
        yield Body(partial(_frame_pieces, _batches(table), *table.shape), {"Content-Type": ARROW})
        return
    path = Path(table).expanduser()
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        if not file.seekable():
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
        size = file.seek(0, os.SEEK_END)
        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(size)}
        yield Body(partial(_file_pieces, file, size), headers, path.name.encode(errors="replace").decode())


def json_of(rows: Rows) -> dict[str, Rows]:
    """Rows taken from a pandas frame may hold values of its own."""
    if not (pandas := sys.modules.get("pandas")):
        return {"rows": rows}

    def plain(value: Any) -> Any:
        if value is pandas.NA or value is pandas.NaT:
            return None
        return str(value) if isinstance(value, pandas.Interval | pandas.Period) else value

    return {"rows": [{name: plain(value) for name, value in row.items()} for row in rows]}


def frame_from(answer: io.BytesIO, like: Any) -> Any:
    """A pandas frame with the same index for a pandas frame, else a polars frame."""
    import pyarrow as pa

    table = pa.ipc.open_stream(pa.py_buffer(answer.getbuffer())).read_all()
    if is_frame_of("pandas", like):
        return table.to_pandas().set_axis(like.index)
    import polars as pl

    return pl.from_arrow(table)


def _file_pieces(file: IO[bytes], size: int) -> Iterator[tuple[bytes, Step]]:
    file.seek(0)
    while (done := file.tell()) < size:
        if not (piece := file.read(min(PIECE_BYTES, size - done))):
            raise OSError(f"{file.name} was cut short while it was being sent.")
        yield piece, transfer("upload", done + len(piece), size)


def _batches(frame: Any) -> Callable[[int, int], Any]:
    """A function from a first row and a count to an Arrow table."""
    if is_frame_of("polars", frame):
        return lambda start, rows: frame.slice(start, rows).to_arrow()
    if not is_frame_of("pandas", frame):
        raise TypeError(f"expected a pandas or polars DataFrame or a path, not {type(frame).__name__}")
    import pyarrow as pa

    # Whole columns, so that every batch has the same types.
    table = pa.table([arrow_column(values) for _, values in frame.items()], names=[str(name) for name in frame.columns])
    return lambda start, rows: table.slice(start, rows)


def _frame_pieces(batch: Callable[[int, int], Any], rows: int, columns: int) -> Iterator[tuple[bytes, Step]]:
    import pyarrow as pa

    sink, stride = io.BytesIO(), max(1024, BATCH_CELLS // max(columns, 1))

    def drain(done: int) -> tuple[bytes, Step]:
        piece = sink.getvalue()
        sink.seek(0)
        sink.truncate()
        return piece, Step("upload", done, rows, f"{done:,} of {rows:,} rows")

    with pa.ipc.new_stream(sink, batch(0, 0).schema) as writer:
        for start in range(0, rows, stride):
            writer.write_table(batch(start, stride))
            yield drain(min(start + stride, rows))
    yield drain(rows)
