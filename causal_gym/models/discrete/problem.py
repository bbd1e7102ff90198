"""What an agent may know: the graph, the domains, the reward and the arms."""

import itertools
import math
import numbers
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeAlias, TypeVar

import numpy as np

from causal_gym._common import Ints
from causal_gym.errors import GraphError, LimitError, ModelError, unknown
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.interventions import iter_mis, iter_pomis

MAX_ARMS = 20_000
ARM_CHOICES = ("pomis", "mis", "all", "all-at-once", "atomic")
FREE = -1  # in an encoded intervention, a variable that is left alone

State: TypeAlias = int | str
Intervention: TypeAlias = Mapping[str, State]
Arms: TypeAlias = str | Iterable[Intervention]
_Value = TypeVar("_Value")


class FrozenDict(dict[str, _Value]):
    """A dict that cannot change, so it can be hashed, and still compares and serialises as a dict."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("this mapping is read-only; edit a copy made with dict()")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


@dataclass(frozen=True)
class Problem:
    """A structural causal bandit without its mechanisms. Build one with `make_problem`.

    Attributes:
        graph: the causal graph over the observed variables, put in the order of `domains`.
        domains: each variable's states. Observations hold positions in these tuples, in this order of variables.
        reward: the variable that pays.
        reward_values: what each of its states pays, in [0, 1].
        arms: the interventions on offer. An action is a position in this tuple.
        non_manipulable: variables that are observed but that no arm may set.
    """

    graph: CausalGraph
    domains: Mapping[str, tuple[State, ...]]
    reward: str
    reward_values: tuple[float, ...]
    arms: tuple[Intervention, ...]
    non_manipulable: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.graph.variables != tuple(self.domains):
            object.__setattr__(self, "graph", _in_order(self.graph, tuple(self.domains)))

    def with_graph(self, graph: CausalGraph | str) -> "Problem":
        """The same arms and observations under another graph or its text, whose variables may come in any order."""
        return replace(self, graph=CausalGraph.parse(graph) if isinstance(graph, str) else graph)

    @property
    def variables(self) -> tuple[str, ...]:
        return self.graph.variables

    @property
    def sizes(self) -> dict[str, int]:
        """Each variable's number of states."""
        return {name: len(self.domains[name]) for name in self.variables}


def make_problem(
    graph: CausalGraph,
    reward: str,
    *,
    domains: Mapping[str, Sequence[State]] | None = None,
    reward_values: Sequence[float] | None = None,
    arms: Arms = "pomis",
    non_manipulable: Iterable[str] = (),
    variables: Iterable[str] | None = None,
) -> Problem:
    """Pose a problem on a graph. Variables without a domain are binary; `reward` is `"Y"` or `"Y=state"`.

    `variables` is the order of values in an observation, and orders named arms. By default it is the graph's.
    To give an environment's agent your own graph, use `env.unwrapped.problem.with_graph(graph)`.
    """
    listed = graph.ordered(domains or ())
    if variables is not None:
        graph = _in_order(graph, tuple(variables))
    elif listed == graph.variables and tuple(domains or ()) != listed:
        warnings.warn(
            f"domains and the graph order the variables differently. Observations will be read as {', '.join(listed)}: "
            "give variables= to choose the order",
            stacklevel=2,
        )
    states = FrozenDict({name: tuple((domains or {}).get(name, (0, 1))) for name in graph.variables})
    for name, domain in states.items():
        if not domain or len(set(domain)) < len(domain):
            raise ModelError(f"the states of {name} must be distinct, and at least one")
    reward, values = resolve_reward(reward, states, reward_values)
    fixed = graph.ordered(non_manipulable)
    menu = _named_arms if isinstance(arms, str) else _listed_arms
    return Problem(graph, states, reward, values, menu(arms, graph, states, reward, fixed), fixed)


def _in_order(graph: CausalGraph, variables: tuple[str, ...]) -> CausalGraph:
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
    values = (0, 1) if values is None else values
    if not isinstance(values, list | tuple | np.ndarray) or len(values) != len(states):
        raise ModelError(f"reward_values must list {len(states)} numbers, one for each state of {name}")
    for value in values:
        if not isinstance(value, numbers.Real) or not 0 <= value <= 1:  # type: ignore[operator]
            raise ModelError(f"the reward value {value!r} is outside [0, 1]")
    return name, tuple(map(float, values))


def state_position(variable: str, state: object, states: Sequence[State]) -> int:
    """Where a state stands in its domain. `1` and `"1"` are the same state."""
    for position, candidate in enumerate(states):
        if candidate == state or str(candidate) == str(state):
            return position
    raise ModelError(f"{variable}: {unknown('state', state, states)}")


def encode_interventions(interventions: Sequence[Intervention], domains: Mapping[str, Sequence[State]]) -> Ints:
    """A row per intervention and a column per variable: the position of the value set, or `FREE`."""
    column = {name: position for position, name in enumerate(domains)}
    encoded = np.full((len(interventions), len(domains)), FREE, dtype=np.int64)
    for row, intervention in zip(encoded, interventions):
        for name, state in intervention.items():
            if name not in column:
                raise ModelError(unknown("variable", name, domains))
            row[column[name]] = state_position(name, state, domains[name])
    return encoded


def group_by_targets(encoded: Ints, variables: Sequence[str]) -> dict[tuple[str, ...], list[int]]:
    """The rows of `encoded`, grouped by the variables that they set."""
    groups: dict[tuple[str, ...], list[int]] = {}
    for row, is_set in enumerate((encoded != FREE).tolist()):
        groups.setdefault(tuple(itertools.compress(variables, is_set)), []).append(row)
    return groups


def arm_label(arm: Intervention) -> str:
    return f"do({', '.join(f'{name}={state}' for name, state in arm.items())})"


def _target_sets(choice: str, graph: CausalGraph, reward: str, fixed: Sequence[str]) -> Iterator[Iterable[str]]:
    free = [name for name in graph.variables if name != reward and name not in fixed]
    if choice == "pomis":
        yield from iter_pomis(graph, reward, fixed)
    elif choice == "mis":
        yield from iter_mis(graph, reward, fixed)
    elif choice == "all-at-once":
        yield free
    elif choice in ("all", "atomic"):
        for size in range(len(free) + 1 if choice == "all" else 2):
            yield from itertools.combinations(free, size)
    else:
        raise ModelError(unknown("choice of arms", choice, ARM_CHOICES))


def _named_arms(
    choice: Any, graph: CausalGraph, domains: Mapping[str, Sequence[State]], reward: str, fixed: Sequence[str]
) -> tuple[Intervention, ...]:
    target_sets, count = [], 0
    for targets in _target_sets(choice, graph, reward, fixed):
        target_sets.append(graph.ordered(targets))
        count += math.prod(len(domains[name]) for name in targets)
        if count > MAX_ARMS:
            raise LimitError(
                f'arms="{choice}" gives more than the limit of {MAX_ARMS:,} arms. '
                'Use arms="atomic", list the arms, or mark variables as non-manipulable'
            )
    rank = {name: position for position, name in enumerate(graph.variables)}
    target_sets.sort(key=lambda targets: (len(targets), [rank[name] for name in targets]))
    return tuple(
        FrozenDict(zip(targets, values))
        for targets in target_sets
        for values in itertools.product(*(domains[name] for name in targets))
    )


def _listed_arms(
    listed: Any, graph: CausalGraph, domains: Mapping[str, Sequence[State]], reward: str, fixed: Sequence[str]
) -> tuple[Intervention, ...]:
    listed = list(itertools.islice(listed, MAX_ARMS + 1)) if isinstance(listed, Iterable) else []
    if len(listed) > MAX_ARMS:
        raise LimitError(f"the list has more than the limit of {MAX_ARMS:,} arms")
    if not listed or not all(isinstance(arm, Mapping) for arm in listed):
        raise ModelError(f"arms must be one of {', '.join(ARM_CHOICES)}, or a list of mappings like [{{'X': 1}}]")
    arms: dict[Intervention, None] = {}
    for row in encode_interventions(listed, domains).tolist():
        arm = FrozenDict({name: domains[name][i] for name, i in zip(graph.variables, row) if i != FREE})
        for name in arm:
            if name == reward or name in fixed:
                why = "the reward" if name == reward else "non-manipulable"
                raise ModelError(f"{arm_label(arm)} intervenes on {name}, which is {why}")
        if arm in arms:
            raise ModelError(f"{arm_label(arm)} is listed twice")
        arms[arm] = None
    return tuple(arms)
