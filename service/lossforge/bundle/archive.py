"""Named parts in a zip, each with a checksum."""

import hashlib
import io
import json
import lzma
import zipfile
import zlib

from lossforge.errors import InvalidInput

INDEX = "index.json"
MAX_UNPACKED_BYTES = 2**31
# Real parts shrink far less than this, so a file that does is a decompression bomb.
MAX_EXPANSION = 200


class DamagedBundle(InvalidInput):
    code = "damaged_bundle"

    def __init__(self, cause: object) -> None:
        super().__init__(f"This is not a whole Lossforge bundle: {cause}. Export the model again.")


def pack(format: int, parts: dict[str, bytes]) -> bytes:
    index = {"format": format, "sha256": {name: hashlib.sha256(data).hexdigest() for name, data in parts.items()}}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in {INDEX: json.dumps(index).encode(), **parts}.items():
            # ZipInfo's fixed date keeps the bytes a function of the content.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()


def unpack(data: bytes, names: tuple[str, ...]) -> tuple[object, dict[str, bytes]]:
    """The format, and the parts."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
            if size > min(MAX_UNPACKED_BYTES, MAX_EXPANSION * len(data) + 2**26):
                raise DamagedBundle(f"it would unpack to {size:,} bytes")
            index = json.loads(_read(archive, INDEX))
            format = index["format"]
            parts = {name: _read(archive, name) for name in names}
        for name, part in parts.items():
            if hashlib.sha256(part).hexdigest() != index["sha256"][name]:
                raise DamagedBundle(f"{name} does not match its checksum")
    except (
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        KeyError,
        OSError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise DamagedBundle(error) from error
    return format, parts


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as part:
        # An explicit size stops an entry that lies about its length from inflating in one go.
        return part.read(archive.getinfo(name).file_size + 1)
