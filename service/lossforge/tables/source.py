"""A file as it arrived, and its unpacked bytes."""

import gzip
import io
import os
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Literal

from lossforge.errors import InvalidInput, TooLarge
from lossforge.schemas.tables import ReadOptions
from lossforge.settings import Limits

Compression = Literal["gzip", "zstd", "zip"]

# What a cell and a JSON array or object take once read, however short their text.
CELL_BYTES, CONTAINER_BYTES = 32, 64
TEXT_COPIES = 4  # how often one long text is held on its way in

ZIP_MAGIC = b"PK\x03\x04"
_MAGICS: dict[bytes, Compression] = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", ZIP_MAGIC: "zip"}
_NO_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Source:
    """For scoring, `names` says that the file is bare records of these columns: no header, and none is left out."""

    data: Path | bytes
    filename: str | None = None
    content_type: str | None = None
    options: ReadOptions = _NO_OPTIONS
    names: Sequence[str] | None = None

    @property
    def size(self) -> int:
        return self.data.stat().st_size if isinstance(self.data, Path) else len(self.data)


@dataclass(frozen=True)
class Payload:
    file: IO[bytes]
    size: int
    compression: Compression | None
    allowance: int  # what it may yet grow to, in a format that packs its own content
    proportion: int = sys.maxsize  # what the size sent allows, whatever the route

    def start(self, size: int) -> bytes:
        self.file.seek(0)
        return self.file.read(size)

    def check_unpacked(self, size: int) -> None:
        if size > self.allowance:
            raise TooLarge(
                f"The file unpacks to more than {self.allowance:,} bytes, the limit for a file of its size. Send it "
                "uncompressed or in parts, or raise LOSSFORGE_MAX_UNPACKED_BYTES and LOSSFORGE_MAX_EXPANSION."
            )

    def check_expansion(self, size: int) -> None:
        """`size` is what the rows or values take once read, which can be many times their text."""
        if size > self.proportion:
            raise TooLarge(
                f"The file's rows would take more than {self.proportion:,} bytes, the limit for a file of its size. "
                "Send it as plain CSV or in parts, or raise LOSSFORGE_MAX_EXPANSION."
            )

    def check_rows(self, marks: bytes, row_bytes: int) -> None:
        """Counts the rows of well-packed text by the commonest of `marks`, before any is parsed."""
        counts = [0] * len(marks)
        self.file.seek(0)
        while row_bytes * self.size > self.proportion and (piece := self.file.read(2**20)):
            counts = [count + piece.count(mark) for count, mark in zip(counts, marks, strict=True)]
            self.check_expansion(row_bytes * max(counts))


@contextmanager
def unpacked(source: Source, limits: Limits) -> Iterator[Payload]:
    """Unpacking comes before any parsing, so that a bomb costs little and a second pass costs nothing."""
    with ExitStack() as stack:
        data, size = source.data, source.size
        file = stack.enter_context(data.open("rb")) if isinstance(data, Path) else io.BytesIO(data)
        proportion = limits.model_copy(update={"unpacked_bytes": sys.maxsize}).unpacked(size)
        payload = Payload(file, size, None, limits.unpacked(size), proportion)
        compression = _compression(payload)
        if compression:
            beside = str(data.parent) if isinstance(data, Path) and os.access(data.parent, os.W_OK) else None
            spool = stack.enter_context(tempfile.SpooledTemporaryFile(2**23, dir=beside))
            with _opened(payload, compression) as stream:
                while piece := stream.read(2**20):
                    payload.check_unpacked(spool.tell() + len(piece))
                    spool.write(piece)
            payload = replace(payload, file=spool, size=spool.tell(), compression=compression)
            if _compression(payload):
                raise InvalidInput("The file is compressed twice. Compress it once, or not at all.")
        if not payload.size:
            raise InvalidInput("The file is empty. Send a table with at least one row.")
        yield payload


def _compression(payload: Payload) -> Compression | None:
    start = payload.start(4)
    found = next((name for magic, name in _MAGICS.items() if start.startswith(magic)), None)
    if found == "zip":
        with open_archive(payload) as archive:
            if "xl/workbook.xml" in archive.namelist():
                return None
    return found


def _opened(payload: Payload, compression: Compression) -> IO[bytes] | gzip.GzipFile:
    payload.file.seek(0)
    if compression == "gzip":
        return gzip.GzipFile(fileobj=payload.file, mode="rb")
    if compression == "zstd":
        import pyarrow as pa

        stream: IO[bytes] = pa.CompressedInputStream(payload.file, "zstd")
        return stream
    archive = open_archive(payload)
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not member.filename.rpartition("/")[2].startswith(".")
    ]
    if len(members) != 1:
        raise InvalidInput(f"The zip archive holds {len(members)} files. Send one table, or an xlsx workbook.")
    payload.check_unpacked(members[0].file_size)
    return open_member(archive, members[0])


def open_archive(payload: Payload) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(payload.file)
    except NotImplementedError as error:
        raise zipfile.BadZipFile(str(error)) from None
    if any(not 0 <= member.header_offset < payload.size for member in archive.infolist()):
        raise zipfile.BadZipFile("an entry lies outside the archive")
    return archive


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    # Python unpacks the other methods with no bound on memory.
    if member.flag_bits & 0x61 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InvalidInput("The archive is encrypted or packed by an unusual method. Save it plainly, or use gzip.")
    return archive.open(member)
