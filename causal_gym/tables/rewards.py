"""What each state of a log's reward pays, the states that it has not shown yet included."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from causal_gym.errors import ModelError, UsageError, unknown
from causal_gym.models.discrete.problem import State, resolve_reward
from causal_gym.tables.column import Column
from causal_gym.tables.states import (
    Domain,
    encode_states,
    find_state,
    natural_order,
    number_of,
    plain_state,
    read_domain,
    with_opposite,
)
from causal_gym.tables.words import TRUTH, fold

RewardValues: TypeAlias = Sequence[float] | Mapping[Any, float]  # a mapping's keys may be of any one type

_FEW_STATES = 10


class Pay(NamedTuple):
    """The reward's states, the value of each, and whether the user `declared` them all."""

    states: tuple[State, ...]
    values: Sequence[float]
    declared: bool = False
    warnings: tuple[str, ...] = ()


class Reward(NamedTuple):
    """What the user says of the reward: its `declared` states, and the one that is `paying` or their `values`."""

    name: str
    declared: Sequence[str]
    paying: str | None
    values: RewardValues | None

    @property
    def is_priced(self) -> bool:
        return self.paying is not None or self.values is not None

    def is_measured(self, column: Column) -> bool:
        """Whether it is numeric: its column holds numbers other than 0 and 1, and nothing says that they are states."""
        return not (self.declared or self.is_priced or column.declares_states) and column.kind == "numbers"


def reward_pay(column: Column, reward: Reward, *, own_units: bool = False) -> Pay:
    """Values lie in [0, 1], except that with `own_units` declared numbers pay what they are."""
    name, declared, paying, values = reward
    if paying is not None and values is not None:
        raise UsageError(f"give either the state that pays, '{name}={paying}', or reward_values, but not both")
    if isinstance(values, Mapping):
        return _checked(name, _by_name(column, tuple(map(plain_state, declared)), values))
    if not (declared or reward.is_priced or column.categorical) and _looks_measured(column):
        column.numbers()  # names a cell that it cannot read
    domain = read_domain(column, declared, amounts=paying is None, spared=[paying] if paying else [])
    if values is not None:
        if domain.ordered and not declared:
            _check_one_order(name, domain.states)
        return _checked(name, _in_order(name, domain, values))
    if paying is not None:
        if not len(column.codes) and not domain.declared and find_state(paying, domain.states) is None:
            domain = Domain(with_opposite((plain_state(paying),)))
        return _checked(name, _for_state(name, domain, paying))
    numbers = [number_of(state) for state in domain.states]
    if own_units and domain.declared and not any(map(math.isnan, numbers)):
        pay = Pay(domain.states, numbers, declared=True)
    else:
        pay = _by_meaning(name, domain)
    if domain.ordered and len(numbers) == 2 and numbers[0] > numbers[1] and not 0 <= numbers[1] < numbers[0] <= 1:
        first, second = pay.states
        warning = (
            f"the reward {name} is declared as {first}, {second}, against the order of those numbers. {first} pays "
            f"{pay.values[0]:g}, and {second} pays {pay.values[1]:g}. To pay for one, name it, as in '{name}={second}'"
        )
        return pay._replace(warnings=(warning,))
    return pay


def _looks_measured(column: Column) -> bool:
    """Whether it has many different cells, and digits in each."""
    codes = column.used(~column.missing())
    return len(codes) > _FEW_STATES and all(any(map(str.isdigit, column.cells.texts[code])) for code in codes)


def _checked(name: str, pay: Pay) -> Pay:
    return pay._replace(values=resolve_reward(name, {name: pay.states}, pay.values)[1])


def _for_state(name: str, domain: Domain, paying: str) -> Pay:
    """1 for the state `paying`, and 0 for the others."""
    states = domain.states
    position = find_state(paying, states)
    if position is None:
        advice = f". If the log has not shown it yet, declare it in the graph: '{name}: ..., ...'"
        raise ModelError(f"the reward {name}: {unknown('state', paying, states)}{'' if domain.declared else advice}")
    if len(states) == 1 and not domain.declared:
        return Pay((f"not {states[0]}", *states), [0.0, 1.0])
    return Pay(states, [float(other == position) for other in range(len(states))], domain.declared)


def _by_meaning(name: str, domain: Domain) -> Pay:
    """Never guesses which of two names is the good one: only numbers, yes and no, or a declared order say so."""
    states = domain.states
    words, numbers = [fold(str(state)) for state in states], [number_of(state) for state in states]
    ends: list[State]
    if all(word in TRUTH for word in words):
        values, ends = [float(TRUTH[word]) for word in words], ["no", "yes"]
    elif all(0 <= number <= 1 for number in numbers):
        values, ends = numbers, [0, 1]
    elif domain.ordered and len(states) == 2:
        return Pay(states, [0.0, 1.0], declared=True)
    else:
        raise ModelError(
            f"the reward {name} has the states {_listed(states)}. Name the one that pays, "
            f"as in '{name}={states[-1]}', or give each one's value with --reward-values"
        )
    if domain.declared:
        return Pay(states, values, declared=True)
    # An untried arm may pay less or more than anything that the log has shown.
    pays = dict(zip(states, values))
    for end, value in zip(ends, (0.0, 1.0)):
        if value not in values:
            pays[end] = value
    states = tuple(sorted(pays, key=natural_order))
    return Pay(states, [pays[state] for state in states])


def _check_one_order(name: str, states: Sequence[State]) -> None:
    """A categorical may order numbers, or no and yes, against their own order. A list could then follow either."""
    ranks = [TRUTH.get(fold(str(state)), number_of(state)) for state in states]
    if not any(map(math.isnan, ranks)) and ranks != sorted(ranks):
        raise ModelError(
            f"the reward {name} is ordered {_listed(states)}, against those states' own order, so a list of values "
            "is ambiguous. Give them by name, as a mapping"
        )


def _in_order(name: str, domain: Domain, values: Sequence[float]) -> Pay:
    """A list of values, where the order of the states is beyond doubt."""
    states = domain.states
    numbers = [number_of(state) for state in states]
    rising = not any(map(math.isnan, numbers)) and len(set(numbers)) == len(states)
    no_and_yes = [TRUTH.get(fold(str(state))) for state in states] == [0, 1]
    advice = (
        f"Give the values by name, as in --reward-values {','.join(f'{state}=...' for state in states[:3])} "
        f"(a mapping in Python), or declare the states in order in the graph: '{name}: ..., ...'"
    )
    if not (domain.ordered or rising or no_and_yes):
        raise ModelError(f"the reward {name} has the states {_listed(states)}, whose order is not known. {advice}")
    if not domain.declared and isinstance(values, Sequence) and len(values) != len(states):
        raise ModelError(
            f"reward_values must list {len(states)} numbers, one for each state of {name} so far: "
            f"{_listed(states)}. {advice}"
        )
    _check_varies(name, states, domain.declared)
    return Pay(states, values, domain.declared)


def _by_name(column: Column, declared: Sequence[State], values: Mapping[State, float]) -> Pay:
    """A value for each named state. Unless the graph declares the states, the names do."""
    name = column.name
    states = tuple(declared or (key if isinstance(key, int) else plain_state(str(key).strip()) for key in values))
    _check_varies(name, states, bool(declared))
    if len({fold(str(state)) for state in states}) < len(states):
        raise ModelError(f"reward_values names a state of {name} twice")
    pays: dict[int, float] = {}
    for key, value in values.items():
        position = find_state(key, states)
        if position is None:
            raise ModelError(f"reward_values for {name}: {unknown('state', key, states)}")
        if position in pays:
            raise ModelError(f"reward_values names the state {states[position]} of {name} twice")
        pays[position] = value
    if unpaid := [state for position, state in enumerate(states) if position not in pays]:
        raise ModelError(f"reward_values has no value for these states of {name}: {_listed(unpaid)}")
    if not declared:
        encode_states(column, states, ~column.missing(states), ". reward_values must name every state")
    return Pay(states, [pays[position] for position in range(len(states))], declared=True)


def _check_varies(name: str, states: Sequence[State], declared: bool) -> None:
    if len(states) < 2 and not declared:
        raise ModelError(
            f"with one value for {name}, every intervention would pay the same. Name the states that the log has not "
            "shown too, as in --reward-values low=0,high=1"
        )


def _listed(states: Sequence[State]) -> str:
    return ", ".join(map(str, states))
