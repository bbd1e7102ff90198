"""How well a family explains the rows that did not set its owner.

A family's table has a block for each subset of its mates that a row leaves alone, a stratum within that for each joint
value of its members, and a cell for each of the owner's states. A member that a row does not depend on counts as 0.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.inference.averaging.families import ABSENT, FEEDER, MATE, MAX_CELLS, PARENT, Families
from causal_gym.inference.jit import kernel, part


class Counted(NamedTuple):
    """By variable and distinct row: its value, and 1 if the row left it alone. Then how often each row came up."""

    values: Any
    left_alone: Any
    counts: Floats


def log_evidence(families: Families, sizes: Ints, rows: Counted, imagined: float) -> Floats:
    """The Dirichlet-multinomial probability of the rows.

    Each block has `imagined` rows, spread evenly, so that graphs which no observation tells apart score alike (Buntine,
    1991).
    """
    logs, table = np.empty(len(families.keys)), np.empty(MAX_CELLS)
    _score(families.owners, families.roles, sizes, *rows, imagined, workspace(rows), table, logs)
    return logs


def workspace(rows: Counted) -> Any:
    return np.empty((3, len(rows.counts)), np.int32)


@part
def count_cells(
    owner: int, roles: Any, sizes: Ints, values: Any, left_alone: Any, counts: Floats, work: Any, table: Floats
) -> tuple[int, int]:
    """Fills the start of `table` with the rows in each cell. Gives the number of cells in all, and in a block."""
    cells, by_feeders, blocks = work[0], work[1], work[2]
    for row in range(len(counts)):
        cells[row], by_feeders[row], blocks[row] = values[owner, row], 0, 0
    stride, block_count = np.int32(sizes[owner]), np.int32(1)
    for other in range(len(roles)):
        if roles[other] == ABSENT:
            continue
        if roles[other] == MATE:
            for row in range(len(counts)):
                cells[row] += stride * values[other, row] * left_alone[other, row]
        else:
            sums = cells if roles[other] & PARENT else by_feeders
            for row in range(len(counts)):
                sums[row] += stride * values[other, row]
        stride = np.int32(stride * sizes[other])
        if roles[other] & MATE:
            for row in range(len(counts)):
                blocks[row] += block_count * left_alone[other, row]
            block_count = np.int32(2 * block_count)
    for row in range(len(counts)):
        cells[row] += blocks[row] * stride + (by_feeders[row] if blocks[row] else 0)
    for cell in range(stride * block_count):
        table[cell] = 0
    for row in range(len(counts)):
        table[np.uint32(cells[row])] += counts[row] * left_alone[owner, row]
    return int(stride * block_count), int(stride)


@kernel
def _score(
    owners: Ints,
    roles: Any,
    sizes: Ints,
    values: Any,
    left_alone: Any,
    counts: Floats,
    imagined: float,
    work: Any,
    table: Floats,
    logs: Floats,
) -> None:
    for family in range(len(owners)):
        states, logs[family] = sizes[owners[family]], 0
        cells, stride = count_cells(owners[family], roles[family], sizes, values, left_alone, counts, work, table)
        for block in range(cells // stride):
            used, mates_left = states, block
            for other in range(len(sizes)):
                role = roles[family, other]
                if role & PARENT or (role & FEEDER and block) or (role == MATE and mates_left & 1):
                    used *= sizes[other]
                mates_left >>= role & MATE
            logs[family] += _of_strata(table[block * stride : (block + 1) * stride], states, imagined / used)


@part
def _of_strata(table: Floats, states: int, prior: float) -> float:
    total, of_cell, of_stratum = 0.0, math.lgamma(prior), math.lgamma(states * prior)
    for start in range(0, len(table), states):
        rows = 0.0
        for cell in range(start, start + states):
            if table[cell]:
                rows += table[cell]
                total += math.lgamma(prior + table[cell]) - of_cell
        if rows:
            total += of_stratum - math.lgamma(states * prior + rows)
    return total
