"""What an agent may know of a linear model: the graph, the reward and the arms."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from causal_gym._common import Bools, Floats
from causal_gym.errors import DataError
from causal_gym.graphs import CausalGraph

LARGEST = 1e30  # no observation is larger, so that spaces have finite bounds and squares do not overflow

SoftArm: TypeAlias = tuple[str, ...]


@dataclass(frozen=True)
class LinearProblem:
    """A linear model without its numbers.

    Attributes:
        graph: over all variables, in the order of an observation. It has no hidden causes.
        reward: the variable whose value is paid.
        arms: for each action, the variables whose equations it changes. Each has one changed equation.
    """

    graph: CausalGraph
    reward: str
    arms: tuple[SoftArm, ...]

    @property
    def variables(self) -> tuple[str, ...]:
        return self.graph.variables

    @cached_property
    def reward_column(self) -> int:
        return self.variables.index(self.reward)

    @cached_property
    def changed(self) -> Bools:
        """By arm and variable, whether the arm changes its equation."""
        return np.array([[name in arm for name in self.variables] for arm in self.arms])

    def rewards(self, rows: Floats) -> Floats:
        return rows[:, self.reward_column].copy()

    def checked(self, arm: int, observation: Any) -> list[float]:
        try:
            values = list(map(float, observation.tolist() if isinstance(observation, np.ndarray) else observation))
        except (TypeError, ValueError):
            values = []
        if len(values) != len(self.variables) or not math.hypot(*values) < LARGEST:
            raise DataError(f"an observation must hold a finite number for each of {', '.join(self.variables)}")
        return values

    def checked_reward(self, reward: Any) -> float:
        try:
            if abs(number := float(reward)) < LARGEST:
                return number
        except (TypeError, ValueError):
            pass
        raise DataError(f"the reward {reward!r} is not a finite number")

    def as_data(self) -> dict[str, Any]:
        return {"reward": self.reward, "arms": self.arms}

    @classmethod
    def from_data(cls, graph: CausalGraph, data: Mapping[str, Any]) -> "LinearProblem":
        return cls(graph, data["reward"], tuple(map(graph.ordered, data["arms"])))


def soft_label(arm: Collection[str]) -> str:
    return f"soft({', '.join(arm)})"
