"""A JSON body to the type that its route takes. This can be slow, so it is done in the pool and not by FastAPI."""

from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from pydantic import TypeAdapter, ValidationError

from lossforge.errors import InvalidInput

# Listing findings takes about a kilobyte for each.
_MOST_FINDINGS = 400_000


class InvalidFields(InvalidInput):
    def __init__(self, findings: list[dict[str, Any]]) -> None:
        super().__init__("The body has invalid fields.")
        self.findings = findings


@cache
def adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def parse_body(body: bytes | Path, kind: Any) -> Any:
    try:
        # Unlike the standard library, this refuses NaN and half surrogate pairs, which no database takes.
        return adapter(kind).validate_python(msgspec.json.decode(body.read_bytes() if isinstance(body, Path) else body))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidInput(f"The body must be JSON in UTF-8, and is not: {error}.") from None
    except ValidationError as error:
        if error.error_count() > _MOST_FINDINGS:
            message = f"The body has {error.error_count():,} invalid values. Send a part of it to see what is wrong."
            raise InvalidInput(message) from None
        findings = error.errors(include_input=False, include_url=False)[:50]
        raise InvalidFields([{**finding, "loc": ("body", *finding["loc"])} for finding in findings]) from None
