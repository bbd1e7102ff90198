"""An environment's or an agent's name and settings. A label is made from them, and is never read back."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from causal_gym._signatures import Settings
from causal_gym.errors import UsageError, unknown


@dataclass(frozen=True)
class Naming:
    """`unlabelled` settings stay out of the label. `variant` tells apart things that would otherwise share one."""

    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    unlabelled: Collection[str] = ()
    variant: int = 1

    def label(self, without: str | None = None) -> str:
        keys = sorted(self.settings.keys() - {without, *self.unlabelled})
        label = ":".join([self.name, *(f"{key}={spelled(self.settings[key])}" for key in keys)])
        return label if self.variant == 1 else f"{label} (v{self.variant})"

    def first_label(self) -> str:
        """The label that all its variants come from."""
        return replace(self, variant=1).label()

    def renamed(self, name: str) -> Naming:
        """With the user's own name, which stands for the settings so far."""
        return replace(self, name=name, unlabelled=tuple(self.settings))

    def with_settings(self, more: Mapping[str, Any]) -> Naming:
        unlabelled = tuple(key for key in self.unlabelled if key not in more)
        return replace(self, settings={**self.settings, **more}, unlabelled=unlabelled)

    def as_data(self) -> dict[str, Any]:
        """For JSON. A setting that is an object becomes its name."""
        settings = json.loads(json.dumps(self.settings, default=_plain, skipkeys=True))
        return {"name": self.name, "settings": settings, "unlabelled": list(self.unlabelled), "variant": self.variant}


def spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=_plain, skipkeys=True)


def check_settings(label: str, taken: Settings, settings: Mapping[str, Any], reserved: Collection[str]) -> None:
    """Refuse a setting that is not taken."""
    accepted = [name for name in taken.defaults if name not in reserved]
    for key in settings:
        if key in reserved or (key not in accepted and not taken.is_open):
            raise UsageError(f"{label}: {unknown('setting', key, accepted)}")


def entries_of(given: Any) -> list[tuple[str | None, Any, dict[str, Any]]]:
    """Each entry's name, thing and settings. An entry is a thing or a pair, alone or in a list or a mapping."""

    def is_pair(entry: object) -> bool:
        return isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[1], Mapping)

    named: list[tuple[str | None, Any]]
    if isinstance(given, Mapping):
        named = [(str(name), entry) for name, entry in given.items()]
    elif (
        is_pair(given) or isinstance(given, str | type) or not hasattr(given, "__iter__") or hasattr(given, "get_cpds")
    ):
        named = [(None, given)]
    else:
        named = [(None, entry) for entry in given]
    return [(name, entry[0], dict(entry[1])) if is_pair(entry) else (name, entry, {}) for name, entry in named]


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if hasattr(value, "__name__"):
        return value.__name__
    # An address would give the same object another label in each process.
    return type(value).__name__ if " at 0x" in str(value) else str(value)


def short_labels(labels: Collection[str]) -> dict[str, str]:
    """For headings: `CausalBandit-Task1-v0:arms=mis` is `Task1, arms=mis`. Labels that would then clash stay whole."""
    short = {label: _short(label) for label in labels}
    counts = Counter(short.values())
    return {label: each if counts[each] == 1 else label for label, each in short.items()}


def _short(label: str) -> str:
    return re.sub(r":(?=\w+=)", ", ", re.sub(r"\b(?:Causal|Variance)Bandit-(\w+)-v0\b", r"\1", label))
