"""One uncompressed Arrow batch of numbers, straight to cells. The tables' reader takes twice as long over it."""

import io
import struct
from itertools import islice

import pyarrow as pa

from lossforge.runtime.arrays import Floats
from lossforge.serving.decode.values import NotPlain, PlainValues
from lossforge.tables.formats.ipc import unpacked_sizes
from lossforge.tables.source import Payload

STREAM_START = b"\xff\xff\xff\xff"
# Past this, the tables are as quick, and count the rows as they go.
_MOST_BYTES = 2**20


def arrow_cells(plain: PlainValues, body: bytes) -> Floats:
    """Raises NotPlain."""
    if len(body) > _MOST_BYTES:
        raise NotPlain
    try:
        head, rows = islice(pa.ipc.MessageReader.open_stream(body), 3)
        if list(unpacked_sizes(Payload(io.BytesIO(body), len(body), None, 0), False)):
            raise NotPlain
        schema = pa.ipc.read_schema(head)
        slots = {slot: at for at, slot in enumerate(plain.bind(tuple(schema.names)))}
        batch = pa.ipc.read_record_batch(rows, schema).select([slots[slot] for slot in range(len(plain.fields))])
        batch.validate(full=True)
        return plain.from_matrix(batch.to_tensor(null_to_nan=True, row_major=False).to_numpy())
    except (pa.ArrowException, struct.error, EOFError, OSError, ValueError) as error:
        raise NotPlain from error
