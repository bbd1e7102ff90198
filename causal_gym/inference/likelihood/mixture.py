"""The weighted fit of one component with response types: maximum likelihood for mixture weights.

It maximises sum(weights * log(B p)) - N * sum(p) over p >= 0, with N the total weight; the best p sums
to 1. Each Newton step solves its quadratic program by an active set, warm-started from the types in use.

At the optimum a term's chance is at least weight / N. Below half of that the logarithm is continued
by a parabola (as in Owen's empirical likelihood), which leaves the optimum alone, makes any start valid,
and lets a term with a tiny weight fall in one step.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from causal_gym._common import Floats, Ints
from causal_gym.inference.jit import inlined, part
from causal_gym.inference.likelihood.terms import Block, Layout

_MAX_NEWTON_STEPS = 100
_NEGLIGIBLE = 1e-11  # weights below this share of the total count as 0
_RIDGE = 1e-13  # relative to the diagonal, because weights span many orders of magnitude
_RESCUE = 1e-8  # a further ridge, once a support of many dependent types has broken the factorisation

TypeTerms = NDArray[np.uint32]


class Scratch(NamedTuple):
    """Working memory, so that no fit allocates."""

    slope: Floats  # by term: the objective's first derivative, at the quadratic program's current point
    curvature: Floats  # by term: minus its second derivative
    change: Floats  # by term: the move that the Newton step proposes
    proposal: Floats  # by type: where the Newton step ends
    support: Ints  # the types with mass in the proposal
    direction: Floats  # by place in the support
    cholesky: Floats  # lower factor of the Hessian on the support


def make_scratch(layout: Layout) -> Scratch:
    blocks, chances = layout.blocks, len(layout.term_stratum)
    # A vertex solution uses at most one type per term.
    room = int(np.minimum(blocks["types"], blocks["end_term"] - blocks["first_term"] + 2).max())
    by_type = np.zeros(blocks["types"].max())
    by_place = np.zeros(room, np.int64), np.zeros(room), np.zeros((room, room))
    return Scratch(np.zeros(chances), np.zeros(chances), np.zeros(chances), by_type, *by_place)


@inlined
def fit_mixture(
    layout: Layout,
    block: Block,
    weights: Floats,
    types: Floats,
    chances: Floats,
    tolerance: float,
    scratch: Scratch,
) -> float:
    """Improve the block's `types` in place, write its `chances`, and return a bound on the remaining gain."""
    mass = types[block.first_type : block.first_type + block.types]
    matrix = layout.type_terms[block.first_entry :]
    total, strata = 0.0, 0
    for term in range(block.first_term, block.end_term):
        if weights[term] > 0:
            total += weights[term]
            strata = layout.term_stratum[term] + 1
    end_term = block.first_term
    while end_term < block.end_term and layout.term_stratum[end_term] < strata:
        end_term += 1

    gap, ridge = 0.0, 0.0
    for step in range(_MAX_NEWTON_STEPS + 1 if total > 0 else 0):
        size = _gather_support(mass, scratch)
        mass_sum = _mix(matrix, block, strata, mass, size, chances, scratch)
        interior = _differentiate(weights, total, chances, block.first_term, end_term, scratch)
        steepest, slope = _steepest_type(matrix, block, strata, scratch)
        gap = max(slope * mass_sum - total, 0.0) if interior else math.inf
        if gap <= max(tolerance, 4e-15 * total) or step == _MAX_NEWTON_STEPS:
            break
        # While the support looks right, the next Newton step's search for a better type is soon enough.
        searching = mass[steepest] == 0
        enough = max(0.25 * tolerance, 0.02 * min(gap, total))
        _solve_quadratic(matrix, block, strata, total, size, searching, enough, ridge, scratch)
        moved = 0.0
        for term in range(block.first_term, end_term):
            moved += scratch.change[term]
        if not math.isfinite(moved):
            ridge = _RESCUE
            continue
        length = _step_length(weights, total, chances, block.first_term, end_term, layout, scratch)
        for k in range(block.types):
            mass[k] += length * (scratch.proposal[k] - mass[k])

    size = _gather_support(mass, scratch)
    if size == 0:
        mass[0] = 1.0
        size = _gather_support(mass, scratch)
    mass_sum = 0.0
    for place in range(size):
        mass_sum += mass[scratch.support[place]]
    for place in range(size):
        mass[scratch.support[place]] /= mass_sum
    _mix(matrix, block, max(strata, block.menu_strata), mass, size, chances, scratch)
    return gap


@part
def _gather_support(mass: Floats, scratch: Scratch) -> int:
    size = 0
    for k in range(len(mass)):
        # Damped steps can leave crumbs on more types than a vertex has room for.
        if mass[k] > 1e-18 and size < len(scratch.support):
            scratch.support[size] = k
            size += 1
        else:
            mass[k] = 0.0
        scratch.proposal[k] = mass[k]
    return size


@part
def _mix(
    matrix: TypeTerms, block: Block, strata: int, mass: Floats, size: int, chances: Floats, scratch: Scratch
) -> float:
    """chances = B mass, in the first `strata`. Returns the total mass."""
    for term in range(block.first_term, block.end_term):
        chances[term] = 0.0
    mass_sum = 0.0
    for place in range(size):
        k = scratch.support[place]
        mass_sum += mass[k]
        for term in matrix[k * block.strata : k * block.strata + strata]:
            chances[term] += mass[k]
    return mass_sum


@part
def _differentiate(
    weights: Floats, total: float, chances: Floats, first_term: int, end_term: int, scratch: Scratch
) -> bool:
    """Returns whether every term is on the true logarithm, where the certificate holds."""
    interior = True
    for term in range(first_term, end_term):
        scratch.slope[term] = scratch.curvature[term] = scratch.change[term] = 0.0
        if weights[term] > _NEGLIGIBLE * total:
            at = max(chances[term], 0.5 * weights[term] / total)
            interior &= at == chances[term]
            slope = weights[term] / at
            scratch.curvature[term] = slope / at
            scratch.slope[term] = slope + scratch.curvature[term] * (at - chances[term])
    return interior


@part
def _type_slope(matrix: TypeTerms, block: Block, strata: int, k: int, scratch: Scratch) -> float:
    slope, start = 0.0, k * block.strata
    # Unsigned positions spare Numba's check for negative ones, in the hottest loop of all.
    for entry in range(np.uint64(start), np.uint64(start + strata)):
        slope += scratch.slope[matrix[entry]]
    return slope


@part
def _steepest_type(matrix: TypeTerms, block: Block, strata: int, scratch: Scratch) -> tuple[int, float]:
    steepest, greatest = 0, -math.inf
    for k in range(block.types):
        slope = _type_slope(matrix, block, strata, k, scratch)
        if slope > greatest:
            steepest, greatest = k, slope
    return steepest, greatest


@inlined
def _solve_quadratic(
    matrix: TypeTerms,
    block: Block,
    strata: int,
    total: float,
    size: int,
    searching: bool,
    enough: float,
    ridge: float,
    scratch: Scratch,
) -> None:
    """Lawson and Hanson's active set on Newton's quadratic. Leaves `proposal` and `change`."""
    support, direction, proposal = scratch.support, scratch.direction, scratch.proposal
    for place in range(size):
        _extend_cholesky(matrix, block, strata, place, ridge, scratch)
    for _ in range(10 + 4 * len(support)):
        for place in range(size):
            direction[place] = _type_slope(matrix, block, strata, support[place], scratch) - total
        _solve_cholesky(scratch.cholesky, direction, size)
        length, blocking = 1.0, -1
        for place in range(size):
            if proposal[support[place]] + length * direction[place] < 0:
                length, blocking = -proposal[support[place]] / direction[place], place
        for place in range(size):
            k, move = support[place], length * direction[place]
            proposal[k] = max(proposal[k] + move, 0.0)
            for term in matrix[k * block.strata : k * block.strata + strata]:
                scratch.change[term] += move
                scratch.slope[term] -= scratch.curvature[term] * move
        if blocking >= 0:
            proposal[support[blocking]] = 0.0
            _shrink_cholesky(blocking, size, scratch)
            size -= 1
            continue
        if not searching or size == len(support):
            return
        entering, slope = _steepest_type(matrix, block, strata, scratch)
        if slope - total <= enough or proposal[entering] > 0:
            return
        support[size] = entering
        _extend_cholesky(matrix, block, strata, size, ridge, scratch)
        size += 1


@part
def _extend_cholesky(matrix: TypeTerms, block: Block, strata: int, place: int, ridge: float, scratch: Scratch) -> None:
    """Add the factor's term for `support[place]`. Two types interact through the terms that they share."""
    factor = scratch.cholesky
    own = np.uint64(scratch.support[place] * block.strata)
    for earlier in range(place + 1):
        other = np.uint64(scratch.support[earlier] * block.strata)
        hessian = 0.0
        for stratum in range(np.uint64(strata)):
            term = matrix[own + stratum]
            hessian += scratch.curvature[term] * (term == matrix[other + stratum])
        rest = hessian
        for column in range(earlier):
            rest -= factor[place, column] * factor[earlier, column]
        if earlier < place:
            factor[place, earlier] = rest / factor[earlier, earlier]
        else:
            factor[place, place] = math.sqrt(max(rest, _RIDGE * hessian, 1e-100) + ridge * hessian)


@part
def _shrink_cholesky(leaving: int, size: int, scratch: Scratch) -> None:
    """Drop one type from the support, and restore the factor's triangle by Givens rotations."""
    factor = scratch.cholesky
    for place in range(leaving, size - 1):
        scratch.support[place] = scratch.support[place + 1]
        for column in range(place + 2):
            factor[place, column] = factor[place + 1, column]
    for column in range(leaving, size - 1):
        left, right = factor[column, column], factor[column, column + 1]
        norm = math.sqrt(left * left + right * right)
        cosine, sine = left / norm, right / norm
        for place in range(column, size - 1):
            left, right = factor[place, column], factor[place, column + 1]
            factor[place, column] = cosine * left + sine * right
            factor[place, column + 1] = cosine * right - sine * left


@part
def _solve_cholesky(factor: Floats, vector: Floats, size: int) -> None:
    for i in range(size):
        rest = vector[i]
        for j in range(i):
            rest -= factor[i, j] * vector[j]
        vector[i] = rest / factor[i, i]
    for i in range(size - 1, -1, -1):
        solved = vector[i] = vector[i] / factor[i, i]
        for j in range(i):
            vector[j] -= factor[i, j] * solved


@part
def _step_length(
    weights: Floats,
    total: float,
    chances: Floats,
    first_term: int,
    end_term: int,
    layout: Layout,
    scratch: Scratch,
) -> float:
    """Halve the step until it gains. Short steps always do, and their gain would be lost in rounding."""
    short, mass_change = True, 0.0
    for term in range(first_term, end_term):
        if layout.term_stratum[term] == 0:
            mass_change += scratch.change[term]
        if scratch.curvature[term] > 0 and scratch.change[term] < -0.3 * chances[term]:
            short = False
    length = 1.0
    while not short and length > 1e-6:
        gain = -total * length * mass_change
        for term in range(first_term, end_term):
            if scratch.curvature[term] > 0:
                floor = 0.5 * weights[term] / total
                moved = chances[term] + length * scratch.change[term]
                gain += weights[term] * (_continued_log(moved, floor) - _continued_log(chances[term], floor))
        if gain >= -1e-14 * total:
            break
        length *= 0.5
    return length


@part
def _continued_log(value: float, floor: float) -> float:
    shortfall = min(value / floor - 1, 0.0)
    return math.log(max(value, floor)) + shortfall - 0.5 * (shortfall * shortfall)
