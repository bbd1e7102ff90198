"""Causal Bayesian optimisation as Gymnasium environments."""

import functools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict, Unpack

import gymnasium as gym
import numpy as np

from causal_gym._common import Bools, Floats, whole_number
from causal_gym._terminal import printable
from causal_gym.envs.bandit import EARLIER_STREAM, MAX_OBSERVATIONS, graph_picture
from causal_gym.envs.copies import Copies
from causal_gym.envs_registry import FOLDER
from causal_gym.errors import UsageError, unknown
from causal_gym.graphs.sources import GraphSource, is_unknown, load_graph
from causal_gym.models.continuous.model import ContinuousModel
from causal_gym.models.continuous.optimum import optimum_of
from causal_gym.models.continuous.problem import intervention_label
from causal_gym.models.continuous.sources import function_network, load_continuous
from causal_gym.models.discrete.problem import checked_costs, in_order
from causal_gym.models.linear.problem import LARGEST

MAX_SAMPLES = 100_000


class ContinuousEnv(gym.Env[Floats, Any]):
    """`CausalBandit-Continuous-v0`: choose which variables to set and to what numbers, and see every variable.

    ## Action space
    A flat `Box` in [-1, 1], which `ContinuousProblem` specifies. `problem.encode` makes one of an intervention, and
    `problem.decode` reads it back. An action outside the box, or one that is not finite, raises `UsageError`.

    ## Observation space
    `Box` of float64: each variable's value, in the order of `problem.variables`. Every step is an independent draw.

    ## Rewards
    The reward variable's value, or minus that if `problem.minimise`.

    ## Info
    `regret`, a float: `optimum.mean` less the action's mean, and at least 0. It is 0.0 after a reset. Means are over a
    fixed quasi-random sample of 16,384 points of the noise. The optimum comes from a numerical search.

    ## Starting state
    A draw with no intervention. A reset never changes the model.

    ## Episode end
    It never terminates, and `gym.make` truncates it at `max_episode_steps` (100).

    ## Arguments
    - `model`: a TOML file, or a model from `make_continuous_model`. By default, a made-up process with four knobs.
    - `arms`: the sets of variables that can be set together, in place of the model's own. A name, such as `"atomic"` or
      `"up-to-2"`, or lists of variables. Regret is from the best that these offer.
    - `graph`: the graph that agents are told in place of the model's.
    - `costs`: as in `{"X": 20}`. A pull costs 1, plus this for each variable that it sets. `simple-regret` counts them.
    - `samples`: how many draws a pull averages, in every variable. Averages do not keep a curved equation.
    - `observations`: how many single plain draws a benchmark gives, free, to an agent that can `observe`.
    - `render_mode`: `"ansi"` or `"rgb_array"`.

    An equation that gives NaN, or a number past 1e30, raises `ModelError`: when the environment is made if the search
    meets it, and otherwise in that step.

    ## Attributes
    `problem` is all that an agent may know. `model` is the truth, for scoring only. So are `optima`, with the best
    `intervention` of each arm, its `mean` and that mean's standard `error`, and `optimum`, the best of them.

    ## Version history
    - v0: first version.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        model: Any = None,
        *,
        arms: Any = None,
        graph: GraphSource | None = None,
        costs: Mapping[str, float] | None = None,
        samples: int = 1,
        observations: int = 0,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise UsageError(unknown("render mode", render_mode, self.metadata["render_modes"]))
        if is_unknown(graph):
            raise UsageError("graphs are learnt over discrete variables, so a continuous model cannot hide its own")
        self.render_mode, self.observations = (
            render_mode,
            whole_number("observations", observations, 0, MAX_OBSERVATIONS),
        )
        self.model: ContinuousModel = load_continuous(FOLDER / "knobs.toml" if model is None else model)
        problem = self.model.problem(arms)
        self.problem = replace(
            problem,
            graph=problem.graph
            if graph is None
            else in_order(load_graph(graph, problem.variables).graph, problem.variables),
            costs=checked_costs({} if costs is None else costs, problem.variables),
            samples=whole_number("samples", samples, 1, MAX_SAMPLES),
        )
        self.optima = [optimum_of(self.model, arm) for arm in problem.arms]
        self.optimum = max(self.optima, key=lambda each: each.mean)
        self.action_space = gym.spaces.Box(-1, 1, (problem.action_size,), np.float32)
        self.observation_space = gym.spaces.Box(-LARGEST, LARGEST, (len(problem.variables),), np.float64)
        self._last: tuple[Floats, Floats] | None = None  # what was set, and what was seen

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        return self._drawn(self.unset(1))[0], {"regret": 0.0}

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        settings = self.problem.settings(self.problem.checked_actions(action)[None])
        rows, regret = self._drawn(settings), float(self.regrets_at(settings)[0])
        return rows[0], float(self.problem.rewards(rows)[0]), False, False, {"regret": regret}

    def render(self) -> Any:
        return None if self.render_mode is None or self._last is None else self.picture(*self._last)

    def earlier_observations(self, seed: int) -> Any:
        """The `observations` plain draws, as a data frame for `observe`. They leave the steps' own draws alone."""
        import pandas as pd  # slow to import

        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[EARLIER_STREAM]))
        return pd.DataFrame(self.model.draw(self.unset(self.observations), 1, rng), columns=self.problem.variables)

    def unset(self, rows: int) -> Floats:
        """The settings of so many plain draws."""
        return np.full((rows, len(self.problem.variables)), np.nan)

    def regrets_at(self, settings: Floats) -> Floats:
        return np.maximum(self.optimum.mean - self.model.means_at(settings), 0)

    def picture(self, settings: Floats, values: Floats) -> Any:
        """One draw, in the render mode."""
        names = self.problem.variables
        arm = {name: value for name, value in zip(names, settings.tolist()) if not math.isnan(value)}
        seen, ending = (
            dict(zip(names, map("{:z.3g}".format, values))),
            f"reward {self.problem.rewards(values[None])[0]:z.3g}",
        )
        if self.render_mode == "ansi":
            return printable(
                f"{intervention_label(arm)}: {' '.join(f'{name}={seen[name]}' for name in seen)}  {ending}"
            )
        return graph_picture(self.problem, f"{intervention_label(arm)}    {ending}", arm, seen)

    def _drawn(self, settings: Floats) -> Floats:
        rows = self.model.draw(settings, self.problem.samples, self.np_random)
        self._last = settings[0], rows[0].copy()
        return rows


class _Settings(TypedDict, total=False):
    """The keywords of `ContinuousEnv`, which holds their defaults."""

    arms: Any
    graph: GraphSource | None
    costs: Mapping[str, float] | None
    samples: int
    observations: int
    render_mode: str | None


class ContinuousTaskEnv(ContinuousEnv):
    """`CausalBandit-Toy-v0`, `-Synthetic-v0` and `-PSA-v0` (Aglietti et al., 2020): the model file named by `task`.

    Each minimises its outcome Y, so a pull pays minus Y. Besides the published sets, an arm may set nothing.
    """

    def __init__(self, task: str, **settings: Unpack[_Settings]) -> None:
        super().__init__(FOLDER / task, **settings)


class FunctionNetworkEnv(ContinuousEnv):
    """`CausalBandit-FunctionNetwork-v0` (Astudillo and Frazier, 2021; Sussex et al., 2023): a test function in stages.

    Every action sets all inputs X1, X2, ..., and every stage S1, S2, ... is seen. Left alone, an input is uniform.

    ## Arguments
    - `name`: `"dropwave"`, `"alpine2"`, `"ackley"` or `"rosenbrock"`.
    - `noise`: the standard deviation of normal noise in each stage, and in Y. Later stages take the noisy value. In the
      code of Sussex et al. Dropwave's does not, and Ackley's root can be of a negative number, which here counts as 0.
    """

    def __init__(self, *, name: str = "dropwave", noise: float = 0.0, **settings: Unpack[_Settings]) -> None:
        super().__init__(function_network(name, noise), **settings)


class ContinuousVectorEnv(Copies):
    """`Copies` specifies its arguments and its resets."""

    _single: ContinuousEnv

    def _begin(self) -> None:
        self.optimum, self._settings = self._single.optimum, self._single.unset(self.num_envs)

    def _pull(self, actions: Any, resetting: Bools | None) -> tuple[Floats, Floats, Floats]:
        settings = self.problem.settings(self.problem.checked_actions(actions, self.num_envs))
        is_pull = self._everyone if resetting is None else ~resetting
        settings[~is_pull], regrets = np.nan, np.zeros(self.num_envs)
        regrets[is_pull] = self._single.regrets_at(settings[is_pull])
        self._settings, rows = settings, self.model.draw(settings, self.problem.samples, self.np_random)
        return rows, self.problem.rewards(rows), regrets

    def _plain_draws(self, mask: Bools) -> Any:
        self._settings[mask] = np.nan
        return self.model.draw(self._settings[mask], self.problem.samples, self.np_random)

    def render(self) -> Any:
        return None if self.render_mode is None else tuple(map(self._single.picture, self._settings, self._last))


CustomVectorEnv = functools.partial(ContinuousVectorEnv, ContinuousEnv)
TaskVectorEnv = functools.partial(ContinuousVectorEnv, ContinuousTaskEnv)
NetworkVectorEnv = functools.partial(ContinuousVectorEnv, FunctionNetworkEnv)
