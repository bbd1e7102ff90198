"""The structural causal bandit as a Gymnasium environment."""

import hashlib
import json
import math
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from causal_gym._common import Floats, Ints, whole_number
from causal_gym._terminal import printable
from causal_gym.envs.bandit import EARLIER_STREAM, MAX_OBSERVATIONS, BanditEnv, gaps_of, graph_picture
from causal_gym.errors import LimitError, UsageError, unknown
from causal_gym.graphs.sources import GraphSource, is_unknown
from causal_gym.models import CausalModel, Problem
from causal_gym.models.discrete.contexts import ContextSampler
from causal_gym.models.discrete.mechanisms import TIE
from causal_gym.models.discrete.posing import TOLD, check_needs_no_graph, named_arms, search_space
from causal_gym.models.discrete.problem import Arms, Costs, Intervention, arm_label
from causal_gym.models.discrete.replay import ReplayModel
from causal_gym.models.frozen import FrozenDict

_MAX_TOLD = 2**22  # chances
_CONTEXT_DRAWS = ("rejection", "direct")
_MANY_CONTEXTS = 100  # rejection draws about two rows for each context, to keep one


class CausalBanditEnv(BanditEnv):
    """Pick an intervention, see every observed variable, and collect the reward variable's value.

    ## Action space
    `Discrete(len(problem.arms))`: the intervention to apply. Any other action raises `UsageError`.

    ## Observation space
    `MultiDiscrete`, from 0: each variable's value as a position in its domain, in the order of
    `problem.observed`, which lacks only a numeric reward. Every step is an independent draw, so the last observation
    says nothing of the next. With a context, it ends with the positions of `problem.context` in the next round.

    ## Rewards
    `problem.reward_values` at the reward variable's value: a float in [0, 1]. Where `problem.is_numeric`, it is any
    float: a normal draw with the `means` and `sd` of the model's table, or a replayed measurement.

    ## Info
    `regret`, a float: the best arm's exact mean less the pulled arm's, in the round's context. It is 0.0 after a reset.
    Under `arms="told"` the best of all interventions takes that arm's place.

    ## Starting state
    A draw with no intervention. A reset never changes the model.

    ## Episode end
    An episode is a whole run. It never terminates, and `gym.make` truncates it at `max_episode_steps` (800).

    ## Arguments
    - `arms`: `"pomis"` (the default), `"mis"`, `"all"`, `"all-at-once"`, `"atomic"`, `"up-to-2"` with any number, or a
      list of mappings, kept in its order. `"told"` gives the POMISs of the graph that agents are told. Regret is then
      from the best of all interventions, which they may lack.
    - `graph`: the graph that agents are told in place of the model's: text, a file or a `CausalGraph`, over the same
      variables in any order. Observations, means and bounds stay the model's, and so do arms other than `"told"`.
      With `"unknown"`, `problem.graph` is None, the variables come in a shuffled order that the model fixes, the
      default arms are `"all"`, and those that need a graph are refused.
    - `costs`: as in `{"X": 20}`. A pull costs 1, plus this for each variable that it sets: `problem.arm_costs`. Costs
      change no reward and end no episode. The scores `simple-regret` and `best-arm` count them against a budget.
    - `context`: variables that are seen before acting, in place of the model's own. No arm may set them or their
      ancestors, and named sets of arms leave those alone. `[]` removes the model's own.
    - `context_draws`: how a row is drawn to fit its context. `"rejection"`, the default, slows with the number of
      contexts, and `"direct"` does not. They have one distribution, but a seed gives each a different trajectory.
    - `observations`: how many plain draws a benchmark gives, free, to an agent that can `observe`.
    - `render_mode`: `"ansi"` or `"rgb_array"`.

    ## Attributes
    `problem` is all that an agent may know. `model`, `arm_means` and `arm_gaps` are the truth, for scoring only.
    So are `context_chances`, and by context and arm, `context_means` and `context_gaps`.

    ## Version history
    - v0: first version.
    """

    model: CausalModel | ReplayModel
    problem: Problem

    def __init__(
        self,
        model: CausalModel | ReplayModel,
        *,
        arms: Arms | None = None,
        graph: GraphSource | None = None,
        costs: Costs | None = None,
        context: Iterable[str] | None = None,
        context_draws: str | None = None,
        observations: int = 0,
        render_mode: str | None = None,
    ) -> None:
        self.observations = whole_number("observations", observations, 0, MAX_OBSERVATIONS)
        if context_draws not in (None, *_CONTEXT_DRAWS):
            raise UsageError(unknown("context_draws", context_draws, _CONTEXT_DRAWS))
        if is_unknown(graph):
            check_needs_no_graph(arms := "all" if arms is None else arms)
            model = model.reordered(_shuffled(model))
        self._context, self._told = context, graph
        tie = TIE if model.span is None else model.span.tie
        super().__init__(model, "pomis" if arms is None else arms, render_mode, tie)
        if costs is not None:
            self.problem = self.problem.with_costs(costs)
        sizes, shown = self.problem.sizes, (*self.problem.observed, *self.problem.context)
        self.observation_space = gym.spaces.MultiDiscrete([sizes[name] for name in shown])
        if self.observations and isinstance(model, ReplayModel) and FrozenDict({}) not in model.rows:
            raise UsageError(
                "observations= needs a log with plain observations, and every row of this one set something"
            )
        self.context_chances, self.context_means = np.ones(1), self.arm_means[None]
        if self.problem.context:
            sampler = ContextSampler(model, self.problem, self.sampler, context_draws == "direct")
            if context_draws is None and (count := np.count_nonzero(sampler.chances)) >= _MANY_CONTEXTS:
                warnings.warn(
                    f"steps are slow with {count:,} contexts, since rows are drawn by rejection. Set context_draws to "
                    '"direct" for faster draws from the same distribution, or to "rejection" to keep the trajectories',
                    stacklevel=2,
                )
            self.context_chances, self.context_means = sampler.chances, sampler.means
            # A log's arms may have been tried in different shares of the contexts.
            low = 0.0 if model.span is None else model.span.low  # a far origin would swell the sum's rounding
            means = low + sampler.chances @ np.nan_to_num(sampler.means - low)
            self.arm_means = means if self.problem.is_numeric else np.round(means, 14)
            self.arm_gaps = gaps_of(self.arm_means, tie)
            self.draw_by(sampler, gaps_of(sampler.means, tie))
        self.context_gaps = gaps_of(self.context_means, tie)
        if _is_told(arms):
            truth = CausalBanditEnv(model, context=self.problem.context, context_draws="rejection")
            self.arm_gaps = gaps_of(self.arm_means, tie, truth.arm_means)
            self.context_gaps = gaps_of(self.context_means, tie, truth.context_means)
            self.draw_by(self.sampler, self.context_gaps)

    def pose(self, model: CausalModel | ReplayModel, arms: Arms) -> Problem:
        problem = model.problem([{}] if _is_told(arms) else arms, self._context)
        if self._told is not None:
            problem = problem.with_graph(self._told)
        if not _is_told(arms):
            return problem
        # A context's true causes can never be set, whatever the told graph says.
        fixed = model.problem([{}], self._context).before_context.union(problem.non_manipulable)
        searched, fixed_there = search_space(problem.known_graph, problem.ordered(fixed), problem.context)
        return replace(problem, arms=named_arms(TOLD, searched, fixed_there, problem.domains, problem.reward))

    def draw(self, entries: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
        if not self.problem.is_numeric:
            return super().draw(entries, rng)
        rows, column = self.sampler.draw(entries, rng), self.problem.reward_column
        return np.delete(rows, column, axis=1).astype(np.int64), rows[:, column].copy()

    def first_entries(self, observations: Ints) -> Ints:
        problem = self.problem
        if not problem.context:
            return super().first_entries(observations)
        return len(problem.arms) * problem.context_numbers(observations[:, len(problem.observed) :])

    def earlier_observations(self, seed: int) -> Any:
        """The `observations` plain draws, as a data frame for `observe`. They leave the steps' own draws alone."""
        import pandas as pd  # slow to import

        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[EARLIER_STREAM]))
        rows = self.sampler.draw(np.full(self.observations, len(self.regrets) - 1), rng)
        columns = zip(self.problem.domains.items(), rows.T)
        return pd.DataFrame(
            {name: np.array(states, object)[row.astype(int)] if states else row for (name, states), row in columns}
        )

    def parent_distributions(self, by_context: bool = False) -> Floats:
        """P(z | arm), by arm and z. It is part of the truth, for the published baselines that assume it known.

        Here z is the joint value of the reward's parents in `problem.graph`, the last one fastest. With `by_context`
        it is P(z | arm, context), by context, arm and z. It is uniform in a context that never comes up.
        """
        problem = self.problem
        parents = problem.known_graph.parents(problem.reward)
        context, sizes = problem.context if by_context else (), problem.sizes
        shape = [math.prod(sizes[name] for name in names) for names in (context, parents)]
        if len(problem.arms) * math.prod(shape) > _MAX_TOLD:
            raise LimitError(
                f"the joint values of the reward's {len(parents):,} parents, times the {len(problem.arms):,} arms"
                f"{' in each context' * bool(context)}, are past the limit of {_MAX_TOLD:,}: use scm-hedge, which "
                "needs no table of them"
            )
        names = tuple(dict.fromkeys((*context, *parents)))  # a context may be a parent
        joint = self.model.distributions(problem.arms, names) if names else np.ones(len(problem.arms))
        if not by_context:
            return joint.reshape(len(problem.arms), -1)
        grid: dict[str, Ints] = dict(zip(names, np.indices(joint.shape[1:], sparse=True)))
        table = np.zeros((*(sizes[name] for name in (*context, *parents)), len(problem.arms)))
        table[tuple(grid[name] for name in (*context, *parents))] = np.moveaxis(joint, 0, -1)
        table = table.reshape(*shape, len(problem.arms)).swapaxes(1, 2)
        table[~table.any(axis=2)] = 1
        return np.asarray(table / table.sum(axis=2, keepdims=True))

    def picture(self, arm: Intervention, positions: list[int], reward: float) -> Any:
        problem = self.problem
        seen = {name: problem.domains[name][i] for name, i in zip(problem.observed, positions)}
        values = {name: seen.get(name, f"{reward:g}") for name in problem.variables}
        ending = f"reward {reward:g}"
        if problem.context:
            ending += f"  next: {problem.context_label(problem.context_number(problem.next_context(positions)))}"
        if self.render_mode == "ansi":
            listed = " ".join(f"{name}={state}" for name, state in values.items())
            return printable(f"{arm_label(arm)}: {listed}  {ending}")
        return graph_picture(problem, f"{arm_label(arm)}    {ending}", arm, values)


def _is_told(arms: Arms | None) -> bool:
    return isinstance(arms, str) and arms == TOLD


def _shuffled(model: CausalModel | ReplayModel) -> list[str]:
    """Models list causes first, which would give the graph away. This order is frozen with the ids' versions."""
    edges = sorted(model.graph.directed) if isinstance(model, CausalModel) else []
    return sorted(model.variables, key=lambda name: hashlib.sha256(json.dumps([name, edges]).encode()).digest())
