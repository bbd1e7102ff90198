"""What rows say of every combination of some factors, averaged over the plausible kernels.

Rows with the same point and covariates are merged. Up to 2,000 distinct points, the answer for a kernel is exact. Past
that, only some of them are anchors. The kernels are chosen on at most 250 merged rows.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Floats, Ints, distinct_rows
from causal_gym.inference.joint import Joint
from causal_gym.inference.least_squares import Runs, WithinCells
from causal_gym.inference.process.chain import DRAWS, MOST_WEIGHED, Evidence, plausible_kernels
from causal_gym.inference.process.kernel import Factor, Kernel, Pairs
from causal_gym.inference.process.posterior import CHUNK, JITTER, Posterior, posteriors

_MOST_EXACT, _ANCHORS = 2000, 700
_WORK = 1e9  # multiplications for all kernels' fits together. Many rows leave few kernels plausible anyway
_FLAT = 10.0  # the prior standard deviation of the overall level, and of each covariate's slope
_LEVEL = np.array([_FLAT])
_LENT_ROWS = 10  # the weight of the pooled variance in that of each point


class _Merged(NamedTuple):
    """Of rows with the same point and covariates. `noises` are the means' variances over that of a row."""

    points: Floats
    means: Floats
    noises: Floats
    covariates: Any
    scatter: float
    freedom: float


class Process:
    """Covariates add, and means are for the rows' average covariates. Rewards must have about a variance of 1.

    Args:
        points: by row of `runs`.
        has_ranges: whether points can lie as near as one likes, so that none is expected to differ from its neighbours.
    """

    def __init__(self, factors: Sequence[Factor], points: Floats, runs: Runs, has_ranges: bool = False) -> None:
        self.factors, self.points, self.runs = factors, points, runs
        # The kernels' priors are for what the covariates leave.
        overall = WithinCells.overall(runs)
        spread = np.sqrt(overall.scatters[0] / max(overall.freedom, 1))
        self._level, self._unit = overall.means[0], spread if spread > 1e-6 else 1.0
        self._freedom, self._centre = max(overall.freedom, 1), overall.centres.toarray()[0]
        merged = _merged(points, runs._replace(rewards=(overall.residuals / self._unit).round(9)))

        weighed = _some_blocks(merged, runs.blocks.shape[1] > 0)
        nuisance = self._nuisance(merged.covariates[weighed])
        some = merged.points[weighed], merged.means[weighed], merged.noises[weighed]
        evidence = Evidence(*some, nuisance @ nuisance.T, merged.scatter, merged.freedom)
        kernels, self._anchors = plausible_kernels(factors, evidence, has_ranges), _anchors(merged)
        work = len(merged.means) * (len(self._anchors) + nuisance.shape[1]) ** 2
        step = int(np.clip(np.ceil(DRAWS * work / _WORK), 1, DRAWS))
        self._fits = self._fitted(kernels[::-step], merged)

    @property
    def relevance(self) -> Floats:
        """By factor, how much it seems to matter, in no units."""
        return np.asarray(np.mean([fit.kernel.weights for fit in self._fits], axis=0))

    @property
    def stretches(self) -> Floats:
        """By factor, the likeliest."""
        return np.asarray(np.median([fit.kernel.shapes[:, -1] for fit in self._fits], axis=0))

    def marginals(self, points: Floats, kernels: int = DRAWS) -> tuple[Floats, Floats]:
        """Each point's mean and its standard error, by at most so many of the kernels."""
        fits = self._fits[:: -(-len(self._fits) // kernels)]
        means, variances = np.zeros((2, len(fits), len(points)))
        for start in range(0, len(points), CHUNK):
            part = slice(start, start + CHUNK)
            pairs = Pairs(self.factors, points[part], self._anchors)
            for number, fit in enumerate(fits):
                means[number, part], variances[number, part] = fit.marginals(pairs, _LEVEL)
        errors = np.sqrt((variances.mean(axis=0) + means.var(axis=0)).clip(0))
        return self._level + self._unit * means.mean(axis=0), self._unit * errors

    def joint(self, points: Floats) -> Joint:
        means, covariance = np.zeros((len(self._fits), len(points))), np.zeros((len(points), len(points)))
        among, pairs = (Pairs(self.factors, points, others) for others in (points, self._anchors))
        for number, fit in enumerate(self._fits):
            means[number], told, left = fit.at(pairs, _LEVEL)
            covariance += among.covariance(fit.kernel) - told @ told.T + left @ left.T
        apart, none = means - means.mean(axis=0), np.zeros(len(points))
        kinds = point_kinds(np.vstack([points, self.points]))[1]
        rows = np.bincount(kinds[len(points) :], self.runs.weights, kinds.max() + 1).astype(float)
        return Joint(
            means=self._level + self._unit * means.mean(axis=0),
            covariance=self._unit**2 * (covariance + apart.T @ apart) / len(means),
            noise=none + self._unit**2 * np.mean([fit.kernel.noise for fit in self._fits]),
            freedom=none + self._freedom,
            is_pooled=True,
            rows=rows[kinds[: len(points)]],
            least_rows=none,
            luck=none,
            has_blocks=bool(self.runs.blocks.shape[1]),
        )

    def _nuisance(self, covariates: Any) -> Floats:
        """The features of the overall level and the covariates."""
        return np.asarray(_FLAT * np.column_stack([np.ones(covariates.shape[0]), covariates.toarray() - self._centre]))

    def _fitted(self, kernels: Sequence[Kernel], merged: _Merged) -> list[Posterior]:
        rows = merged.points, merged.means, merged.noises
        fits = posteriors(
            self.factors, kernels, self._anchors, *rows, lambda part: self._nuisance(merged.covariates[part])
        )
        # A point's covariates are the average ones, whose features are 0.
        return [fit._replace(root=fit.root[:, : len(self._anchors) + 1]) for fit in fits]


def point_kinds(points: Floats) -> tuple[Ints, Ints]:
    """`distinct_rows`, for any numbers."""
    codes = [np.unique(column, return_inverse=True)[1] for column in points.T]
    return distinct_rows(np.array(codes, np.int64).reshape(points.shape[::-1]).T)


def _merged(points: Floats, runs: Runs) -> _Merged:
    first, kinds = point_kinds(np.hstack([points, runs.blocks, runs.measures]))
    cells = WithinCells(Runs.plain(runs.rewards)._replace(weights=runs.weights), kinds, len(first))
    scatter, freedom = float(cells.scatters.sum()), cells.freedom
    if freedom and scatter < JITTER:  # equal repeats may be luck, as they often are with a reward of 0 or 1
        return _Merged(points[first], cells.means, 1 / cells.rows, runs.covariates()[first], 1.0, freedom + 1)
    spreads = np.ones(len(first))
    if freedom:
        # A point whose rows are all equal gets one imagined row of the size that makes up most of the scatter.
        pooled, usual = scatter / freedom, runs.weights @ cells.residuals**4 / scatter
        scatters = np.where(cells.scatters > JITTER, cells.scatters, np.minimum(usual, pooled * cells.freedoms))
        spreads = (scatters / pooled + _LENT_ROWS) / (cells.freedoms + _LENT_ROWS)
    return _Merged(points[first], cells.means, spreads / cells.rows, runs.covariates()[first], scatter, freedom)


def _some_blocks(merged: _Merged, has_blocks: bool) -> Ints:
    """A sample of the merged rows. It takes whole blocks, since a row that is alone in its block says nothing."""
    rng = np.random.default_rng(0)
    order = rng.random(len(merged.means))
    if has_blocks and len(order):
        blocks = merged.covariates.sorted_indices().indices[merged.covariates.indptr[:-1]]
        order += rng.permutation(blocks.max() + 1)[blocks]
    return np.sort(np.argsort(order)[:MOST_WEIGHED])


def _anchors(merged: _Merged) -> Floats:
    """All distinct points if they are few. Otherwise the best that are well measured, and as many others at random."""
    first, kinds = point_kinds(merged.points)
    if len(first) > _MOST_EXACT:
        rows = np.bincount(kinds, 1 / merged.noises)
        order = np.argsort(2 / np.sqrt(rows) - np.bincount(kinds, merged.means / merged.noises) / rows, kind="stable")
        others = np.random.default_rng(0).permutation(order[_ANCHORS // 2 :])
        first = first[np.append(order[: _ANCHORS // 2], others[: _ANCHORS // 2])]
    return merged.points[first]
