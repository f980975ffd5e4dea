"""Decodes JSON a value at a time, so that a long array or JSON Lines never sits whole in memory."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from lossforge.errors import InvalidInput, TooLarge
from lossforge.settings import Limits
from lossforge.tables.formats.cells import too_deep
from lossforge.tables.formats.text import Text
from lossforge.tables.notes import shown
from lossforge.tables.reader import repeated_header
from lossforge.tables.source import CELL_BYTES, CONTAINER_BYTES, TEXT_COPIES

_SPACE = re.compile(r"[ \t\r\n]*")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise repeated_header(key, key)
    return record


# The standard library's decoder also reads the NaN and Infinity that Python programs write.
_DECODER = json.JSONDecoder(object_pairs_hook=_object)


class JsonValues:
    def __init__(self, text: Text, limits: Limits) -> None:
        self._blocks = text.blocks(2**20, lines=False)
        self._limits = limits
        self._most = min(limits.memory_bytes, text.payload.proportion)
        self._buffer = ""
        self._at = 0
        self._lines = 1
        self.consumed = 0

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            space = _SPACE.match(self._buffer, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._buffer) or not self._fill():
                return self._buffer[self._at : self._at + 1]

    def skip(self, pattern: re.Pattern[str]) -> bool:
        self.peek()
        if match := pattern.match(self._buffer, self._at):
            self._at = match.end()
        return bool(match)

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                cut_short = error.pos > len(self._buffer) - 16 or error.msg.startswith("Unterminated")
                position = error.pos - self._at
                if not (cut_short and self._fill()):
                    raise self.invalid(error.msg, self._at + position) from None
            except RecursionError:
                raise too_deep(self._limits.json_depth) from None
            except ValueError:
                raise self.invalid("A number has too many digits") from None
            else:
                self.advance(end - self._at)
                return value

    def whole_lines(self) -> str:
        """The text ahead, from the next value to the last line's end that is at hand. It stays unread."""
        self.peek()
        if self._buffer.find("\n", self._at) >= 0:
            return self._buffer[self._at : self._buffer.rfind("\n") + 1]
        before = self.consumed
        self.value()  # fetches more text, within the limits
        end = max(self._at, self._buffer.rfind("\n") + 1)
        self.advance(before - self.consumed)
        return self._buffer[self._at : end]

    def advance(self, characters: int) -> None:
        self._at += characters
        self.consumed += characters

    def items(self) -> Iterator[Any]:
        """The items of the array that starts here."""
        self._at += 1
        while self.peek() != "]":
            yield self.value()
            if self.peek() == ",":
                self._at += 1
            elif self.peek() != "]":
                raise self.invalid("Expecting ',' or ']'")
        self._at += 1

    def invalid(self, reason: str, at: int | None = None) -> InvalidInput:
        at = self._at if at is None else at
        line = self._lines + self._buffer.count("\n", 0, at)
        near = shown(self._buffer[max(at - 20, 0) : at + 20])
        return InvalidInput(f"The JSON is not valid on line {line}, near {near}: {reason}. Mend it or export it again.")

    def _fill(self) -> bool:
        """Doubles what is unread. A value far longer than a record is the whole table, and is weighed first."""
        pieces = [self._buffer[self._at :]]
        size = _decoded_size(pieces[0])
        added, to_the_end = 0, size > self._most // 16
        while (to_the_end or added <= len(pieces[0])) and (block := next(self._blocks, None)) is not None:
            pieces.append(block.decode())
            added += len(block)
            if to_the_end and (size := size + _decoded_size(pieces[-1])) > self._most:
                raise TooLarge(
                    f"One JSON value would take more than {self._most:,} bytes of memory. Send an array of records or "
                    "JSON Lines, or raise LOSSFORGE_MAX_MEMORY_BYTES and LOSSFORGE_MAX_EXPANSION."
                )
        if added:
            self._lines += self._buffer.count("\n", 0, self._at)
            self._buffer, self._at = "".join(pieces), 0
        return bool(added)


def _decoded_size(text: str) -> int:
    """About what `text` takes as Python objects."""
    values, containers = text.count(",") + text.count(":"), text.count("[") + text.count("{")
    return max(CELL_BYTES * values + CONTAINER_BYTES * containers, TEXT_COPIES * len(text))
