"""A log's rows as positions among the states of its variables, and what each row paid."""

from collections.abc import Mapping, Sequence

import numpy as np

from causal_gym._common import Floats, Log, Outcomes
from causal_gym.errors import unknown
from causal_gym.models import Problem
from causal_gym.models.discrete.problem import State
from causal_gym.models.linear.problem import LARGEST
from causal_gym.tables.reader import TableSource, read_table, warn_of_notes
from causal_gym.tables.regimes import DO, Regimes, check_no_variable_is, read_regimes
from causal_gym.tables.states import encode_states
from causal_gym.tables.table import Table

Domains = Mapping[str, Sequence[State]]


def read_log(source: TableSource, problem: Problem) -> tuple[Log, Outcomes]:
    """A file or a data frame with exactly the problem's variables, and perhaps `do`."""
    table = read_table(source, [*problem.variables, DO], problem.domains)
    check_columns(table, problem.variables)
    warn_of_notes(table, stacklevel=3)
    regimes = regimes_of_full_log(table, problem.domains, problem.reward)
    return encode_rows(table, regimes, problem.domains, problem.reward, problem.reward_values)


def check_columns(table: Table, variables: Sequence[str], ignore: Sequence[str] | None = None) -> None:
    """A column that belongs to no variable is more often a misspelling than a note.

    It must be named in `ignore`, which is None if the caller has no such argument.
    """
    if spare := table.spare_titles([*variables, DO, *(ignore or ())]):
        advice = "Rename it or remove it" if ignore is None else "Rename it, remove it, or name it in ignore="
        raise table.origin.header_error(f"{unknown('column', spare[0], [*variables, DO])}. {advice}")
    check_no_variable_is(table, variables, DO)


def regimes_of_full_log(table: Table, domains: Domains, reward: str | None = None) -> Regimes:
    """No row may have a blank, or set `reward`. Without a `do` column, every row is a plain observation."""
    regimes = Regimes([()], np.zeros(len(table), np.int64))
    if not len(table):
        return regimes
    if table.positions(DO):
        regimes = read_regimes(table, table.column(DO), list(domains), reward)[0]
    for name, states in domains.items():
        column = table.column(name)
        if (missing := column.missing(states)).any():
            was_set = regimes.rows_that_set(name)[missing.argmax()]
            complaint = f"{DO} says that {name} was set, but it has no value" if was_set else "the cell is missing"
            advice = "Fill it in, or remove the row"
            if text := column.text_at(missing):
                complaint += f" (it holds {text})"
                advice += column.advice_on_marks(missing)
            raise column.error(missing, f"{complaint}. {advice}")
    return regimes


def encode_rows(
    table: Table, regimes: Regimes, domains: Domains, reward: str, pays: Sequence[float]
) -> tuple[Log, Outcomes]:
    """`pays` has a value for each of the reward's states. With none the reward is numeric, and its column holds 0."""
    if not len(table):
        return {}, {}
    values = np.zeros((len(table), len(domains)), np.int16)
    for position, (name, states) in enumerate(domains.items()):
        if name != reward or pays:
            values[:, position] = encode_states(table.column(name), states, np.ones(len(table), bool))
    paid = np.array(pays, float)[values[:, list(domains).index(reward)]] if pays else table.column(reward).numbers()
    groups = dict(regimes.groups())
    return {key: values[rows] for key, rows in groups.items()}, {key: paid[rows] for key, rows in groups.items()}


def read_numbers(source: TableSource, variables: Sequence[str], reward: str) -> dict[tuple[str, ...], Floats]:
    """The same for variables that are all numbers: for each set that was set, a row of their values."""
    table = read_table(source, [*variables, DO], {})
    check_columns(table, variables)
    warn_of_notes(table, stacklevel=3)
    regimes = regimes_of_full_log(table, dict.fromkeys(variables, ()), reward)
    if not len(table):
        return {}
    values = np.column_stack([table.column(name).numbers() for name in variables])
    for name, is_huge in zip(variables, np.abs(values.T) > LARGEST):
        if is_huge.any():
            raise table.column(name).error(is_huge, f"the number is past the limit of {LARGEST:g}")
    return {targets: values[rows] for targets, rows in regimes.groups()}
