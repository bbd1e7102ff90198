"""Uniformly random play."""

from causal_gym.agents.bandit import BanditAgent
from causal_gym.models import LinearProblem, Problem


class RandomAgent(BanditAgent):
    """Pulls a uniformly random arm: the regret of learning nothing."""

    problem_class = (Problem, LinearProblem)

    def choose(self) -> int:
        return int(self.rng.integers(len(self.pulls)))
