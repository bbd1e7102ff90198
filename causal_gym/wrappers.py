"""Wrappers for generic agents."""

from typing import Any

import gymnasium as gym
import numpy as np

from causal_gym.errors import UsageError
from causal_gym.estimators.intervals import AsymptoticSequence
from causal_gym.estimators.learners import Learners
from causal_gym.estimators.portfolio import Portfolio
from causal_gym.models.variance.problem import VarianceProblem

__all__ = ["CompactObservation"]

_CAP = 1000.0


class CompactObservation(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """A variance bandit's rows, reduced to three numbers for each design.

    The observation is a flat float32 vector: reshaped to (K, 3), each row holds a design's estimate of cost
    times variance, its interval's half-width, and its number of batches. All are capped at
    1,000, which is also the width while the interval is infinite.
    """

    def __init__(self, env: gym.Env[Any, Any], learner: str | Learners = "auto", delta: float = 0.05) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, learner=learner, delta=delta)
        super().__init__(env)
        problem = getattr(env.unwrapped, "problem", None)
        if not isinstance(problem, VarianceProblem):
            raise UsageError("CompactObservation is for the VarianceBandit environments")
        if not isinstance(env.observation_space, gym.spaces.Dict):
            raise UsageError(
                "CompactObservation needs the rows as they are: put it inside a wrapper that flattens them"
            )
        self._problem = problem
        self._settings = learner, AsymptoticSequence(), delta
        self._portfolio = Portfolio(problem, *self._settings)
        self.observation_space = gym.spaces.Box(0, _CAP, (3 * len(problem.designs),))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        self._portfolio = Portfolio(self._problem, *self._settings)
        return self._summary(), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if info["rows"]:
            self._portfolio.add(observation, self._problem.decode(action)[0])
        return self._summary(), reward, terminated, truncated, info

    def _summary(self) -> Any:
        portfolio = self._portfolio
        columns = portfolio.estimates, portfolio.half_widths, portfolio.rows / self._problem.batch_size
        return np.column_stack(columns).ravel().clip(0, _CAP).astype(np.float32)
