"""What is measured between the intervention and the reward."""

from collections.abc import Sequence

import numpy as np

from causal_gym._common import Bools, Floats
from causal_gym.graphs import CausalGraph
from causal_gym.models.linear.problem import LARGEST
from causal_gym.tables.column import Column
from causal_gym.tables.table import Table

HIDDEN = "hidden, for having too many distinct numbers to be states: {}"
_MOST_GAPS = 0.1  # of the rows. Gaps seldom come by chance, so many would bias what is learnt from the rest


def may_be_stage(column: Column) -> bool:
    """Whether it holds nothing yet, or only numbers, and those not just 0 and 1."""
    shown = column.used(~column.missing())
    return not column.categorical and (not len(shown) or column.kind == "numbers")


def read_mediators(
    table: Table, graph: CausalGraph, measurements: Sequence[str], reward: str, has_result: Bools
) -> dict[str, Floats]:
    """The measurements that are causes of the reward and have few gaps. A cell that holds no number is a gap: NaN."""
    found, causes = {}, graph.ancestors([reward])
    for name in filter(causes.__contains__, measurements):
        column = table.column_so_far(name)
        numbers = column.cell_numbers[column.codes]
        is_gap = ~(np.abs(numbers) <= LARGEST)
        if (gaps := int((is_gap & has_result).sum())) > _MOST_GAPS * has_result.sum():
            table.notes.append(
                f"{name} has no number in over {_MOST_GAPS:.0%} of the rows, so nothing is learnt from it"
            )
            continue
        if gaps:
            first = table.rows[int((is_gap & has_result).argmax())]
            table.notes.append(f"{name} has no number in {gaps:,} of the rows (the first is row {first})")
        found[name] = np.where(is_gap, np.nan, numbers)
    return found
