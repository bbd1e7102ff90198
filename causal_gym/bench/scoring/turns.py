"""Asking any agent for its choice, whether or not the problem has a context and the agent takes one."""

from collections.abc import Callable
from typing import Any

from causal_gym._signatures import with_context
from causal_gym.agents.base import Playable
from causal_gym.bench.scoring.base import Env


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
