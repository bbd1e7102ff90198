"""Tables and JSON on the terminal."""

import json
import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, text_columns: int = 1) -> None:
    """The first `text_columns` are aligned left, and the rest right. Cells are never read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for position, header in enumerate(headers):
        table.add_column(Text(header), justify="left" if position < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    (Console() if Console().is_terminal else Console(width=400)).print(table)


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)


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

    print(json.dumps(plain(content), indent=2))
