"""What `suggest` asks of an analysis, whether the reward is discrete or numeric."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from causal_gym._common import Bools, Floats
from causal_gym.agents.bandit import LUCK
from causal_gym.inference.contradictions import Contradiction
from causal_gym.models import Problem
from causal_gym.models.discrete.problem import arm_label

_TIE = 1e-6


class Estimates(NamedTuple):
    """By arm, in an analysis's own units, in which more is better."""

    means: Floats
    low: Floats
    high: Floats
    identified: Bools

    def best(self, eligible: Bools, level: float) -> int | None:
        """The best identified mean, less an allowance for luck. Ties go to the arms on offer, which come first."""
        (arms,) = np.nonzero(eligible & self.identified)
        if not len(arms):
            return None
        scores = (self.means - LUCK * (self.means - self.low) / ndtri((1 + level) / 2))[arms]
        scores = scores if np.isfinite(scores).any() else self.means[arms]
        return int(arms[np.argmax(scores >= scores.max() - _TIE)])


class Search(NamedTuple):
    """Where the search for the best arm stands."""

    next: list[int]
    winner: int | None


class Analysis(ABC):
    """A subclass sets these in its constructor.

    Attributes:
        offset, factor: a reward is `offset + factor *` its value here. The factor is negative to minimise.
        spread: the standard deviation of one row's reward, in the units here.
        by_graph: from all rows, if the graph is right.
        contradictions: where the rows speak against the graph, nearest the reward first.
        least_worth, least_rows: the rows that a verdict waits for, of each candidate and of the whole log.
    """

    offset: float
    factor: float
    spread: float
    by_graph: Estimates
    contradictions: list[Contradiction]
    least_worth = least_rows = 0.0

    @property
    def trusts_graph(self) -> bool:
        return not any(found.bears_on_reward for found in self.contradictions)

    @abstractmethod
    def by_own_trials(self) -> Estimates: ...

    @abstractmethod
    def row_variances(self, estimates: Estimates, level: float) -> tuple[Floats, Floats]:
        """By arm: the variance of one row, and how many rows of its own its estimate is worth."""

    @abstractmethod
    def earn(self, agent: str, batch: int, seed: int) -> list[int]: ...

    @abstractmethod
    def find(self, epsilon: float, delta: float, batch: int, seed: int) -> Search: ...

    def warnings(self) -> list[str]:
        return []


def own_mean_differs(problem: Problem, arm: int, observed: float, trials: float, fitted: float) -> Contradiction:
    digits = max(3, 1 + math.ceil(math.log10(max(abs(observed), abs(fitted)) / abs(observed - fitted))))
    return Contradiction(
        0,
        f"{problem.reward} averaged {observed:.{digits}g} in the {trials:,.0f} trials of "
        f"{arm_label(problem.arms[arm])}, where the graph gives {fitted:.{digits}g}",
    )
