"""One run of one agent: the only place that owns seeds, regret and timing."""

import functools
import pickle
import time
import traceback
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numba.core import event
from threadpoolctl import ThreadpoolController

from causal_gym._common import Ints
from causal_gym.bench.players import Player

_MAX_CHECKPOINTS = 1000


@dataclass(frozen=True)
class Job:
    """All that a worker needs, so that it shares no disk and no registry with the runner."""

    env_label: str
    pickled_env: bytes = field(repr=False)
    player: Player
    horizon: int
    run: int
    env_seed: int
    agent_seed: int

    def outcome(self, seconds: float = 0.0, arrays: dict[str, Any] | None = None, error: str = "") -> "Outcome":
        label = self.player.label
        return Outcome(self.env_label, label, self.run, self.env_seed, self.agent_seed, seconds, arrays or {}, error)


@dataclass(frozen=True)
class Outcome:
    """A finished run's measurements, or the `error` that ended it."""

    env: str
    agent: str
    run: int
    env_seed: int
    agent_seed: int
    seconds: float
    arrays: dict[str, Any]
    error: str = ""


def run_seeds(seed: int, run: int) -> tuple[int, int]:
    """The environment's and the agent's seed. They depend on nothing else, so runs can be added later."""
    env_seed, agent_seed = np.random.SeedSequence(seed, spawn_key=[run]).generate_state(2).tolist()
    return env_seed, agent_seed


def checkpoints(horizon: int) -> Ints:
    """The rounds at which curves are kept: all of a short run, else enough for linear and log axes."""
    if horizon <= _MAX_CHECKPOINTS:
        return np.arange(1, horizon + 1)
    spaced = [space(1, horizon, _MAX_CHECKPOINTS // 2) for space in (np.linspace, np.geomspace)]
    return np.unique(np.round(spaced).astype(np.int64))


def run_job(job: Job) -> Outcome:
    """Never raises for a fault of the agent's: one crash must not cost the other runs."""
    try:
        env = _unpickled(job.pickled_env)
        compiling = _CompileClock()
        # One thread, so that results do not depend on how many workers share the machine.
        with (
            _thread_pools(job.player.agent_class).limit(limits=1),
            event.install_listener(_COMPILING, compiling),
        ):
            started = time.process_time()
            agent = job.player.build(env.unwrapped.problem, job.agent_seed)
            arrays = play_causal(env, agent, job.horizon, job.env_seed)
            return job.outcome(time.process_time() - started - compiling.seconds, arrays)
    except (Exception, SystemExit):
        return job.outcome(error=traceback.format_exc())


def play_causal(env: Any, agent: Any, horizon: int, seed: int) -> dict[str, Any]:
    """Cumulative pseudo-regret and optimal pulls at the checkpoints, and whether the last tenth favours a best arm."""
    marks = checkpoints(horizon).tolist()
    regrets: list[float] = []
    optimals: list[int] = []
    late_pulls = np.zeros(env.action_space.n, np.int64)
    late = horizon - max(horizon // 10, 1)
    regret, optimal = 0.0, 0
    env.reset(seed=seed)
    for t in range(1, horizon + 1):
        action = agent.act()
        observation, reward, _, _, info = env.step(action)
        agent.update(action, observation, reward)
        regret += info["regret"]
        optimal += info["regret"] == 0
        if t > late:
            late_pulls[action] += 1
        if t == marks[len(regrets)]:
            regrets.append(regret)
            optimals.append(optimal)
    means = env.unwrapped.arm_means
    arrays = {
        "regret": np.array(regrets),
        "optimal_pulls": np.array(optimals),
        "ends_on_best": means[late_pulls.argmax()] >= means.max() - 1e-12,
    }
    return arrays | ({"empty_share": agent.empty_share} if hasattr(agent, "empty_share") else {})


_COMPILING = "numba:compiler_lock"
_unpickled = functools.lru_cache(maxsize=2)(pickle.loads)


@functools.lru_cache(maxsize=32)
def _thread_pools(agent_class: type) -> Any:
    """Finding the pools is slow, and importing an agent can add some."""
    return ThreadpoolController()


class _CompileClock(event.Listener):  # type: ignore[misc]
    """The CPU time spent compiling kernels or loading them from the cache."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._depth = 0

    def on_start(self, _: Any) -> None:
        self.seconds -= 0 if self._depth else time.process_time()
        self._depth += 1

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        self.seconds += 0 if self._depth else time.process_time()
