"""From the values of some variables to the points of a regression."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from causal_gym._common import Floats
from causal_gym.inference.process.kernel import Factor

LEVELS = 21
_FENCE = 3.0  # Tukey's, for values that are far out: so many times the distance between the quartiles, past them
_SOFTNESS = 0.5  # of half the levels' span. So far past the bulk, the scale turns logarithmic
_NO_INPUT = Factor(np.zeros(1), is_number=False)


class Inputs:
    """A value far from the levels and from the bulk of the rows is drawn in, or it alone would fix a slope.

    A variable with none of the given `factors` gets levels from its values, and the rows choose its stretch.
    """

    def __init__(self, names: tuple[str, ...], values: Floats, factors: Mapping[str, Factor]) -> None:
        lower, middle, upper = np.quantile(values, [0.25, 0.5, 0.75], axis=0)
        self._origins = np.where([name in factors for name in names], 0, middle)
        fences = lower - _FENCE * (upper - lower), upper + _FENCE * (upper - lower)
        bulks = (np.clip([values.min(axis=0), values.max(axis=0)], *fences) - self._origins).T
        self.factors = [
            _reaching(factors[name], bulk) if name in factors else _measured(column - origin, origin)
            for name, column, origin, bulk in zip(names, values.T, self._origins, bulks)
        ] or [_NO_INPUT]
        ends = np.array([each.levels[[0, -1]] for each in self.factors])[: len(names)]
        self._lows, self._highs = np.minimum(ends, bulks)[:, 0], np.maximum(ends, bulks)[:, 1]
        self._softness = np.where(ends[:, 1] > ends[:, 0], _SOFTNESS * (ends[:, 1] - ends[:, 0]) / 2, 1)

    def points(self, values: Floats) -> Floats:
        if not values.shape[1]:
            return np.zeros((len(values), 1))
        values = values - self._origins
        inside = values.clip(self._lows, self._highs)
        return np.asarray(inside + self._softness * np.arcsinh((values - inside) / self._softness))


def _reaching(factor: Factor, bulk: Floats) -> Factor:
    """With further levels if the bulk lies so far outside a range that a curve's table would not hold it."""
    low, high = factor.levels[[0, -1]]
    halfway = (bulk + (low + high) / 2) / 2
    return replace(factor, levels=np.union1d(factor.levels, halfway[(halfway < low) | (halfway > high)]))


def _measured(values: Floats, origin: float) -> Factor:
    levels = np.unique(np.quantile(values, np.linspace(0, 1, LEVELS)))
    if len(levels) == 1:
        levels = np.array([-1, 1]) * (abs(origin) or 1.0)
    return Factor(levels, is_number=True, is_dose=True)
