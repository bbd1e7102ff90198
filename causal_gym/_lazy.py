"""Public names that are imported on first use, so that a job loads only the libraries that it needs."""

import importlib
from collections.abc import Callable
from typing import Any


def importing_later(package: str, **homes: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. Each name's home is a module within the package."""

    def attribute(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)

    return attribute, lambda: list(homes)
