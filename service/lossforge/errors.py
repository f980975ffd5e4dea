"""Errors that a caller can act on. Each becomes `{"error": {"code", "message", "param"}}` over HTTP."""

import difflib
from collections.abc import Iterable


class LossforgeError(Exception):
    status = 400
    code = "bad_request"

    def __init__(self, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.param = param


class InvalidInput(LossforgeError):
    status = 422
    code = "invalid_input"


class TooLarge(LossforgeError):
    status = 413
    code = "too_large"


class NotFound(LossforgeError):
    status = 404
    code = "not_found"


class Conflict(LossforgeError):
    status = 409
    code = "conflict"


class Unavailable(LossforgeError):
    status = 503
    code = "unavailable"


def suggest(name: str, known: Iterable[str], most: int = 20) -> str:
    """A sentence that helps someone who mistyped `name`."""
    names = list(known)
    if close := difflib.get_close_matches(name[:200], names[:5000], n=1):
        return f"Did you mean {close[0]!r}?"
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(names[:most])}{', …' if len(names) > most else '.'}"
