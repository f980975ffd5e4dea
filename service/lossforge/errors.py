"""Errors that a caller can act on. Each becomes `{"error": {"code", "message", "param"}}` over HTTP."""

import difflib
import errno
import os
from collections.abc import Iterable


class LossforgeError(Exception):
    status = 400
    code = "bad_request"

    def __init__(self, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.param = param

    def __reduce__(self) -> tuple[object, ...]:
        # Errors cross between processes, and subclasses take other arguments than the message.
        return type(self).__new__, (type(self), self.message), vars(self)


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


class Misconfigured(Unavailable):
    """A fault of the installation, which waiting will not cure."""


class Unauthorized(LossforgeError):
    status = 401
    code = "unauthorized"


class Forbidden(LossforgeError):
    status = 403
    code = "forbidden"


class TooManyRequests(LossforgeError):
    status = 429
    code = "too_many_requests"

    def __init__(self, message: str, retry_after: int = 1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Internal(LossforgeError):
    status = 500
    code = "internal"


class StorageFull(LossforgeError):
    status = 507
    code = "storage_full"

    def __init__(self) -> None:
        super().__init__(
            "The service's disk is full, so nothing was saved. Delete data sets, jobs or models that you no longer "
            "need, or ask its operator for more space, then try again."
        )


# polars, Arrow and the databases pass on the system's words but not always its error number.
_FULL = (*(os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "disk is full")


def disk_is_full(error: BaseException | None) -> bool:
    """Whether a full disk caused `error`, however it was wrapped on the way up."""
    while error is not None:
        if not isinstance(error, LossforgeError) and any(words in str(error) for words in _FULL):
            return True
        error = error.__cause__ or error.__context__
    return False


def explain_os_error(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}." if error.filename else str(error)


def suggest(name: str, known: Iterable[str], most: int = 20) -> str:
    """A sentence that helps someone who mistyped `name`."""
    names = list(known)
    if close := difflib.get_close_matches(name[:200], names[:5000], n=1):
        return f"Did you mean {close[0]!r}?"
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(names[:most])}{', …' if len(names) > most else '.'}"
