"""One JSON object a line on standard error, holding neither keys nor users' rows.

Lines go through a bounded buffer to a thread of their own, so a slow or stuck reader never holds up a request.
"""

import atexit
import logging
import os
import select
import threading
import time
import traceback
import warnings
from collections import deque
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import msgspec

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
job_id: ContextVar[str | None] = ContextVar("job_id", default=None)

logger = logging.getLogger("lossforge")

_lines: deque[bytes] = deque(maxlen=100_000)
_writing = threading.Lock()
_encode = msgspec.json.Encoder(enc_hook=str).encode


def configure(level: str = "info") -> None:
    """Send this process's logging here, the libraries' included."""
    root = logging.getLogger()
    logger.setLevel(level.upper())
    if any(isinstance(handler, _Handler) for handler in root.handlers):
        return
    root.handlers = [_Handler()]
    warnings.showwarning = _log_warning
    threading.Thread(target=_keep_writing, name="logs", daemon=True).start()
    atexit.register(flush)


def note(event: str, level: int = logging.INFO, error: BaseException | None = None, **fields: Any) -> None:
    logger.log(level, event, exc_info=error, extra={"fields": fields})


def write(line: object) -> None:
    """Queue a finished line. For the access log, which cannot afford `logging`."""
    _lines.append(_encode(line))


def flush() -> None:
    if not _writing.acquire(timeout=1):
        return
    try:
        while _lines:
            # A write of up to PIPE_BUF is atomic, so the lines of several processes never mix.
            block = _lines.popleft() + b"\n"
            while _lines and len(block) + len(_lines[0]) < select.PIPE_BUF:
                block += _lines.popleft() + b"\n"
            with suppress(OSError):
                os.write(2, block)
    finally:
        _writing.release()


def _keep_writing() -> None:
    while True:
        time.sleep(0.05)
        flush()


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        line = {
            "time": datetime.now(UTC),
            "level": record.levelname.lower(),
            "event": record.getMessage().encode(errors="replace").decode(),
            "pid": record.process,
            "request_id": request_id.get(),
            "job_id": job_id.get(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = type(error).__name__
            line["stack"] = [f"{at.filename}:{at.lineno} {at.name}" for at in traceback.extract_tb(error.__traceback__)]
            if logger.isEnabledFor(logging.DEBUG):  # A library's message may quote a cell.
                line["detail"] = ascii(error)
        write({name: value for name, value in line.items() if value is not None})


def _log_warning(
    message: Warning | str, category: type[Warning], filename: str, lineno: int, *_: Any, **__: Any
) -> None:
    detail = ascii(str(message)) if logger.isEnabledFor(logging.DEBUG) else None
    note(category.__name__, logging.WARNING, at=f"{filename}:{lineno}", detail=detail)
