"""The mean and variance of a numeric reward in each of some groups of rows. Small groups borrow their variance."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from causal_gym._common import Bools, Floats, Ints

LEAST_ROWS = 3  # before an arm's estimate steers anything
WELL_FILLED = 10  # rows that differ from the usual value
ENOUGH_ROWS = 30  # for an interval's coverage to hold, with `WELL_FILLED` unusual ones
_USUAL_SHARE = 0.1
_UNEQUAL = 0.05  # the level of Bartlett's test
_ROUNDING = 1e-12  # of the variance of all rows


class Sample:
    """Rewards, centred and scaled so that nothing after this depends on their units.

    Attributes:
        centre, scale: a reward is `centre + scale * value`. The scale is 0 if the rewards never vary.
        unit: the scale, or a stand-in for 0.
        unusual: by row, whether it differs from a value that many rows share, as 0 is among purchases.
    """

    def __init__(self, rewards: Floats) -> None:
        distinct, counts = np.unique(rewards if len(rewards) else [0.0], return_counts=True)
        size = np.abs(distinct).max()  # the squares of the rewards themselves could overflow
        self.centre = float(size * np.mean(rewards / size)) if len(distinct) > 1 else float(distinct[0])
        self.scale = float(size * np.std(rewards / size, ddof=1)) if len(distinct) > 1 else 0.0
        self.unit = self.scale or abs(self.centre) or 1.0
        self.values: Floats = (rewards - self.centre) / self.unit
        is_common = counts.max() > max(_USUAL_SHARE * len(rewards), WELL_FILLED / 2)
        self.unusual: Bools = (rewards != distinct[counts.argmax()]) | (not is_common)

    def moments(self, rows: Ints, groups: Ints, count: int) -> Floats:
        """For each of `count` groups: its rows, its unusual rows, and the sums of the first three powers."""
        values = self.values[rows]
        columns = (None, self.unusual[rows], values, values * values, values * values * values)
        return np.array([np.bincount(groups, weights, count) for weights in columns], float)


class Spreads(NamedTuple):
    """By group. One with no rows has a mean of 0."""

    rows: Floats
    unusual: Floats
    means: Floats
    variances: Floats  # of one row
    freedom: Floats  # of that estimate
    is_borrowed: Bools
    skews: Floats
    is_flat: Bools  # it has several rows, and they are all equal


def spreads_of(moments: Floats, total_rows: int) -> Spreads:
    """A group has its own variance if it is well filled, or if the groups' variances clearly differ."""
    rows, unusual = moments[:2]
    means, second, third = moments[2:] / np.maximum(rows, 1)
    freedom, scatter = np.maximum(rows - 1, 0), second - means**2
    scatter[scatter < _ROUNDING] = 0
    own = scatter * rows / np.maximum(freedom, 1)
    skews = (third - 3 * means * second + 2 * means**3) / np.where(scatter > 0, scatter, np.inf) ** 1.5
    varies = own > 0
    if not varies.any():  # the variance of all rows then stands in, which errs on the large side
        shared, shared_freedom = 1.0, total_rows - 1.0
        has_own = varies
    elif are_unequal(own[varies], freedom[varies]):
        largest = own.argmax()
        shared, shared_freedom = own[largest], freedom[largest]
        has_own = varies & ((unusual >= WELL_FILLED) | (unusual >= rows / 2))
    else:
        shared, shared_freedom = freedom @ own / freedom.sum(), min(freedom.sum(), total_rows - 1.0)
        has_own = varies & (unusual >= WELL_FILLED)
    # Many rows with few unusual ones say little of their own variance, unless it is the larger.
    has_own |= varies & (rows >= WELL_FILLED) & (own >= shared)
    variances, freedom = np.where(has_own, own, shared), np.where(has_own, freedom, max(shared_freedom, 1))
    return Spreads(rows, unusual, means, variances, freedom, ~has_own, skews * has_own, ~varies & (rows > 1))


def are_unequal(variances: Floats, freedom: Floats) -> bool:
    """Bartlett's test. Heavy tails also trip it, and then groups keep their own variances, which is the safe side."""
    if len(variances) < 2:
        return False
    total = freedom.sum()
    statistic = total * np.log(freedom @ variances / total) - freedom @ np.log(variances)
    correction = 1 + ((1 / freedom).sum() - 1 / total) / (3 * (len(variances) - 1))
    return bool(chdtrc(len(variances) - 1, statistic / correction) < _UNEQUAL)
