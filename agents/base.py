"""The interface that every agent keeps."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from causal_gym._common import whole_number

_AGENT_STREAM = 0xA6E17


class Agent(ABC):
    """Built as `Agent(problem, *, seed=None, **settings)`, then asked to `act` and told what happened."""

    def __init__(self, problem: Any, *, seed: int | None = None) -> None:
        self.problem = problem
        entropy = None if seed is None else whole_number("seed", seed, 0)
        # The key keeps this stream apart from that of an environment that was given the same seed.
        self.rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=[_AGENT_STREAM]))

    @abstractmethod
    def act(self) -> Any:
        """The next action."""

    @abstractmethod
    def update(self, action: Any, observation: Any, reward: float) -> None:
        """Learn from what the environment returned for `action`."""
