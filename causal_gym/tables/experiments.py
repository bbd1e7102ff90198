"""A log beside its graph: which variable pays, and what states the variables have."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Log, Outcomes
from causal_gym.errors import GraphError, unknown
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.sources import DrawnGraph
from causal_gym.models.discrete.problem import State, resolve_reward, split_reward
from causal_gym.tables.logs import DO, check_columns, encode_log, read_domain, warn_of_notes
from causal_gym.tables.reader import read_table
from causal_gym.tables.rewards import Pay, RewardValues, is_measured, reward_pay
from causal_gym.tables.states import MAX_SEEN_STATES, of_one_kind
from causal_gym.tables.table import Table, alike

OneOrMore = Iterable[str | int] | int


class Experiments(NamedTuple):
    """A whole log. A numeric reward has no states and no `reward_values`, and its column of `log` holds 0."""

    domains: dict[str, tuple[State, ...]]  # in the order of the table's columns, which is that of `log`'s too
    spellings: dict[str, tuple[State, ...]]  # the same states as stored benchmarks spell them, where 0.5 is text
    reward: str
    reward_values: Sequence[float]
    log: Log
    outcomes: Outcomes

    @property
    def is_numeric(self) -> bool:
        return not self.domains[self.reward]


def read_experiments(
    log: Any, drawn: DrawnGraph, reward: str | int, reward_values: RewardValues | None, ignore: OneOrMore
) -> Experiments:
    graph, declared = drawn.graph, drawn.states
    name, paying = split_reward(str(reward), graph.variables)
    name = variable_named(graph, name, "reward")
    table = read_table(log, [*graph.variables, DO], declared)
    check_columns(table, graph.variables, as_names(ignore))
    if len(table) and not table.positions(DO):
        raise table.header_error(f"the column {DO} is missing. It names the variables set in each row, as in A+B")
    is_unexplained = name not in declared and paying is None and reward_values is None
    if is_unexplained and is_measured(table, name) and not _has_few_shares(table, name):
        pay = Pay((), ())
    else:
        pay = reward_pay(table, name, declared.get(name, ()), paying, reward_values)
    spellings = {
        each: pay.states if each == name else read_domain(table, each, declared.get(each, ())).states
        for each in graph.variables
    }
    domains = {each: of_one_kind(spellings[each]) for each in sorted(spellings, key=table.positions)}
    pays = resolve_reward(name, domains, pay.values)[1] if pay.states else ()
    warn_of_notes(table, stacklevel=4)
    rows, outcomes = encode_log(table, domains, name, pays, may_set_reward=True)
    return Experiments(domains, spellings, name, pay.values, rows, outcomes)


def _has_few_shares(table: Table, name: str) -> bool:
    """Whether the column's numbers can be states that pay their own value, as Replay-v0 has always read them."""
    numbers = table.distinct_numbers(name)[table.column(name).used(~table.missing(name))]
    numbers = np.unique(numbers[np.isfinite(numbers)])
    return len(numbers) <= MAX_SEEN_STATES and bool(((numbers >= 0) & (numbers <= 1)).all())


def as_names(given: OneOrMore) -> list[str]:
    """One name or several, as text."""
    return list(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else [str(given)]


def variable_named(graph: CausalGraph, name: str | int, role: str) -> str:
    """The graph's spelling of a name that a user typed. A data frame's columns may be named by integers."""
    name = str(name)
    matches = alike(name, graph.variables)
    if len(matches) != 1:
        raise GraphError(
            f"the {role} must be an observed variable of the graph: {unknown('name', name, graph.variables)}"
        )
    return matches[0]
