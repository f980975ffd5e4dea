"""A small Arrow stream of plain numbers and text, straight to cells."""

import io
import struct
from typing import Any

import pyarrow as pa

from lossforge.runtime.arrays import Array, Floats
from lossforge.serving.decode.values import NotPlain, PlainValues
from lossforge.tables import Notes
from lossforge.tables.formats.ipc import unpacked_sizes
from lossforge.tables.source import Payload

STREAM_START = b"\xff\xff\xff\xff"
# Past this, text costs more as Python objects than the tables cost to set up.
MAX_BYTES = 2**20
_NUMBERS = frozenset(kind.id for kind in (pa.float64(), pa.float32(), pa.int64(), pa.int32(), pa.int16(), pa.int8()))
_TEXTS = frozenset(kind.id for kind in (pa.string(), pa.large_string()))
_ON_THIS_THREAD = pa.ipc.IpcReadOptions(use_threads=False)


def arrow_cells(plain: PlainValues, body: bytes, notes: Notes) -> Floats:
    """Raises NotPlain."""
    try:
        if len(body) > MAX_BYTES or list(unpacked_sizes(Payload(io.BytesIO(body), len(body), None, 0), False)):
            raise NotPlain
        reader = pa.ipc.open_stream(body, options=_ON_THIS_THREAD)
        names, kinds = tuple(reader.schema.names), [kind.id for kind in reader.schema.types]
        slots = plain.bind(names)
        if not all(kind in _NUMBERS or kind in _TEXTS for kind in kinds):
            raise NotPlain
        batches = list(reader)
        if len(batches) != 1 or not 0 < batches[0].num_rows * len(names) <= len(body):
            raise NotPlain
        batch = batches[0]
        batch.validate(full=True)
        if plain.all_numeric:
            order = sorted((slot, position) for position, slot in enumerate(slots) if slot is not None)
            if all(kinds[position] in _NUMBERS for _, position in order):
                return plain.from_matrix(_matrix(batch.select([position for _, position in order])))
        columns = zip(names, kinds, batch.columns, strict=True)
        return plain.from_columns({name: _values(kind, column) for name, kind, column in columns}, notes)
    except (pa.ArrowException, struct.error, EOFError, OSError, ValueError) as error:
        raise NotPlain from error


def _matrix(batch: Any) -> Array:
    matrix: Array = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
    return matrix


def _values(kind: int, column: Any) -> Array | list[Any]:
    # Whole numbers with gaps would become floats in an array, and they may be codes.
    if column.null_count and pa.types.is_integer(column.type):
        return list(column.to_pylist())
    values: Array = column.to_numpy(zero_copy_only=False)
    return values.tolist() if kind in _TEXTS else values
