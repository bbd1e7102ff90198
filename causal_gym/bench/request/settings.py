"""Settings as they follow a name on the command line: `scm-aam:solver=ipopt:gamma=0.2`."""

import contextlib
import json
import re
from typing import Any

from causal_gym.errors import UsageError


def split_settings(text: str) -> tuple[str, dict[str, Any]]:
    """The name and its settings. A value is JSON (a number, true, a list) if it can be, and otherwise text."""
    name, *parts = split_outside_brackets(text.strip(), r":(?=[\w-]+=)")
    settings: dict[str, Any] = {}
    for part in parts:
        key, _, value = part.partition("=")
        if (key := key.replace("-", "_")) in settings:
            raise UsageError(f"{text}: {key} is given twice")
        settings[key] = parse_value(value)
    return name, settings


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """Split at a pattern, but never inside a JSON value or a pair of brackets."""
    parts, start, position = [], 0, 0
    stops = re.compile(rf'(?P<separator>{separator})|\[[^\]]*\]|\{{[^}}]*\}}|"')
    while stop := stops.search(text, position):
        position = stop.end()
        if stop["separator"]:
            parts.append(text[start : stop.start()])
            start = position
        else:
            with contextlib.suppress(ValueError, RecursionError):
                position = json.JSONDecoder().raw_decode(text, stop.start())[1]
    return [*parts, text[start:]]


def parse_value(text: str) -> Any:
    if re.fullmatch(r"\.\d+", text):
        return float(text)
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except (ValueError, RecursionError):
        return text
