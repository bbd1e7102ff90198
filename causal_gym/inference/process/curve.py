"""A process with one kernel that takes rows one at a time, and whose draws are whole functions.

A draw is a function from the prior, made of random features, which is then bent to pass through a draw at the anchors
(Wilson et al., 2020). Both parts are sums of products over the factors. So each factor has a table of its part of
every product, and a function is one weight for each product.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from causal_gym._common import Floats, Ints
from causal_gym.inference.process.kernel import STRAIGHT, Factor, Kernel, Likeness, Pairs, random_effects
from causal_gym.inference.process.posterior import JITTER, posteriors
from causal_gym.inference.process.tables import FARTHEST, nodes_of, spots_of, sums_of_products

_FEATURES = 64
_MOST_ANCHORS, _MOST_TRIED = 200, 500


class Sample(NamedTuple):
    """By row. The values have a variance of about 1, and `noises` are their variances over that of a plain row.

    Each column of `nuisance` is a feature with a slope of its own, whose prior is a standard normal.
    """

    points: Floats
    values: Floats
    noises: Floats
    nuisance: Floats

    def take(self, rows: Ints) -> "Sample":
        return Sample(*(by_row[rows] for by_row in self))


class Curve:
    """A row becomes an anchor if the others leave more of it untold than all the rows together could measure.

    Args:
        sample: its first nuisance feature must be 1, for the overall level.
        leading: rows in the order in which they are tried as anchors.
    """

    def __init__(
        self, factors: Sequence[Factor], kernel: Kernel, sample: Sample, leading: Ints, rng: np.random.Generator
    ) -> None:
        self.noise, self._given, self._stretches = kernel.noise, factors, kernel.shapes[:, -1]
        # From here on numbers are places, so that a table can have the same nodes under any stretch.
        self._factors = [_in_places(*each) for each in zip(factors, self._stretches)]
        self._kernel = kernel._replace(shapes=np.column_stack([kernel.shapes[:, :-1], [STRAIGHT] * len(factors)]))
        points, self._precision = self._placed(sample.points), float((1 / sample.noises).sum())
        self._anchors = self._spread_out(points[leading[:_MOST_TRIED]])
        rows = points, sample.values, sample.noises, sample.nuisance.__getitem__
        (self._posterior,) = posteriors(self._factors, [self._kernel], self._anchors, *rows)

        self._nodes = [nodes_of(each) for each in self._factors]
        self._effects_seed = int(rng.integers(2**63))
        by_factor = self._random_parts([np.append(*each) for each in zip(self._nodes, self._anchors.T)])
        random_parts = np.vstack([part[: len(nodes)] for part, nodes in zip(by_factor, self._nodes)])
        self._table = np.hstack([random_parts, self._anchor_parts(self._anchors)])
        self._at_anchors = np.prod([part[len(nodes) :] for part, nodes in zip(by_factor, self._nodes)], axis=0) - 1

    def add(self, row: Sample) -> None:
        point, (noise,) = self._placed(row.points), row.noises
        pairs, self._precision = Pairs(self._factors, point, self._anchors), self._precision + 1 / noise
        told = self._posterior.whitener @ pairs.covariance(self._kernel)[0]
        untold = max(pairs.variances(self._kernel)[0] - told @ told, 0.0)
        if untold > self._negligible and len(self._anchors) < 2 * _MOST_ANCHORS:
            self._posterior = self._posterior.with_anchor(told, untold + JITTER)
            self._anchors = np.vstack([self._anchors, point])
            self._table = np.hstack([self._table, self._anchor_parts(point)])
            self._at_anchors = np.vstack([self._at_anchors, np.prod(self._random_parts(list(point.T)), axis=0) - 1])
            told, untold = np.append(told, math.sqrt(untold)), 0.0
        variance = self.noise * noise + untold + JITTER
        self._posterior = self._posterior.with_row(np.append(told, row.nuisance), row.values[0], variance)

    def marginals(self, points: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        """Each point's mean and its standard error."""
        pairs = Pairs(self._factors, self._placed(points), self._anchors)
        means, variances = self._posterior.marginals(pairs, nuisance)
        return means, np.sqrt(variances.clip(0))

    def function(self, rng: np.random.Generator, spread: float) -> Callable[[Floats], Floats]:
        """The mean, plus `spread` times a draw's distance from it. Of the nuisance, it holds only the level."""
        kernel, whitener, root, pull = self._posterior
        weights = root.T @ (pull + spread * rng.standard_normal(len(pull)))
        prior = spread * math.sqrt(kernel.scale / _FEATURES) * rng.standard_normal(_FEATURES)
        bending = whitener.T @ (weights[: len(whitener)] - whitener @ (self._at_anchors @ prior))
        by_product = np.append(prior, kernel.scale * bending)
        table, level = self._table, weights[len(whitener)] - by_product.sum()
        if len(self._factors) == 1:
            table, by_product = (table @ by_product)[:, None], np.ones(1)
        return lambda points: level + sums_of_products(table, spots_of(self._factors, self._placed(points)), by_product)

    @property
    def _negligible(self) -> float:
        return max(self.noise / self._precision, 10 * JITTER)

    def _placed(self, points: Floats) -> Floats:
        settings = zip(self._given, points.T, self._stretches)
        return np.column_stack([_places(factor, values, stretch) for factor, values, stretch in settings])

    def _spread_out(self, points: Floats) -> Floats:
        """Each in turn is the one that those before it leave most untold."""
        covariance = Pairs(self._factors, points, points).covariance(self._kernel)
        if covariance.diagonal().max() <= self._negligible:
            return points[:0]
        _, order, rank, _ = lapack.dpstrf(covariance, tol=self._negligible, lower=True)
        return np.asarray(points[order[: min(rank, _MOST_ANCHORS)] - 1])

    def _random_parts(self, by_factor: Sequence[Floats]) -> list[Floats]:
        """For each factor, by value and random feature."""
        rng, parts = np.random.default_rng(self._effects_seed), []
        for factor, values, shape, weight in zip(self._factors, by_factor, self._kernel.shapes, self._kernel.weights):
            parts.append(1 + math.sqrt(weight) * random_effects(factor, shape, _FEATURES, rng)(values))
        return parts

    def _anchor_parts(self, anchors: Floats) -> Floats:
        """By node of any factor, and anchor."""
        likenesses = map(Likeness, self._factors, self._nodes, anchors.T)
        settings = zip(likenesses, self._kernel.shapes, self._kernel.weights)
        return np.vstack([each.between(shape, weight, 1) for each, shape, weight in settings])


def _places(factor: Factor, values: Floats, stretch: float) -> Floats:
    return factor.places(values, stretch).clip(-FARTHEST, FARTHEST) if factor.is_number else values


def _in_places(factor: Factor, stretch: float) -> Factor:
    return Factor(_places(factor, factor.averaged, stretch), factor.is_number)
