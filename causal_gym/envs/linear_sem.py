"""The linear causal bandit with soft interventions as a Gymnasium environment."""

from collections.abc import Collection
from typing import Any

import gymnasium as gym
import numpy as np

from causal_gym._common import FilePath
from causal_gym._terminal import printable
from causal_gym.envs.bandit import BanditEnv, graph_picture
from causal_gym.errors import UsageError
from causal_gym.models.linear.model import LinearModel
from causal_gym.models.linear.problem import LARGEST, LinearProblem, soft_label
from causal_gym.models.linear.sources import layered_model, load_linear

_LAYERS, _WIDTH = 2, 3


class LinearSEMEnv(BanditEnv):
    """`CausalBandit-LinearSEM-v0` (Varici et al., JMLR 2023): choose whose equations to change, and see every variable.

    A variable is an intercept, plus a weighted sum of its parents, plus independent normal noise. An intervention is
    soft: it gives the variable its second equation, and cuts no edge.

    ## Action space
    `Discrete(len(problem.arms))`: the set of variables to intervene on. Any other action raises `UsageError`.

    ## Observation space
    `Box` of float64: each variable's value, in the order of `problem.variables`. Every step is an independent draw.

    ## Rewards
    The reward variable's value, which is unbounded.

    ## Info
    `regret`, a float: the best arm's exact mean less the pulled arm's. It is 0.0 after a reset.

    ## Starting state
    A draw with no intervention. A reset never changes the model.

    ## Episode end
    It never terminates, and `gym.make` truncates it at `max_episode_steps` (5,000).

    ## Arguments
    - `layers`, `width`: each of the layers has `width` variables, and causes all of the next. The last causes Y.
      Coefficients have a size uniform on [0.25, 1] and a random sign, and an intervention flips the signs. Both sets
      are then perturbed once, with variance 0.01. The noise has variance 1.
    - `instance`: the seed of those numbers. The seed of `reset` affects only the draws.
    - `model`: your own TOML file, or a model from `make_linear_model`, in place of those three.
    - `arms`: `"all"` sets, by size from the empty one; `"atomic"`, those of at most one variable; or a list of lists.
    - `render_mode`: `"ansi"` or `"rgb_array"`.

    ## Attributes
    `problem` is all that an agent may know. `model`, `arm_means` and `arm_gaps` are the truth, for scoring only.

    ## Version history
    - v0: first version.
    """

    model: LinearModel
    problem: LinearProblem

    def __init__(
        self,
        model: FilePath | LinearModel | None = None,
        *,
        layers: int = _LAYERS,
        width: int = _WIDTH,
        instance: int = 0,
        arms: Any = "all",
        render_mode: str | None = None,
    ) -> None:
        if model is not None and (layers, width, instance) != (_LAYERS, _WIDTH, 0):
            raise UsageError("layers, width and instance make a random model: leave them out, or leave out model")
        super().__init__(
            layered_model(instance, layers, width) if model is None else load_linear(model), arms, render_mode
        )
        self.observation_space = gym.spaces.Box(-LARGEST, LARGEST, (len(self.problem.variables),), np.float64)

    def picture(self, arm: Collection[str], values: list[float], reward: float) -> Any:
        seen = {
            name: f"{value:,.2f}" if 1 <= abs(value) < 1e7 else f"{value:.3g}"
            for name, value in zip(self.problem.variables, values)
        }
        ending = f"reward {seen[self.problem.reward]}"
        if self.render_mode == "ansi":
            return printable(f"{soft_label(arm)}: {' '.join(f'{name}={seen[name]}' for name in seen)}  {ending}")
        return graph_picture(self.problem, f"{soft_label(arm)}    {ending}", arm, seen, cuts=False)
