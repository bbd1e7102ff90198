"""Plausible kernels for some rows, from a short Metropolis chain. A few dozen rows cannot fix one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from causal_gym._common import Floats
from causal_gym.inference.process.kernel import Factor, Kernel, Pairs

DRAWS = 24
_BURN_IN, _THINNING = 16, 2  # sweeps over the settings
_FLOOR = 1e-6  # of the noise, which keeps the matrices invertible

# The normal priors of the settings' logarithms: the median, and the standard deviation. Rewards have a variance of 1.
_SIGNAL, _NOISE, _NUGGET = (0.8, 1.0), (0.1, 2.0), (0.03, 1.5)
_INTERACTION = (
    1.5,
    0.75,
)  # the sum of the factors' weights. More of it moves the signal from main effects to interactions
_WEIGHT = 1.0, 1.25  # each factor's
_WIGGLES, _LENGTH = (0.5, 2.0), (0.5, 0.6)  # each number's, with its levels running from -1 to 1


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


def plausible_kernels(factors: Sequence[Factor], evidence: Evidence, has_nugget: bool) -> list[Kernel]:
    """Always the same for the same evidence."""
    chain, rng = _Chain(factors, evidence, has_nugget), np.random.default_rng(0)
    if not len(evidence.means):
        return [chain.kernel(chain.logs)]
    kernels = []
    for _ in range(_BURN_IN + _THINNING * DRAWS):
        chain.sweep(rng)
        kernels.append(chain.kernel(chain.logs))
    return kernels[_BURN_IN::_THINNING]


class _Chain:
    """`logs` are those of the signal, the noise, the nugget and the interaction, then the weights, then the shapes."""

    def __init__(self, factors: Sequence[Factor], evidence: Evidence, has_nugget: bool) -> None:
        self._factors, self._evidence, self._has_nugget = factors, evidence, has_nugget
        priors = [
            _SIGNAL,
            _NOISE,
            _NUGGET,
            _INTERACTION,
            *[_WEIGHT] * len(factors),
            *[_WIGGLES, _LENGTH] * len(factors),
        ]
        medians, self._spreads = np.array(priors).T
        self._centres, self._first_shape = np.log(medians), 4 + len(factors)
        has_shape = np.repeat([each.is_number for each in factors], 2)
        self._moving = np.flatnonzero([1, 1, has_nugget, 1, *[1] * len(factors), *has_shape])
        self._pairs = Pairs(factors, evidence.points, evidence.points)
        self.logs = self._centres.copy()
        if evidence.freedom:  # many repeats fix the noise too closely for a short chain to find it
            self.logs[1] = math.log(evidence.scatter / evidence.freedom)
        self._likenesses = [
            each.between(shape) for each, shape in zip(self._pairs.likenesses, self.kernel(self.logs).shapes)
        ]
        self._score = self._log_posterior(self.logs, self._likenesses) if len(evidence.means) else 0.0

    def kernel(self, logs: Floats) -> Kernel:
        settings = np.exp(logs)
        signal, noise, nugget, interaction = settings[:4]
        weights = settings[4 : self._first_shape] * interaction / len(self._factors)
        scale, shapes = signal / np.expm1(np.log1p(weights).sum()), settings[self._first_shape :].reshape(-1, 2)
        return Kernel(scale, weights, shapes, nugget * self._has_nugget, noise + _FLOOR)

    def sweep(self, rng: np.random.Generator) -> None:
        for position in self._moving:
            logs, likenesses = self.logs.copy(), list(self._likenesses)
            logs[position] += self._spreads[position] * rng.normal() * (0.3 if rng.random() < 0.5 else 1.5)
            if (number := (position - self._first_shape) // 2) >= 0:
                likenesses[number] = self._pairs.likenesses[number].between(self.kernel(logs).shapes[number])
            if (score := self._log_posterior(logs, likenesses)) > self._score - rng.exponential():
                self.logs, self._likenesses, self._score = logs, likenesses, score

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
        return float(-(between + within + (((logs - self._centres) / self._spreads) ** 2).sum()) / 2)
