"""How one variable is drawn from its inputs."""

from dataclasses import dataclass

from causal_gym._common import Floats
from causal_gym.models.discrete.problem import State


@dataclass(frozen=True, eq=False)
class Mechanism:
    """`table[inputs' values]` is the variable's distribution. Equations have 0/1 tables."""

    states: tuple[State, ...]
    inputs: tuple[str, ...]
    table: Floats
