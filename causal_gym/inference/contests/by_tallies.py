"""The contest as tallies of a discrete reward show it.

A pull is worth the share by which it cuts the variance of a challenger's difference from the leader, times that
variance, times 1 plus the evidence. The challengers are weighted by their `urgency`.
"""

from functools import cached_property

import numpy as np

from causal_gym._common import Floats
from causal_gym.inference.contests.base import Contest, Question, urgency
from causal_gym.inference.contests.duels import duels
from causal_gym.inference.kl import FAINT_PRIOR

_PRIOR = 1.0  # rows
_LEAST_MARGIN = 1e-3  # without one, tied arms would give no direction


class TallyContest(Contest):
    """`counts` are by arm and state, and `values` are what the states pay.

    For planning, each arm has an imagined row like those of all arms together.
    """

    def __init__(self, question: Question, counts: Floats, values: Floats) -> None:
        self._question, self._counts, self._values = question, counts, values
        self._rows = counts.sum(axis=1) + _PRIOR
        pooled = (1 / self._rows) @ counts + 1 / len(values)
        self._tempered = counts + _PRIOR * pooled / pooled.sum()
        self._means = self._tempered @ values / self._rows
        self.leader = question.leader(self._means)

    @cached_property
    def is_won(self) -> bool:
        def holds_off(arms: list[int]) -> bool:
            counts = self._counts[[self.leader, *arms]] + FAINT_PRIOR
            return bool(duels(counts, self._values, 0, self._question.epsilon).evidence.min() > self._question.needed)

        rivals = [arm for arm in np.argsort(-self._means).tolist() if arm != self.leader]
        return holds_off(rivals[:1]) and holds_off(rivals)  # the runner-up alone usually settles it

    def gains(self, awaited: Floats) -> Floats:
        leader, awaited = self.leader, awaited[self._question.arms]
        counts = self._tempered * (1 + awaited / self._rows)[:, None]
        found = duels(counts, self._values, leader, max(self._question.epsilon, _LEAST_MARGIN))
        weights, noise = urgency(found.evidence), 1 / (self._rows + awaited)
        variances = noise + noise[leader]
        gains: Floats = weights * (variances * found.own_rates + noise**2)
        gains[leader] = weights @ (variances * found.leader_rates + noise[leader] ** 2)
        return gains
