"""Whatever was raised, as the error that a caller is told."""

import logging

from lossforge.errors import Internal, LossforgeError, StorageFull, disk_is_full
from lossforge.runtime import logs


def as_error(raised: BaseException) -> LossforgeError:
    if disk_is_full(raised):
        logs.note("the disk is full", logging.ERROR)
        return StorageFull()
    if isinstance(raised, LossforgeError):
        return raised
    logs.note("unexpected error", logging.ERROR, raised)
    return Internal("The service failed unexpectedly. Its log has the cause, under this answer's X-Request-Id.")
