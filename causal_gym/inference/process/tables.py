"""Sums of products of one function of each factor, looked up in a table in place of being computed.

The table has a column for each product, and a row for each *node* of each factor in turn. A *spot* is a row's number,
with a fraction. Between a number's nodes, a parabola joins the nearest three.
"""

from collections.abc import Sequence

import numpy as np

from causal_gym._common import Floats
from causal_gym.inference.jit import kernel
from causal_gym.inference.process.kernel import Factor

FARTHEST = 4.0  # place, where a number's levels run from -1 to 1
_HALF = 128  # nodes on each side of 0, not counting one that pads
_STEP = np.arcsinh(FARTHEST) / _HALF


def nodes_of(factor: Factor) -> Floats:
    if factor.is_number:
        return np.asarray(np.sinh(_STEP * np.arange(-_HALF - 1, _HALF + 2)))
    return np.pad(factor.levels, 1, "edge")


def spots_of(factors: Sequence[Factor], points: Floats) -> Floats:
    spots, first = np.empty(points.shape), 1
    for column, (factor, values) in enumerate(zip(factors, points.T)):
        own = np.arcsinh(values) / _STEP + _HALF if factor.is_number else np.searchsorted(factor.levels, values)
        spots[:, column] = first + own
        first += (2 * _HALF + 1 if factor.is_number else len(factor.levels)) + 2
    return spots


def sums_of_products(table: Floats, spots: Floats, weights: Floats) -> Floats:
    # The kernel does not check its indices.
    if not (spots.min(initial=1) > 0.5 and spots.max(initial=1) < len(table) - 1.5):
        raise FloatingPointError("a regression was asked about a point that is no number")
    sums = np.empty(len(spots))
    _look_up(table, spots, weights, np.empty(len(weights)), sums)
    return sums


@kernel
def _look_up(table: Floats, spots: Floats, weights: Floats, products: Floats, sums: Floats) -> None:
    for point in range(len(sums)):
        for column in range(len(weights)):
            products[column] = weights[column]
        for spot in spots[point]:
            row = int(spot + 0.5)
            past = spot - row
            down, level, up = past * (past - 1) / 2, 1 - past * past, past * (past + 1) / 2
            below, at, above = table[row - 1], table[row], table[row + 1]
            for column in range(len(weights)):
                products[column] *= down * below[column] + level * at[column] + up * above[column]
        total = 0.0
        for product in products:
            total += product
        sums[point] = total
