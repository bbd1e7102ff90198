"""What the user asks of `suggest`, once it is checked."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Request(NamedTuple):
    arms: Any
    fixed: Sequence[str]
    prices: Mapping[str, float]
    batch: int
    agent: str
    level: float
    seed: int
    minimise: bool
    goal: str
    delta: float
    epsilon: float | None
