"""A running estimate of means and their errors, for groups of rewards in any units. A group is an arm or a stratum.

Each group has three tallies: its rows, their sum, and their squares about its own mean.
"""

import math

import numpy as np

from causal_gym._common import Floats
from causal_gym.models import Problem

_BORROWED_ROWS = 1.0  # with the pooled variance, in each group's own


def added_square(rows: float, total: float, reward: float) -> float:
    """What one more reward adds to the squares of a group with these rows and this sum (Welford, 1962)."""
    return (reward - total / rows) ** 2 * rows / (rows + 1) if rows else 0.0


def means_or_least(sums: Floats, rows: Floats, problem: Problem) -> Floats:
    """A group with no row has the least that the problem's reward can be."""
    return np.where(rows > 0, sums / np.maximum(rows, 1), -np.inf if problem.is_numeric else 0.0)


def means_and_errors(rows: Floats, sums: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """A group's variance is its own, shrunk towards the pooled one, which starts as the variance between groups.

    So units and origins change nothing. A group with no row is taken to be somewhere among the others.
    """
    is_seen, counts = rows > 0, np.maximum(rows, 1)
    means, freedom = sums / counts, counts - 1
    seen = means[is_seen] if is_seen.any() else means
    centre, between = seen.mean(), seen.var()
    pooled = (squares.sum() + _BORROWED_ROWS * between) / (freedom.sum() + _BORROWED_ROWS)
    if math.sqrt(pooled) <= 1e-14 * abs(centre):
        pooled = centre**2 or 1.0  # all rewards have been equal, so any spread gives the same choices
    variances = (squares + _BORROWED_ROWS * pooled) / (freedom + _BORROWED_ROWS) / counts
    return np.where(is_seen, means, centre), np.sqrt(np.where(is_seen, variances, pooled + between))


def drawn_errors(rows: Floats, rng: np.random.Generator) -> Floats:
    """In standard errors, from Student's t with a degree of freedom for each of a group's own rows.

    So a group that is noisier than the rest, and was unlucky, is tried again.
    """
    return rng.standard_t(np.maximum(rows, 1))


def widths(rows: Floats, rounds: float) -> Floats:
    """What those draws pass about once in so many rounds, as in Cowan, Honda and Katehakis (2018)."""
    freedom = np.maximum(rows, 1)
    return np.asarray(np.sqrt(freedom * np.expm1(2 * math.log(rounds) / freedom)))
