"""Whether some residuals hold a smooth function of some inputs, or are only noise."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from causal_gym._common import Floats
from causal_gym.inference.process.kernel import Factor, random_effects
from causal_gym.inference.stages.inputs import Inputs
from causal_gym.inference.stages.rows import Rows
from causal_gym.inference.stages.terms import Targets

_FEATURES, _SHAPE = 64, (1.0, 0.4)  # the smooth function's share of wiggles, and their length
# Standard deviations: of a function too slight to count, of those that do, and of the noise.
_SLIGHT, _SIZES, _NOISES = 0.05, (0.2, 0.5, 1.5), np.geomspace(0.05, 5, 25)


class Pattern(NamedTuple):
    """The logarithm of the Bayes factor for a function, its root mean square, and the inputs that show it best."""

    evidence: float
    size: float
    names: Targets


def pattern_in(
    residuals: Floats,
    rows: Rows,
    names: Targets,
    factors: Mapping[str, Factor],
    least_noise: float,
    rng: np.random.Generator,
) -> Pattern:
    """Of all the inputs together, or of one alone, which shows far more clearly. Residuals must be standardised."""
    found = []
    for some in dict.fromkeys([names, *((name,) for name in names)]):
        inputs = Inputs(some, rows.columns(some), factors)
        features = _features(inputs.factors, inputs.points(rows.columns(some)), rng)
        found.append(Pattern(*_weighed(features, residuals, _NOISES.clip(least_noise)), some))
    return max(found)._replace(evidence=mean_evidence([each.evidence for each in found]))


def mean_evidence(logs: Sequence[float]) -> float:
    """For hypotheses that were equally likely."""
    return float(logsumexp(logs) - math.log(len(logs)))


def _features(factors: list[Factor], points: Floats, rng: np.random.Generator) -> Floats:
    """A level and random functions, with a variance of about 1 in all."""
    products = np.ones((len(points), _FEATURES))
    for factor, values in zip(factors, points.T):
        shape = np.array([*_SHAPE, factor.plain_stretch(values)])
        products *= 1 + random_effects(factor, shape, _FEATURES, rng)(values) / math.sqrt(len(factors))
    return products / math.sqrt(2 * _FEATURES)


def _weighed(features: Floats, residuals: Floats, noises: Floats) -> tuple[float, float]:
    """The logarithm of the Bayes factor, and the root mean square of the smooth part."""
    squared, directions = np.linalg.eigh(features.T @ features)  # far quicker than the features' own SVD
    is_kept = squared > 1e-10 * squared[-1]
    strengths = np.sqrt(squared[is_kept])
    along = residuals @ features @ directions[:, is_kept] / strengths
    rest, freedom = max(residuals @ residuals - along @ along, 0), len(residuals) - len(along)
    signals = (np.array([_SLIGHT, *_SIZES])[:, None, None] * strengths) ** 2  # by size, noise and direction
    variances = signals + noises[:, None] ** 2
    squares = (along**2 / variances + np.log(variances)).sum(axis=2) + rest / noises**2 + 2 * freedom * np.log(noises)
    by_size = logsumexp(-squares / 2, axis=1)
    smooth = along * (signals / variances).reshape(-1, len(along))[squares.argmin()]
    return float(logsumexp(by_size[1:]) - math.log(len(_SIZES)) - by_size[0]), math.sqrt(
        smooth @ smooth / len(residuals)
    )
