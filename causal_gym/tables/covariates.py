"""What was fixed before the intervention and can affect the reward: blocks, days and baseline measurements."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats
from causal_gym.errors import LimitError
from causal_gym.graphs import CausalGraph
from causal_gym.tables.column import Column
from causal_gym.tables.marks import NO_DOSE
from causal_gym.tables.states import MAX_SEEN_STATES
from causal_gym.tables.words import fold

MAX_BLOCKS = 2000  # of all covariates together
_FEW_NUMBERS, _ROWS_PER_STATE = 5, 3  # more numbers than the first are states only with the second's rows for each
_NUMBERS_PER_WORD = 5  # decimals that outnumber a remark such as "< limit" so far are still measurements
_REPEATED = 0.8  # of the rows, that share their number with another
_TAILS = 3  # numbers that occur once, from which whole numbers are ages or the like, unless they count from 0 or 1


class Covariate(NamedTuple):
    """One that `is_block` has categories, and any other is a number. One that `is_hidden` has no states."""

    name: str
    is_block: bool
    is_hidden: bool


def is_measurement(column: Column) -> bool:
    """Whether a variable has too many distinct numbers for them to be its states."""
    if column.categorical:
        return False
    count, present = len(column.distinct_numbers), ~column.missing()
    words = len(column.used(present)) - count
    is_numeric = not words or (not is_whole(column) and count >= _NUMBERS_PER_WORD * words)
    is_sparse = count > max(_FEW_NUMBERS, present.sum() / _ROWS_PER_STATE) and is_numeric
    return bool(count > MAX_SEEN_STATES or is_sparse)


def has_many_values(column: Column) -> bool:
    """The same for labels of any kind, such as names."""
    present = ~column.missing(NO_DOSE)
    return len(column.used(present)) > min(max(_FEW_NUMBERS, present.sum() / _ROWS_PER_STATE), MAX_SEEN_STATES)


def is_whole(column: Column) -> bool:
    return not (column.distinct_numbers % 1).any()


def earlier_causes(graph: CausalGraph, reward: str, settable: Collection[str]) -> tuple[str, ...]:
    """The causes of the reward that descend from nothing that can be set."""
    return graph.ordered(graph.ancestors([reward]) - graph.descendants(settable) - {reward})


def as_covariate(column: Column, *, is_declared: bool, was_hidden: bool) -> Covariate:
    if is_declared:
        return Covariate(column.name, is_block=True, is_hidden=False)
    if not column.categorical and column.kind == "numbers" and not _are_labels(column):
        return Covariate(column.name, is_block=False, is_hidden=True)
    has_many = len(column.used(~column.missing(NO_DOSE))) > MAX_SEEN_STATES
    return Covariate(column.name, is_block=True, is_hidden=was_hidden or has_many)


def covariate_values(column: Column, covariate: Covariate) -> Floats:
    """For a hidden one: its numbers, or the positions of its categories. A pending row may have a blank."""
    if not covariate.is_block:
        return column.numbers()
    numbers = column.cell_numbers.tolist()
    labels = [fold(text) if np.isnan(number) else repr(number) for text, number in zip(column.cells.texts, numbers)]
    positions = np.unique(labels, return_inverse=True)[1][column.codes]
    return np.unique(np.where(column.missing(NO_DOSE), -1, positions), return_inverse=True)[1].astype(float)


def check_blocks(covariates: Sequence[Covariate], values: Floats) -> None:
    counts = {each.name: len(np.unique(column)) for each, column in zip(covariates, values.T) if each.is_block}
    if sum(counts.values()) > MAX_BLOCKS:
        most = max(counts, key=counts.__getitem__)
        raise LimitError(
            f"the covariates have {sum(counts.values()):,} categories, and the limit is {MAX_BLOCKS:,}. Group those "
            f"of {most}, or mark it [latent] in the graph if the treatments were randomised without regard to it"
        )


def _are_labels(column: Column) -> bool:
    """Whether its numbers repeat as those of blocks do."""
    rows = np.bincount(column.codes[~column.missing()])
    if rows[rows > 1].sum() < _REPEATED * rows.sum():
        return False
    if not np.isfinite(column.cell_numbers[np.flatnonzero(rows)]).all():
        return not is_measurement(column)  # among measurements, a word is a mistake
    if not is_whole(column) or len(column.distinct_numbers) > MAX_BLOCKS:
        return not is_measurement(column)
    return bool((rows == 1).sum() < _TAILS or column.distinct_numbers.min() in (0, 1))
