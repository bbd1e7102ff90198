"""Worker processes that end with the process that started them, even if that one is killed."""

import contextlib
import functools
import multiprocessing
import os
import threading
from multiprocessing.connection import Connection
from typing import Any


def worker_settings(tag: str = "") -> dict[str, Any]:
    """Keywords for a pool of processes. joblib reuses its pool only while they stay the same, `tag` included."""
    return {"initializer": _follow, "initargs": (_pipe()[0], tag)}


@functools.cache
def _pipe() -> tuple[Connection, Connection]:
    """Nothing is ever sent. The system closes the writing end when this process ends, however it does."""
    return multiprocessing.Pipe(duplex=False)


def _follow(reader: Connection, tag: str) -> None:
    def wait() -> None:
        with contextlib.suppress(EOFError, OSError):
            reader.recv_bytes()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
