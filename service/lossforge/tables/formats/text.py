"""A text file as blocks of UTF-8."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import cached_property
from typing import IO

from lossforge.errors import InvalidInput, TooLarge
from lossforge.tables.notes import shown
from lossforge.tables.reader import ReadRequest
from lossforge.tables.source import Payload

_WIDE_ENCODINGS = ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# Detectors take a table's few accented Latin words for other scripts, so one is asked only about runs of such bytes.
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{3}")
_WINDOWS_ENCODINGS = ["cp1252", "cp1251", "cp1253", "cp932", "cp949", "gb18030"]
_HIGH_BYTES = bytes(range(128, 256))
_CONTROL = bytes([*range(1, 9), *range(14, 27), *range(28, 32)])
_HEAD_BYTES = 2**16


class Text:
    def __init__(self, payload: Payload, request: ReadRequest) -> None:
        self._file = payload.file
        self._limits = request.limits
        self._given = request.options.encoding
        self._size = payload.size
        self.encoding = _known(self._given) if self._given else None  # stays None while all is ASCII
        start = payload.start(_HEAD_BYTES)
        sample = start[:4096]
        self.binary = len(sample) - len(sample.translate(None, _CONTROL)) > 0.05 * len(sample) + 2
        if not self.encoding and (start.startswith((b"\xff\xfe", b"\xfe\xff")) or 0 in start[:2]):
            self.encoding = _detect(start, _WIDE_ENCODINGS)
        self._wide = bool(self.encoding and self.encoding.startswith(("utf-16", "utf-32")))
        self.binary &= not self._wide
        self._mac = b"\n" not in start and b"\r" in start[:-1]
        self._doubled_returns = b"\r\r\n" in start  # from Python's csv module on Windows

    @cached_property
    def head(self) -> bytes:
        """The file's start, which may end in the middle of a line."""
        return next(self.blocks(_HEAD_BYTES, lines=False), b"")

    def first_lines(self, count: int) -> bytes:
        """Whole lines: about `count` at least, however wide they are."""
        if self._size < _HEAD_BYTES // 2:
            return self.head
        return next(self.blocks(min(_HEAD_BYTES * max(count // (self.head.count(b"\n") + 1), 1), 2**22)))

    @property
    def warnings(self) -> list[str]:
        if self._given or not self.encoding or self.encoding.startswith("utf"):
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
        try:
            text = block.decode(self.encoding or "utf-8")
        except UnicodeDecodeError as error:
            line = block.rfind(b"\n", 0, error.start) + 1
            if not block[:line].isascii():
                self.encoding = self.encoding or "utf-8"
            if self.encoding:
                near = block[max(error.start - 20, 0) : error.end + 20].decode(self.encoding, "replace")
                raise InvalidInput(
                    f"The file is not {self.encoding} throughout: see {shown(near)}. "
                    "Save it as UTF-8, or set `encoding`.",
                    "encoding",
                ) from None
            sample = block[line : line + _HEAD_BYTES]
            self.encoding = _detect(sample, _WINDOWS_ENCODINGS) if _OTHER_SCRIPT.search(sample) else "cp1252"
            return self._utf8(block)
        self.encoding = self.encoding or "utf-8"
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


def _detect(sample: bytes, candidates: list[str]) -> str:
    import chardet

    found = chardet.detect(sample, include_encodings=candidates, no_match_encoding=candidates[0])
    return _known(found["encoding"] or candidates[0])


def _known(encoding: str) -> str:
    try:
        "a".encode(encoding)
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except (LookupError, ValueError):
        raise InvalidInput(f"Unknown encoding {shown(encoding)}. Try utf-8, utf-16 or cp1252.", "encoding") from None
