"""UCB1 (Auer, Cesa-Bianchi and Fischer, 2002)."""

import math

import numpy as np

from causal_gym._common import Floats
from causal_gym.agents.bandit import BanditAgent


class UCB(BanditAgent):
    """Pulls every arm once, then the largest mean + sqrt(2 ln t / N). It ignores the graph."""

    def choose(self) -> int:
        untried = self.untried_arm()
        return self.best_of(self.indices(self.rounds + 1)) if untried is None else untried

    def indices(self, t: float) -> Floats:
        """Every arm's index at round t: infinite for an arm with no result."""
        pulls = np.maximum(self.pulls, 1)
        return np.where(self.pulls, self.reward_sums / pulls + np.sqrt(2 * math.log(t) / pulls), np.inf)
