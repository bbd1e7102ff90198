"""UCB1 (Auer, Cesa-Bianchi and Fischer, 2002)."""

import math
from typing import Any

import numpy as np

from causal_gym._common import Floats
from causal_gym._luck import LUCK
from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.spreads import added_square, means_and_errors, widths
from causal_gym.models import Problem


class UCB(BanditAgent):
    """Pulls every arm once, then the largest mean + sqrt(2 ln t / N). It ignores the graph.

    On a numeric reward the bonus is the arm's standard error times sqrt(N (t^(2/N) - 1)), which falls to sqrt(2 ln t).
    """

    state_names = ("_squares",)
    _squares: Any = None  # by context and arm, for a numeric reward

    def __init__(self, problem: Problem, *, seed: int | None = None, use_context: bool = True) -> None:
        super().__init__(problem, seed=seed, use_context=use_context)
        if problem.is_numeric:
            self._squares = np.zeros((len(problem.contexts), len(problem.arms)))

    def choose(self) -> int:
        untried = self.untried_arm()
        return self.best_of(self.indices(self.rounds + 1)) if untried is None else untried

    def indices(self, t: float) -> Floats:
        """Every arm's index at round t: infinite for an arm with no result."""
        if self.problem.is_numeric:
            return np.where(self.pulls, self._means_plus(widths(self.pulls, t)), np.inf)
        pulls = np.maximum(self.pulls, 1)
        return np.where(self.pulls, self.reward_sums / pulls + np.sqrt(2 * math.log(t) / pulls), np.inf)

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        if self.problem.is_numeric:
            self._squares[self.context_number, arm] += added_square(self.pulls[arm], self.reward_sums[arm], reward)

    def _favourite(self) -> int:
        if self.problem.is_numeric:
            return self.named_by(np.where(self.pulls, self._means_plus(-LUCK), -np.inf))
        return super()._favourite()

    def _means_plus(self, standard_errors: Floats | float) -> Floats:
        means, errors = means_and_errors(self.pulls, self.reward_sums, self._squares[self.context_number])
        return means + standard_errors * errors
