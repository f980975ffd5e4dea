"""What an Arrow file will unpack to. pyarrow cannot say before it has allocated all of it."""

import struct
from collections.abc import Iterator

from lossforge.tables.source import Payload

_DICTIONARY_BATCH, _RECORD_BATCH = 2, 3


class _Table:
    """A FlatBuffers table, in which Arrow writes its metadata. Fields are numbered as in Message.fbs and File.fbs."""

    def __init__(self, data: bytes, reference: int = 0) -> None:
        self._data = data
        self._start = reference + self._number("<I", reference)
        self._index = self._start - self._number("<i", self._start)

    def scalar(self, field: int, form: str) -> int:
        return self._number(form, at) if (at := self._find(field)) else 0

    def table(self, field: int) -> "_Table | None":
        return _Table(self._data, at) if (at := self._find(field)) else None

    def structs(self, field: int, form: str) -> Iterator[tuple[int, ...]]:
        if at := self._find(field):
            at += self._number("<I", at)
            yield from struct.iter_unpack(
                form, self._data[at + 4 : at + 4 + self._number("<I", at) * struct.calcsize(form)]
            )

    def _find(self, field: int) -> int:
        slot = 4 + 2 * field
        offset = self._number("<H", self._index + slot) if slot < self._number("<H", self._index) else 0
        return offset and self._start + offset

    def _number(self, form: str, at: int) -> int:
        return int(struct.unpack_from(form, self._data, at)[0])


def unpacked_sizes(payload: Payload, is_file: bool) -> Iterator[int]:
    """One size for each compressed batch."""
    for message, body in _listed(payload) if is_file else _streamed(payload):
        kind, batch = message.scalar(1, "<B"), message.table(2)
        if batch and kind == _DICTIONARY_BATCH:
            batch = batch.table(1)
        if batch and kind in (_DICTIONARY_BATCH, _RECORD_BATCH) and batch.table(3):
            starts = [body + offset for offset, length in batch.structs(2, "<qq") if length >= 8]
            yield sum(max(struct.unpack("<q", _read(payload, start, 8))[0], 0) for start in starts)


def _streamed(payload: Payload) -> Iterator[tuple[_Table, int]]:
    at = 0
    while at < payload.size and (found := _message(payload, at)):
        yield found
        message, body = found
        at = body + message.scalar(3, "<Q")
    if at > payload.size:
        raise EOFError("the Arrow stream ends within a batch")


def _listed(payload: Payload) -> Iterator[tuple[_Table, int]]:
    (length,) = struct.unpack("<I", _read(payload, payload.size - 10, 4))
    footer = _Table(_read(payload, payload.size - 10 - length, length))
    for field in (2, 3):
        for offset, metadata_length, _ in footer.structs(field, "<qi4xq"):
            if found := _message(payload, offset):
                yield found[0], offset + metadata_length


def _message(payload: Payload, at: int) -> tuple[_Table, int] | None:
    if _read(payload, at, 4) == b"\xff" * 4:
        at += 4
    (length,) = struct.unpack("<I", _read(payload, at, 4))
    return (_Table(_read(payload, at + 4, length)), at + 4 + length) if length else None


def _read(payload: Payload, at: int, length: int) -> bytes:
    if not 0 <= at <= payload.size - length:
        raise EOFError("the Arrow metadata points outside the file")
    payload.file.seek(at)
    return payload.file.read(length)
