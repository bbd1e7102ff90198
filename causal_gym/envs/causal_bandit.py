"""The structural causal bandit as a Gymnasium environment."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from causal_gym._common import Floats
from causal_gym._output import rendering
from causal_gym._terminal import printable
from causal_gym.envs.bandit import BanditEnv
from causal_gym.errors import LimitError, UsageError, unknown
from causal_gym.graphs.sources import GraphSource
from causal_gym.models import CausalModel, Problem
from causal_gym.models.discrete.problem import Arms, Costs, Intervention, arm_label
from causal_gym.models.discrete.replay import ReplayModel

_MAX_TOLD = 2**22  # chances


class CausalBanditEnv(BanditEnv):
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
    - `graph`: the graph that agents are told in place of the model's: text, a file or a `CausalGraph`, over the same
      variables in any order. Arms, observations, means, regret and bounds stay the model's.
    - `costs`: as in `{"X": 20}`. A pull costs 1, plus this for each variable that it sets: `problem.arm_costs`. Costs
      change no reward and end no episode. The scores `simple-regret` and `best-arm` count them against a budget.
    - `render_mode`: `"ansi"` or `"rgb_array"`.

    ## Attributes
    `problem` is all that an agent may know. `model`, `arm_means` and `arm_gaps` are the truth, for scoring only.

    ## Version history
    - v0: first version.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012
    model: CausalModel | ReplayModel
    problem: Problem

    def __init__(
        self,
        model: CausalModel | ReplayModel,
        *,
        arms: Arms = "pomis",
        graph: GraphSource | None = None,
        costs: Costs | None = None,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise UsageError(unknown("render mode", render_mode, self.metadata["render_modes"]))
        self.render_mode = render_mode
        super().__init__(model, arms)
        if graph is not None:
            self.problem = self.problem.with_graph(graph)
        if costs is not None:
            self.problem = self.problem.with_costs(costs)
        self.observation_space = gym.spaces.MultiDiscrete(list(self.problem.sizes.values()))

    def parent_distributions(self) -> Floats:
        """P(z | arm), by arm and z. It is part of the truth, for the published baselines that assume it known.

        Here z is the joint value of the reward's parents in `problem.graph`, the last one fastest.
        """
        problem = self.problem
        parents = problem.graph.parents(problem.reward)
        if len(problem.arms) * math.prod(problem.sizes[name] for name in parents) > _MAX_TOLD:
            raise LimitError(
                f"the joint values of the reward's {len(parents):,} parents, times the {len(problem.arms):,} arms, are "
                f"past the limit of {_MAX_TOLD:,}: use scm-hedge, which needs no table of them"
            )
        if not parents:
            return np.ones((len(problem.arms), 1))
        return self.model.distributions(problem.arms, parents).reshape(len(problem.arms), -1)

    def render(self) -> Any:
        if self.render_mode is None or self.last_draw is None:
            return None
        arm, positions = self.last_draw
        return render_draw(self.problem, self.menu[arm], positions, self.render_mode)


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
