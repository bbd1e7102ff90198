"""What all native vector environments share: their horizons, and the three ways to reset a copy."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from causal_gym._common import Bools, Floats, whole_number
from causal_gym.errors import UsageError, unknown


class Copies(VectorEnv[Any, Any, Any], ABC):
    """What `gym.make_vec` gives for a causal bandit id. Each copy behaves as the id's own class specifies.

    The copies share one random stream, so they match a `SyncVectorEnv` in distribution, not draw for draw.

    ## Arguments
    The id's own settings, and:
    - `max_episode_steps`: each copy's horizon. None or -1 means that it has none.
    - `autoreset_mode`: an `AutoresetMode` or its value. Pass it directly, not in `vector_kwargs`.
    - `disable_env_checker`: accepted as by `gym.make`. No checker wraps these copies in any case.

    ## Autoreset
    - `NEXT_STEP` (default): the step after a truncation is no pull. It returns a reset's draw, 0 reward and 0 regret.
    - `SAME_STEP`: a truncating step returns a reset's draw; the pull itself is in `final_obs` and `final_info`.
    - `DISABLED`: call `reset(options={"reset_mask": mask})` for the truncated copies before the next step.
    """

    def __init__(
        self,
        source: Callable[..., Any],
        num_envs: int = 1,
        *,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        disable_env_checker: bool | None = None,
        **settings: Any,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1)
        try:
            self.autoreset_mode = AutoresetMode(autoreset_mode)
        except ValueError:
            raise UsageError(
                unknown("autoreset mode", autoreset_mode, [mode.value for mode in AutoresetMode])
            ) from None
        endless = max_episode_steps in (None, -1)
        self._horizon = math.inf if endless else whole_number("max_episode_steps", max_episode_steps, 1)
        self._single = single = source(**settings)
        self.problem, self.model = single.problem, single.model
        self.metadata = {**single.metadata, "autoreset_mode": self.autoreset_mode}
        self.render_mode = single.render_mode
        self.single_action_space, self.single_observation_space = single.action_space, single.observation_space
        self.action_space = batch_space(single.action_space, num_envs)
        self.observation_space = batch_space(single.observation_space, num_envs)

        self._everyone = np.ones(num_envs, bool)
        # Copies are tracked by the step at which each ends, so that most steps need no bookkeeping.
        self._clock, self._next_end = 0, -math.inf
        self._ends = np.full(num_envs, -math.inf)
        self._last: Any = np.zeros(self.observation_space.shape or (), self.observation_space.dtype)
        self._begin()

    @abstractmethod
    def _begin(self) -> None:
        """Set up a subclass's own state."""

    @abstractmethod
    def _pull(self, actions: Any, resetting: Bools | None) -> tuple[Any, Floats, Floats]:
        """Each copy's observation, reward and regret. One that is `resetting` gets a plain draw, and no regret."""

    @abstractmethod
    def _plain_draws(self, mask: Bools) -> Any:
        """An observation with no intervention, for each of these copies."""

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if isinstance(seed, list | tuple):
            if len(seed) != self.num_envs:
                raise UsageError(f"a list of seeds must have one for each of {self.num_envs} copies, not {len(seed)}")
            given = [each for each in seed if each is not None]
            seed = int(np.random.SeedSequence(given).generate_state(1)[0]) if given else None
        super().reset(seed=seed)
        mask = np.asarray((options or {}).get("reset_mask", self._everyone))
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise UsageError(f"reset_mask must be an array of {self.num_envs} booleans")
        self._last[mask] = self._restart(mask)
        return self._last.copy(), {"regret": np.zeros(self.num_envs), "_regret": mask.copy()}

    def step(self, actions: Any) -> tuple[Any, Floats, Bools, Bools, dict[str, Any]]:
        resetting = None
        if self._clock >= self._next_end:
            if self.autoreset_mode is not AutoresetMode.NEXT_STEP or self._next_end < 0:
                raise UsageError("reset the copies that have not started, or were truncated, before the next step")
            resetting = self._ends <= self._clock
        observations, rewards, regrets = self._pull(actions, resetting)
        self._clock += 1
        info: dict[str, Any] = {"regret": regrets, "_regret": self._everyone.copy()}
        if resetting is not None:
            rewards[resetting] = 0.0
            self._start_episodes(resetting)
        truncated = np.zeros(self.num_envs, bool)
        if self._clock >= self._next_end:
            truncated = self._ends <= self._clock
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                info = _with_final(info, observations, truncated)
                observations[truncated] = self._restart(truncated)
        self._last[:] = observations
        return observations, rewards, np.zeros(self.num_envs, bool), truncated, info

    def _restart(self, mask: Bools) -> Any:
        self._start_episodes(mask)
        return self._plain_draws(mask)

    def _start_episodes(self, mask: Bools) -> None:
        self._ends[mask] = self._clock + self._horizon
        self._next_end = float(self._ends.min())


def _with_final(info: dict[str, Any], observations: Any, ended: Bools) -> dict[str, Any]:
    """The info of a step that also resets, as Gymnasium lays it out."""
    final = np.full(len(ended), None, object)
    for copy in np.flatnonzero(ended):
        final[copy] = observations[copy].copy()
    final_info = {"regret": info["regret"] * ended, "_regret": ended.copy()}
    masks = {"_final_obs": ended.copy(), "_final_info": ended.copy()}
    return info | {"regret": info["regret"] * ~ended, "final_obs": final, "final_info": final_info, **masks}
