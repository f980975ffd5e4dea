"""Errors that come from running a service, not from what was sent to it."""

import errno
import os

from lossforge.errors import LossforgeError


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
