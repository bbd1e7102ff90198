"""Experiment logs: a column for each variable, and a column `do` that names the variables set in each row."""

import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Bools, Ints, Log, Outcomes
from causal_gym.errors import unknown
from causal_gym.models import Problem
from causal_gym.models.discrete.problem import State
from causal_gym.tables.marks import is_spreadsheet_error, missing_cells
from causal_gym.tables.reader import read_table
from causal_gym.tables.states import encode_states, find_state, number_of, plain_state, shown_states
from causal_gym.tables.table import Table, fold, loose

DO = "do"
_ROW_NAMES = re.compile(r"|rownames|unnamed: 0")
_ANSWERS = (("no", "yes"), ("n", "y"), ("false", "true"))


class Domain(NamedTuple):
    """A variable's states, and whether the user `declared` them all, and `ordered` them."""

    states: tuple[State, ...]
    declared: bool = False
    ordered: bool = False


class Regimes(NamedTuple):
    """What each row set: a position in `targets`, which holds sets of variables."""

    targets: list[tuple[str, ...]]
    codes: Ints

    def rows_that_set(self, name: str) -> Bools:
        return np.array([name in targets for targets in self.targets], bool)[self.codes]

    def take(self, rows: Bools) -> "Regimes":
        return Regimes(self.targets, self.codes[rows])

    def groups(self) -> Iterator[tuple[tuple[str, ...], Ints]]:
        """Each set that has rows, with their positions."""
        ends = np.bincount(self.codes, minlength=len(self.targets)).cumsum()
        for targets, rows in zip(self.targets, np.split(np.argsort(self.codes, kind="stable"), ends[:-1])):
            if len(rows):
                yield targets, rows


def check_columns(table: Table, variables: Sequence[str], ignore: Collection[str] | None = None) -> None:
    """A column that belongs to no variable is more often a misspelling than a note.

    It must be named in `ignore`, which is None if the caller has no such argument.
    """
    advice = "Rename it or remove it" if ignore is None else "Rename it, remove it, or name it in ignore="
    known = {position for name in (*variables, DO, *(ignore or ())) for position in table.positions(name)}
    for position, title in enumerate(table.header):
        if title and position not in known:
            complaint = unknown("column", title, [*variables, DO])
            raise table.header_error(f"{complaint}. {advice}")
    check_no_variable_is(table, variables, DO)


def check_no_variable_is(table: Table, variables: Sequence[str], do_column: str) -> None:
    if fold(do_column) in map(fold, variables):
        raise table.header_error(
            f"a variable cannot be called {do_column!r}: that column names what was set. "
            f"If every row set that variable, give --do {do_column}"
        )


def read_domain(table: Table, name: str, declared: Sequence[str] = (), *, amounts: bool = False) -> Domain:
    """The states that the graph has `declared`, or a categorical's levels, or else those that the log suggests."""
    if declared:
        return Domain(tuple(map(plain_state, declared)), declared=True, ordered=True)
    if not len(table) and not table.positions(name):
        return Domain((0, 1))
    column, states = table.column(name), shown_states(table, name, amounts=amounts)
    # A single level is what astype("category") makes of a log that has shown one state so far.
    if column.categorical and len(states) > 1:
        return Domain(states, declared=True, ordered=column.ordered)
    return Domain(with_opposite(states))


def with_opposite(states: tuple[State, ...]) -> tuple[State, ...]:
    """A lone 0, no or False implies the other answer, spelt likewise. With no states at all, 0 and 1."""
    if len(states) != 1:
        return states or (0, 1)
    (state,) = states
    if isinstance(state, bool):
        return (False, True)
    if not isinstance(state, str):
        return (0, 1) if state in (0, 1) else states
    spell = str.upper if state.isupper() else str.title if state.istitle() else str.lower
    for answers in _ANSWERS:
        if fold(state) in answers:
            return tuple(state if answer == fold(state) else spell(answer) for answer in answers)
    return states


def warn_of_notes(table: Table, stacklevel: int) -> None:
    for note in table.notes:
        warnings.warn(f"{table.name}: {note}", stacklevel=stacklevel + 1)


def encode_log(
    table: Table, domains: Mapping[str, Sequence[State]], reward: str, pays: Sequence[float], *, may_set_reward: bool
) -> tuple[Log, Outcomes]:
    """A log with no blanks. Without a `do` column, every row is a plain observation."""
    if not len(table):
        return {}, {}
    plain = Regimes([()], np.zeros(len(table), np.int64))
    regimes = read_regimes(table, list(domains), None if may_set_reward else reward) if table.positions(DO) else plain
    for name, states in domains.items():
        if (missing := table.missing(name, states)).any():
            was_set = regimes.rows_that_set(name)[missing.argmax()]
            complaint = f"{DO} says that {name} was set, but it has no value" if was_set else "the cell is missing"
            if text := table.column(name).text_at(missing):
                complaint += f" (it holds {text})"
            advice = f"Fill it in, or remove the row{table.advice_on_marks({name: missing}) * bool(text)}"
            raise table.cell_error(name, missing, f"{complaint}. {advice}")
    return encode_rows(table, regimes, domains, reward, pays)


def encode_rows(
    table: Table, regimes: Regimes, domains: Mapping[str, Sequence[State]], reward: str, pays: Sequence[float]
) -> tuple[Log, Outcomes]:
    """`pays` has a value for each of the reward's states. With none the reward is numeric, and its column holds 0."""
    values = np.zeros((len(table), len(domains)), np.int16)
    for position, (name, states) in enumerate(domains.items()):
        if name != reward or len(pays):
            values[:, position] = encode_states(table, name, states, np.ones(len(table), bool))
    paid = np.array(pays, float)[values[:, list(domains).index(reward)]] if len(pays) else table.numbers(reward)
    groups = dict(regimes.groups())
    return {key: values[rows] for key, rows in groups.items()}, {key: paid[rows] for key, rows in groups.items()}


def read_regimes(
    table: Table,
    variables: Sequence[str],
    reward: str | None = None,
    *,
    column: str = DO,
    numbered: dict[int, str] | None = None,
) -> Regimes:
    """With `numbered`, a cell may hold the number of a column, or 0 for none. Those that do are recorded there."""
    cells = table.column(column)
    texts = cells.texts
    # A failed formula does not say that nothing was set.
    spared = {fold(text) for text in (*variables, *filter(is_spreadsheet_error, texts))}
    blank = [is_missing and fold(text) not in spared for text, is_missing in zip(texts, missing_cells(texts))]
    spelling = {form(name): name for form in (loose, fold, str) for name in variables}
    sets: dict[tuple[str, ...], int] = {}
    codes = np.zeros(len(texts), np.int64)
    for code in cells.used(np.ones(len(table), bool)):
        text, names = "" if blank[code] else texts[code], set()
        for part in filter(None, map(str.strip, [text] if fold(text) in spelling else text.split("+"))):
            name = spelling.get(part) or spelling.get(fold(part)) or spelling.get(loose(part))
            if name is None and (position := find_state(part, variables)) is not None:
                name = variables[position]  # pandas turns the name 2 into 2.0 in a column with blanks
            if name is None and numbered is not None and (number := number_of(part)).is_integer():
                if number == 0:
                    continue
                name = numbered[int(number)] = _numbered(table, int(number), variables, column, cells.codes == code)
            if name is None or name == reward:
                complaint = f"{unknown('variable', part, variables)}. List the variables that were set, as in A+B"
                here = cells.codes == code
                raise table.cell_error(column, here, f"the reward {reward} cannot be set" if name else complaint)
            names.add(name)
        codes[code] = sets.setdefault(tuple(name for name in variables if name in names), len(sets))
    return Regimes(list(sets), codes[cells.codes])


def _numbered(table: Table, number: int, variables: Sequence[str], column: str, rows: Bools) -> str:
    """Columns count from 1, without those of row names, which R and pandas write first."""
    titled = [position for position, title in enumerate(table.header) if not _ROW_NAMES.fullmatch(fold(title))]
    if not 1 <= number <= len(titled):
        raise table.cell_error(column, rows, f"there is no column {number}: the log has {len(titled)}")
    for name in variables:
        if titled[number - 1] in table.positions(name):
            return name
    title = table.header[titled[number - 1]]
    raise table.cell_error(column, rows, f"it set column {number}, {title}, which the graph lacks. Add it there")


def read_log(source: Any, problem: Problem) -> tuple[Log, Outcomes]:
    """A file or a data frame with exactly the problem's variables, and perhaps `do`."""
    table = read_table(source, [*problem.variables, DO], problem.domains)
    check_columns(table, problem.variables)
    warn_of_notes(table, stacklevel=3)
    return encode_log(table, problem.domains, problem.reward, problem.reward_values, may_set_reward=False)
