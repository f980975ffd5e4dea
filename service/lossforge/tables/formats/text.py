"""A text file as blocks of UTF-8."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import filterfalse
from typing import IO

from lossforge.errors import InvalidInput, TooLarge
from lossforge.tables.notes import shown
from lossforge.tables.reader import ReadRequest
from lossforge.tables.source import Payload

_UNICODE = ["ascii", "utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
_ENCODINGS = [*_UNICODE, "utf-8-sig", "cp1252", "cp1251", "cp1253", "cp932", "cp949", "gb18030"]
# chardet has no option for a prior. Shown these too, it takes a lone `€` or `°C` for Western.
_WESTERN_WORDS = b"name of the city"
_BETWEEN_WORDS = re.compile(rb"[\x00-\x3f]+")
_ASCII_BYTES, _HIGH_BYTES = bytes(range(128)), bytes(range(128, 256))
_CONTROL = bytes([*range(1, 9), *range(14, 27), *range(28, 32)])
_HEAD_BYTES = 2**16


class Text:
    def __init__(self, payload: Payload, request: ReadRequest) -> None:
        self.payload = payload
        self._file = payload.file
        self._limits = request.limits
        self._given = request.options.encoding
        self.encoding = _known(self._given or "ascii")
        start = payload.start(_HEAD_BYTES)
        if not self._given and 0 in start[:256]:  # NULs are ASCII too, so this cannot wait for a block that is not
            self.encoding = _detect(start)
        self._wide = self.encoding.startswith(("utf-16", "utf-32"))
        sample = start[:4096]
        self.binary = not self._wide and len(sample) - len(sample.translate(None, _CONTROL)) > 0.05 * len(sample) + 2
        self._mac = b"\n" not in start and b"\r" in start[:-1]
        self._doubled_returns = b"\r\r\n" in start  # from Python's csv module on Windows

    @cached_property
    def head(self) -> bytes:
        """The file's start, which may end in the middle of a line."""
        return next(self.blocks(_HEAD_BYTES, lines=False), b"")

    def first_lines(self, count: int) -> bytes:
        """Whole lines: about `count` at least, however wide they are."""
        if self.payload.size < _HEAD_BYTES // 2:
            return self.head
        return next(self.blocks(min(_HEAD_BYTES * max(count // (self.head.count(b"\n") + 1), 1), 2**22)))

    @property
    def warnings(self) -> list[str]:
        if self._given or self.encoding in _UNICODE:
            return []
        return [f"The file is not UTF-8, and was read as {self.encoding}. If letters look wrong, set `encoding`."]

    def blocks(self, size: int, largest: int = 0, *, lines: bool = True) -> Iterator[bytes]:
        """Blocks end at a line's end, or else a character's. They grow in size up to `largest`."""
        self._file.seek(0)
        stream = (
            _Recoded(self._file, self.encoding if self._wide else None, self._mac)
            if self._wide or self._mac
            else self._file
        )
        first, rest = True, b""
        while block := rest + stream.read(size):
            if lines:
                block += self._line_end(stream)
            else:
                whole = len(block.rstrip(_HIGH_BYTES)) if len(block) - len(rest) == size else len(block)
                block, rest = block[:whole], block[whole:]
                self.check_line(len(rest), "A line")
            block = self._utf8(block.replace(b"\r\r\n", b"\r\n") if self._doubled_returns else block)
            yield block.removeprefix(codecs.BOM_UTF8) if first else block
            first, size = False, max(size, min(4 * size, largest))

    def _line_end(self, stream: "IO[bytes] | _Recoded") -> bytes:
        end = stream.readline(self._limits.line_bytes + 1)
        self.check_line(len(end), "A line")
        return end

    def check_line(self, size: int, what: str) -> None:
        if size > self._limits.line_bytes:
            raise TooLarge(
                f"{what} is longer than the limit of {self._limits.line_bytes:,} bytes. "
                "Check that the file is a table, or raise LOSSFORGE_MAX_LINE_BYTES."
            )

    def _utf8(self, block: bytes) -> bytes:
        if self._wide or block.isascii():
            return block
        if self.encoding == "ascii" and not self._given:
            self.encoding = _detect(_telling_words(block))
        try:
            text = block.decode(self.encoding)
        except UnicodeDecodeError as error:
            near = block[max(error.start - 20, 0) : error.end + 20].decode(self.encoding, "replace")
            raise InvalidInput(
                f"The file is not {self.encoding} throughout: see {shown(near)}. Save it as UTF-8, or set `encoding`.",
                "encoding",
            ) from None
        return block if self.encoding == "utf-8" else text.encode()


class _Recoded:
    """A file whose line ends cannot be found by looking for the byte 10."""

    def __init__(self, file: IO[bytes], encoding: str | None, mac: bool) -> None:
        self._file = file
        self._target = "utf-8" if encoding else "latin-1"
        decoder = codecs.getincrementaldecoder(encoding or "latin-1")()
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=mac)
        self._ready = b""

    def read(self, size: int) -> bytes:
        while len(self._ready) < size and self._more(size):
            pass
        return self._take(size)

    def readline(self, most: int) -> bytes:
        while b"\n" not in self._ready and len(self._ready) < most and self._more(_HEAD_BYTES):
            pass
        return self._take(min(self._ready.find(b"\n") + 1 or most, most))

    def _more(self, size: int) -> bool:
        raw = self._file.read(size)
        self._ready += self._decoder.decode(raw, final=not raw).encode(self._target)
        return bool(raw)

    def _take(self, size: int) -> bytes:
        taken, self._ready = self._ready[:size], self._ready[size:]
        return taken


def _telling_words(block: bytes) -> bytes:
    """The first words that are not ASCII, once each. A table's digits and repeats would drown them."""
    start = max(len(block) - len(block.lstrip(_ASCII_BYTES)) - 20, 0)
    words = dict.fromkeys(_BETWEEN_WORDS.split(block[start : start + _HEAD_BYTES]))
    return b"\n".join([_WESTERN_WORDS, *filterfalse(bytes.isascii, words)])


def _detect(sample: bytes) -> str:
    import chardet

    return _known(chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "ascii")


def _known(encoding: str) -> str:
    try:
        "a".encode(encoding)
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except (LookupError, ValueError):
        raise InvalidInput(f"Unknown encoding {shown(encoding)}. Try utf-8, utf-16 or cp1252.", "encoding") from None
