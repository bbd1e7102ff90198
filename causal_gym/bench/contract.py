"""What a benchmark asks of any environment, and what it stores to notice that one has changed."""

from collections.abc import Mapping
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np

from causal_gym.bench.kinds.base import Kind, attribute_of, fingerprint
from causal_gym.bench.scoring.base import Env, Score
from causal_gym.errors import UsageError

_USUAL = (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)
_TRIAL_STEPS = 50  # where there is no horizon


def added_wrappers(env: Env) -> list[Env]:
    """Those that `gym.make` does not add by itself, outermost first."""
    return [wrapper for wrapper in _wrappers(env) if type(wrapper) not in _USUAL]


def own_horizon(env: Env) -> int | None:
    limits = [wrapper._max_episode_steps for wrapper in _wrappers(env) if isinstance(wrapper, gym.wrappers.TimeLimit)]
    return min(limits, default=None)


def is_plain(env: Env) -> bool:
    """Whether our own code alone decides its steps, so that its model says everything about it."""
    core = type(env.unwrapped)
    return not added_wrappers(env) and all(
        step.__module__.startswith("causal_gym.") for step in (core.step, core.reset)
    )


def pickled(env: Env) -> bytes:
    try:
        return bytes(cloudpickle.dumps(env))
    except Exception as error:
        raise UsageError(f"each run needs its own copy of the environment, but it cannot be pickled: {error}") from None


def facts_of(env: Env, kind: Kind, score: Score, horizon: int | None) -> dict[str, Any]:
    """Enough to report on an environment, and to notice a change: in its model, or in how a user's code behaves."""
    graph = attribute_of(env, "problem").graph
    facts = {"family": kind.name, "graph": [graph.variables, graph.directed, graph.bidirected], **kind.facts(env)}
    if is_plain(env):
        return facts
    first, second = (_trial(cloudpickle.loads(pickled(env)), score, horizon) for _ in range(2))
    if first != second:
        raise UsageError("one seed gave two different runs. Draw from self.np_random, which reset(seed=...) seeds")
    return facts | {"behaviour": first}


def _trial(env: Env, score: Score, horizon: int | None) -> str:
    """A fingerprint of one seeded run of random actions."""
    env.reset(seed=0)
    env.action_space.seed(0)
    seen: list[Any] = []
    for step in range(1, (horizon or _TRIAL_STEPS) + 1):
        observation, reward, terminated, truncated, info = env.step(env.action_space.sample())
        for key in score.needs_info:
            if key not in info:
                raise UsageError(f"the info of each step must hold {key!r}, which {score.name} is scored by")
        if terminated and score.default_horizon:
            raise UsageError(f"it terminated at step {step}, but a run lasts for the whole horizon")
        seen += observation.values() if isinstance(observation, Mapping) else [observation]
        seen.append(np.array([reward, *(info[key] for key in score.needs_info)], float))
        if terminated or (truncated and not horizon):
            env.reset()
    return fingerprint([], seen)


def _wrappers(env: Env) -> list[Env]:
    wrappers: list[Env] = []
    while isinstance(env, gym.Wrapper):
        wrappers.append(env)
        env = env.env
    return wrappers
