"""What the scores share whose horizon is a budget, and whose result is the arm that the agent names."""

import copy
from abc import ABC
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from causal_gym.agents.base import Playable
from causal_gym.bench.scoring.base import Env, Score
from causal_gym.bench.scoring.distrust import distrust_notes
from causal_gym.bench.scoring.turns import actions_of, actor, policy
from causal_gym.bench.wrapping import is_plain
from causal_gym.errors import UsageError

_ROUNDING = 1e-12  # of the budget, so that ten costs of 1.1 fit in 11


Policy = tuple[Any, ...]  # an action for each context


class Answer(NamedTuple):
    round: int
    arms: Policy


class BudgetScore(Score, ABC):
    horizon_words = "a budget of {:,}"
    needs_info = ("regret",)
    needs_of_agents: ClassVar[tuple[str, ...]] = ("recommend",)

    def check(self, env: Env, horizon: Any) -> None:
        cheapest = min(actions_of(env).costs)
        if horizon < cheapest:
            raise UsageError(f"the budget of {horizon:,} is below the cheapest pull, at {cheapest:g}: raise --horizon")

    def notes(self, summary: pd.DataFrame) -> list[str]:
        return distrust_notes(summary)


class Spending:
    """One run, a pull at a time.

    Attributes:
        cost: paid so far.
        pulls: by arm.
    """

    def __init__(self, env: Env, agent: Playable, budget: Any, seed: int) -> None:
        self._env, self._agent, self._seed = env, agent, seed
        self._unplayed, self._played = None if is_plain(env) else copy.deepcopy(env), list[Any]()
        self.actions = actions_of(env)
        self._costs = self.actions.costs
        self._budget, self._cheapest = budget * (1 + _ROUNDING), min(self._costs)
        self.cost, self.pulls = 0.0, np.zeros(len(self._costs), np.int64)
        self._act, (self._observation, _) = actor(env, agent), env.reset(seed=seed)

    def pull(self) -> bool:
        """False, and the run is over, if the budget cannot pay for the agent's choice."""
        if self.cost + self._cheapest > self._budget:
            return False
        action = self.actions.checked(self._act(self._observation), "act")
        arm = self.actions.arm_of(action)
        if self.cost + self._costs[arm] > self._budget:
            return False
        self._observation, reward, *_ = self._env.step(action)
        self._agent.update(action, self._observation, reward)
        self.cost += self._costs[arm]
        self.pulls[arm] += 1
        self._played.append(action)
        return True

    def answer(self) -> Answer:
        arms = tuple(self.actions.checked(arm, "recommend") for arm in policy(self._env, self._agent))
        return Answer(max(len(self._played), 1), arms)

    def gaps_of(self, answers: Sequence[Answer]) -> list[float]:
        """For when the run is over: each answer's gap, in the round whose result was the last that it rests on.

        A user's environment may change as it runs, so a copy of it repeats the run up to each of those rounds.
        """
        if (env := self._unplayed) is None:
            return [_gap(self._env, answer.arms) for answer in answers]
        (observation, _), played, found = env.reset(seed=self._seed), 0, []
        for answer in answers:
            for arm in self._played[played : answer.round - 1]:
                observation = _checked_step(env, observation, [arm] * len(answer.arms))
            played = answer.round - 1
            if len(answer.arms) > 1:
                _checked_step(copy.deepcopy(env), observation, answer.arms)
            found.append(_gap(copy.deepcopy(env), answer.arms))
        return found


def _gap(env: Env, named: Policy) -> float:
    """The mean gap over the contexts, in the coming round. With one context, a step tells it in any environment."""
    if len(named) == 1:
        return float(env.step(named[0])[4]["regret"])
    chances, gaps = map(env.get_wrapper_attr, ("context_chances", "context_gaps"))
    return float(chances @ gaps[range(len(named)), named])


def _checked_step(env: Env, observation: Any, arms: Sequence[int]) -> Any:
    """Play the context's arm. A wrapper that changes the model may still show the gaps of the one inside it."""
    if len(arms) == 1:
        return env.step(arms[0])[0]
    problem, gaps = map(env.get_wrapper_attr, ("problem", "context_gaps"))
    context = problem.context_number(problem.next_context(observation))
    expected = gaps[context, arms[context]]
    observation, *_, info = env.step(arms[context])
    if abs(info["regret"] - expected) > 1e-6:
        raise UsageError("the environment's regret contradicts its context_gaps, which must be those of the next step")
    return observation
