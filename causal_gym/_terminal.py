"""Text for the terminal. All of it passes through here, so that a user's names cannot drive the terminal."""

import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Control characters but for tab and line feed, and those that reverse the direction of the text after them.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FIRST_NOTICE_SECONDS, _NOTICE_SECONDS = 3, 8


def printable(text: object) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def show(text: str = "") -> None:
    """A result, on stdout."""
    sys.stdout.write(f"{printable(text)}\n")


def tell(text: str) -> None:
    """A note, a warning or an error, on stderr."""
    sys.stderr.write(f"{printable(text)}\n")


@contextmanager
def working(task: str, *, shown: bool = True) -> Iterator[None]:
    """Say what is being done, if it takes more than a few seconds."""
    started, done = time.monotonic(), threading.Event()

    def report() -> None:
        pause = _FIRST_NOTICE_SECONDS
        while shown and not done.wait(pause):
            tell(f"{task} ({time.monotonic() - started:.0f} s so far)")
            pause = _NOTICE_SECONDS

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        done.set()
