"""KL-UCB (Garivier and Cappé, 2011)."""

import math

import numpy as np

from causal_gym._common import Floats
from causal_gym.agents.bandit import BanditAgent
from causal_gym.inference.kl import kl_bounds
from causal_gym.models import Problem


class KLUCB(BanditAgent):
    """Pulls every arm once, then the largest q with N kl(mean, q) <= ln(1 + t ln^2 t). It ignores the graph."""

    def __init__(self, problem: Problem, *, seed: int | None = None, use_context: bool = True) -> None:
        super().__init__(problem, seed=seed, use_context=use_context)
        self._refuse_numeric()

    def choose(self) -> int:
        untried = self.untried_arm()
        return self.best_of(self.indices(self.rounds + 1)) if untried is None else untried

    def indices(self, t: float) -> Floats:
        """Every arm's index at round t: 1 for an arm with no result."""
        level = math.log(1 + t * math.log(t) ** 2)
        return kl_bounds(self.reward_sums, self.pulls, np.full(len(self.pulls), level))
