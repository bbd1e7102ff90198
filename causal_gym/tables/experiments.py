"""A log beside its graph: which variable pays, and what states the variables have.

Replay takes such a log whole. `trials.py` reads it by the same steps, but leaves out what it cannot use.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from causal_gym._common import Log, Outcomes
from causal_gym.errors import GraphError, unknown
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.sources import DrawnGraph
from causal_gym.models.discrete.problem import State, split_reward
from causal_gym.tables.column import Column
from causal_gym.tables.logs import check_columns, encode_rows, regimes_of_full_log
from causal_gym.tables.reader import TableSource, read_table, warn_of_notes
from causal_gym.tables.regimes import DO, NO_DO
from causal_gym.tables.rewards import Pay, Reward, RewardValues, reward_pay
from causal_gym.tables.states import MAX_SEEN_STATES, Domain, of_one_kind, read_domain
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
    log: TableSource, drawn: DrawnGraph, reward: str | int, reward_values: RewardValues | None, ignore: OneOrMore
) -> Experiments:
    variables, asked = drawn.graph.variables, name_reward(drawn, reward, reward_values)
    table = read_table(log, [*variables, DO], drawn.states)
    check_columns(table, variables, as_names(ignore))
    if len(table) and not table.positions(DO):
        raise table.origin.header_error(NO_DO)
    paid = table.column_so_far(asked.name)
    pay = Pay((), ()) if asked.is_measured(paid) and not _has_few_shares(paid) else reward_pay(paid, asked)
    spellings = {name: domain.states for name, domain in read_domains(table, drawn, variables, asked.name, pay).items()}
    domains = {name: of_one_kind(spellings[name]) for name in sorted(variables, key=table.positions)}
    table.notes.extend(pay.warnings)
    warn_of_notes(table, stacklevel=4)
    rows, outcomes = encode_rows(table, regimes_of_full_log(table, domains), domains, asked.name, pay.values)
    return Experiments(domains, spellings, asked.name, pay.values, rows, outcomes)


def _has_few_shares(column: Column) -> bool:
    """Whether its numbers can be states that pay their own value, as Replay-v0 has always read them."""
    numbers = column.distinct_numbers
    return len(numbers) <= MAX_SEEN_STATES and bool(numbers[0] >= 0 and numbers[-1] <= 1)


def name_reward(drawn: DrawnGraph, reward: str | int, values: RewardValues | None) -> Reward:
    name, paying = split_reward(str(reward), drawn.graph.variables)
    name = variable_named(drawn.graph, name, "reward")
    return Reward(name, drawn.states.get(name, ()), paying, values)


def read_domains(table: Table, drawn: DrawnGraph, variables: Sequence[str], reward: str, pay: Pay) -> dict[str, Domain]:
    paid = Domain(pay.states, pay.declared)
    return {
        name: paid if name == reward else read_domain(table.column_so_far(name), drawn.states.get(name, ()))
        for name in variables
    }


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
