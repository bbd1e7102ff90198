"""Each arm against a leader, by tallies alone: the log-likelihood that it costs to put the arm `margin` ahead.

With a multiplier w, the nearest model gives the state that pays v the chance count / (scale + w v), where the leader
has w and the arm has -w. This is Owen's empirical likelihood, and for two states it is the Bernoulli one.
"""

import math
from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats
from causal_gym.inference.contests.base import OUT_OF_REACH
from causal_gym.inference.jit import light_kernel, part


class Duels(NamedTuple):
    """By arm: the evidence against it, and what one more row of it, or of the leader, is expected to add."""

    evidence: Floats
    own_rates: Floats
    leader_rates: Floats


class _Tilt(NamedTuple):
    mean: float
    fall: float  # of the mean, as w rises
    divergence: float  # of each row


def duels(counts: Floats, values: Floats, leader: int, margin: float) -> Duels:
    """`counts` are by arm and state, all above 0. `values` are what the states pay, in rising order."""
    found = Duels(*np.zeros((3, len(counts))))
    if margin >= values[-1] - values[0]:
        found.evidence[:] = OUT_OF_REACH
    else:
        _duels(counts, values, leader, margin, *found)
    found.evidence[leader] = OUT_OF_REACH
    return found


@light_kernel
def _duels(
    counts: Floats,
    values: Floats,
    leader: int,
    margin: float,
    evidence: Floats,
    own_rates: Floats,
    leader_rates: Floats,
) -> None:
    for arm in range(len(counts)):
        w, low, high = 0.0, 0.0, math.inf
        ahead = behind = _Tilt(0.0, 0.0, 0.0)
        for _ in range(100):
            ahead, behind = _tilted(counts[leader], values, w), _tilted(counts[arm], values, -w)
            excess = ahead.mean + margin - behind.mean
            if abs(excess) < 1e-7 or (excess < 0 and w == 0):
                break
            low, high = (w, high) if excess > 0 else (low, w)
            w += excess / (ahead.fall + behind.fall)
            if not low < w < high:
                w = (low + high) / 2
        own_rates[arm], leader_rates[arm] = behind.divergence, ahead.divergence
        for state in range(len(values)):
            evidence[arm] += counts[arm, state] * behind.divergence + counts[leader, state] * ahead.divergence


@part
def _tilted(counts: Floats, values: Floats, w: float) -> _Tilt:
    favoured = 0 if w > 0 else len(values) - 1
    rows = 0.0
    for count in counts:
        rows += count
    # The reciprocal of the chances' sum is concave in the scale, so Newton's method rises to the root from below.
    scale = max(counts[favoured], rows - abs(w) * (values[-1] - values[0]))
    for _ in range(100):
        total = fall = 0.0
        for state in range(len(values)):
            chance = counts[state] / (scale + w * (values[state] - values[favoured]))
            total += chance
            fall += chance**2 / counts[state]
        if total < 1 + 1e-11:
            break
        scale += total * (total - 1) / fall
    mean = divergence = weight = first = second = 0.0
    for state in range(len(values)):
        distance = values[state] - values[favoured]
        chance = counts[state] / (scale + w * distance)
        mean += chance * values[state]
        divergence += counts[state] / rows * math.log(counts[state] / rows / chance)
        share = chance**2 / counts[state]
        weight, first, second = weight + share, first + share * distance, second + share * distance**2
    return _Tilt(mean, max(second - first**2 / weight, 1e-300), max(divergence, 0.0))
