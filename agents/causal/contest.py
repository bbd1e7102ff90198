"""What the two top-two agents share: when a leader has won, and what a pull is worth, with tallies alone.

A challenger's *evidence* is the log-likelihood that it costs to put it epsilon ahead of the leader. A pull is worth the
share by which it cuts the variance of their difference, times that variance, times 1 plus the evidence. The challengers
are weighted by their `urgency`.
"""

import math

import numpy as np

from causal_gym._common import Floats
from causal_gym.inference.duels import duels

SHARPNESS = 0.7
_SHARPEST = 5.0  # evidence past which the weights sharpen no further
_PRIOR, _FAINT_PRIOR = 1.0, 0.01  # rows
_LEAST_MARGIN = 1e-3  # without one, tied arms would give no direction
_ZERO_AND_ONE = np.array([0.0, 1.0])


def threshold(rows: float, delta: float) -> float:
    """The evidence that every challenger must have against it. It is usual, and has no proof."""
    return math.log((1 + math.log(max(rows, 1))) / delta)


def urgency(evidence: Floats) -> Floats:
    """Broad while the lead is open, so that an unlucky arm is tried again. Near the end, only the closest count."""
    least = float(evidence.min())
    weights: Floats = np.exp((SHARPNESS + min(max(least, 0), _SHARPEST)) * (least - evidence))
    return weights


class TallyContest:
    """The arms as their tallies show them. `counts` are by arm and state, and `values` are what the states pay.

    For planning, each arm has an imagined row like those of all arms together. Winning rests on the data alone.
    """

    def __init__(self, counts: Floats, values: Floats, epsilon: float) -> None:
        self._counts, self._values, self._epsilon = counts, values, epsilon
        self._rows = counts.sum(axis=1) + _PRIOR
        pooled = (1 / self._rows) @ counts + 1 / len(values)
        self._tempered = counts + _PRIOR * pooled / pooled.sum()
        self.means: Floats = self._tempered @ values / self._rows

    @classmethod
    def of_sums(cls, sums: Floats, rows: Floats, epsilon: float) -> "TallyContest":
        """Rewards of 0 and 1 vary most, so treating all as such is safe."""
        return cls(np.column_stack([np.maximum(rows - sums, 0), sums]), _ZERO_AND_ONE, epsilon)

    def is_won_by(self, leader: int, needed: float) -> bool:
        def holds_off(arms: list[int]) -> bool:
            counts = self._counts[[leader, *arms]] + _FAINT_PRIOR
            return bool(duels(counts, self._values, 0, self._epsilon).evidence.min() > needed)

        rivals = [arm for arm in np.argsort(-self.means).tolist() if arm != leader]
        return holds_off(rivals[:1]) and holds_off(rivals)  # the runner-up alone usually settles it

    def gains(self, leader: int, awaited: Floats) -> Floats:
        """By arm, what one more row is worth. `awaited` rows count as they are expected to turn out."""
        counts = self._tempered * (1 + awaited / self._rows)[:, None]
        found = duels(counts, self._values, leader, max(self._epsilon, _LEAST_MARGIN))
        weights, noise = urgency(found.evidence), 1 / (self._rows + awaited)
        variances = noise + noise[leader]
        gains: Floats = weights * (variances * found.own_rates + noise**2)
        gains[leader] = weights @ (variances * found.leader_rates + noise[leader] ** 2)
        return gains
