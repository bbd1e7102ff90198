"""A log beside its graph: which variable pays, and what states the variables have."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from causal_gym.errors import GraphError, unknown
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.sources import DrawnGraph
from causal_gym.models.discrete.problem import State, split_reward
from causal_gym.tables.logs import DO, check_columns, read_domain
from causal_gym.tables.reader import read_table
from causal_gym.tables.rewards import RewardValues, reward_pay
from causal_gym.tables.table import Table, alike

OneOrMore = Iterable[str | int] | int


class Experiments(NamedTuple):
    table: Table
    domains: dict[str, tuple[State, ...]]  # in the graph's order
    assumed: tuple[str, ...]  # the variables whose states were taken from the log
    reward: str
    reward_values: Sequence[float]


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
    pay = reward_pay(table, name, declared.get(name, ()), paying, reward_values)
    found = {
        each: pay if each == name else read_domain(table, each, declared.get(each, ())) for each in graph.variables
    }
    domains = {each: domain.states for each, domain in found.items()}
    assumed = tuple(each for each, domain in found.items() if not domain.declared)
    return Experiments(table, domains, assumed, name, pay.values)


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
