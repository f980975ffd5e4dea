"""Turns a library's complaint about a broken file into ours."""

from collections.abc import Iterator
from contextlib import contextmanager

from lossforge.errors import InvalidInput

# `pyo3_runtime` is where Rust panics come from; they derive from BaseException.
_LIBRARIES = {"polars", "pyarrow", "python_calamine", "pyo3_runtime", "xml", "zipfile", "zlib", "_csv", "struct"}


@contextmanager
def refusing_damage() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if not _is_damage(error):
            raise
        reason = str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise InvalidInput(f"The file is damaged or cut short ({ascii(reason)[1:-1]}). Export it again.") from error


def _is_damage(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno is None  # with a number it is the machine's fault, such as a full disk
    return isinstance(error, EOFError | UnicodeError) or type(error).__module__.partition(".")[0] in _LIBRARIES
