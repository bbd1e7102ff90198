"""What an object has learnt, declared by name so that it can be saved and restored."""

import operator
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

State = dict[str, Any]


class Stateful:
    """A class lists its own attributes in `state_names`, and inherits those of its bases.

    An attribute is stored under its name without the underscore, or under another given as `"stored=attribute"`. It
    may be dotted. One that is itself `Stateful` adds its own names, and one that is None adds nothing. An array holds
    counts or weights, unless its stored name is in `signed_names`.
    """

    state_names: ClassVar[tuple[str, ...]] = ()
    signed_names: ClassVar[tuple[str, ...]] = ()

    def saved_state(self) -> State:
        """What it has learnt, as arrays and other plain data. The names are part of the saved format."""
        state: State = {}
        for name, path in _declared(type(self)):
            value = operator.attrgetter(path)(self)
            if has_state(value):
                state |= value.saved_state()
            elif value is not None:
                state[name] = list(value) if isinstance(value, tuple) else value
        return state

    def restore_state(self, state: Mapping[str, Any]) -> None:
        """Take `saved_state()`, when newly built in the same way. The file that it came from may be damaged."""
        for name, path in _declared(type(self)):
            value = operator.attrgetter(path)(self)
            if has_state(value):
                value.restore_state(state)
            elif isinstance(value, np.ndarray):
                _refill(value, state[name], self._is_signed(name))
            elif value is not None:
                owner, _, attribute = path.rpartition(".")
                restored = type(value)(*state[name]) if isinstance(value, tuple) else type(value)(state[name])
                setattr(operator.attrgetter(owner)(self) if owner else self, attribute, restored)

    def _is_signed(self, name: str) -> bool:
        return any(name in vars(base).get("signed_names", ()) for base in type(self).__mro__)


def has_state(value: object) -> bool:
    return hasattr(value, "saved_state") and hasattr(value, "restore_state")


def _declared(owner: type) -> list[tuple[str, str]]:
    entries = (entry for base in reversed(owner.__mro__) for entry in vars(base).get("state_names", ()))
    return [(entry.partition("=")[0].lstrip("_"), entry.rpartition("=")[2]) for entry in entries]


def _refill(array: np.ndarray, stored: Any, is_signed: bool) -> None:
    if np.shape(stored) != array.shape or not np.all(np.isfinite(stored) & (is_signed | (stored >= 0))):
        raise ValueError("an array does not fit the agent")
    array[...] = stored
