"""What a search for the best arm asks of beliefs.

The *leader* has the best mean, and the other arms are its *challengers*. The *evidence* against a challenger is the
log-likelihood that it costs to put it epsilon ahead of the leader. The leader has won once all of it is high enough.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats

OUT_OF_REACH = 1e9  # the evidence against a lead that no model gives


class Question(NamedTuple):
    """Is one of `arms` within `epsilon` of their best, by `needed` evidence? The largest of `ties` leads in a tie."""

    epsilon: float
    needed: float
    arms: slice
    ties: Floats

    def leader(self, means: Floats, tolerance: float = 1e-12) -> int:
        return int(np.where(means >= means.max() - tolerance, self.ties, -1).argmax())


class Contest(ABC):
    """Among the arms of a question, which are numbered from 0 here."""

    leader: int

    @property
    @abstractmethod
    def is_won(self) -> bool:
        """By the data alone, with no prior."""

    @abstractmethod
    def gains(self, awaited: Floats) -> Floats:
        """What a pull of each is worth, in any units. `awaited` is by arm of the whole problem."""


class NormalContest(Contest):
    """For means with independent normal errors. It errs on the safe side for arms whose means move together."""

    def __init__(self, question: Question, means: Floats, errors: Floats, rows: Floats) -> None:
        self._question, self._rows = question, rows
        self._is_open = ~np.isfinite(means + errors)
        self._means = np.where(self._is_open, -np.inf, means)
        self._variances = np.where(self._is_open, 0, errors) ** 2
        self.leader = question.leader(self._means)

    @property
    def is_won(self) -> bool:
        return not self._is_open.any() and bool(self._evidence(self._variances).min() > self._question.needed)

    def gains(self, awaited: Floats) -> Floats:
        rows = self._rows + awaited[self._question.arms]
        if self._is_open.any():
            return self._is_open / (rows + 1)
        variances = self._variances * (self._rows + 1) / (rows + 1)
        stakes = urgency(evidence := self._evidence(variances)) * (1 + evidence)
        stakes[self.leader] = stakes.sum()
        return np.asarray(stakes * variances / (rows + 1))

    def _evidence(self, variances: Floats) -> Floats:
        margins = self._means[self.leader] - self._means + self._question.epsilon
        evidence = np.minimum(margins**2 / np.maximum(2 * (variances + variances[self.leader]), 1e-200), OUT_OF_REACH)
        evidence[self.leader] = OUT_OF_REACH
        return np.asarray(evidence)


def threshold(rows: float, delta: float) -> float:
    """The evidence that every challenger must have against it. It is usual, and has no proof."""
    return math.log((1 + math.log(max(rows, 1))) / delta)


def urgency(evidence: Floats) -> Floats:
    """Broad while the lead is open, so that an unlucky arm is tried again. Near the end, only the closest count."""
    least = float(evidence[evidence.argmin()])
    weights: Floats = np.exp((1 + max(least, 0)) * (least - evidence))
    return weights
