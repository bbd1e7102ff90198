"""The agent interface's promises, as checks that an agent's author can run."""

import copy
import functools
import pickle
import random
import traceback
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from causal_gym._digest import is_local
from causal_gym.agents.base import Playable
from causal_gym.bench.kinds import kind_of
from causal_gym.bench.naming import Naming
from causal_gym.bench.request.players import Player
from causal_gym.bench.request.tasks import resolve_task
from causal_gym.bench.running.shipping import copier
from causal_gym.bench.scoring.turns import actor
from causal_gym.bench.wrapping import added_wrappers, own_horizon
from causal_gym.errors import AgentError, UsageError

_Start = Callable[[], tuple["_Remembering", Playable]]


def check_agent(agent_class: type, env: object = "CausalBandit-Task2-v0", *, rounds: int = 60, **settings: Any) -> None:
    """Raise `AgentError`, listing each promise that the agent breaks on the environment `env`, and where.

    Every agent is built as `Agent(problem, seed=..., **settings)`, acts inside the action space, repeats itself
    under one seed, leaves the global random generators alone, and continues after pickle and deepcopy. A causal
    bandit agent also takes `update` for any arm without `act`, and several `act` calls before their results.
    """
    task = resolve_task(env)
    made = task.make()
    kind, horizon = kind_of(made), own_horizon(made)
    if isinstance(agent_class, functools.partial):
        agent_class, settings = agent_class.func, agent_class.keywords | settings
    player = Player(Naming(agent_class.__name__, settings), agent_class).offered({"horizon": horizon}, kind.truths)
    heading = f"{agent_class.__name__} breaks the agent interface on {task.label}:"
    try:
        player.check_signature()
    except UsageError as error:
        raise AgentError(
            f"{heading}\n- It must be built as Agent(problem, seed=..., **settings). ({error.__cause__})"
        ) from None
    new_env = copier(task.make(**kind.env_settings(agent_class, settings)))

    def start() -> tuple[_Remembering, Playable]:
        fresh = new_env()
        bandit = _Remembering(fresh if added_wrappers(fresh) else fresh.unwrapped)
        bandit.reset(seed=0)
        return bandit, player.build(bandit, 0)

    checks = [_can_be_built, _plays, _repeats, _leaves_global_generators, _survives_copying]
    if kind.takes_any_result:
        checks += [_takes_any_update, _acts_ahead]
    broken = []
    for check in checks:
        try:
            check(start, rounds)
        except Exception as error:
            broken.append(f"- {check.__doc__} ({_account(error)})")
            if check in (_can_be_built, _plays):
                raise AgentError(f"{heading}\n{broken[0]}") from error
    if broken:
        raise AgentError("\n".join([heading, *broken]))


def _account(error: Exception) -> str:
    """What went wrong, and the last line of the user's code that led to it."""
    if isinstance(error, AgentError):
        return str(error)
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [(frame, line) for frame, line in frames if is_local(frame.f_globals.get("__name__", ""))]
    frame, line = (own or frames)[-1]
    return f"{type(error).__name__} at {frame.f_code.co_filename}, line {line}, in {frame.f_code.co_qualname}: {error}"


class _Remembering(gym.Wrapper[Any, Any, Any, Any]):
    """It keeps the latest observation, which may hold the next context."""

    def some_actions(self) -> list[Any]:
        """All of them, if they can be counted."""
        space = copy.deepcopy(self.action_space)
        space.seed(0)
        return list(range(space.n)) if isinstance(space, gym.spaces.Discrete) else [space.sample() for _ in range(5)]

    def reset(self, **settings: Any) -> Any:
        self.latest, info = self.env.reset(**settings)
        return self.latest, info

    def step(self, action: Any) -> Any:
        self.latest, *rest = self.env.step(action)
        return self.latest, *rest


def _act(env: _Remembering, agent: Playable) -> Any:
    action = actor(env, agent)(env.latest)
    if action not in env.action_space:
        raise AgentError(f"{action!r} is not in {env.action_space}")
    return action


def _play(env: _Remembering, agent: Playable, rounds: int) -> list[Any]:
    actions = []
    for _ in range(rounds):
        observation, reward, terminated, truncated, _ = env.step(action := _act(env, agent))
        agent.update(action, observation, reward)
        actions.append(np.asarray(action).tolist())
        if terminated or truncated:
            break
    return actions


def _can_be_built(start: _Start, rounds: int) -> None:
    """Its constructor must take this environment's problem without raising."""
    start()


def _plays(start: _Start, rounds: int) -> None:
    """act() must return an action of the space, and update(action, observation, reward) must take its result."""
    _play(*start(), rounds)


def _repeats(start: _Start, rounds: int) -> None:
    """One seed must give one sequence of actions."""
    if _play(*start(), rounds) != _play(*start(), rounds):
        raise AgentError("two runs differed")


def _leaves_global_generators(start: _Start, rounds: int) -> None:
    """It must use its own generator, such as numpy.random.default_rng(seed)."""
    outer = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        # A draw first, so that an agent which reseeds them cannot land on the state that it left last time.
        random.random(), np.random.random()  # noqa: NPY002
        before = pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002
        _play(*start(), rounds)
        if pickle.dumps((random.getstate(), np.random.get_state())) != before:  # noqa: NPY002
            raise AgentError("it changed the state of `random` or `numpy.random`")
    finally:
        random.setstate(outer[0])
        np.random.set_state(outer[1])  # noqa: NPY002


def _survives_copying(start: _Start, rounds: int) -> None:
    """A pickled or deep-copied agent must continue as the original does."""
    pair = start()
    _play(*pair, 3)
    twins = [copy.deepcopy(pair), (copy.deepcopy(pair[0]), pickle.loads(pickle.dumps(pair[1])))]
    expected = _play(*pair, rounds)
    if any(_play(env, agent, rounds) != expected for env, agent in twins):
        raise AgentError("a copy acted differently")


def _takes_any_update(start: _Start, rounds: int) -> None:
    """update() must take any arm, with no act() before it."""
    env, agent = start()
    for arm in reversed(env.some_actions()):
        agent.update(arm, *env.step(arm)[:2])
    _play(env, agent, rounds)


def _acts_ahead(start: _Start, rounds: int) -> None:
    """Several act() calls may come before their results, which arrive in any order."""
    env, agent = start()
    for _ in range(3):
        for action in reversed([_act(env, agent) for _ in range(len(env.some_actions()) + 2)]):
            agent.update(action, *env.step(action)[:2])
