"""What tallies of rewards in [0, 1] say of their means, by the Bernoulli likelihood."""

import math

import numpy as np

from causal_gym._common import Floats, real_number
from causal_gym.inference.jit import light_kernel, part

FAINT_PRIOR = 0.01  # imagined rows that keep a fit off the boundary, and move it no further
_NEARNESS = 2.0  # a wrong mean is Beta-distributed, as after this many rewards at the given mean and one at 1/2
_SMALL_SAMPLE_MARGIN = 0.25  # of log-likelihood: the chi-squared limit alone covers too seldom in short logs


def interval_radius(level: float) -> float:
    """The log-likelihood that the ends of a profile-likelihood interval give up."""
    from scipy.special import ndtri  # slow to import

    return float(ndtri((1 + real_number("level", level, 0, 1, strict=True)) / 2) ** 2 / 2 + _SMALL_SAMPLE_MARGIN)


def kl_bounds(sums: Floats, pulls: Floats, radii: Floats) -> Floats:
    """The furthest q with pulls * kl(mean, q) <= |radius|: above the mean, or below it for a negative radius."""
    bounds = np.empty(len(pulls))
    _bounds(sums, pulls, radii, bounds)
    return bounds


def log_bayes_factors(sums: Floats, pulls: Floats, means: Floats) -> Floats:
    """Of each tally if its mean may be wrong, over the same if it is right. A mean of NaN gives 0."""
    factors = np.zeros(len(pulls))
    _factors(sums, pulls, means, factors)
    return factors


@light_kernel
def _factors(sums: Floats, pulls: Floats, means: Floats, factors: Floats) -> None:
    for arm in range(len(pulls)):
        if pulls[arm] > 0 and not math.isnan(means[arm]):
            mean, wins, losses = min(max(means[arm], 1e-9), 1 - 1e-9), sums[arm], pulls[arm] - sums[arm]
            a, b = 0.5 + _NEARNESS * mean, 0.5 + _NEARNESS * (1 - mean)
            if_wrong = _log_beta(a + wins, b + losses) - _log_beta(a, b)
            factors[arm] = if_wrong - wins * math.log(mean) - losses * math.log1p(-mean)


@part
def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@light_kernel
def _bounds(sums: Floats, pulls: Floats, radii: Floats, bounds: Floats) -> None:
    for arm in range(len(pulls)):
        # In a long menu, most arms are untried, and so like the one before.
        if arm and pulls[arm] == pulls[arm - 1] and sums[arm] == sums[arm - 1] and radii[arm] == radii[arm - 1]:
            bounds[arm] = bounds[arm - 1]
        elif radii[arm] >= 0:
            bounds[arm] = _upper_bound(sums[arm], pulls[arm], radii[arm])
        else:
            bounds[arm] = 1 - _upper_bound(pulls[arm] - sums[arm], pulls[arm], -radii[arm])


@part
def _upper_bound(total: float, pulls: float, radius: float) -> float:
    if total >= pulls:
        return 1.0
    mean, allowed = total / pulls, radius / pulls
    entropy = -(1 - mean) * math.log1p(-mean) - (mean * math.log(mean) if mean > 0 else 0.0)
    # The divergence is convex in q, so Newton's method descends to the root from any q above it.
    q = min(mean + math.sqrt(allowed / 2), -math.expm1(-(allowed + entropy) / (1 - mean)))
    for _ in range(100):
        if not mean < q < 1:
            break
        excess = -entropy - mean * math.log(q) - (1 - mean) * math.log1p(-q) - allowed
        step = excess * q * (1 - q) / (q - mean)
        if excess < 1e-13 or q - step == q:  # near 1, no number may be close enough to the root
            break
        q -= step
    return q
