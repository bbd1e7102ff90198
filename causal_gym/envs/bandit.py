"""What all bandits that pay for each pull share: exact gaps, and draws made ahead in blocks."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from causal_gym._common import Floats, action_index
from causal_gym.models.protocols import BanditModel

# Draws come in blocks that grow with an arm's use. The sizes are frozen with the environments' versions.
_FIRST_BLOCK, _LARGEST_BLOCK = 32, 512
_TIE = 1e-12

Row = NDArray[Any]


class BanditEnv(gym.Env[Row, Any]):
    """A model behind Gymnasium's interface. A subclass sets `observation_space`, and may render `last_draw`.

    Attributes:
        arm_gaps: by arm, the best mean less its own. It is exactly 0 for every best arm.
        menu: the arms, and then the plain observation that a reset returns. `sampler` draws for positions in it.
        last_draw: a position in the menu and the values seen. Steps keep it only under a render mode.
    """

    def __init__(self, model: BanditModel, arms: Any) -> None:
        self.model, self.problem = model, model.problem(arms)
        self.arm_means: Floats = model.means(self.problem.arms)
        gaps = self.arm_means.max() - self.arm_means
        self.arm_gaps: Floats = np.where(gaps < _TIE, 0.0, gaps)
        self.arm_means.flags.writeable = self.arm_gaps.flags.writeable = False
        self.action_space = gym.spaces.Discrete(len(self.problem.arms))
        self.menu: tuple[Any, ...] = (*self.problem.arms, {})
        self.sampler = model.sampler(self.menu)
        self.last_draw: tuple[int, list[Any]] | None = None
        self._regrets: list[float] = self.arm_gaps.tolist()
        self._forget_draws()

    @property
    def np_random(self) -> np.random.Generator:
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        """The draws that the old generator made ahead must go with it."""
        self._np_random, self._np_random_seed = generator, -1
        self._forget_draws()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Row, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._forget_draws()
        plain = len(self._regrets)
        observation, _ = next(self._draws[plain], None) or self._refill(plain)
        self.last_draw = plain, observation.tolist()
        return observation, {"regret": 0.0}

    def step(self, action: int) -> tuple[Row, float, bool, bool, dict[str, Any]]:
        count = len(self._regrets)
        arm = action if type(action) is int and 0 <= action < count else action_index(action, count)
        observation, reward = next(self._draws[arm], None) or self._refill(arm)
        if self.render_mode:
            self.last_draw = arm, observation.tolist()
        return observation, reward, False, False, {"regret": self._regrets[arm]}

    def _forget_draws(self) -> None:
        self._draws: list[Iterator[tuple[Row, float]]] = [iter(())] * len(self.menu)
        self._block_sizes = [_FIRST_BLOCK] * len(self.menu)

    def _refill(self, arm: int) -> tuple[Row, float]:
        """Draw the arm's next block, and return its first observation and reward."""
        size = self._block_sizes[arm]
        self._block_sizes[arm] = min(4 * size, _LARGEST_BLOCK)
        rows = self.sampler.draw(np.full(size, arm), self.np_random)[::-1]
        self._draws[arm] = zip(rows, self.problem.rewards(rows).tolist())
        return next(self._draws[arm])
