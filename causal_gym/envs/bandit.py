"""What all bandits that pay for each pull share: exact gaps, and draws made ahead in blocks."""

from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from causal_gym._common import Floats, Ints, action_index
from causal_gym._output import rendering
from causal_gym.errors import UsageError, unknown
from causal_gym.graphs import CausalGraph
from causal_gym.models.discrete.mechanisms import TIE
from causal_gym.models.protocols import BanditModel, BanditProblem, Sampler

# Draws come in blocks that grow with an arm's use. The sizes are frozen with the environments' versions.
_FIRST_BLOCK, _LARGEST_BLOCK = 32, 512
MAX_OBSERVATIONS = 1_000_000
EARLIER_STREAM = 0x0B5  # keeps those observations apart from the steps of the same seed

Row = NDArray[Any]


class BanditEnv(gym.Env[Row, Any]):
    """A model behind Gymnasium's interface. A subclass sets `observation_space`, and writes `picture` to render.

    Attributes:
        arm_gaps: by arm, the best mean less its own. It is exactly 0 for every best arm.
        menu: the arms, and then the plain observation that a reset returns.
        regrets: by *entry*, which is what `sampler` draws for: each arm in each context, and then that observation.
        last_draw: a position in the menu, the values seen and the reward. Steps keep it only under a render mode.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, model: BanditModel, arms: Any, render_mode: str | None = None, tie: float = TIE) -> None:
        """Means that are closer than `tie` count as equal."""
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise UsageError(unknown("render mode", render_mode, self.metadata["render_modes"]))
        self.render_mode = render_mode
        self.model, self.problem = model, self.pose(model, arms)
        self.arm_means: Floats = model.means(self.problem.arms)
        self.arm_gaps = gaps_of(self.arm_means, tie)
        self.arm_means.flags.writeable = self.arm_gaps.flags.writeable = False
        self.action_space = gym.spaces.Discrete(len(self.problem.arms))
        self.menu: tuple[Any, ...] = (*self.problem.arms, {})
        self.last_draw: tuple[int, list[Any], float] | None = None
        self.draw_by(model.sampler(self.menu), self.arm_gaps)

    def pose(self, model: Any, arms: Any) -> BanditProblem:
        problem: BanditProblem = model.problem(arms)
        return problem

    def draw_by(self, sampler: Sampler, gaps: Floats) -> None:
        self.sampler, self.regrets = sampler, np.append(gaps, 0.0)
        self._regrets: list[float] = self.regrets.tolist()
        self._arms, self._first_entry = len(self.problem.arms), 0
        self._forget_draws()

    def draw(self, entries: Ints, rng: np.random.Generator) -> tuple[Row, Floats]:
        """An observation and a reward for each entry."""
        rows = self.sampler.draw(entries, rng)
        return rows, self.problem.rewards(rows)

    def first_entries(self, observations: Row) -> Ints:
        """After each observation, the entry of the first arm. It moves only with a context."""
        return np.zeros(len(observations), np.int64)

    def picture(self, arm: Any, values: list[Any], reward: float) -> Any:
        """One draw, in the render mode."""

    def render(self) -> Any:
        if self.render_mode is None or self.last_draw is None:
            return None
        return self.picture(self.menu[self.last_draw[0]], *self.last_draw[1:])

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
        plain = len(self._regrets) - 1
        observation, reward, self._first_entry = next(self._draws[plain], None) or self._refill(plain)
        self.last_draw = self._arms, observation.tolist(), reward
        return observation, {"regret": 0.0}

    def step(self, action: int) -> tuple[Row, float, bool, bool, dict[str, Any]]:
        arm = action if type(action) is int and 0 <= action < self._arms else action_index(action, self._arms)
        entry = self._first_entry + arm
        observation, reward, self._first_entry = next(self._draws[entry], None) or self._refill(entry)
        if self.render_mode:
            self.last_draw = arm, observation.tolist(), reward
        return observation, reward, False, False, {"regret": self._regrets[entry]}

    def _forget_draws(self) -> None:
        self._draws: list[Iterator[tuple[Row, float, int]]] = [iter(())] * len(self._regrets)
        self._block_sizes = [_FIRST_BLOCK] * len(self._regrets)

    def _refill(self, entry: int) -> tuple[Row, float, int]:
        """Draw the entry's next block, and return its first draw."""
        size = self._block_sizes[entry]
        self._block_sizes[entry] = min(4 * size, _LARGEST_BLOCK)
        rows, rewards = (each[::-1] for each in self.draw(np.full(size, entry), self.np_random))
        self._draws[entry] = zip(rows, rewards.tolist(), self.first_entries(rows).tolist())
        return next(self._draws[entry])


def gaps_of(means: Floats, tie: float, rivals: Floats | None = None) -> Floats:
    """Along the last axis, the best of the means, or of `rivals`, less each. It is exactly 0 for a tie, and for NaN."""
    gaps = (means if rivals is None else rivals).max(axis=-1, keepdims=True) - means
    return np.where(gaps >= tie, gaps, 0.0)


def graph_picture(problem: Any, title: str, marked: Any, values: Mapping[str, object], cuts: bool = True) -> Any:
    from causal_gym.graphs.drawing import graph_figure  # matplotlib is slow to import

    graph = problem.graph or CausalGraph(problem.variables)
    figure = graph_figure(graph, problem.reward, title=title, marked=marked, values=values, cuts=cuts)
    canvas: Any = figure.canvas
    with rendering():
        canvas.draw()
    return np.asarray(canvas.buffer_rgba())[:, :, :3].copy()
