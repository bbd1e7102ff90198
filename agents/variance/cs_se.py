"""CS-SE: successive elimination, Algorithm 2 of Malek and Chiappa (NeurIPS 2021)."""

import numpy as np

from causal_gym.agents.variance.base import VarianceAgent


class CSSE(VarianceAgent):
    """Buys for every active design, and drops for good those whose lower bound is above the leader's upper one.

    It also applies CS-LUCB's stopping rule, so that it ends on a tie when epsilon is above 0.
    """

    def next_round(self) -> list[int]:
        _, lower, upper = self.intervals()
        self.active &= lower <= upper[self.leader]
        return [] if self.challenger() is None else list(np.flatnonzero(self.active).tolist())
