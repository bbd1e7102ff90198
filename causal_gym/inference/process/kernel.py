"""How alike two combinations of factors are expected to pay.

The covariance is  scale * (Π over factors (1 + weight * likeness) - 1),  plus a *nugget* where the two are the same. A
factor's *likeness* averages 0 over its levels. So the terms of the product are the main effects, the interactions of
pairs, and so on, and each is shrunk by how much its factors matter.

A number's likeness is that of a parabola, plus a share of wiggles of some length, on a scale with some *stretch*. The
scale is straight up to the largest level over the stretch, and logarithmic past that. The three are its *shape*.

A *point* is a row with a number for each factor: its value, or the position of its category.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from causal_gym._common import Bools, Floats, Ints

LEFT_ALONE, AVERAGED = -np.inf, np.inf  # in a point: the factor is not set; the mean over its levels
_MOST_LEVELS = 21  # of a number, to average over
STRAIGHT, _DOSE_STRETCH = 1e-6, 0.3
NO_NUGGET = 1e-20  # or less: it is lost in rounding


@dataclass(frozen=True, eq=False)
class Factor:
    """`levels` are those on offer, in order. Near levels of one that `is_number` pay alike.

    The rows choose the stretch of one that `is_dose`. Any other's follows from how its levels are spaced.
    """

    levels: Floats
    is_number: bool
    is_dose: bool = False

    @cached_property
    def averaged(self) -> Floats:
        """The levels that a mean is taken over."""
        if not self.is_number or len(self.levels) <= _MOST_LEVELS:
            return self.levels
        return self.levels.take(np.linspace(0, len(self.levels) - 1, _MOST_LEVELS).round().astype(np.int64))

    def plain_stretch(self, tried: Floats) -> float:
        """The likeliest before any reward is seen. Who spaces doses by their logarithms expects them to act so."""
        return max(_DOSE_STRETCH, even_stretch(np.unique(tried))) if self.is_dose else even_stretch(self.levels)

    def places(self, values: Floats, stretch: float) -> Floats:
        """On a scale where a number's levels run from -1 to 1. What is no number gets NaN."""
        if not self.is_number:
            return np.full(len(values), np.nan)
        least, most = self._ends
        size = max(abs(least), abs(most))
        low, high = math.asinh(stretch * least / size), math.asinh(stretch * most / size)
        places = 2 * (np.arcsinh(stretch * values / size) - low) / (high - low) - 1
        places[np.isinf(values)] = np.nan
        return np.asarray(places)

    @cached_property
    def _ends(self) -> list[float]:
        return list(self.levels[np.isfinite(self.levels)][[0, -1]].tolist())


class Kernel(NamedTuple):
    """`weights` and `shapes` are by factor. `noise` is the variance of a row around its combination's mean."""

    scale: float
    weights: Floats
    shapes: Floats
    nugget: float
    noise: float


class Likeness:
    """One factor's, between two lists of its values. It works on the distinct ones, after the levels."""

    def __init__(self, factor: Factor, first: Floats, second: Floats) -> None:
        self._count, self._size = len(factor.averaged), len(factor.levels)
        (ours, self._rows), (theirs, self._columns) = _distinct(first), _distinct(second)
        self._is_averaged = (ours == AVERAGED)[:, None] | (theirs == AVERAGED)
        self._has_averaged = self._is_averaged.any()
        self._values = np.append(factor.averaged, ours), np.append(factor.averaged, theirs)
        self._factor, self._stretch = factor, np.nan

    def between(self, shape: Floats, weight: float = 1.0, offset: float = 0.0) -> Floats:
        """`offset + weight *` the likeness of each pair. That is 1 on average between a level and itself."""
        table, ours, theirs, size = self._centred(shape)
        # In place, since making a large array takes longer than filling it.
        likeness = table[self._count :, self._count :] - ours[:, None]
        likeness -= theirs
        likeness /= size
        if self._has_averaged:
            likeness[self._is_averaged] = 0
        likeness *= weight
        likeness += offset
        return self._spread(likeness)

    def own(self, shape: Floats) -> Floats:
        """Between each of the first values and itself."""
        _, ours, _, size = self._centred(shape, self._count)
        nearness = (self._own_steady + shape[0] * self._has_place)[self._count :]
        return np.asarray(((nearness - 2 * ours) / size)[self._rows])

    def size(self, shape: Floats) -> float:
        """What the nearness is divided by."""
        return self._centred(shape)[3]

    def sameness(self) -> Floats:
        return self._spread(np.where(self._is_averaged, 1 / self._size, self._is_same[self._count :, self._count :]))

    @cached_property
    def _is_same(self) -> Bools:
        return np.equal.outer(*self._values)

    def _centred(self, shape: Floats, columns: int | None = None) -> tuple[Floats, Floats, Floats, float]:
        """The nearness, what centring takes from it for each list's values, and what then remains for a level."""
        count, (share, length, stretch) = self._count, shape
        if stretch != self._stretch:
            self._place(stretch)
        table = self._squares[:, :columns] / (-2 * length**2)
        np.exp(table, out=table)
        table *= share
        table += self._steady[:, :columns]
        ours, theirs = table[:, :count].sum(axis=1) / count, table[:count].sum(axis=0) / count
        middle = ours[:count].sum() / count
        size = table[:count, :count].trace() / count - middle
        return table, ours[count:] - middle / 2, theirs[count:] - middle / 2, size if size > 1e-9 else 1.0

    def _place(self, stretch: float) -> None:
        here, there = (self._factor.places(each, stretch) for each in self._values)
        self._stretch, self._has_place = stretch, ~np.isnan(here)
        self._squares, self._steady = (here[:, None] - there) ** 2, _parabola(here).T @ _parabola(there)
        if not self._has_place.all() or np.isnan(there).any():
            is_placeless = np.isnan(self._squares)
            self._squares[is_placeless], self._steady[is_placeless] = np.inf, self._is_same[is_placeless]
        self._own_steady = np.where(self._has_place, (_parabola(here) ** 2).sum(axis=0), 1)

    def _spread(self, table: Floats) -> Floats:
        if not isinstance(self._columns, slice):
            table = table.take(self._columns, axis=1)
        return table[self._rows]


def _distinct(values: Floats) -> tuple[Floats, Ints | slice]:
    """With where each value stands among them. If none is repeated, they keep their order."""
    distinct, places = np.unique(values, return_inverse=True)
    return (distinct, places) if len(distinct) < len(values) else (values, slice(None))


class Pairs:
    """Two lists of points, ready for any kernel."""

    def __init__(self, factors: Sequence[Factor], first: Floats, second: Floats) -> None:
        self.likenesses = [Likeness(*each) for each in zip(factors, first.T, second.T)]
        self._shape = len(first), len(second)

    @cached_property
    def sameness(self) -> Floats:
        return _product((each.sameness() for each in self.likenesses), self._shape)

    def covariance(self, kernel: Kernel) -> Floats:
        settings = zip(self.likenesses, kernel.shapes, kernel.weights)
        product = _product((each.between(shape, weight, 1) for each, shape, weight in settings), self._shape)
        product -= 1
        product *= kernel.scale
        return product + kernel.nugget * self.sameness if kernel.nugget > NO_NUGGET else product

    def variances(self, kernel: Kernel) -> Floats:
        """Of the first points, in which nothing may be averaged."""
        settings = zip(self.likenesses, kernel.shapes, kernel.weights)
        product = _product((1 + weight * each.own(shape) for each, shape, weight in settings), self._shape[:1])
        return kernel.scale * (product - 1) + kernel.nugget


def _product(arrays: Iterable[Floats], shape: tuple[int, ...]) -> Floats:
    product = np.ones(shape)
    for array in arrays:
        product *= array
    return product


def _parabola(places: Floats) -> Floats:
    """A row for each of Legendre's polynomials, with a variance of 1 for the slope and a third of that for the bend."""
    return np.array([math.sqrt(3) * places, math.sqrt(5 / 12) * (3 * places**2 - 1)])


def random_effects(factor: Factor, shape: Floats, count: int, rng: np.random.Generator) -> Callable[[Floats], Floats]:
    """So many independent functions of a factor whose covariance is its likeness. They give a column each."""
    share, length, stretch = shape
    slopes_and_bends = rng.choice([-1.0, 1.0], (2, count))
    speeds, phases = rng.normal(size=count) / length, rng.uniform(0, 2 * np.pi, count)
    by_level = rng.choice([-1.0, 1.0], (0 if factor.is_number else len(factor.levels), count))

    def uncentred(values: Floats) -> Floats:
        if not factor.is_number:
            return np.asarray(by_level[np.searchsorted(factor.levels, values)])
        places = factor.places(values, stretch)
        wiggles = np.sqrt(2 * share) * np.cos(places[:, None] * speeds + phases)
        return np.asarray(_parabola(places).T @ slopes_and_bends + wiggles)

    centre, size = uncentred(factor.averaged).mean(axis=0), Likeness(factor, *[factor.levels[:0]] * 2).size(shape)
    return lambda values: (uncentred(values) - centre) / np.sqrt(size)


def even_stretch(levels: Floats) -> float:
    """Logarithms, if the levels are much more evenly spaced in those, as doses of 0, 1, 10 and 100 are."""
    numbers = levels[np.isfinite(levels)]
    above = numbers[numbers > 0]
    if len(above) < 3 or numbers[0] < 0:
        return STRAIGHT
    plain, logged = np.diff(above), np.diff(np.log(above))
    is_geometric = 2 * logged.std() / logged.mean() < plain.std() / plain.mean() - 1e-9
    return float(2 * above[-1] / above[0]) if is_geometric else STRAIGHT
