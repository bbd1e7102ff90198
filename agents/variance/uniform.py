"""Uniform sampling for variance bandits."""

from causal_gym.agents.variance.base import VarianceAgent


class Uniform(VarianceAgent):
    """Buys for every design each round, until the leader's upper bound is within epsilon of all lower bounds."""

    def next_round(self) -> list[int]:
        return [] if self.challenger() is None else list(range(len(self.active)))
