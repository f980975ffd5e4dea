"""Parquet, Arrow and frames already in memory."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from lossforge.schemas.tables import Detected
from lossforge.tables.formats.ipc import unpacked_sizes
from lossforge.tables.reader import Batch, Reader, ReadRequest, batch_rows
from lossforge.tables.source import Payload

ARROW_FILE_MAGIC = b"ARROW1"
_ROW_BYTES = 8


class _ColumnarReader(Reader):
    payload: Payload | None = None

    def batches(self, wanted: Sequence[int], numeric: set[int]) -> Iterator[Batch]:
        done, text_bytes, step = 0, 0, batch_rows(len(wanted))
        for height, columns in self._parts(wanted):
            for start in range(0, height, step):
                rows = min(step, height - start)
                pieces = columns if rows == height else [column.slice(start, rows) for column in columns]
                # A dictionary holds a text once, but every row that has it is written out in the end.
                size = sum(piece.estimated_size() for piece in pieces if piece.dtype in (pl.String, pl.Binary))
                text_bytes += int(size)
                if self.payload:
                    self.payload.check_unpacked(text_bytes)
                    self.check_memory(int(size), "One group of rows")
                yield self.checked(Batch(dict(zip(wanted, pieces, strict=True)), range(done + 1, done + rows + 1)))
                done += rows

    def _adopt(self, schema: Any) -> None:
        self.name_columns(schema.names)
        kinds = (kind.value_type if pa.types.is_dictionary(kind) else kind for kind in schema.types)
        self.zones = {at: kind.tz for at, kind in enumerate(kinds) if pa.types.is_timestamp(kind) and kind.tz}

    @abstractmethod
    def _parts(self, wanted: Sequence[int]) -> Iterator[tuple[int, list[pl.Series]]]:
        """The number of rows, and the wanted columns."""


class FrameReader(_ColumnarReader):
    def __init__(self, frame: pl.DataFrame, request: ReadRequest) -> None:
        super().__init__(request, Detected(format="arrow"))
        self.name_columns(frame.columns)
        self._frame = frame
        self.zones = {at: zone for at, kind in enumerate(frame.dtypes) if (zone := getattr(kind, "time_zone", None))}

    def _parts(self, wanted: Sequence[int]) -> Iterator[tuple[int, list[pl.Series]]]:
        yield self._frame.height, [self._frame.to_series(at).alias("") for at in wanted]


class ParquetReader(_ColumnarReader):
    def __init__(self, payload: Payload, request: ReadRequest) -> None:
        import pyarrow.parquet as pq

        super().__init__(request, Detected(format="parquet"))
        self.payload = payload
        metadata = pq.read_metadata(payload.file)
        self.check_width(metadata.num_columns)
        self._schema = metadata.schema.to_arrow_schema()
        self._adopt(self._schema)
        sizes = [metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups)]
        texts = {at: column for at, column in enumerate(metadata.schema) if column.physical_type == "BYTE_ARRAY"}
        chunks = [metadata.row_group(group).column(at) for group in range(metadata.num_row_groups) for at in texts]
        sizes += [column.length * metadata.num_rows for column in metadata.schema if column.length > 32]  # fixed bytes
        # Runs of one value take no room in the file, so each cell counts for at least a byte.
        payload.check_unpacked(max(sum(sizes), metadata.num_rows * metadata.num_columns))
        payload.check_expansion(_ROW_BYTES * metadata.num_rows)
        self._rows_at_once = max(2**26 * metadata.num_rows // max(sum(sizes), 1), 1)
        # With delta coding each row may repeat nearly all the text of its chunk.
        if repeatable := [chunk.total_uncompressed_size for chunk in chunks if "DELTA_BYTE_ARRAY" in chunk.encodings]:
            self._rows_at_once = min(self._rows_at_once, max(payload.proportion // (4 * max(repeatable) + 1), 1))
        self._file = pq.ParquetFile(
            payload.file,
            metadata=metadata,
            read_dictionary=_dictionary_columns(texts.values(), chunks),
            coerce_int96_timestamp_unit="us",
            buffer_size=2**16,
            pre_buffer=False,
            page_checksum_verification=True,
        )

    def _parts(self, wanted: Sequence[int]) -> Iterator[tuple[int, list[pl.Series]]]:
        names = self._schema.names
        flat = [names[at] for at in wanted if not pa.types.is_nested(self._schema.types[at])]
        parts = self._file.iter_batches(min(batch_rows(len(wanted)), self._rows_at_once), columns=flat)
        for part in _gathered(parts):
            read = dict(zip(part.schema.names, _to_polars(part), strict=True))
            yield part.num_rows, [read[names[at]] if names[at] in read else _nested(part.num_rows) for at in wanted]


class ArrowReader(_ColumnarReader):
    def __init__(self, payload: Payload, request: ReadRequest) -> None:
        super().__init__(request, Detected(format="arrow"))
        self.payload = self._payload = payload
        self._is_file = payload.start(6) == ARROW_FILE_MAGIC
        sizes = list(unpacked_sizes(payload, self._is_file))
        payload.check_unpacked(sum(sizes))
        self.check_memory(max(sizes, default=0), "One record batch")
        self._adopt(self._open().schema)

    def _open(self) -> Any:
        self._payload.file.seek(0)
        source = self._payload.file
        if self._payload.size < 2**26:
            source = pa.py_buffer(source.read())
        return pa.ipc.open_file(source) if self._is_file else pa.ipc.open_stream(source)

    def _parts(self, wanted: Sequence[int]) -> Iterator[tuple[int, list[pl.Series]]]:
        return ((part.num_rows, _to_polars(part)) for part in _gathered(self._weighed(wanted)))

    def _weighed(self, wanted: Sequence[int]) -> Iterator[Any]:
        reader, cells, size = self._open(), 0, 0
        for whole in map(reader.get_batch, range(reader.num_record_batches)) if self._is_file else reader:
            part = whole.select(wanted)
            part.validate()
            cells += whole.num_rows * whole.num_columns
            # Every batch counts its dictionaries, since each is checked and converted anew.
            size += max(_ROW_BYTES * part.num_rows, part.get_total_buffer_size() + sum(map(_viewed, part.columns)))
            self._payload.check_unpacked(cells)
            self._payload.check_expansion(size)
            yield part


def _gathered(parts: Iterable[Any]) -> Iterator[Any]:
    """Batches of a few rows each would be slow to read."""
    gathered, rows, size = [], 0, 0
    for part in parts:
        gathered.append(part)
        rows, size = rows + part.num_rows, size + part.get_total_buffer_size()
        if rows >= min(batch_rows(part.num_columns), 10_000) or size > 2**26:
            yield pa.Table.from_batches(gathered)
            gathered, rows, size = [], 0, 0
    if rows:
        yield pa.Table.from_batches(gathered)


def _viewed(array: Any) -> int:
    """The bytes that a column of views stands for. All of them may point at one long text."""
    if pa.types.is_dictionary(array.type):
        return _viewed(array.dictionary)
    if not len(array) or not (pa.types.is_string_view(array.type) or pa.types.is_binary_view(array.type)):
        return 0
    return int(np.frombuffer(array.buffers()[1], np.uint32, 4 * len(array))[::4].sum(dtype=np.int64))


def _dictionary_columns(texts: Iterable[Any], chunks: list[Any]) -> list[str]:
    """Read as a dictionary, a long text that many rows share is held once. pyarrow cannot do so with delta coding."""
    delta = {chunk.path_in_schema for chunk in chunks if any("DELTA" in encoding for encoding in chunk.encodings)}
    return [column.path for column in texts if column.logical_type.type != "DECIMAL" and column.path not in delta]


def _nested(rows: int) -> pl.Series:
    return pl.Series([[]], dtype=pl.List(pl.Null)).new_from_index(0, rows)


def _to_polars(part: Any) -> list[pl.Series]:
    part.validate(full=True)  # offsets in a damaged file would otherwise be followed out of bounds
    if all(pa.types.is_floating(kind) or pa.types.is_integer(kind) for kind in set(part.schema.types)):
        return pl.DataFrame(part.rename_columns([str(at) for at in range(part.num_columns)])).get_columns()
    return [_column(array) for array in part.columns]


def _column(array: Any) -> pl.Series:
    kind = array.type
    if isinstance(array, pa.ChunkedArray):
        return pl.concat([_column(chunk) for chunk in array.chunks], rechunk=True)
    if pa.types.is_dictionary(kind):
        return _column(array.dictionary).gather(_column(array.indices))
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            return pl.Series([value and str(value) for value in array.to_pylist()], dtype=pl.String)
        return _column(array.storage)
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        return _nested(len(array))
    if pa.types.is_decimal(kind) and (kind.bit_width != 128 or kind.scale < 0):
        return pl.Series(array.cast(pa.string()))
    if pa.types.is_timestamp(kind) and kind.tz:
        times = pl.Series(array.cast(pa.timestamp(kind.unit, "UTC")))
        try:
            return times.dt.convert_time_zone(kind.tz)
        except pl.exceptions.ComputeError:  # polars has no zone for an offset such as +05:30
            return times
    return pl.Series(array)
