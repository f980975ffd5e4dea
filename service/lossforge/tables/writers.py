"""Writes a table a chunk at a time."""

import io
from pathlib import Path
from types import TracebackType
from typing import IO, Any, Literal, Self

import polars as pl

OutputFormat = Literal["csv", "parquet", "arrow"]

MEDIA_TYPES: dict[OutputFormat, str] = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.stream",
}

_FORMULA = r"^[\t\r\n]*[=+\-@]"
_NUMBER = r"^[+-][.,]?[0-9][0-9.,]*([eE][+-]?[0-9]+)?$"


class TableWriter:
    """Every frame has the first one's columns. Arrow is the stream format, unless `arrow_file` is set."""

    def __init__(
        self, destination: Path | IO[bytes], format: OutputFormat, *, compress: bool = True, arrow_file: bool = False
    ) -> None:
        self._owned = isinstance(destination, Path)
        self._file = destination.open("wb") if isinstance(destination, Path) else destination
        self._format, self._compress, self._arrow_file = format, compress, arrow_file
        self._started = False
        self._writer: Any = None

    def write(self, frame: pl.DataFrame) -> None:
        if self._format == "csv":
            self._write_csv(frame)
        else:
            table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
            self._writer = self._writer or self._open(table.schema)
            self._writer.write_table(table)

    def close(self) -> None:
        try:
            if self._writer:
                self._writer.close()
        finally:
            self._writer = None
            if self._owned:
                self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    def _write_csv(self, frame: pl.DataFrame) -> None:
        # Through a buffer, so that a full disk is Python's OSError and its number is not lost.
        buffer = io.BytesIO()
        if not self._started:
            names = _as_text(pl.Series(frame.columns, dtype=pl.String))
            pl.DataFrame([pl.Series(str(at), [name]) for at, name in enumerate(names)]).write_csv(
                buffer, include_header=False
            )
            self._started = True
        columns = [_as_text(column.alias(str(at))) for at, column in enumerate(frame)]
        pl.DataFrame(columns).write_csv(buffer, include_header=False)
        self._file.write(buffer.getbuffer())

    def _open(self, schema: Any) -> Any:
        import pyarrow as pa
        import pyarrow.parquet as pq

        if self._format == "arrow":
            return (pa.ipc.new_file if self._arrow_file else pa.ipc.new_stream)(self._file, schema)
        texts = [field.name for field in schema if pa.types.is_large_string(field.type)]
        compression = "snappy" if self._compress else "none"
        return pq.ParquetWriter(
            self._file, schema, compression=compression, use_dictionary=texts, write_statistics=self._compress
        )


def _as_text(column: pl.Series) -> pl.Series:
    """Puts `'` before text that a spreadsheet would run as a formula."""
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Binary):
        return column
    column = column.cast(pl.String)
    risky = column.str.contains(_FORMULA)
    if not risky.any():
        return column
    return ("'" + column).zip_with(risky & ~column.str.contains(_NUMBER), column).alias(column.name)
