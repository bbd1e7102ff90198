"""The true model behind an environment, and its exact interventional distributions."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.errors import ModelError
from causal_gym.graphs import CausalGraph
from causal_gym.models.discrete.elimination import MAX_TABLE_ENTRIES, Scope, contract, plan_elimination
from causal_gym.models.discrete.posing import make_problem
from causal_gym.models.discrete.problem import (
    Arms,
    Intervention,
    Problem,
    State,
    encode_interventions,
    group_by_targets,
    resolve_reward,
)
from causal_gym.models.discrete.sampling import make_sampler
from causal_gym.models.protocols import Sampler

_ARM_AXIS = ""  # no variable has this name


@dataclass(frozen=True, eq=False)
class Mechanism:
    """How one variable is drawn: `table[inputs' values]` is its distribution. Equations have 0/1 tables."""

    states: tuple[State, ...]
    inputs: tuple[str, ...]
    table: Floats


@dataclass(frozen=True, eq=False)
class CausalModel:
    """A discrete structural causal model with a reward. Build one with `make_model` or `load_model`.

    Noise terms and hidden variables have mechanisms like any other, and are listed in `hidden`.
    `graph` is the latent projection onto the rest, so what they share becomes a bidirected edge.
    """

    mechanisms: Mapping[str, Mechanism] = field(repr=False)
    reward: str
    reward_values: Sequence[float] | None = None
    hidden: tuple[str, ...] = ()
    non_manipulable: tuple[str, ...] = ()
    graph: CausalGraph = field(init=False)
    full_graph: CausalGraph = field(init=False, repr=False)

    def __post_init__(self) -> None:
        edges = [(cause, name) for name, mechanism in self.mechanisms.items() for cause in mechanism.inputs]
        full_graph = CausalGraph(self.mechanisms, edges)
        hidden = full_graph.ordered(self.hidden)
        states = {name: mechanism.states for name, mechanism in self.mechanisms.items()}
        reward, values = resolve_reward(self.reward, states, self.reward_values)
        if reward in hidden:
            raise ModelError(f"the reward {reward} must be observed, not hidden or noise")
        checked = {
            "reward": reward,
            "reward_values": values,
            "hidden": hidden,
            "non_manipulable": tuple(v for v in full_graph.ordered(self.non_manipulable) if v not in hidden),
            "full_graph": full_graph,
            "graph": full_graph.project_out(hidden),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @property
    def variables(self) -> tuple[str, ...]:
        """The observed variables."""
        return self.graph.variables

    @property
    def domains(self) -> dict[str, tuple[State, ...]]:
        return {name: self.mechanisms[name].states for name in self.variables}

    def configured(
        self, *, reward: str | None = None, hidden: Iterable[str] = (), non_manipulable: Iterable[str] = ()
    ) -> CausalModel:
        """A copy with another reward, or with more variables hidden or non-manipulable."""
        return replace(
            self,
            reward=self.reward if reward is None else reward,
            reward_values=self.reward_values if reward in (None, self.reward) else None,
            hidden=self.hidden + self.full_graph.ordered(hidden),
            non_manipulable=self.non_manipulable + self.full_graph.ordered(non_manipulable),
        )

    def problem(self, arms: Arms = "pomis") -> Problem:
        """What an agent may know of this model."""
        return make_problem(
            self.graph,
            self.reward,
            domains=self.domains,
            reward_values=self.reward_values,
            arms=arms,
            non_manipulable=self.non_manipulable,
        )

    def sampler(self, menu: Sequence[Intervention]) -> Sampler:
        return make_sampler(self, menu)

    def distribution(self, intervention: Intervention | None = None, variables: Iterable[str] | None = None) -> Floats:
        """The exact joint distribution under an intervention, with an axis per variable (by default, all)."""
        names = self.variables if variables is None else tuple(variables)
        if len(self.graph.ordered(names)) != len(names):
            raise ModelError(f"a variable is listed twice in {', '.join(names)}")
        joint: Floats = self.distributions([intervention or {}], names)[0]
        return joint

    def means(self, interventions: Sequence[Intervention]) -> Floats:
        """The exact mean reward of each intervention."""
        means = self.distributions(interventions, (self.reward,)) @ np.asarray(self.reward_values)
        # Arms that tie in exact arithmetic should tie here too.
        return np.asarray(np.round(means, 14))

    def distributions(self, interventions: Sequence[Intervention], names: Scope) -> Floats:
        """The joint distribution of `names` under each intervention, which is the first axis."""
        encoded = encode_interventions(interventions, self.domains)
        sizes = {name: len(mechanism.states) for name, mechanism in self.mechanisms.items()} | {_ARM_AXIS: 1}
        keep = (_ARM_AXIS, *names)
        parts: dict[int, Floats] = {}
        for targets, rows in group_by_targets(encoded, self.variables).items():
            steps = plan_elimination([s for s, _ in self._factors(targets, encoded[rows[:1]], names)], sizes, keep)
            widest = max(math.prod(sizes[name] for name in step.kept + step.summed) for step in steps)
            chunk = max(1, MAX_TABLE_ENTRIES // widest)
            for start in range(0, len(rows), chunk):
                some = rows[start : start + chunk]
                parts |= dict(zip(some, contract(self._factors(targets, encoded[some], names), steps, keep)))
        return np.array([parts[row] for row in range(len(encoded))]).reshape(-1, *(sizes[v] for v in names))

    def _factors(self, targets: Scope, encoded: Ints, names: Scope) -> list[tuple[Scope, Floats]]:
        """The tables that bear on `names`, with the axes of `targets` replaced by one axis over arms."""
        values = dict(zip(self.variables, encoded.T))
        factors: list[tuple[Scope, Floats]] = [((_ARM_AXIS,), np.ones(len(encoded)))]
        for name in self.full_graph.ordered(self.full_graph.ancestors(names, cut=targets)):
            mechanism = self.mechanisms[name]
            if name not in targets:
                scope, table = (*mechanism.inputs, name), mechanism.table
                if fixed := [axis for axis, cause in enumerate(scope) if cause in targets]:
                    table = np.moveaxis(table, fixed, range(len(fixed)))[tuple(values[scope[i]] for i in fixed)]
                    scope = (_ARM_AXIS, *(cause for cause in scope if cause not in targets))
                factors.append((scope, table))
            elif name in names:
                certain = values[name][:, None] == np.arange(len(mechanism.states))
                factors.append(((_ARM_AXIS, name), certain.astype(float)))
        return factors
