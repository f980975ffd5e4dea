"""What a process of the pool sends back. An open file in it crosses as a descriptor, so its bytes are not copied."""

import io
import pickle
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any


class Rerun(Exception):
    """A task lacks something that its caller can supply. It reaches the caller as it was raised."""


def send(pipe: Connection, message: object) -> None:
    """Closes the files that it sends."""
    files: list[io.BufferedIOBase] = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> str | None:
            if not isinstance(value, io.BufferedIOBase):
                return None
            files.append(value)
            return "file"

    Pickler(buffer := io.BytesIO()).dump(message)
    pipe.send_bytes(buffer.getbuffer())
    for file in files:
        with file:
            send_handle(pipe, file.fileno(), 0)


def receive(pipe: Connection) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, _: object) -> io.BufferedReader:
            return open(recv_handle(pipe), "rb")

    return Unpickler(io.BytesIO(pipe.recv_bytes())).load()
