"""Uniformly random play."""

from typing import Any

from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.continuous.random_values import RandomValues
from causal_gym.models import ContinuousProblem, LinearProblem, Problem


class RandomAgent(BanditAgent):
    """Pulls a uniformly random arm: the regret of learning nothing."""

    problem_class = (Problem, LinearProblem)

    def __new__(cls, problem: Any = None, *arguments: Any, **settings: Any) -> Any:
        """Continuous actions cannot be tallied, so another class plays those."""
        is_continuous = cls is RandomAgent and isinstance(problem, ContinuousProblem)
        return RandomValues(problem, *arguments, **settings) if is_continuous else super().__new__(cls)

    def choose(self) -> int:
        return int(self.rng.integers(len(self.pulls)))
