"""Tools for people with their own data. Each is imported on first use, since only `select` needs scikit-learn."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from causal_gym.studies.selecting.answer import Selection
    from causal_gym.studies.selecting.selection import select
    from causal_gym.studies.suggesting.answer import Suggestion
    from causal_gym.studies.suggesting.suggestion import suggest

__all__ = ["Selection", "Suggestion", "select", "suggest"]

_HOMES = {
    "Selection": "selecting.answer",
    "select": "selecting.selection",
    "Suggestion": "suggesting.answer",
    "suggest": "suggesting.suggestion",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'causal_gym.studies' has no attribute {name!r}")
    return getattr(importlib.import_module(f"causal_gym.studies.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
