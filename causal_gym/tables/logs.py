"""Experiment logs: a column for each variable, and a column `do` that names the variables set in each row."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Log
from causal_gym.errors import unknown
from causal_gym.models import Problem
from causal_gym.models.discrete.problem import State
from causal_gym.tables.reader import read_table
from causal_gym.tables.states import encode_states, find_state, plain_state, shown_states
from causal_gym.tables.table import Table, fold, is_spreadsheet_error

DO = "do"
_ANSWERS = (("no", "yes"), ("n", "y"), ("false", "true"))


class Domain(NamedTuple):
    """A variable's states, and whether the user `declared` them all, and `ordered` them."""

    states: tuple[State, ...]
    declared: bool = False
    ordered: bool = False


def check_columns(table: Table, variables: Sequence[str], ignore: Collection[str] = ()) -> None:
    """A column that belongs to no variable is more often a misspelling than a note, so it must be named."""
    known = set(map(fold, [*variables, DO, *ignore, ""]))
    for title in table.header:
        if fold(title) not in known:
            complaint = unknown("column", title, [*variables, DO])
            raise table.header_error(f"{complaint}. Rename it, remove it, or name it in ignore= (--ignore for suggest)")
    if DO in map(fold, variables):
        raise table.header_error(f"a variable cannot be called {DO!r}: that column names what was set")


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
    if isinstance(state, int):
        return (0, 1) if state in (0, 1) else states
    spell = str.upper if state.isupper() else str.title if state.istitle() else str.lower
    for answers in _ANSWERS:
        if fold(state) in answers:
            return tuple(state if answer == fold(state) else spell(answer) for answer in answers)
    return states


def encode_log(table: Table, domains: Mapping[str, Sequence[State]], reward: str | None = None) -> Log:
    """Without a `do` column, every row is a plain observation. No row may set `reward`."""
    if not len(table):
        return {}
    groups = _rows_by_targets(table, list(domains), reward) if table.positions(DO) else {(): np.arange(len(table))}
    values = np.empty((len(table), len(domains)), np.int16)
    for position, (name, states) in enumerate(domains.items()):
        if (missing := table.missing(name, states)).any():
            was_set = any(name in targets and missing.argmax() in rows for targets, rows in groups.items())
            complaint = f"{DO} says that {name} was set, but it has no value" if was_set else "the cell is missing"
            if text := table.column(name).text_at(missing):
                complaint += f" (it holds {text})"
            raise table.cell_error(name, missing, f"{complaint}. Fill it in, or remove the row")
        values[:, position] = encode_states(table, name, states, ~missing)
    return {targets: values[rows] for targets, rows in groups.items()}


def _rows_by_targets(table: Table, variables: Sequence[str], reward: str | None) -> dict[tuple[str, ...], Any]:
    column = table.column(DO)
    texts = column.texts
    # A failed formula does not say that nothing was set.
    blank = table.missing(DO, [*variables, *filter(is_spreadsheet_error, texts)])
    spelling = {fold(name): name for name in variables} | {name: name for name in variables}
    order = np.argsort(column.codes, kind="stable")
    groups: dict[tuple[str, ...], list[Any]] = {}
    for rows in np.split(order, np.flatnonzero(np.diff(column.codes[order])) + 1):
        text, names = "" if blank[rows[0]] else texts[column.codes[rows[0]]], set()
        for part in filter(None, map(str.strip, [text] if fold(text) in spelling else text.split("+"))):
            name = spelling.get(part, spelling.get(fold(part)))
            if name is None and (position := find_state(part, variables)) is not None:
                name = variables[position]  # pandas turns the name 2 into 2.0 in a column with blanks
            if name is None or name == reward:
                complaint = f"{unknown('variable', part, variables)}. List the variables that were set, as in A+B"
                here = column.codes == column.codes[rows[0]]
                raise table.cell_error(DO, here, f"the reward {reward} cannot be set" if name else complaint)
            names.add(name)
        groups.setdefault(tuple(name for name in variables if name in names), []).append(rows)
    return {targets: np.sort(np.concatenate(rows)) for targets, rows in groups.items()}


def read_log(source: Any, problem: Problem) -> Log:
    """A file or a data frame with exactly the problem's variables, and perhaps `do`."""
    table = read_table(source, [*problem.variables, DO])
    check_columns(table, problem.variables)
    return encode_log(table, problem.domains, problem.reward)
