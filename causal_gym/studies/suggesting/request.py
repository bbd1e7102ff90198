"""What the user asks of `suggest`, once it is checked."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from causal_gym.models.discrete.problem import Intervention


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
    fit: str
    control: Intervention | None
    repeats: bool
    every_row_set: tuple[str, ...] | None  # under `do=`
    doubt: float  # of the graph: 0 to take it as drawn, and 1 if there is none
