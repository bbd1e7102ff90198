"""A pilot study's table and costs, as numbers."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Bools, Floats, real_number
from causal_gym.errors import DataError, UsageError, unknown
from causal_gym.tables.reader import read_table
from causal_gym.tables.states import check_spellings, encode_states, find_state, natural_order, number_of
from causal_gym.tables.table import TRUTH, Table, fold

MAX_CATEGORIES = 50
MAX_MEDIATOR_VALUES = 20


class Variable(NamedTuple):
    """`values` holds numbers or, if there are `categories`, positions among them. Missing cells are NaN."""

    values: Floats
    categories: tuple[str, ...] = ()

    @property
    def is_finite(self) -> bool:
        return bool(self.categories) or len(np.unique(self.values)) <= MAX_MEDIATOR_VALUES


def read_variable(table: Table, name: str, states: Sequence[str] = ()) -> Variable:
    """Categories if the graph declares `states`, the column is a categorical or most cells are text; else numbers."""
    column, missing = table.column(name), table.missing(name, states)
    if not states and not column.categorical and _is_mostly_numbers(table, name, ~missing):
        try:
            return Variable(table.numbers(name))
        except DataError as error:
            raise DataError(f"{error}. If these are categories, declare them in the graph: '{name}: a, b, c'") from None
    texts = column.texts
    # A categorical's unused levels are left out: no row could fit them.
    seen = {fold(texts[code]) for code in column.used(~missing)}
    if len(seen) > MAX_CATEGORIES:
        cause = "it is a categorical" if column.categorical else f"{column.text_at(~missing)[:40]!r} is not a number"
        raise table.cell_error(name, ~missing, f"{cause}, and {len(seen):,} categories are more than {MAX_CATEGORIES}")
    categories = tuple(states or sorted(seen, key=natural_order if column.categorical else None))
    return Variable(np.where(missing, np.nan, encode_states(table, name, categories, ~missing)), categories)


def _is_mostly_numbers(table: Table, name: str, rows: Bools) -> bool:
    is_number = np.isfinite(table.distinct_numbers(name))[table.column(name).codes[rows]]
    return bool(is_number.sum() * 2 >= len(is_number))


def read_treatment(table: Table, name: str, states: Sequence[str], treated: str | None, control: Any = None) -> Floats:
    """1 for the treated, 0 for the controls, and NaN for any other row.

    They go by `treated` and `control`, by words such as yes, or with the last declared state as the treated.
    """
    values, categories = read_variable(table, name, states)
    if not categories:
        check_spellings(table, name)
    present = ~np.isnan(values)
    levels, counts = np.unique(values[present], return_counts=True)
    labels = [categories[int(level)] if categories else f"{level:.15g}" for level in levels]
    truths = np.array([TRUTH.get(fold(label), number_of(label)) for label in labels])

    def groups(is_treated: Bools, is_control: Bools) -> Floats:
        return np.select([np.isin(values, levels[is_treated]), np.isin(values, levels[is_control])], [1.0, 0.0], np.nan)

    def named(label: Any) -> Bools:
        if (position := find_state(label, labels)) is None:
            raise DataError(f"{table.name}, column {name}: {unknown('value', label, labels)}")
        is_named: Bools = np.arange(len(levels)) == position
        return is_named

    if treated is None and control is None and set(truths) == {0, 1}:
        return groups(truths == 1, truths == 0)
    if len(levels) < 2:
        raise DataError(f"{table.name}, column {name}: the treatment never varies")
    if len(levels) > 2 and (treated is None or control is None):
        rarest = int(counts.argmin())
        complaint = (
            f"the treatment must be binary, but {labels[rarest]!r} is one of {len(levels)} values. "
            f"Name the two to compare, as in --treatment '{name}={labels[-1]}' --control '{labels[0]}'"
        )
        raise table.cell_error(name, values == levels[rarest], complaint)
    if control is not None:
        is_treated = ~named(control) if treated is None else named(treated)
        if (is_treated & named(control)).any():
            raise UsageError(f"the treated value and the control are both {control!r}")
        return groups(is_treated, named(control))
    if treated is None and states:
        treated = labels[1]
        warnings.warn(
            f"the effect is that of {name}={treated} against {labels[0]}, because {treated} is declared last. "
            f"Give the treatment as '{name}=...' to choose",
            stacklevel=3,
        )
    if treated is None or find_state(treated, labels) is None:
        raise DataError(
            f"{table.name}, column {name}: say which of {labels[0]!r} and {labels[1]!r} is the treated one, "
            f"by giving the treatment as '{name}={labels[1]}'"
        )
    return groups(named(treated), ~named(treated))


def read_clusters(table: Table, name: str) -> Floats:
    """A number for each cluster, and NaN where the cell is missing. Cells are labels, so 1.1 is not 1.10."""
    column = table.column(name)
    labels = [re.sub(r"^(\d+)\.0+$", r"\1", fold(text)) for text in column.texts]
    return np.where(table.missing(name), np.nan, np.unique(labels, return_inverse=True)[1][column.codes])


def read_outcome(table: Table, name: str) -> Floats:
    column = table.column(name)
    truths: Floats = np.array([TRUTH.get(fold(str(cell)), np.nan) for cell in column.cells])[column.codes]
    if (np.isfinite(truths) | table.missing(name)).all():
        return truths
    try:
        return table.numbers(name)
    except DataError as error:
        raise DataError(f"{error}. An outcome is a number, or yes and no") from None


def read_costs(source: Any, variables: Sequence[str] = ()) -> tuple[str, dict[str, float]]:
    """The source's name and each variable's cost, from a mapping or a table of `variable` and `cost`."""
    if isinstance(source, Mapping):
        return "the costs", {str(name): real_number(f"the cost of {name}", cost, 0) for name, cost in source.items()}
    table = read_table(source, ["variable", "cost"], {"variable": variables})
    for note in table.notes:
        warnings.warn(f"{table.name}: {note}", stacklevel=4)
    names, prices, costs = table.column("variable"), table.numbers("cost"), {}
    texts = names.texts
    for row, (code, price) in enumerate(zip(names.codes, prices)):
        here = np.arange(len(table)) == row
        if not texts[code] or texts[code] in costs:
            raise table.cell_error("variable", here, f"{texts[code]} is listed twice" if texts[code] else "it is blank")
        if not price >= 0:
            raise table.cell_error("cost", here, f"{texts[code]} needs a cost of 0 or more")
        costs[texts[code]] = float(price)
    return table.name, costs
