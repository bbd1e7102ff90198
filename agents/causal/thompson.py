"""Thompson sampling (Thompson, 1933; Agrawal and Goyal, 2012)."""

import numpy as np

from causal_gym.agents.bandit import BanditAgent
from causal_gym.models import Problem


class ThompsonSampling(BanditAgent):
    """Pulls the best arm of one draw from Beta(1, 1) priors' posteriors. It ignores the graph.

    A reward r between 0 and 1 counts as a win with probability r.
    """

    per_context = state_names = ("_posterior",)

    def __init__(self, problem: Problem, *, seed: int | None = None, use_context: bool = True) -> None:
        super().__init__(problem, seed=seed, use_context=use_context)
        self._refuse_numeric()
        self._posterior = np.ones((2, len(problem.arms)))  # wins and losses, with the prior's

    def choose(self) -> int:
        wins, losses = self.rng.standard_gamma(self._posterior)
        return self.best_of(wins / (wins + losses))

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        won = reward == 1 or (reward > 0 and self.rng.random() < reward)
        self._posterior[0 if won else 1, arm] += 1
