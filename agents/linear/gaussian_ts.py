"""Thompson sampling for normal rewards of unknown variance."""

from typing import Any

import numpy as np

from causal_gym._luck import LUCK
from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.spreads import added_square, drawn_errors, means_and_errors
from causal_gym.models import LinearProblem, Problem


class GaussianTS(BanditAgent):
    """Pulls every arm once, then the best of one draw of each arm's mean from Student's t. It ignores the graph.

    An arm's variance is its own, shrunk towards the pooled one. That in turn starts as the variance between arms, so
    the reward's units change nothing. The draw has a degree of freedom for each of the arm's own rows, so an arm that
    is noisier than the rest, and was unlucky, is tried again.
    """

    state_names = ("_squares",)
    problem_class = (Problem, LinearProblem)
    per_context = ("_squares",)

    def __init__(self, problem: Problem | LinearProblem, *, seed: int | None = None, use_context: bool = True) -> None:
        super().__init__(problem, seed=seed, use_context=use_context)
        self._squares = np.zeros(len(problem.arms))  # about each arm's own mean

    def choose(self) -> int:
        if (untried := self.untried_arm()) is not None:
            return untried
        means, errors = means_and_errors(self.pulls, self.reward_sums, self._squares)
        return self.best_of(means + errors * drawn_errors(self.pulls, self.rng))

    def learn(self, arm: int, values: list[Any], reward: float) -> None:
        self._squares[arm] += added_square(self.pulls[arm], self.reward_sums[arm], reward)

    def _favourite(self) -> int:
        """The best mean, less one and a half standard errors."""
        means, errors = means_and_errors(self.pulls, self.reward_sums, self._squares)
        return self.named_by(np.where(self.pulls > 0, means - LUCK * errors, -np.inf))

    def behaviour_version(self) -> int:
        """Version 1 drew from a normal."""
        return 2
