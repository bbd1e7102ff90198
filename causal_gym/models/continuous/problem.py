"""What an agent may know of a continuous model, and how an action stands for an intervention."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from causal_gym._common import Bools, Floats, real_number
from causal_gym.errors import DataError, UsageError, unknown
from causal_gym.graphs import CausalGraph
from causal_gym.models.frozen import FrozenDict
from causal_gym.models.linear.problem import LARGEST

_DIGITS = 6  # of half a range, that an action in single precision holds
_NO_COSTS: Mapping[str, float] = FrozenDict()

Targets: TypeAlias = tuple[str, ...]


@dataclass(frozen=True)
class ContinuousProblem:
    """A continuous model without its equations.

    An action is an array of numbers in [-1, 1]. If there are several `arms`, it begins with a score for each, and the
    first of the highest is played. Then comes a value for each variable of `ranges`, from -1 for its least to 1 for its
    most. The values of variables that the arm leaves alone are unused.

    Attributes:
        graph: over the observed variables, in the order of an observation.
        reward: the variable that pays.
        ranges: for each variable that can be set, the least and the most that it can be set to.
        arms: the sets of variables that can be set together.
        minimise: whether a pull pays minus the reward variable's value.
        costs: what it costs to set each variable, beyond the 1 of any pull.
        samples: how many draws a pull averages.
    """

    graph: CausalGraph
    reward: str
    ranges: Mapping[str, tuple[float, float]]
    arms: tuple[Targets, ...]
    minimise: bool = False
    costs: Mapping[str, float] = _NO_COSTS
    samples: int = 1

    @property
    def variables(self) -> tuple[str, ...]:
        return self.graph.variables

    @cached_property
    def reward_column(self) -> int:
        return self.variables.index(self.reward)

    @property
    def action_size(self) -> int:
        return self._scores + len(self.ranges)

    @cached_property
    def arm_costs(self) -> Floats:
        return np.array([1.0 + sum(self.costs.get(name, 0) for name in arm) for arm in self.arms])

    def encode(self, intervention: Mapping[str, float]) -> Any:
        """The action that sets these variables to these values, to about six digits of each range."""
        if not isinstance(intervention, Mapping):
            raise UsageError(f'an intervention maps variables to numbers, as in {{"X": 1.5}}, not {intervention!r:.80}')
        for name in intervention.keys() - self.ranges.keys():
            raise UsageError(unknown("variable that can be set", name, self.ranges))
        if (arm := self.graph.ordered(intervention)) not in self.arms:
            offered = ", ".join(map(set_label, self.arms[:12])) + ", ..." * (len(self.arms) > 12)
            raise UsageError(f"no arm sets just {set_label(arm)}. The arms are {offered}")
        action = np.zeros(self.action_size, np.float32)
        action[: self._scores] = np.where(np.arange(self._scores) == self.arms.index(arm), 1, -1)
        for place, (name, (low, high)) in enumerate(self.ranges.items(), self._scores):
            if name in arm:
                action[place] = 2 * (real_number(name, intervention[name], low, high) - low) / (high - low) - 1
        return action

    def decode(self, action: Any) -> dict[str, float]:
        """The intervention that an action stands for. Raises `UsageError` if it is outside the box."""
        (settings,) = self.settings(self.checked_actions(action)[None]).tolist()
        return {name: value for name, value in zip(self.variables, settings) if not math.isnan(value)}

    def arm_of(self, action: Any) -> int:
        """Where the set of variables that it sets stands in `arms`."""
        return int(self.checked_actions(action)[: self._scores].argmax()) if self._scores else 0

    def checked_actions(self, actions: Any, *copies: int) -> Floats:
        shape = (*copies, self.action_size)
        try:
            numbers = np.asarray(actions, float)
        except (TypeError, ValueError):
            numbers = np.zeros(0)
        if numbers.shape != shape:
            raise UsageError(
                f"{'the actions' if copies else 'an action'} must be an array of numbers with the shape {shape}, not "
                f"{actions!r:.80}. problem.encode makes an action of an intervention"
            )
        if not (is_inside := np.abs(numbers) <= 1).all():
            raise UsageError(f"an action's numbers must lie from -1 to 1, and one is {numbers[~is_inside][0]}")
        return numbers

    def settings(self, actions: Floats) -> Floats:
        """By checked action and variable: the value that it sets, or NaN."""
        arms = actions[:, : self._scores].argmax(axis=1) if self._scores else np.zeros(len(actions), np.int64)
        settings = np.full((len(actions), len(self.variables)), np.nan)
        for (name, (low, high)), shares in zip(self.ranges.items(), (actions[:, self._scores :].T + 1) / 2):
            values = (low + shares * (high - low)).round(_DIGITS - math.ceil(math.log10((high - low) / 2)))
            settings[:, self.variables.index(name)] = np.select(
                [shares == 0, shares == 1], [low, high], values.clip(low, high) + 0.0
            )
        return np.where(self._is_set[arms], settings, np.nan)

    def rewards(self, rows: Floats) -> Floats:
        return (-1.0 if self.minimise else 1.0) * rows[:, self.reward_column]

    def checked(self, action: Any, observation: Any, reward: Any) -> Floats:
        """The observation's values. Raises `DataError` if no environment can have answered this action so."""
        intervention = self.decode(action)
        try:
            values, paid = np.array(observation, float), float(reward)
        except (TypeError, ValueError):
            values, paid = np.zeros(0), math.nan
        if values.shape != (len(self.variables),) or not (np.abs(np.append(values, paid)) <= LARGEST).all():
            raise DataError(f"a result must hold a finite number for each of {', '.join(self.variables)}, and a reward")
        for name, value in intervention.items():
            if abs(values[self.variables.index(name)] - value) > 1e-4 * np.ptp(self.ranges[name]):
                raise DataError(f"the observation contradicts its action, {intervention_label(intervention)}")
        if not math.isclose(paid, expected := self.rewards(values[None])[0], rel_tol=1e-6):
            raise DataError(f"the reward {paid:g} contradicts the observation, whose {self.reward} pays {expected:g}")
        return values

    def as_data(self) -> dict[str, Any]:
        """All but the graph, for JSON."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "graph"}

    @classmethod
    def from_data(cls, graph: CausalGraph, data: Mapping[str, Any]) -> "ContinuousProblem":
        ranges = FrozenDict({name: (float(low), float(high)) for name, (low, high) in data["ranges"].items()})
        arms, costs = tuple(map(graph.ordered, data["arms"])), FrozenDict(data["costs"])
        return cls(graph, graph.ordered([data["reward"]])[0], ranges, arms, data["minimise"], costs, data["samples"])

    @property
    def _scores(self) -> int:
        return len(self.arms) if len(self.arms) > 1 else 0

    @cached_property
    def _is_set(self) -> Bools:
        return np.array([[name in arm for name in self.variables] for arm in self.arms])


def ends_of(arm: Targets, ranges: Mapping[str, tuple[float, float]]) -> Floats:
    """A row of the least values of its variables, and a row of the most."""
    return np.array([ranges[name] for name in arm]).reshape(-1, 2).T


def set_label(arm: Targets) -> str:
    return f"do({', '.join(arm)})"


def intervention_label(intervention: Mapping[str, float]) -> str:
    return f"do({', '.join(f'{name}={value:z.6g}' for name, value in intervention.items())})"
