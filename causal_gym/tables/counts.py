"""Rows that stand for many: a column of counts, or a reward that counts successes out of a total."""

import numpy as np

from causal_gym._common import Bools, Floats
from causal_gym.errors import DataError, LimitError
from causal_gym.tables.column import Column

MAX_COUNT = 10**12  # in all


def read_counts(column: Column, needed: Bools) -> Floats:
    """A whole number for each row. One that is not `needed` may be blank, and then counts once."""
    counts = column.numbers()
    if (is_blank := np.isnan(counts) & needed).any():
        raise column.error(is_blank, "the count is missing. Fill it in, or remove the row")
    counts = np.where(np.isnan(counts), 1, counts)
    if (is_negative := counts < 0).any():
        raise column.error(is_negative, f"the count {column.text_at(is_negative)} is negative")
    if (is_broken := counts % 1 > 0).any():
        complaint = f"the count {column.text_at(is_broken)} is not a whole number"
        raise column.error(is_broken, f"{complaint}. Give counts, and not rates or weights")
    return counts


def read_successes(column: Column, totals: Column) -> tuple[Floats, Floats]:
    """Each row's successes, or NaN if they are still to come, and what they are out of."""
    has_result = ~column.missing()
    successes = np.where(has_result, read_counts(column, has_result), np.nan)
    out_of = read_counts(totals, has_result)
    if (is_past := successes > out_of).any():
        complaint = f"the count {column.text_at(is_past)} is more than its total, {totals.text_at(is_past)}"
        raise column.error(is_past, f"{complaint} in {totals.name}")
    return successes, out_of


def check_total(weights: Floats, name: str) -> None:
    if weights.sum() > MAX_COUNT:
        raise LimitError(f"{name}: the counts add up to more than the limit of {MAX_COUNT:,}")
    if len(weights) and not weights.any():
        raise DataError(f"{name}: every count is 0")
