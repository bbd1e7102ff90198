"""Uniformly random play."""

from causal_gym.agents.bandit import BanditAgent


class RandomAgent(BanditAgent):
    """Pulls a uniformly random arm: the regret of learning nothing."""

    def choose(self) -> int:
        return int(self.rng.integers(len(self.pulls)))
