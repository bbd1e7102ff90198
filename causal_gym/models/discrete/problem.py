"""What an agent may know: the graph, the domains, the reward and the arms."""

import itertools
import math
import numbers
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from causal_gym._common import Floats, Ints, real_number
from causal_gym.errors import DataError, GraphError, LimitError, ModelError, UsageError, unknown
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.contexts import given_context
from causal_gym.graphs.sources import GraphSource, is_unknown, load_graph
from causal_gym.models.frozen import FrozenDict

FREE = -1  # in an encoded intervention, a variable that is left alone
MAX_ARMS = 20_000  # in all contexts together
MAX_CONTEXTS = 1024
MAX_COST = 1e12
_NO_COSTS: Mapping[str, float] = FrozenDict()
_BEST_FIRST = (("yes", "no"), ("true", "false"), ("1", "0"), ("2", "1"), ("y", "n"), ("t", "f"))

State: TypeAlias = int | float | str
Intervention: TypeAlias = Mapping[str, State]
Arms: TypeAlias = str | Iterable[Intervention]
Costs: TypeAlias = Mapping[str, float]


@dataclass(frozen=True)
class Problem:
    """A structural causal bandit without its mechanisms. Build one with `make_problem`.

    Attributes:
        graph: the causal graph over the observed variables, put in the order of `domains`. None if it is unknown.
        domains: each variable's states. Observations hold positions in these tuples, in this order of variables.
        reward: the variable that pays.
        reward_values: what each of its states pays, in [0, 1]. A numeric reward has no states, and so no values.
        arms: the interventions on offer. An action is a position in this tuple.
        non_manipulable: variables that are observed but that no arm may set.
        costs: what it costs to set each variable, beyond the 1 of any pull.
        context: variables that are seen before acting. An observation ends with their positions in the next round.
    """

    graph: CausalGraph | None
    domains: Mapping[str, tuple[State, ...]]
    reward: str
    reward_values: tuple[float, ...]
    arms: tuple[Intervention, ...]
    non_manipulable: tuple[str, ...] = ()
    costs: Costs = _NO_COSTS
    context: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.graph is not None and self.graph.variables != self.variables:
            object.__setattr__(self, "graph", in_order(self.graph, tuple(self.domains)))
        if self.context:
            self._check_context()

    def with_graph(self, graph: GraphSource) -> "Problem":
        """The same arms and observations under another graph, its text or its file. Variables may come in any order.

        With `"unknown"` it has no graph. Its arms and its order of variables may still give the old one away.
        """
        if is_unknown(graph):
            return replace(self, graph=None)
        drawn = load_graph(graph, self.domains)
        told = replace(self, graph=drawn.graph)
        for name, states in drawn.states.items():
            if name in self.domains and set(states) != set(map(str, self.domains[name])):
                known = ", ".join(map(str, self.domains[name])) or "numbers"
                raise GraphError(f"the graph declares the states {', '.join(states)} for {name}, but they are {known}")
        return told

    def with_costs(self, costs: Costs) -> "Problem":
        """The same problem, in which a pull costs 1 plus this for each variable that it sets."""
        return replace(self, costs=checked_costs(costs, self.variables))

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.domains)

    def ordered(self, names: Iterable[str]) -> tuple[str, ...]:
        """The distinct names, in the order of `variables`."""
        return self._outline.ordered(names)

    @property
    def known_graph(self) -> CausalGraph:
        """`graph`, for whatever cannot do without one."""
        if self.graph is None:
            raise LimitError(
                "it needs a graph, and the graph is unknown. Use scm-learn or scm-top-two, which learn one, or an "
                "agent that ignores it, such as blind-ucb"
            )
        return self.graph

    @cached_property
    def before_context(self) -> set[str]:
        """The context, and what is known to cause it."""
        return self._outline.ancestors(self.context)

    @property
    def is_numeric(self) -> bool:
        """Whether the reward is any number, in place of a state that pays."""
        return not self.reward_values

    @cached_property
    def observed(self) -> tuple[str, ...]:
        """The variables that an observation holds, in order: all but a numeric reward."""
        return tuple(name for name in self.variables if self.domains[name])

    @cached_property
    def as_discrete(self) -> "Problem":
        """The same problem, with two placeholder states for a numeric reward."""
        if not self.is_numeric:
            return self
        return replace(self, domains=FrozenDict({**self.domains, self.reward: (0, 1)}), reward_values=(0.0, 1.0))

    @property
    def sizes(self) -> dict[str, int]:
        """Each variable's number of states."""
        return {name: len(self.domains[name]) for name in self.variables}

    @cached_property
    def contexts(self) -> tuple[tuple[int, ...], ...]:
        """Every joint position of the context, the last variable fastest. Without a context there is one, `()`."""
        return tuple(itertools.product(*(range(len(self.domains[name])) for name in self.context)))

    @cached_property
    def by_context(self) -> "Problem":
        """The same problem with no context, and an arm for each arm in each context, which it also sets.

        Its arms have these arms' means in those contexts, so whatever shares between arms shares between contexts.
        """
        if not self.context:
            return self
        shown = [{name: self.domains[name][i] for name, i in zip(self.context, each)} for each in self.contexts]
        merged = ({**context, **arm} for context in shown for arm in self.arms)
        arms = tuple(FrozenDict({name: arm[name] for name in self.ordered(arm)}) for arm in merged)
        return replace(self, graph=self.graph and given_context(self.graph, self.context), arms=arms, context=())

    @cached_property
    def context_columns(self) -> list[int]:
        return list(map(self.variables.index, self.context))

    def next_context(self, observation: Any) -> tuple[int, ...]:
        """What to give `act` after this observation. Raises `DataError` if no environment can have returned it."""
        return tuple(map(int, self._positions(observation, len(self._ranges))[len(self.observed) :]))

    def context_number(self, context: Any) -> int:
        """Where these positions stand in `contexts`."""
        try:
            return self._numbers[tuple(np.ravel(context).tolist()) if type(context) is not tuple else context]
        except (KeyError, TypeError, ValueError):
            raise UsageError(
                f"a context holds the position of the state of {', '.join(self.context) or 'no variable'}, as "
                f"problem.next_context(observation) gives it, not {context!r}"
            ) from None

    def context_numbers(self, positions: Ints) -> Ints:
        """`context_number` for each row, with no check."""
        sizes = [len(self.domains[name]) for name in self.context]
        return np.asarray(np.ravel_multi_index(tuple(positions.T.astype(np.int64, copy=False)), sizes))

    def context_label(self, number: int) -> str:
        return ", ".join(f"{name}={self.domains[name][i]}" for name, i in zip(self.context, self.contexts[number]))

    def rewards(self, rows: Ints) -> Floats:
        """What each row of observed positions pays. They do not tell a numeric reward."""
        states = rows[:, self.reward_column]
        return states.astype(float) if self.reward_values == (0, 1) else np.take(self.reward_values, states)

    def checked(self, arm: int, observation: Any) -> list[int]:
        """A position for each of `variables`, 0 for a numeric reward. Raises `DataError` if the arm rules one out."""
        values = self._positions(observation, len(self.observed))[: len(self.observed)]
        if self.is_numeric:
            values = [*values[: self.reward_column], 0, *values[self.reward_column :]]
        for column, value in self._settings[arm]:
            if values[column] != value:
                name = self.variables[column]
                raise DataError(
                    f"the observation has {name} = {self.domains[name][int(values[column])]}, "
                    f"which contradicts its arm, {arm_label(self.arms[arm])}"
                )
        return values

    def checked_reward(self, reward: Any) -> float:
        try:
            if 0 <= (number := float(reward)) <= 1 or (self.is_numeric and math.isfinite(number)):
                return number
        except (TypeError, ValueError, OverflowError):
            pass
        raise DataError(f"the reward {reward!r} is {'not a finite number' if self.is_numeric else 'outside [0, 1]'}")

    def as_data(self) -> dict[str, Any]:
        """All but the graph, for JSON."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "graph"}

    @classmethod
    def from_data(cls, graph: CausalGraph | None, data: Mapping[str, Any]) -> "Problem":
        names = data["domains"] if graph is None else graph.variables
        domains = FrozenDict({name: tuple(data["domains"][name]) for name in names})
        reward, values = resolve_reward(data["reward"], domains, data["reward_values"])
        arms = tuple(FrozenDict(arm) for arm in data["arms"])
        problem = cls(graph, domains, reward, values, arms, tuple(data["non_manipulable"]))
        problem = replace(problem, context=tuple(data.get("context", ())))
        return problem.with_costs(data.get("costs", {}))

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def reward_column(self) -> int:
        return self.variables.index(self.reward)

    @cached_property
    def arm_values(self) -> Ints:
        """By arm and variable: the position of the value set, or -1."""
        encoded = encode_interventions(self.arms, self.domains)
        encoded.flags.writeable = False
        return encoded

    @cached_property
    def arm_costs(self) -> Floats:
        """What a pull of each arm costs."""
        costs = np.array([1.0 + sum(self.costs.get(name, 0) for name in arm) for arm in self.arms])
        costs.flags.writeable = False
        return costs

    @cached_property
    def arms_by_targets(self) -> dict[tuple[str, ...], list[int]]:
        """The arms that set each set of variables."""
        return group_by_targets(self.arm_values, self.variables)

    @cached_property
    def plain_arm(self) -> int | None:
        """Where `do()` stands among the arms, if it is one."""
        return self.arms_by_targets[()][0] if () in self.arms_by_targets else None

    def _positions(self, observation: Any, least: int) -> list[int]:
        """A whole observation's values, or just its first `least`."""
        values: list[int] = observation.tolist() if hasattr(observation, "tolist") else observation
        if not isinstance(values, (list, tuple)) or len(values) not in (least, len(self._ranges)):
            then = f", and then the next {', '.join(self.context)}" if self.context else ""
            raise DataError(
                f"an observation must hold one value for each of {', '.join(self.observed)}{then}. "
                "Give a single one, as it is before any wrapper flattens it"
            )
        if not all(map(range.__contains__, self._ranges, values)):
            for name, value, positions in zip((*self.observed, *self.context), values, self._ranges):
                if value not in positions:
                    raise DataError(f"the observation has {name} = {value!r}, outside 0 to {len(positions) - 1}")
        return values

    def _check_context(self) -> None:
        check_context(self._outline, self.domains, self.reward, self.context)
        for arm in self.arms:
            for name in self.before_context.intersection(arm):
                reached = self.ordered(self._outline.descendants([name]).intersection(self.context))
                raise ModelError(
                    f"{arm_label(arm)} can affect the context {reached[0]}, which is seen before acting. "
                    "Remove that arm, or choose a context that no arm causes"
                )
        if len(self.arms) * len(self.contexts) > MAX_ARMS:
            raise LimitError(
                f"{len(self.arms):,} arms in each of {len(self.contexts):,} contexts are past the limit of "
                f"{MAX_ARMS:,}. Use fewer context variables, merge their states, or offer fewer arms"
            )

    @cached_property
    def _outline(self) -> CausalGraph:
        """The graph, or with none, just the variables."""
        return self.graph or CausalGraph(self.variables)

    @cached_property
    def _numbers(self) -> dict[tuple[int, ...], int]:
        return {context: number for number, context in enumerate(self.contexts)}

    @cached_property
    def _ranges(self) -> list[range]:
        return [range(len(self.domains[name])) for name in (*self.observed, *self.context)]

    @cached_property
    def _settings(self) -> list[list[tuple[int, int]]]:
        """By arm, each column that it sets and the position set."""
        return [[(int(column), int(row[column])) for column in np.flatnonzero(row != FREE)] for row in self.arm_values]


def checked_costs(costs: Costs, variables: Sequence[str]) -> Costs:
    if not isinstance(costs, Mapping):
        raise UsageError(f'costs must map variables to numbers, as in {{"X": 20}}, not {costs!r}')
    for name in costs:
        if name not in variables:
            raise UsageError(f"costs: {unknown('variable', name, variables)}")
    priced = filter(costs.__contains__, variables)
    return FrozenDict({name: real_number(f"the cost of {name}", costs[name], 0, MAX_COST) for name in priced})


def check_context(
    graph: CausalGraph, domains: Mapping[str, Sequence[State]], reward: str, context: Sequence[str]
) -> None:
    for name in graph.ordered(graph.descendants([reward]).intersection(context)):
        why = "is the reward" if name == reward else f"is an effect of the reward {reward}"
        raise ModelError(
            f"the context {name} {why}, so it cannot be seen before acting. Choose one that no arm affects"
        )
    if (count := math.prod(len(domains[name]) for name in context)) > MAX_CONTEXTS:
        raise LimitError(
            f"the context has {'over ' * (count > 10**9)}{min(count, 10**9):,} values, and the limit is "
            f"{MAX_CONTEXTS:,}. Use fewer context variables, or merge their states"
        )


def in_order(graph: CausalGraph, variables: tuple[str, ...]) -> CausalGraph:
    if sorted(graph.variables) != sorted(variables):
        lacking = [f"lacks {name}" for name in variables if name not in graph.variables]
        added = [f"adds {name}" for name in graph.variables if name not in variables]
        difference = " and ".join((lacking + added)[:6]) or "has each just once"
        raise GraphError(f"the graph must have exactly the problem's variables, but it {difference}")
    return CausalGraph(variables, graph.directed, graph.bidirected)


def split_reward(reward: str, variables: Iterable[str]) -> tuple[str, str | None]:
    """`"Y=state"` as its variable and its state, and `"Y"` as the variable and None."""
    if reward in variables or "=" not in reward:
        return reward, None
    name, _, state = reward.partition("=")
    return name.strip(), state.strip()


def resolve_reward(
    reward: str, domains: Mapping[str, Sequence[State]], values: Sequence[float] | None
) -> tuple[str, tuple[float, ...]]:
    """The reward variable and what each of its states pays."""
    if not isinstance(reward, str):
        raise ModelError(f'the reward must be a name such as "Y" or "Y=high", not {reward!r}')
    name, paying_state = split_reward(reward, domains)
    if name not in domains:
        raise ModelError(unknown("reward variable", name, domains))
    states = domains[name]
    if not states:
        if paying_state is not None:
            raise ModelError(f"the reward {name} is a number, so it has no state {paying_state}: write just {name!r}")
        if values is not None and np.size(values):
            raise ModelError(f"the reward {name} is a number, which it pays as it is: remove reward_values")
        return name, ()
    if paying_state is not None:
        paying = state_position(name, paying_state, states)
        pays = tuple(float(position == paying) for position in range(len(states)))
        if values is not None and not np.array_equal(values, pays):
            warnings.warn(f"reward_values is ignored, because {reward} names the state that pays", stacklevel=2)
        return name, pays
    if values is None and len(states) != 2:
        raise ModelError(
            f"the reward {name} has {len(states)} states: give reward_values, "
            f"or name the state that pays, as in '{name}={states[-1]}'"
        )
    if values is None and tuple(str(state).casefold() for state in states) in _BEST_FIRST:
        warnings.warn(
            f"the reward {name} pays for its second state, {states[1]}. Write '{name}={states[0]}' or "
            f"'{name}={states[1]}' to say which you mean",
            stacklevel=2,
        )
    values = (0, 1) if values is None else values
    if not isinstance(values, list | tuple | np.ndarray) or len(values) != len(states):
        raise ModelError(f"reward_values must list {len(states)} numbers, one for each state of {name}")
    for value in values:
        if not isinstance(value, numbers.Real) or not 0 <= value <= 1:  # type: ignore[operator]
            raise ModelError(f"the reward value {value!r} is outside [0, 1]")
    return name, tuple(map(float, values))


def state_position(variable: str, state: object, states: Sequence[State]) -> int:
    """Where a state stands in its domain. `1` and `"1"` are the same state."""
    if not states:
        raise ModelError(f"{variable} is a numeric reward, so it has no state to be set to")
    for position, candidate in enumerate(states):
        if candidate == state or str(candidate) == str(state):
            return position
    raise ModelError(f"{variable}: {unknown('state', state, states)}")


def encode_interventions(interventions: Sequence[Intervention], domains: Mapping[str, Sequence[State]]) -> Ints:
    """A row per intervention and a column per variable: the position of the value set, or `FREE`."""
    column = {name: position for position, name in enumerate(domains)}
    encoded = np.full((len(interventions), len(domains)), FREE, dtype=np.int64)
    places = {name: {state: place for place, state in enumerate(states)} for name, states in domains.items()}
    for row, intervention in zip(encoded, interventions):
        for name, state in intervention.items():
            if name not in column:
                raise ModelError(unknown("variable", name, domains))
            is_plain = isinstance(state, int | float | str) and state in places[name]
            row[column[name]] = places[name][state] if is_plain else state_position(name, state, domains[name])
    return encoded


def group_by_targets(encoded: Ints, variables: Sequence[str]) -> dict[tuple[str, ...], list[int]]:
    """The rows of `encoded`, grouped by the variables that they set."""
    groups: dict[tuple[str, ...], list[int]] = {}
    for row, is_set in enumerate((encoded != FREE).tolist()):
        groups.setdefault(tuple(itertools.compress(variables, is_set)), []).append(row)
    return groups


def arm_label(arm: Intervention) -> str:
    return f"do({', '.join(f'{name}={state}' for name, state in arm.items())})"
