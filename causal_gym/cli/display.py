"""Figures, warnings and JSON on the terminal."""

import json
import math
import textwrap
from collections.abc import Iterable, Mapping

from causal_gym._terminal import show, tell

WIDTH = 100


def show_wrapped(text: str) -> None:
    show(textwrap.fill(text, WIDTH, subsequent_indent="  ", break_on_hyphens=False))


def common_style(values: Iterable[float], errors: Iterable[float], digits: int = 3) -> str:
    """One format for a table: two digits of the smallest error, and at least `digits` of the largest value."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0) or 1
    least = min((error for error in errors if 1e-9 * largest < error < math.inf), default=largest)
    size = math.floor(math.log10(largest))
    decimals = max(1 - math.floor(math.log10(least)), digits - 1 + (size >= 0) - size, 0)
    return f",.{decimals}f" if decimals <= 8 and size < 10 else f".{min(max(decimals + size, 2), 8)}e"


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        tell(f"warning: {warning}")


def figure(value: float) -> str:
    """Three significant digits, with no exponent up to the billions."""
    if abs(value) >= 1e10:
        return f"{value:.2e}"
    return f"{float(f'{value:.3g}'):,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def roughly(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.10g}"


def print_json(content: object) -> None:
    """Strict JSON, in which a number that is not finite is null."""

    def plain(value: object) -> object:
        if isinstance(value, Mapping):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    show(json.dumps(plain(content), indent=2))
