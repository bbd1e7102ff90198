"""Uniformly random play, where an action is an array."""

from typing import Any

import numpy as np

from causal_gym.agents.base import Agent
from causal_gym.models import ContinuousProblem


class RandomValues(Agent):
    """What `RandomAgent` gives for a continuous problem. It recommends the action that has paid most in one pull."""

    problem: ContinuousProblem
    state_names, signed_names = ("_best_action", "_best_reward", "_has_result"), ("best_action",)

    def __init__(self, problem: ContinuousProblem, *, seed: int | None = None, use_context: bool = True) -> None:
        super().__init__(problem, seed=seed)
        self._best_action, self._best_reward, self._has_result = np.zeros(problem.action_size, np.float32), 0.0, False

    def act(self) -> Any:
        return self.rng.uniform(-1, 1, self.problem.action_size).astype(np.float32)

    def update(self, action: Any, observation: Any, reward: float) -> None:
        self.problem.checked(action, observation, reward)
        if not self._has_result or reward > self._best_reward:
            self._best_action[:], self._best_reward, self._has_result = action, float(reward), True

    def recommend(self) -> Any:
        return self._best_action.copy()
