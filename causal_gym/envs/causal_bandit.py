"""The structural causal bandit as a Gymnasium environment."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from causal_gym._common import Floats, Ints, action_index
from causal_gym._output import rendering
from causal_gym._terminal import printable
from causal_gym.errors import UsageError, unknown
from causal_gym.models import CausalModel, Problem
from causal_gym.models.discrete.problem import Arms, Intervention, arm_label
from causal_gym.models.discrete.sampling import make_sampler

# Draws come in blocks that grow with an arm's use. The sizes are frozen with the environments' versions.
_FIRST_BLOCK, _LARGEST_BLOCK = 32, 512


class CausalBanditEnv(gym.Env[Ints, Any]):
    """Pick an intervention, see every observed variable, and collect the reward variable's value.

    ## Action space
    `Discrete(len(problem.arms))`: the intervention to apply. Any other action raises `UsageError`.

    ## Observation space
    `MultiDiscrete`, from 0: each variable's value as a position in its domain, in the order of
    `problem.variables`. Every step is an independent draw, so the last observation says nothing of the next.

    ## Rewards
    `problem.reward_values` at the reward variable's value: a float in [0, 1].

    ## Info
    `regret`, a float: the best arm's exact mean less the pulled arm's. It is 0.0 after a reset.

    ## Starting state
    A draw with no intervention. A reset never changes the model.

    ## Episode end
    An episode is a whole run. It never terminates, and `gym.make` truncates it at `max_episode_steps` (800).

    ## Arguments
    - `arms`: `"pomis"`, `"mis"`, `"all"`, `"all-at-once"`, `"atomic"`, or a list of mappings, kept in its order.
    - `render_mode`: `"ansi"` or `"rgb_array"`.

    ## Attributes
    `problem` is all that an agent may know. `model` and `arm_means` are the truth, for scoring only.

    ## Version history
    - v0: first version.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, model: CausalModel, *, arms: Arms = "pomis", render_mode: str | None = None) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise UsageError(unknown("render mode", render_mode, self.metadata["render_modes"]))
        self.render_mode = render_mode
        self.model = model
        self.problem = model.problem(arms)
        self.arm_means: Floats = model.means(self.problem.arms)
        self.arm_means.flags.writeable = False
        self.action_space = gym.spaces.Discrete(len(self.problem.arms))
        self.observation_space = gym.spaces.MultiDiscrete(list(self.problem.sizes.values()))

        gaps = self.arm_means.max() - self.arm_means
        self._regrets: list[float] = np.where(gaps < 1e-12, 0.0, gaps).tolist()
        self._reward_values = np.array(self.problem.reward_values)
        self._reward_column = self.problem.variables.index(self.problem.reward)
        # The menu's last entry is the plain observation that a reset returns.
        self._menu = (*self.problem.arms, {})
        self._sampler = make_sampler(model, self._menu)
        self._forget_draws()
        self._last: tuple[int, list[int]] | None = None

    @property
    def np_random(self) -> np.random.Generator:
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        """Draws are made ahead in blocks, and those of the old generator must go with it."""
        self._np_random, self._np_random_seed = generator, -1
        self._forget_draws()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Ints, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._forget_draws()
        plain = len(self._regrets)
        observation, _ = next(self._draws[plain], None) or self._refill(plain)
        self._last = plain, observation.tolist()
        return observation, {"regret": 0.0}

    def step(self, action: int) -> tuple[Ints, float, bool, bool, dict[str, Any]]:
        count = len(self._regrets)
        arm = action if type(action) is int and 0 <= action < count else action_index(action, count)
        observation, reward = next(self._draws[arm], None) or self._refill(arm)
        if self.render_mode:
            self._last = arm, observation.tolist()
        return observation, reward, False, False, {"regret": self._regrets[arm]}

    def render(self) -> Any:
        if self.render_mode is None or self._last is None:
            return None
        arm, positions = self._last
        return render_draw(self.problem, self._menu[arm], positions, self.render_mode)

    def _forget_draws(self) -> None:
        self._draws: list[Iterator[tuple[Ints, float]]] = [iter(())] * len(self._menu)
        self._block_sizes = [_FIRST_BLOCK] * len(self._menu)

    def _refill(self, arm: int) -> tuple[Ints, float]:
        """Draw the arm's next block, and return its first observation and reward."""
        size = self._block_sizes[arm]
        self._block_sizes[arm] = min(4 * size, _LARGEST_BLOCK)
        rows = self._sampler.draw(np.full(size, arm), self.np_random)[::-1]
        self._draws[arm] = zip(rows, self._reward_values[rows[:, self._reward_column]].tolist())
        return next(self._draws[arm])


def render_draw(problem: Problem, arm: Intervention, positions: list[int], mode: str) -> Any:
    """One draw as a line of text, or as a picture of the graph."""
    values = {name: problem.domains[name][i] for name, i in zip(problem.variables, positions)}
    reward = problem.reward_values[positions[problem.variables.index(problem.reward)]]
    if mode == "ansi":
        seen = " ".join(f"{name}={state}" for name, state in values.items())
        return printable(f"{arm_label(arm)}: {seen}  reward {reward:g}")
    from causal_gym.graphs.drawing import graph_figure  # matplotlib is slow to import

    title = f"{arm_label(arm)}    reward {reward:g}"
    canvas: Any = graph_figure(problem.graph, problem.reward, title=title, marked=arm, values=values).canvas
    with rendering():
        canvas.draw()
    return np.asarray(canvas.buffer_rgba())[:, :, :3].copy()
