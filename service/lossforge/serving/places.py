"""Where an online request runs. It starts in the first place, and starts again further on if it proves too heavy."""

from enum import IntEnum

import numpy as np

from lossforge.runtime.pool import Rerun
from lossforge.settings import Limits
from lossforge.tables import Source


class Place(IntEnum):
    LOOP = 0  # a few milliseconds of work, for which the trip to a thread is not worth it
    THREAD = 1  # about a tenth of a second, with no long call that holds the GIL
    POOL = 2  # as little, but with much Python, or in a format that may hide far more
    LARGE = 3  # the rest, in the pool, a few at a time


class TooHeavy(Rerun):
    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.place = place


# The most that the event loop takes: steps through the trees, numbers in the answer, and values handled in Python.
LOOP_STEPS, LOOP_NUMBERS, LOOP_VALUES = 3_000_000, 10_000, 5_000
# Python on a thread slows the event loop for as long as it runs.
THREAD_VALUES = 25_000
# The most that any place but the last takes: the body, the steps, and the memory of the rows and their answer.
LIGHT_BYTES, LIGHT_STEPS, LIGHT_MEMORY_BYTES = 2**20, 150_000_000, 8 * 2**20

_PACKED = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"PK", b"PAR1")  # gzip, zstd, zip or xlsx, and Parquet
_ARROW = (b"\xff\xff\xff\xff", b"ARROW1")
_SMALL_JSON_BYTES, _MOST_CONTAINERS, _LOOP_COMMAS = 2**14, 10_000, 64_000


def light_limits(limits: Limits) -> Limits:
    """A request that passes these is not refused, but goes on to the last place."""
    most = {"online_bytes": LIGHT_BYTES, "unpacked_bytes": LIGHT_MEMORY_BYTES, "memory_bytes": LIGHT_MEMORY_BYTES}
    return limits.model_copy(update={name: min(size, getattr(limits, name)) for name, size in most.items()})


def place_to_decode(json: bytes) -> Place:
    """Decoding is one call that holds the GIL. Values make it long, and lists and objects far more so."""
    if len(json) <= _SMALL_JSON_BYTES:
        return Place.LOOP
    if _containers(json) > _MOST_CONTAINERS:
        return Place.POOL
    return Place.THREAD if np.count_nonzero(np.frombuffer(json, np.uint8) == ord(",")) > _LOOP_COMMAS else Place.LOOP


def place_to_read(source: Source, body: bytes, fields: int) -> Place:
    """A thread, only if the body's size bounds the work of reading it."""
    if body.startswith(_PACKED) or source.options.format in ("parquet", "xlsx"):
        return Place.POOL
    if body.startswith(_ARROW) and source.options.format in (None, "arrow"):
        return Place.THREAD
    # A row of JSON or libsvm may leave out any column, so its cells can far outnumber its bytes.
    objects = _containers(body)
    rows = objects + max(body.count(b"\n"), body.count(b"\r"))
    sparse = rows * fields > LIGHT_BYTES or (objects and len(body) > _SMALL_JSON_BYTES)
    return Place.POOL if sparse else Place.THREAD


def _containers(json: bytes) -> int:
    # Setting this bit makes `[` into `{`.
    return int(np.count_nonzero(np.frombuffer(json, np.uint8) | 0x20 == ord("{")))
