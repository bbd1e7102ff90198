"""What has been wrapped around an environment."""

import gymnasium as gym

from causal_gym.bench.scoring.base import Env

_USUAL = (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)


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


def _wrappers(env: Env) -> list[Env]:
    wrappers: list[Env] = []
    while isinstance(env, gym.Wrapper):
        wrappers.append(env)
        env = env.env
    return wrappers
