"""Tables and JSON on the terminal."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

from causal_gym._terminal import printable, show, tell

_MAX_WRAPPED_ROWS = 300  # rich takes a millisecond a row


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, text_columns: int = 1) -> None:
    """The first `text_columns` are aligned left, and the rest right. Cells are never read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [list(map(printable, row)) for row in rows]
    if len(cells) > _MAX_WRAPPED_ROWS:
        return _print_unwrapped([list(headers), *cells], text_columns)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for position, header in enumerate(headers):
        table.add_column(Text(header), justify="left" if position < text_columns else "right", overflow="fold")
    for row in cells:
        table.add_row(*map(Text, row))
    (Console() if Console().is_terminal else Console(width=400)).print(table)


def _print_unwrapped(rows: Sequence[Sequence[str]], text_columns: int) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    aligns = [str.ljust if position < text_columns else str.rjust for position in range(len(widths))]
    for row in rows:
        show("  ".join(align(cell, width) for align, cell, width in zip(aligns, row, widths)))


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        tell(f"warning: {warning}")


def figure(value: float) -> str:
    """Three significant digits, with no exponent for large numbers."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def print_json(content: Any) -> None:
    """Strict JSON, in which a number that is not finite is null."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    show(json.dumps(plain(content), indent=2))
