"""Text for the terminal. All of it passes through here, so that a user's names cannot drive the terminal."""

import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

# Control characters but for tab and line feed, and those that reverse the direction of the text after them.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FIRST_NOTICE_SECONDS, _NOTICE_SECONDS = 3, 8
_LEAST_FIRST_COLUMN = 16
_MAX_WRAPPED_ROWS = 300  # rich takes a millisecond a row


def printable(text: object) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def show(text: str = "") -> None:
    """A result, on stdout."""
    sys.stdout.write(f"{printable(text)}\n")


def tell(text: str) -> None:
    """A note, a warning or an error, on stderr."""
    sys.stderr.write(f"{printable(text)}\n")


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], *, text_columns: int = 1, width: int | None = None
) -> None:
    """The first `text_columns` are aligned left, and the rest right. Cells are never read as markup.

    With a `width`, the first column is wrapped to fit it.
    """
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [list(map(printable, row)) for row in rows]
    if width is None and len(cells) > _MAX_WRAPPED_ROWS:
        return _print_unwrapped([list(headers), *cells], text_columns)
    console = Console() if Console().is_terminal else Console(width=400)
    console.width = min(console.width, width or console.width)
    others = sum(1 + max(map(len, column)) for column in list(zip(headers, *cells))[1:])
    is_roomy = width is not None and others + _LEAST_FIRST_COLUMN <= console.width
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for position, header in enumerate(headers):
        justify: Any = "left" if position < text_columns else "right"
        table.add_column(Text(header), justify=justify, overflow="fold", no_wrap=is_roomy and position > 0)
    for row in cells:
        table.add_row(*map(Text, row))
    console.print(table)


def _print_unwrapped(rows: Sequence[Sequence[str]], text_columns: int) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    aligns = [str.ljust if position < text_columns else str.rjust for position in range(len(widths))]
    for row in rows:
        show("  ".join(align(cell, width) for align, cell, width in zip(aligns, row, widths)))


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
