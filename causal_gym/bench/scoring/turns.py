"""Asking any agent for its choice, whether or not the problem has a context and the agent takes one."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from causal_gym._signatures import with_context
from causal_gym.agents.base import Playable
from causal_gym.bench.scoring.base import Env
from causal_gym.errors import AgentError, UsageError
from causal_gym.models import ContinuousProblem
from causal_gym.models.continuous.problem import intervention_label


class ListedActions:
    """What a score must know of actions, where each is the number of an arm.

    Attributes:
        arm_of: from an action to the position in `problem.arms` at which its pulls and its cost are counted.
    """

    arm_of: Callable[[Any], int] = operator.index

    def __init__(self, problem: Any) -> None:
        self.problem = problem
        self.costs: list[float] = getattr(problem, "arm_costs", np.ones(len(problem.arms))).tolist()

    def checked(self, action: Any, method: str) -> Any:
        """A copy that the agent cannot change."""
        if not hasattr(action, "__index__") or not 0 <= action < len(self.costs):
            raise AgentError(f"{method}() must return an arm from 0 to {len(self.costs) - 1}, not {action!r}")
        return operator.index(action)

    def as_column(self, named: Sequence[Any]) -> int | str:
        """For an action in each context."""
        return int(named[0]) if len(named) == 1 else " ".join(map(str, named))


class ActionsInRanges(ListedActions):
    """The same, where an action is an array, and an arm is the set of variables that it sets."""

    def __init__(self, problem: ContinuousProblem) -> None:
        super().__init__(problem)
        self.arm_of = problem.arm_of

    def checked(self, action: Any, method: str) -> Any:
        try:
            self.problem.checked_actions(action)
        except UsageError as error:
            raise AgentError(f"{method}(): {error}") from None
        return np.array(action)

    def as_column(self, named: Sequence[Any]) -> int | str:
        return intervention_label(self.problem.decode(named[0]))


def actions_of(env: Env) -> ListedActions:
    problem = env.get_wrapper_attr("problem")
    return ActionsInRanges(problem) if isinstance(problem, ContinuousProblem) else ListedActions(problem)


def actor(env: Env, agent: Playable) -> Callable[[Any], Any]:
    """From the latest observation to the agent's next action."""
    problem = env.get_wrapper_attr("problem")
    act: Any = agent.act
    if getattr(problem, "context", ()) and (act_in := with_context(act)):
        return lambda observation: act_in(problem.next_context(observation))
    return lambda observation: act()


def policy(env: Env, agent: Any) -> tuple[Any, ...]:
    """The arm that the agent recommends in each context."""
    problem = env.get_wrapper_attr("problem")
    contexts = getattr(problem, "contexts", [()])
    if getattr(problem, "context", ()) and (recommend_in := with_context(agent.recommend)):
        return tuple(map(recommend_in, contexts))
    return (agent.recommend(),) * len(contexts)
