"""A contest by models that are drawn from a posterior."""

import math
from collections.abc import Callable

import numpy as np

from causal_gym._common import Floats
from causal_gym.inference.contests.base import Contest, Question

LEAST_DELTA = 0.001  # a certificate takes about 30 / delta draws
_LEAST_DRAWS, _UPSETS = 32, 4
_TWINS = 1e-9
SIMPLER = 1e-3  # of two arms whose means are closer than this, the one that sets a variable less is preferred


class DrawnContest(Contest):
    """A draw *upsets* an arm if it has another over epsilon ahead. An arm wins if under exp(-needed) of them do.

    The leader is the best winner, or else the arm that is upset least. Each draw that upsets it asks for pulls of one
    arm that it has ahead, and one that it ties with the leader: those that would tell most against it, for their cost.

    Args:
        draw: gives the means of all arms of the problem in one more model.
        costs, sizes: by arm of the problem, what it costs and how many variables it sets.
        unseen: likewise, the pulls that the draws know nothing of. The caller may go on adding to it.
    """

    def __init__(
        self, question: Question, draw: Callable[[], Floats], costs: Floats, sizes: Floats, unseen: Floats
    ) -> None:
        self._arms, self._unseen = question.arms, unseen
        upsets, total, draws = np.zeros(len(question.ties)), np.zeros(len(question.ties)), []
        most = math.ceil(_UPSETS * math.exp(question.needed))
        count, margin = 0, question.epsilon + _TWINS
        while count < _LEAST_DRAWS or (count < most and upsets.min() < _UPSETS):
            means = draw()[question.arms]
            is_upset = means.max() - means > margin
            if count < _LEAST_DRAWS or is_upset[upsets < _UPSETS].any():
                draws.append(means)
            upsets, total, count = upsets + is_upset, total + means, count + 1
        centres = total / count
        self.leader = question.leader(
            np.where(upsets <= max(upsets.min(), _UPSETS - 1), centres - SIMPLER * sizes[self._arms], -np.inf)
        )
        self._is_won = bool(upsets.min() < _UPSETS)
        self._wanted = np.zeros(len(centres))
        for means in draws:
            lead = means - means[self.leader]
            if lead.max() > margin:
                surprises = (means - centres) ** 2 / np.maximum(centres * (1 - centres), _TWINS)
                for among in (lead > margin, np.abs(lead) < _TWINS):
                    arm = np.where(among, surprises / costs[self._arms], -1).argmax()
                    self._wanted[arm] += surprises[arm]
        self._wanted[self.leader] += _TWINS

    @property
    def is_won(self) -> bool:
        """Unlike other contests', this rests on the prior too."""
        return self._is_won

    def gains(self, awaited: Floats) -> Floats:
        """Pulls then go by the square root of what is wanted, which makes a sum of variances least."""
        return np.asarray(self._wanted / (0.5 + (awaited + self._unseen)[self._arms]) ** 2)
