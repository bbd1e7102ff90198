"""A log as it was published: what of it `suggest` can use, and what must be left out."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Bools, Log, Outcomes
from causal_gym.errors import DataError, UsageError
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.sources import DrawnGraph
from causal_gym.models.discrete.problem import State, resolve_reward, split_reward
from causal_gym.tables.experiments import OneOrMore, as_names, variable_named
from causal_gym.tables.logs import DO, Regimes, check_no_variable_is, encode_rows, read_domain, read_regimes
from causal_gym.tables.reader import read_table
from causal_gym.tables.rewards import Pay, RewardValues, is_measured, pay_in_own_units, reward_pay
from causal_gym.tables.states import MAX_SEEN_STATES, of_one_kind
from causal_gym.tables.table import Table, fold
from causal_gym.tables.typos import is_typo

_FEW_NUMBERS, _ROWS_PER_STATE = 5, 3  # more numbers than the first are states only with the second's rows for each
_RARE_ROWS, _RARE_SHARE, _COMMONER = 2, 0.01, 3
_MANY_BLANKS = 0.1  # of the rows
_NAMED = 12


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
    source: Any,
    drawn: DrawnGraph,
    reward: str | int,
    reward_values: RewardValues | None,
    layout: Layout,
    wanted: Collection[str] = (),
) -> Trial:
    """`wanted` variables are never hidden, since the user means to set them."""
    graph, declared = drawn.graph, drawn.states
    reward, paying = split_reward(str(reward), graph.variables)
    reward = variable_named(graph, reward, "reward")
    do_column = DO if layout.do_column is None else str(layout.do_column)
    table = read_table(source, [*graph.variables, do_column], declared)
    notes = [*table.notes, *_spare_columns(table, graph.variables, [do_column, *as_names(layout.ignore)])]
    regimes = _regimes(table, graph, reward, layout, notes)

    kept = {reward, *wanted, *declared}.union(*regimes.targets)
    if hidden := [name for name in graph.variables if name not in kept and _is_measurement(table, name)]:
        graph = graph.project_out(hidden)
        notes.append(f"hidden, for having too many distinct numbers to be states: {_listed(hidden)}")
    usable = ~regimes.rows_that_set(reward)
    if not usable.all():
        notes.append(f"left out: {_rows(~usable)} that set the reward {reward}")
    warnings = []
    for name in graph.variables:
        if name not in declared and not (name == reward and isinstance(reward_values, Mapping)):
            for rows, complaint in _misspelt_rows(table, name):
                usable &= ~rows
                warnings.append(complaint)
                notes.append(f"left out: {_rows(rows)} whose {name} looks misspelt")
    table, regimes, has_slips = table.take(usable), regimes.take(usable), bool(warnings)

    pay = _pay(table, reward, declared.get(reward, ()), paying, reward_values)
    pay = pay and pay._replace(states=of_one_kind(pay.states))
    others = {name: read_domain(table, name, declared.get(name, ())) for name in graph.variables if name != reward}
    found = others if pay is None else others | {reward: pay}
    domains = {name: of_one_kind(found[name].states) if name in found else (0, 1) for name in graph.variables}
    assumed = tuple(name for name in graph.variables if name in found and not found[name].declared)
    log: Log = {}
    outcomes: Outcomes = {}
    if len(table):
        complete = _complete_rows(table, domains, notes, warnings)
        table, regimes = table.take(complete), regimes.take(complete)
        log, outcomes = encode_rows(table, regimes, domains, reward, pay.values if pay else ())
    return Trial(graph, domains, assumed, reward, pay, log, outcomes, notes, warnings, has_slips)


def _spare_columns(table: Table, variables: Sequence[str], others: Sequence[str]) -> Iterator[str]:
    claimed = {position for name in (*variables, *others) for position in table.positions(name)}
    spare = [title for position, title in enumerate(table.header) if title and position not in claimed]
    for title, name in itertools.product(spare, variables):
        if is_typo(title, name) and table.positions(name):  # a column that is missing has its own error
            advice = "Rename it, remove it, or name it in ignore= (--ignore for suggest)"
            raise table.header_error(f"unknown column {title!r} (did you mean {name!r}?). {advice}")
    for name in variables if len(table) or spare else ():
        table.column(name)
    if spare:
        count = f"{len(spare):,} column{'s' * (len(spare) > 1)}"
        yield f"left out: {count} that the graph lacks ({_listed(spare)})"


def _regimes(table: Table, graph: CausalGraph, reward: str, layout: Layout, notes: list[str]) -> Regimes:
    if layout.do is not None and layout.do_column is not None:
        raise UsageError("give either --do, for what every row set, or --do-column, but not both")
    if layout.do is not None:
        if table.positions(DO) and DO not in map(fold, [*graph.variables, *as_names(layout.ignore)]):
            raise table.header_error(f"--do is for a log with no column {DO}. Leave it out, or give --ignore {DO}")
        parts = [
            [text] if text in graph.variables else text.replace(",", "+").split("+") for text in as_names(layout.do)
        ]
        names = [
            variable_named(graph, part.strip(), "variable set") for part in itertools.chain(*parts) if part.strip()
        ]
        if reward in names:
            raise UsageError(f"the reward {reward} cannot be set in every row")
        return Regimes([graph.ordered(names)], np.zeros(len(table), np.int64))
    column = DO if layout.do_column is None else str(layout.do_column)
    check_no_variable_is(table, graph.variables, column)
    if not len(table):
        return Regimes([], np.zeros(0, np.int64))
    if layout.do_column is None and not table.positions(DO):
        raise table.header_error(
            f"the column {DO} is missing. It names the variables set in each row, as in A+B. "
            "If every row set the same ones, give --do A+B, or if the column has another name, --do-column"
        )
    numbered: dict[int, str] = {}
    regimes = read_regimes(table, graph.variables, column=column, numbered=None if column == DO else numbered)
    if numbered:
        meanings = [f"{number} is {name}" for number, name in sorted(numbered.items())]
        notes.append(f"{column} is read as the number of the column that was set: {_listed(meanings)}")
    return regimes


def _is_measurement(table: Table, name: str) -> bool:
    if not len(table) or table.column(name).categorical:
        return False
    present = ~table.missing(name)
    numbers = table.distinct_numbers(name)[table.column(name).used(present)]
    count = len(np.unique(numbers[np.isfinite(numbers)]))
    is_sparse = count > max(_FEW_NUMBERS, present.sum() / _ROWS_PER_STATE) and count == len(numbers)
    return bool(count > MAX_SEEN_STATES or is_sparse)


def _misspelt_rows(table: Table, name: str) -> Iterator[tuple[Bools, str]]:
    """Rare labels that are one slip away from a common one."""
    if not len(table) or (column := table.column(name)).categorical or len(column.cells) > _NAMED * MAX_SEEN_STATES:
        return
    texts, is_word = column.texts, np.isnan(table.distinct_numbers(name)) & ~column.gaps()
    counts: dict[str, int] = {}
    for text, rows in zip(itertools.compress(texts, is_word), np.bincount(column.codes, minlength=len(texts))[is_word]):
        counts[fold(text)] = counts.get(fold(text), 0) + int(rows)
    for label, rows in counts.items() if len(counts) <= 2 * MAX_SEEN_STATES else ():
        commoner = (other for other, many in counts.items() if many >= _COMMONER * rows > 0)
        rare_beside = (other for other in commoner if rows <= max(_RARE_ROWS, _RARE_SHARE * counts[other]))
        # One that is a slip from several others is more likely the next of a series.
        is_in_series = (
            sum(is_typo(label, other) for other in counts if counts[other] > _RARE_ROWS and other != label) > 1
        )
        if not is_in_series and (meant := next((other for other in rare_beside if is_typo(label, other)), None)):
            here = np.array([fold(text) == label for text in texts])[column.codes]
            complaint = (
                f"{column.text_at(here)!r} looks like a misspelling of {next(t for t in texts if fold(t) == meant)!r}, "
                f"and is left out. Correct it, or declare the states in the graph: '{name}: ..., ...'"
            )
            yield here, str(table.cell_error(name, here, complaint))


def _pay(table: Table, name: str, states: Sequence[str], paying: str | None, values: RewardValues | None) -> Pay | None:
    if paying is not None or values is not None:
        pay = reward_pay(table, name, states, paying, values)
        return pay._replace(values=resolve_reward(name, {name: pay.states}, pay.values)[1])
    return None if not states and is_measured(table, name) else pay_in_own_units(table, name, states)


def _complete_rows(table: Table, domains: Mapping[str, Sequence[State]], notes: list[str], warnings: list[str]) -> Any:
    gaps = {name: table.missing(name, states) for name, states in domains.items()}
    incomplete = np.any(list(gaps.values()), axis=0)
    counts = _listed([f"{gap.sum():,} in {name}" for name, gap in gaps.items() if gap.any()])
    advice = table.advice_on_marks(gaps)
    if incomplete.all():
        raise DataError(
            f"{table.name}: every row has a blank ({counts}). Fill them in, or mark a variable [latent]{advice}"
        )
    if incomplete.any():
        first = table.rows[int(incomplete.argmax())]
        notes.append(f"left out: {_rows(incomplete)} with blanks ({counts}; the first is row {first}){advice}")
    if incomplete.mean() > _MANY_BLANKS:
        warnings.append(
            f"{math.floor(100 * incomplete.mean())}% of the rows have blanks. Leaving them out biases the estimates, "
            f"unless they are blank by pure chance. To keep them, mark the variable [latent] in the graph{advice}"
        )
    return ~incomplete


def _rows(mask: Bools) -> str:
    return f"{mask.sum():,} row{'s' * (int(mask.sum()) != 1)}"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
