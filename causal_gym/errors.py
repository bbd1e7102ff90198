"""The errors that this package raises, all of them `CausalGymError`s, and its own warning."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

__all__ = [
    "AgentError",
    "CausalGymError",
    "DataError",
    "GraphError",
    "GraphWarning",
    "LimitError",
    "ModelError",
    "SolverError",
    "UsageError",
]


class CausalGymError(ValueError):
    """Something that the user can put right. The message names the cause."""


class GraphError(CausalGymError):
    """A graph is malformed, cyclic, or lacks a variable that was asked for."""


class ModelError(CausalGymError):
    """A model's equations, probabilities, reward or arms are invalid."""


class LimitError(CausalGymError):
    """The input is past a stated limit, and was refused before the work began."""


class DataError(CausalGymError):
    """An observation, a table or a stored file cannot be used."""


class UsageError(CausalGymError):
    """An action, a setting or a name is invalid."""


class AgentError(CausalGymError):
    """An agent breaks a promise of the agent interface."""


class SolverError(CausalGymError):
    """An optimisation failed, so there is no answer to trust."""


class GraphWarning(UserWarning):
    """The data contradict the graph, or it is too wide for an agent to learn from."""


def nearest(name: object, valid: Iterable[object]) -> str | None:
    names = {str(option).casefold(): str(option) for option in valid}
    close = difflib.get_close_matches(str(name)[:80].casefold(), names, n=1)
    return names[close[0]] if close else None


def unknown(kind: str, name: object, valid: Iterable[object]) -> str:
    """Word the complaint about a name, with the nearest valid one or else the first few."""
    names = list(map(str, valid))
    complaint = f"unknown {kind} {str(name)[:80]!r}"
    if close := nearest(name, names):
        return f"{complaint} (did you mean {close!r}?)"
    listed = ", ".join(names[:16]) + (", ..." if len(names) > 16 else "")
    return f"{complaint} (expected one of: {listed})" if names else complaint


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Say where an error arose."""
    try:
        yield
    except CausalGymError as error:
        raise type(error)(f"{place}: {error}") from None
