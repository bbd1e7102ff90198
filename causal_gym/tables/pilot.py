"""A pilot study's table and costs, as numbers."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from causal_gym._common import Bools, Floats, real_number
from causal_gym.errors import DataError, UsageError, unknown
from causal_gym.tables.column import Column
from causal_gym.tables.marks import NO_DOSE
from causal_gym.tables.reader import TableSource, read_table, warn_of_notes
from causal_gym.tables.states import check_spellings, encode_states, find_state, natural_order, number_of
from causal_gym.tables.words import TRUTH, fold

MAX_CATEGORIES = 50
MAX_MEDIATOR_VALUES = 20
_FEW_DOSES = 5


class Variable(NamedTuple):
    """`values` holds numbers or, if there are `categories`, positions among them. Missing cells are NaN."""

    values: Floats
    categories: tuple[str, ...] = ()

    @property
    def is_finite(self) -> bool:
        return bool(self.categories) or len(np.unique(self.values)) <= MAX_MEDIATOR_VALUES


def read_variable(column: Column, states: Sequence[str] = ()) -> Variable:
    """Categories if the graph declares `states`, the column is a categorical or most cells are text; else numbers."""
    name, missing = column.name, column.missing(states)
    is_dose = not states and (missing & ~column.missing(NO_DOSE)).any() and len(column.distinct_numbers) <= _FEW_DOSES
    if is_dose:
        missing = column.missing(NO_DOSE)
    elif not states and not column.categorical and column.kind != "words":
        try:
            return Variable(column.numbers())
        except DataError as error:
            raise DataError(f"{error}. If these are categories, declare them in the graph: '{name}: a, b, c'") from None
    # A categorical's unused levels are left out: no row could fit them.
    seen = {fold(column.cells.texts[code]) for code in column.used(~missing)}
    if len(seen) > MAX_CATEGORIES:
        cause = "it is a categorical" if column.categorical else f"{column.text_at(~missing)[:40]!r} is not a number"
        raise column.error(~missing, f"{cause}, and {len(seen):,} categories are more than {MAX_CATEGORIES}")
    categories = tuple(states or sorted(seen, key=natural_order if column.categorical else None))
    return Variable(np.where(missing, np.nan, encode_states(column, categories, ~missing)), categories)


def read_treatment(column: Column, states: Sequence[str], treated: str | None, control: object = None) -> Floats:
    """1 for the treated, 0 for the controls, and NaN for any other row.

    They go by `treated` and `control`, by words such as yes, or with the last declared state as the treated.
    """
    name, place = column.name, f"{column.origin.name}, column {column.name}"
    values, categories = read_variable(column, states)
    if not categories:
        check_spellings(column)
    present = ~np.isnan(values)
    levels, counts = np.unique(values[present], return_counts=True)
    labels = [categories[int(level)] if categories else f"{level:.15g}" for level in levels]
    truths = np.array([TRUTH.get(fold(label), number_of(label)) for label in labels])

    def groups(is_treated: Bools, is_control: Bools) -> Floats:
        return np.select([np.isin(values, levels[is_treated]), np.isin(values, levels[is_control])], [1.0, 0.0], np.nan)

    def named(label: object) -> Bools:
        if (position := find_state(label, labels)) is None:
            raise DataError(f"{place}: {unknown('value', label, labels)}")
        is_named: Bools = np.arange(len(levels)) == position
        return is_named

    if treated is None and control is None and set(truths) == {0, 1}:
        return groups(truths == 1, truths == 0)
    if len(levels) < 2:
        raise DataError(f"{place}: the treatment never varies")
    if len(levels) > 2 and (treated is None or control is None):
        rarest = int(counts.argmin())
        complaint = (
            f"the treatment must be binary, but {labels[rarest]!r} is one of {len(levels)} values. "
            f"Name the two to compare, as in --treatment '{name}={labels[-1]}' --control '{labels[0]}'"
        )
        raise column.error(values == levels[rarest], complaint)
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
            f"{place}: say which of {labels[0]!r} and {labels[1]!r} is the treated one, "
            f"by giving the treatment as '{name}={labels[1]}'"
        )
    return groups(named(treated), ~named(treated))


def read_clusters(column: Column) -> Floats:
    """A number for each cluster, and NaN where the cell is missing. Cells are labels, so 1.1 is not 1.10."""
    labels = [re.sub(r"^(\d+)\.0+$", r"\1", fold(text)) for text in column.cells.texts]
    return np.where(column.missing(), np.nan, np.unique(labels, return_inverse=True)[1][column.codes])


def read_outcome(column: Column) -> Floats:
    truths: Floats = np.array([TRUTH.get(fold(str(cell)), np.nan) for cell in column.cells])[column.codes]
    if (np.isfinite(truths) | column.missing()).all():
        return truths
    try:
        return column.numbers()
    except DataError as error:
        raise DataError(f"{error}. An outcome is a number, or yes and no") from None


def read_costs(
    source: TableSource | Mapping[str, float], variables: Sequence[str] = ()
) -> tuple[str, dict[str, float]]:
    """The source's name and each variable's cost, from a mapping or a table of `variable` and `cost`."""
    if isinstance(source, Mapping):
        return "the costs", {str(name): real_number(f"the cost of {name}", cost, 0) for name, cost in source.items()}
    table = read_table(source, ["variable", "cost"], {"variable": variables})
    warn_of_notes(table, stacklevel=4)
    names, prices = table.column("variable"), table.column("cost")
    costs: dict[str, float] = {}
    for row, (code, price) in enumerate(zip(names.codes.tolist(), prices.numbers())):
        name, here = names.cells.texts[code], np.arange(len(table)) == row
        if not name or name in costs:
            raise names.error(here, f"{name} is listed twice" if name else "it is blank")
        if not price >= 0:
            raise prices.error(here, f"{name} needs a cost of 0 or more")
        costs[name] = float(price)
    return table.name, costs
