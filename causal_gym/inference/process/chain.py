"""Plausible kernels for some rows, from a short Metropolis chain. A few dozen rows cannot fix one."""

import copy
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from causal_gym._common import Floats
from causal_gym.inference.process.kernel import Factor, Kernel, Pairs

DRAWS, MOST_WEIGHED = 24, 250  # kernels, and the rows that they are chosen on
_STARTS, _BURN_IN = 3, 10  # chains, of which the best goes on, and their first sweeps over the settings
_FLOOR = 1e-6  # of the noise, which keeps the matrices invertible
_FIRST_NOISE = 0.02  # a chain that starts by calling everything noise is slow to find the effects
_NOISE = 0.7  # the scale of the half-normal prior on its standard deviation. Rewards have a variance of 1

# The normal priors of the other settings' logarithms: the median, and the standard deviation.
_SIGNAL, _NUGGET = (0.8, 1.0), (0.03, 1.5)
_NUGGET_IN_RANGE = 1e-6, 4.0  # as good as none, unless repeats show what no smooth curve can
_INTERACTION = 3.0, 0.75  # the sum of the factors' weights. More moves the signal from main effects to interactions
_WEIGHT = 1.0, 2.5  # each factor's
_WIGGLES, _LENGTH = (0.5, 2.0), (0.5, 0.6)  # each number's, with its levels running from -1 to 1
_STRETCH = 4.0  # the standard deviation alone, since a dose's median depends on what was tried
_NO_NUGGET = 1e-30, 0.0
_WIGGLES_OF_CURVE, _LENGTH_OF_CURVE = (2.0, 1.0), (0.35, 0.7)  # or else a parabola through three points looks certain


class Evidence(NamedTuple):
    """Means of rows that have the same point and covariates.

    Attributes:
        noises: by mean, its variance over that of a row.
        nuisance: the covariance that the overall level and the covariates add.
        scatter, freedom: the sum of the rows' squared distances from their means, and its degrees of freedom.
    """

    points: Floats
    means: Floats
    noises: Floats
    nuisance: Floats
    scatter: float
    freedom: float


def plausible_kernels(factors: Sequence[Factor], evidence: Evidence, has_ranges: bool) -> list[Kernel]:
    """Always the same for the same evidence."""
    priors = _NUGGET_IN_RANGE if has_ranges else _NUGGET, _WIGGLES, _LENGTH
    first, rng = _Chain(factors, evidence, priors), np.random.default_rng(0)
    if not len(evidence.means):
        return [first.kernel(first.logs)]
    chain = _burnt_in(first, rng)
    return [chain.kernel(chain.swept(_sweeps(evidence), rng).logs) for _ in range(DRAWS)]


def smooth_kernels(
    factors: Sequence[Factor], evidence: Evidence, count: int, start: Floats | None, rng: np.random.Generator
) -> tuple[list[Kernel], Floats]:
    """Kernels with no nugget, and where the chain ended. Give that as `start` once there are a few more rows."""
    chain = _Chain(factors, evidence, (_NO_NUGGET, _WIGGLES_OF_CURVE, _LENGTH_OF_CURVE), start)
    if start is None:
        chain = _burnt_in(chain, rng).swept(_STARTS * _BURN_IN, rng)  # it may have to serve after a single sweep more
    return [chain.kernel(chain.swept(_sweeps(evidence), rng).logs) for _ in range(count)], chain.logs


def _burnt_in(first: "_Chain", rng: np.random.Generator) -> "_Chain":
    """In a fraction of a design, one chain can get stuck explaining an effect by its alias."""
    chains = [copy.copy(first) for _ in range(_STARTS)]
    return max((each.swept(_BURN_IN, rng) for each in chains), key=lambda each: each.score)


def _sweeps(evidence: Evidence) -> int:
    """Few rows leave more to explore, and sweep quickly."""
    return int(np.clip(200 / len(evidence.means), 2, 10))


class _Chain:
    """`logs` are those of the signal, the noise, the nugget and the interaction, then the weights, then the shapes."""

    def __init__(
        self,
        factors: Sequence[Factor],
        evidence: Evidence,
        chosen: Sequence[tuple[float, float]],
        start: Floats | None = None,
    ) -> None:
        self._factors, self._evidence, (nugget, wiggles, length) = factors, evidence, chosen
        shared = [_SIGNAL, (_FIRST_NOISE, 1.5), nugget, _INTERACTION]
        stretches = [each.plain_stretch(values) for each, values in zip(factors, evidence.points.T)]
        shapes = [(wiggles, length, (stretch, _STRETCH)) for stretch in stretches]
        priors = [*shared, *[_WEIGHT] * len(factors), *itertools.chain(*shapes)]
        medians, self._spreads = np.array(priors).T
        self._centres, self._first_shape = np.log(medians), 4 + len(factors)
        is_open = [(each.is_number, each.is_number, each.is_dose) for each in factors]
        is_moving = np.array([*[True] * self._first_shape, *itertools.chain(*is_open)]) & (self._spreads > 0)
        self._moving = np.flatnonzero(is_moving)
        self._pairs = Pairs(factors, evidence.points, evidence.points)
        self.logs = self._centres.copy() if start is None else np.where(is_moving, start, self._centres)
        if evidence.freedom:  # many repeats fix the noise too closely for a short chain to find it
            self.logs[1] = math.log(evidence.scatter / evidence.freedom)
        self._likenesses = [
            each.between(shape) for each, shape in zip(self._pairs.likenesses, self.kernel(self.logs).shapes)
        ]
        self.score = self._log_posterior(self.logs, self._likenesses) if len(evidence.means) else 0.0

    def kernel(self, logs: Floats) -> Kernel:
        settings = np.exp(logs)
        signal, noise, nugget, interaction = settings[:4]
        weights = settings[4 : self._first_shape] * interaction / len(self._factors)
        weights /= 1 + weights  # below 1, so that an interaction is expected to be smaller than its main effects
        scale, shapes = signal / np.expm1(np.log1p(weights).sum()), settings[self._first_shape :].reshape(-1, 3)
        return Kernel(scale, weights, shapes, nugget, noise + _FLOOR)

    def swept(self, times: int, rng: np.random.Generator) -> "_Chain":
        for position in np.tile(self._moving, times):
            logs, likenesses = self.logs.copy(), list(self._likenesses)
            logs[position] += self._spreads[position] * rng.normal() * (0.3 if rng.random() < 0.5 else 1.5)
            if (number := (position - self._first_shape) // 3) >= 0:
                likenesses[number] = self._pairs.likenesses[number].between(self.kernel(logs).shapes[number])
            if (score := self._log_posterior(logs, likenesses)) > self.score - rng.exponential():
                self.logs, self._likenesses, self.score = logs, likenesses, score
        return self

    def _log_posterior(self, logs: Floats, likenesses: Sequence[Floats]) -> float:
        kernel, evidence = self.kernel(logs), self._evidence
        covariance = np.full(evidence.nuisance.shape, kernel.scale)
        for weight, likeness in zip(kernel.weights, likenesses):
            covariance *= 1 + weight * likeness
        covariance += evidence.nuisance - kernel.scale + kernel.nugget * self._pairs.sameness
        covariance.flat[:: len(covariance) + 1] += kernel.noise * evidence.noises + _FLOOR**2
        root, failure = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True, clean=False)
        if failure:
            return -math.inf
        whitened = lapack.dtrtrs(root, evidence.means, lower=True)[0]
        between = whitened @ whitened + 2 * np.log(np.diag(root)).sum()
        within = evidence.scatter / kernel.noise + evidence.freedom * math.log(kernel.noise)
        priors = ((logs - self._centres)[self._moving] / self._spreads[self._moving]) ** 2
        priors[1] = kernel.noise / _NOISE**2 - logs[1]  # its centre and spread serve only to start and to step
        return float(-(between + within + priors.sum()) / 2)
