"""Experiment logs: a column for each variable, and a column `do` that names the variables set in each row."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from causal_gym.errors import unknown
from causal_gym.models.problem import State
from causal_gym.tables.table import Table, fold, is_spreadsheet_error

DO = "do"
MAX_SEEN_STATES = 50

# For each set of variables that was intervened on, its rows: each variable's position in its domain.
Log = dict[tuple[str, ...], Any]


def check_columns(table: Table, variables: Sequence[str], ignore: Collection[str] = ()) -> None:
    """A column that belongs to no variable is more often a misspelling than a note, so it must be named."""
    known = set(map(fold, [*variables, DO, *ignore, ""]))
    for title in table.header:
        if fold(title) not in known:
            complaint = unknown("column", title, [*variables, DO])
            raise table.header_error(f"{complaint}. Rename it, remove it, or pass it to suggest's --ignore")
    if DO in map(fold, variables):
        raise table.header_error(f"a variable cannot be called {DO!r}: that column names what was set")


def seen_states(table: Table, name: str) -> tuple[State, ...]:
    """The states that the log shows, in order; or 0 and 1 if it shows no others."""
    if not len(table):
        return (0, 1)
    column, present = table.column(name), ~table.missing(name)
    used = np.flatnonzero(np.bincount(column.codes[present]))
    numbers, texts = table.distinct_numbers(name), column.texts
    spellings: dict[tuple[bool, Any], State] = {}
    for code in sorted(used, key=texts.__getitem__):
        if np.isnan(number := float(numbers[code])):
            spellings[True, fold(texts[code])] = texts[code]
        else:
            spellings[False, number] = int(number) if number.is_integer() else repr(number)
    states = tuple(spellings[key] for key in sorted(spellings))
    if len(states) > MAX_SEEN_STATES:
        complaint = f"it has {len(states):,} values, and the limit is {MAX_SEEN_STATES}. Group them into a few states"
        raise table.cell_error(name, column.codes == used[MAX_SEEN_STATES], complaint)
    return (0, 1) if set(states) <= {0, 1} else states


def encode_log(table: Table, domains: Mapping[str, Sequence[State]], reward: str) -> Log:
    """Without a `do` column, every row is a plain observation."""
    if not len(table):
        return {}
    groups = _rows_by_targets(table, list(domains), reward) if table.positions(DO) else {(): np.arange(len(table))}
    values = np.empty((len(table), len(domains)), np.int16)
    for position, (name, states) in enumerate(domains.items()):
        if (missing := table.missing(name, states)).any():
            was_set = any(name in targets and missing.argmax() in rows for targets, rows in groups.items())
            complaint = f"{DO} says that {name} was set, but it has no value" if was_set else "the cell is missing"
            column = table.column(name)
            if text := column.texts[column.codes[missing.argmax()]]:
                complaint += f" (it holds {text})"
            raise table.cell_error(name, missing, f"{complaint}. Fill it in, or remove the row")
        values[:, position] = table.states(name, states, ~missing)
    return {targets: values[rows] for targets, rows in groups.items()}


def _rows_by_targets(table: Table, variables: Sequence[str], reward: str) -> dict[tuple[str, ...], Any]:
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
            if name is None or name == reward:
                complaint = f"{unknown('variable', part, variables)}. List the variables that were set, as in A+B"
                here = column.codes == column.codes[rows[0]]
                raise table.cell_error(DO, here, f"the reward {reward} cannot be set" if name else complaint)
            names.add(name)
        groups.setdefault(tuple(name for name in variables if name in names), []).append(rows)
    return {targets: np.sort(np.concatenate(rows)) for targets, rows in groups.items()}
