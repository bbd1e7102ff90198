"""What the scores share whose horizon is a budget, and whose result is the arm that the agent names."""

import operator
from abc import ABC
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from causal_gym._common import Floats
from causal_gym.agents.base import Playable
from causal_gym.bench.scoring.base import Env, Score
from causal_gym.bench.scoring.distrust import distrust_notes
from causal_gym.bench.turns import actor, policy
from causal_gym.errors import AgentError, UsageError

_ROUNDING = 1e-12  # of the budget, so that ten costs of 1.1 fit in 11


Policy = tuple[int, ...]  # an arm for each context


def as_column(named: Policy) -> int | str:
    return named[0] if len(named) == 1 else " ".join(map(str, named))


class BudgetScore(Score, ABC):
    horizon_words = "a budget of {:,}"
    needs_info = ("regret",)
    needs_of_agents: ClassVar[tuple[str, ...]] = ("recommend",)

    def check(self, env: Env, horizon: Any) -> None:
        cheapest = _costs_of(env).min()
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
        self._env, self._agent = env, agent
        self._costs = _costs_of(env).tolist()
        self._budget, self._cheapest = budget * (1 + _ROUNDING), min(self._costs)
        self.cost, self.pulls = 0.0, np.zeros(len(self._costs), np.int64)
        self._act, (self._observation, _) = actor(env, agent), env.reset(seed=seed)

    def pull(self) -> bool:
        """False, and the run is over, if the budget cannot pay for the agent's choice."""
        if self.cost + self._cheapest > self._budget:
            return False
        arm = self._checked(self._act(self._observation), "act")
        if self.cost + self._costs[arm] > self._budget:
            return False
        self._observation, reward, *_ = self._env.step(arm)
        self._agent.update(arm, self._observation, reward)
        self.cost += self._costs[arm]
        self.pulls[arm] += 1
        return True

    def recommended(self) -> Policy:
        return tuple(self._checked(arm, "recommend") for arm in policy(self._env, self._agent))

    def gap_of(self, named: Policy) -> float:
        """For when the run is over: the mean gap over the contexts.

        With one context it takes a step that the agent never sees, so any environment can be scored.
        """
        if len(named) == 1:
            return float(self._env.step(named[0])[4]["regret"])
        chances, gaps = map(self._env.get_wrapper_attr, ("context_chances", "context_gaps"))
        return float(chances @ gaps[range(len(named)), named])

    def _checked(self, arm: Any, method: str) -> int:
        if not hasattr(arm, "__index__") or not 0 <= arm < len(self._costs):
            raise AgentError(f"{method}() must return an arm from 0 to {len(self._costs) - 1}, not {arm!r}")
        return operator.index(arm)


def _costs_of(env: Env) -> Floats:
    problem = env.get_wrapper_attr("problem")
    return getattr(problem, "arm_costs", np.ones(len(problem.arms)))
