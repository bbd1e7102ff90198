"""A log as it was published: what of it `suggest` can use, and what must be left out."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from causal_gym._common import Bools, Log, Outcomes
from causal_gym.errors import DataError, UsageError
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.sources import DrawnGraph
from causal_gym.models.discrete.problem import State
from causal_gym.tables.column import Column
from causal_gym.tables.experiments import OneOrMore, as_names, name_reward, read_domains, variable_named
from causal_gym.tables.logs import Domains, encode_rows
from causal_gym.tables.reader import TableSource, read_table
from causal_gym.tables.regimes import DO, NO_DO, Regimes, check_no_variable_is, read_regimes
from causal_gym.tables.rewards import Pay, RewardValues, reward_pay
from causal_gym.tables.states import MAX_SEEN_STATES, of_one_kind
from causal_gym.tables.summaries import lone_at_edges
from causal_gym.tables.table import Table
from causal_gym.tables.typos import is_typo, misspelt_rows
from causal_gym.tables.words import fold

_FEW_NUMBERS, _ROWS_PER_STATE = 5, 3  # more numbers than the first are states only with the second's rows for each
_MANY_BLANKS = 0.1  # of the rows
_NAMED = 12
_PLACEHOLDER = Pay((0, 1), (), declared=True)  # for a numeric reward


class Trial(NamedTuple):
    """The usable rows. A numeric reward has no `pay`: its states are placeholders, and its values are `outcomes`."""

    graph: CausalGraph  # without the variables that were hidden
    domains: dict[str, tuple[State, ...]]
    assumed: tuple[str, ...]  # the variables whose states were taken from the log
    reward: str
    pay: Pay | None
    log: Log
    outcomes: Outcomes  # what each row of the log paid
    notes: list[str]
    warnings: list[str]
    has_slips: bool = False  # whether rows were left out for labels that look misspelt

    @property
    def rows(self) -> int:
        return sum(map(len, self.log.values()))


class Layout(NamedTuple):
    """What the user says of the log's columns."""

    do: OneOrMore | None = None
    do_column: str | int | None = None
    ignore: OneOrMore = ()


def read_trial(
    source: TableSource,
    drawn: DrawnGraph,
    reward: str | int,
    reward_values: RewardValues | None,
    layout: Layout,
    wanted: Collection[str] = (),
) -> Trial:
    """`wanted` variables are never hidden, since the user means to set them.

    Another variable is hidden if it shows over 50 distinct numbers, or over 5 with under three rows for each, and its
    states are not declared. Binning it instead would break the graph's independences. If over 10% of the rows have a
    blank, a warning says that leaving them out may bias the estimates.
    """
    graph, asked = drawn.graph, name_reward(drawn, reward, reward_values)
    reward, do_column = asked.name, DO if layout.do_column is None else str(layout.do_column)
    table = read_table(source, [*graph.variables, do_column], drawn.states)
    _note_spare_columns(table, graph.variables, [do_column, *as_names(layout.ignore)])
    regimes = _regimes(table, graph, reward, layout, do_column)

    kept = {reward, *wanted, *drawn.states}.union(*regimes.targets)
    if hidden := [name for name in graph.variables if name not in kept and _is_measurement(table.column_so_far(name))]:
        graph = graph.project_out(hidden)
        table.notes.append(f"hidden, for having too many distinct numbers to be states: {_listed(hidden)}")
    usable = ~regimes.rows_that_set(reward)
    if not usable.all():
        table.notes.append(f"left out: {_rows(~usable)} that set the reward {reward}")
    named = {*drawn.states, reward} if isinstance(reward_values, Mapping) else drawn.states
    slips = []
    for name in [name for name in graph.variables if name not in named]:
        for rows, complaint in misspelt_rows(table.column_so_far(name)):
            usable &= ~rows
            slips.append(complaint)
            table.notes.append(f"left out: {_rows(rows)} whose {name} looks misspelt")
    table, regimes = table.take(usable), regimes.take(usable)

    paid = table.column_so_far(reward)
    is_numeric = asked.is_measured(paid)
    pay = _PLACEHOLDER if is_numeric else reward_pay(paid, asked, own_units=True)
    found = read_domains(table, drawn, graph.variables, reward, pay)
    domains = {name: of_one_kind(domain.states) for name, domain in found.items()}
    assumed = tuple(name for name, domain in found.items() if not domain.declared)
    complete, warnings = _complete_rows(table, domains)
    warnings += _marked_treatments(table, regimes, domains)
    if table.doubts:
        warnings.append(f"check the notes on rows that may or may not be a candidate's: {'; '.join(table.doubts)}")
    table, regimes = table.take(complete), regimes.take(complete)
    warnings += [*pay.warnings, *_lone_treatments(table, regimes, assumed)]
    log, outcomes = encode_rows(table, regimes, domains, reward, pay.values)
    by_state = None if is_numeric else pay._replace(states=domains[reward])
    return Trial(graph, domains, assumed, reward, by_state, log, outcomes, table.notes, slips + warnings, bool(slips))


def _marked_treatments(table: Table, regimes: Regimes, domains: Domains) -> Iterator[str]:
    """A mark such as NA or a dash, for a variable that was set, may be the name of a candidate."""
    for name, states in domains.items():
        column = table.column_so_far(name)
        rows = column.missing(states) & regimes.rows_that_set(name)
        if advice := column.advice_on_marks(rows):
            yield f"left out: {_rows(rows)} that set {name}, and may be a candidate's{advice}"


def _lone_treatments(table: Table, regimes: Regimes, names: Sequence[str]) -> Iterator[str]:
    for name in names:
        rows = lone_at_edges(table.column_so_far(name)) & regimes.rows_that_set(name)
        for row in np.flatnonzero(rows)[:_NAMED]:
            yield (
                f"{table.quote(np.arange(len(table)) == row)} is the only one with its {name}, and is read as data. "
                "If it is a total or another summary, remove it"
            )


def _note_spare_columns(table: Table, variables: Sequence[str], others: Sequence[str]) -> None:
    spare = table.spare_titles([*variables, *others])
    for title, name in itertools.product(spare, variables):
        if is_typo(title, name) and table.positions(name):  # a column that is missing has its own error
            advice = "Rename it, remove it, or name it in ignore= (--ignore for suggest)"
            raise table.origin.header_error(f"unknown column {title!r} (did you mean {name!r}?). {advice}")
    if len(table) or spare:
        for name in variables:
            table.column(name)  # refuses one that is missing
    if spare:
        table.notes.append(f"left out: {_counted(len(spare), 'column')} that the graph lacks ({_listed(spare)})")


def _regimes(table: Table, graph: CausalGraph, reward: str, layout: Layout, do_column: str) -> Regimes:
    if layout.do is not None and layout.do_column is not None:
        raise UsageError("give either --do, for what every row set, or --do-column, but not both")
    if layout.do is not None:
        if table.positions(DO) and DO not in map(fold, [*graph.variables, *as_names(layout.ignore)]):
            raise table.origin.header_error(
                f"--do is for a log with no column {DO}. Leave it out, or give --ignore {DO}"
            )
        parts = [
            [text] if text in graph.variables else text.replace(",", "+").split("+") for text in as_names(layout.do)
        ]
        names = [
            variable_named(graph, part.strip(), "variable set") for part in itertools.chain(*parts) if part.strip()
        ]
        if reward in names:
            raise UsageError(f"the reward {reward} cannot be set in every row")
        return Regimes([graph.ordered(names)], np.zeros(len(table), np.int64))
    check_no_variable_is(table, graph.variables, do_column)
    if not len(table):
        return Regimes([], np.zeros(0, np.int64))
    if layout.do_column is None and not table.positions(DO):
        advice = "If every row set the same ones, give --do A+B, or if the column has another name, --do-column"
        raise table.origin.header_error(f"{NO_DO}. {advice}")
    regimes, numbered = read_regimes(table, table.column(do_column), graph.variables)
    if numbered:
        meanings = [f"{number} is {name}" for number, name in sorted(numbered.items())]
        table.notes.append(f"{do_column} is read as the number of the column that was set: {_listed(meanings)}")
    return regimes


def _is_measurement(column: Column) -> bool:
    """Whether a variable has too many distinct numbers for them to be its states."""
    if column.categorical:
        return False
    count, present = len(column.distinct_numbers), ~column.missing()
    is_sparse = count > max(_FEW_NUMBERS, present.sum() / _ROWS_PER_STATE) and count == len(column.used(present))
    return bool(count > MAX_SEEN_STATES or is_sparse)


def _complete_rows(table: Table, domains: Domains) -> tuple[Bools, list[str]]:
    """The rows without blanks, and a warning if many have them."""
    gaps = {name: table.column_so_far(name).missing(states) for name, states in domains.items()}
    incomplete = np.logical_or.reduce(list(gaps.values()))
    if not incomplete.any():
        return ~incomplete, []
    counts = _listed([f"{gap.sum():,} in {name}" for name, gap in gaps.items() if gap.any()])
    advice = table.advice_on_marks(gaps)
    if incomplete.all():
        raise DataError(
            f"{table.name}: every row has a blank ({counts}). Fill them in, or mark a variable [latent]{advice}"
        )
    first = table.rows[int(incomplete.argmax())]
    table.notes.append(f"left out: {_rows(incomplete)} with blanks ({counts}; the first is row {first}){advice}")
    warning = (
        f"{math.floor(100 * incomplete.mean())}% of the rows have blanks. Leaving them out biases the estimates, "
        f"unless they are blank by pure chance. To keep them, mark the variable [latent] in the graph{advice}"
    )
    return ~incomplete, [warning] if incomplete.mean() > _MANY_BLANKS else []


def _rows(mask: Bools) -> str:
    return _counted(int(mask.sum()), "row")


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
