"""`{"rows": […]}` and `{"columns": {…}}` straight to cells, through a decoder made for the keys that a caller sends."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from lossforge.runtime.arrays import Floats
from lossforge.serving.decode.values import NotPlain, PlainValues, Weigh, as_floats
from lossforge.tables import Notes

_Members = dict[str, msgspec.Raw]


class _Outline(msgspec.Struct, forbid_unknown_fields=True):
    rows: list[msgspec.Raw] = []
    columns: _Members = {}


_outline, _members = msgspec.json.Decoder(_Outline).decode, msgspec.json.Decoder(_Members).decode
_UNREADABLE = (ValueError, RecursionError)


class PlainJson:
    def __init__(self, plain: PlainValues) -> None:
        self._decoder = lru_cache(8)(lambda by_rows, names: _DecoderForKeys(plain, by_rows, names))
        self._last: _DecoderForKeys | None = None

    def cells(self, body: bytes, notes: Notes, weigh: Weigh) -> Floats:
        """Raises NotPlain."""
        if last := self._last:
            with suppress(*_UNREADABLE):
                return last.cells(body, notes, weigh)
        try:
            outline = _outline(body)
            names = tuple(_members(outline.rows[0]) if outline.rows else outline.columns)
            weigh(len(names))
            decoder = self._last = self._decoder(bool(outline.rows), names)
            if decoder is not last:
                return decoder.cells(body, notes, weigh)
        except _UNREADABLE as error:
            raise NotPlain from error
        raise NotPlain


class _DecoderForKeys:
    """Every row has exactly these keys. They stay in the caller's order, which is what msgspec matches fastest."""

    def __init__(self, plain: PlainValues, by_rows: bool, names: tuple[str, ...]) -> None:
        self._plain, self._by_rows, self._width = plain, by_rows, len(names)
        numeric: dict[int, int] = {}
        others: dict[int, int | None] = {}
        members = []
        for position, slot in enumerate(plain.bind(names)):
            kind: Any = str | int | float | bool | None
            if slot is not None and plain.fields[slot].type == "numeric":
                numeric[position] = slot
                kind = float | bool | None if plain.fields[slot].flag else float | None
            else:
                others[position] = slot
            members.append((f"_{position}", kind if by_rows else list[kind], msgspec.field(name=names[position])))
        record: Any = msgspec.defstruct("Record", members, forbid_unknown_fields=True, gc=False)
        content = ("rows", list[record]) if by_rows else ("columns", record)
        self._decode = msgspec.json.Decoder(msgspec.defstruct("Body", [content], forbid_unknown_fields=True)).decode
        self._numbers = _picker(list(numeric))
        self._slots = np.array(list(numeric.values()), np.intp)
        self._others = sorted(others.items(), key=lambda other: other[1] or 0)

    def cells(self, body: bytes, notes: Notes, weigh: Weigh) -> Floats:
        decoded: Any = self._decode(body)
        count = len(self._slots)
        others: list[Sequence[Any]]
        if self._by_rows:
            records = list(map(astuple, decoded.rows))
            rows, keys = len(records), len(records) * self._width
            picked = map(self._numbers, records) if self._others else records
            numbers = as_floats(chain.from_iterable(picked), rows * count).reshape(rows, count).T
            others = [list(map(itemgetter(position), records)) for position, _ in self._others]
        else:
            columns = astuple(decoded.columns)
            rows, keys = len(columns[0]), self._width
            if any(len(column) != rows for column in columns):
                raise NotPlain
            numbers = as_floats(chain.from_iterable(self._numbers(columns)), rows * count).reshape(count, rows)
            others = [columns[position] for position, _ in self._others]
        # msgspec lets the last of two equal keys win. The loser shows as quotation marks that nothing accounts for.
        texts = sum([list(map(type, values)).count(str) for values in others])
        if not rows or _count_quotes(body) != 2 * (1 + keys + texts):
            raise NotPlain
        cells = np.empty((len(self._plain.fields), rows))
        cells[self._slots] = numbers
        for (_, slot), values in zip(self._others, others, strict=True):
            if slot is not None:
                self._plain.fill(cells, slot, values, notes, weigh)
        return self._plain.finish(cells)


def _picker(positions: list[int]) -> Callable[[tuple[Any, ...]], Sequence[Any]]:
    """`itemgetter`, but the result is a sequence however few the positions are."""
    return itemgetter(*positions) if len(positions) > 1 else lambda values: [values[at] for at in positions]


def _count_quotes(body: bytes) -> int:
    return body.count(b'"') if len(body) < 4096 else int(np.count_nonzero(np.frombuffer(body, np.uint8) == ord('"')))
