"""The one file of a multipart body."""

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from lossforge.errors import InvalidInput

_HEAD_BYTES = 2**16


class OneFileForm:
    """Passes on the bytes of a form's one part as they arrive. Starlette's parser would keep a copy of its own."""

    def __init__(self, boundary: bytes | None) -> None:
        if not boundary or len(boundary) > 200:
            raise InvalidInput("The multipart Content-Type has no usable boundary. Let your client set that header.")
        self._parts = self._head_bytes = 0
        self._ended = False
        self._pieces: list[bytes | memoryview] = []
        self._parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._begin,
                "on_header_field": lambda data, start, end: self._add_to_head(data[start:end]),
                "on_header_value": lambda data, start, end: self._add_to_head(data[start:end], value=True),
                "on_header_end": self._end_header,
                "on_part_data": lambda data, start, end: self._pieces.append(memoryview(data)[start:end]),
                "on_end": self._end,
            },
        )
        self._name, self._value = b"", b""
        self._headers: dict[bytes, str] = {}

    def feed(self, chunk: bytes) -> list[bytes | memoryview]:
        self._pieces = []
        try:
            self._parser.write(chunk)
        except FormParserError:
            raise InvalidInput("The multipart body is malformed. Send the file itself as the body instead.") from None
        return self._pieces

    def finish(self) -> tuple[str | None, str | None]:
        """The file's name and content type."""
        if not self._parts or not self._ended:
            raise InvalidInput("The multipart body holds no complete file. Send one, in a field named `file`.", "file")
        filename = parse_options_header(self._headers.get(b"content-disposition"))[1].get(b"filename")
        return filename.decode(errors="replace") if filename else None, self._headers.get(b"content-type")

    def _begin(self) -> None:
        self._parts += 1
        if self._parts > 1:
            raise InvalidInput("Send one file and no other form field. Options go in the query string.", "file")

    def _add_to_head(self, piece: bytes, value: bool = False) -> None:
        self._head_bytes += len(piece)
        if self._head_bytes > _HEAD_BYTES:
            raise InvalidInput("The multipart body's headers are too long. Send the file itself as the body instead.")
        if value:
            self._value += piece
        else:
            self._name += piece

    def _end_header(self) -> None:
        self._headers[self._name.lower()] = self._value.decode("latin-1")
        self._name, self._value = b"", b""

    def _end(self) -> None:
        self._ended = True
