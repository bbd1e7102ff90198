"""Figures, warnings and JSON on the terminal."""

import json
import math
from collections.abc import Iterable
from typing import Any

from causal_gym._terminal import show, tell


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
