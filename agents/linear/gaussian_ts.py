"""Thompson sampling for normal rewards of unknown variance."""

from typing import Any

import numpy as np

from causal_gym._common import Floats
from causal_gym.agents.bandit import LUCK, BanditAgent
from causal_gym.models import LinearProblem

_BORROWED_ROWS = 1.0  # with the pooled variance, in each arm's own


class GaussianTS(BanditAgent):
    """Pulls every arm once, then the best of one draw of each arm's mean from Student's t. It ignores the graph.

    An arm's variance is its own, shrunk towards the pooled one. That in turn starts as the variance between arms, so
    the reward's units change nothing. The draw has a degree of freedom for each of the arm's own rows, so an arm that
    is noisier than the rest, and was unlucky, is tried again.
    """

    problem_class = LinearProblem
    state_names = ("_squares",)

    def __init__(self, problem: LinearProblem, *, seed: int | None = None) -> None:
        super().__init__(problem, seed=seed)
        self._squares = np.zeros(len(problem.arms))  # about each arm's own mean

    def choose(self) -> int:
        if (untried := self.untried_arm()) is not None:
            return untried
        means, errors = self._means_and_errors()
        return self.best_of(means + errors * self.rng.standard_t(self.pulls - 1 + _BORROWED_ROWS))

    def learn(self, arm: int, values: list[Any], reward: float) -> None:
        if pulls := self.pulls[arm]:
            self._squares[arm] += (reward - self.reward_sums[arm] / pulls) ** 2 * pulls / (pulls + 1)

    def _favourite(self) -> int:
        """The best mean, less one and a half standard errors."""
        means, errors = self._means_and_errors()
        return self.named_by(np.where(self.pulls > 0, means - LUCK * errors, -np.inf))

    def behaviour_version(self) -> int:
        """Version 1 drew from a normal."""
        return 2

    def _means_and_errors(self) -> tuple[Floats, Floats]:
        pulls = np.maximum(self.pulls, 1)
        means, freedom = self.reward_sums / pulls, pulls - 1
        pooled = (self._squares.sum() + _BORROWED_ROWS * means.var()) / (freedom.sum() + _BORROWED_ROWS)
        return means, np.sqrt((self._squares + _BORROWED_ROWS * pooled) / (freedom + _BORROWED_ROWS) / pulls)
