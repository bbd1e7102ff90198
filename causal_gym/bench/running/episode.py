"""One run of one agent: its seeds, its timing, and what becomes of a crash."""

import functools
import pickle
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numba.core import event
from threadpoolctl import ThreadpoolController

from causal_gym.bench.outcome import Outcome, encodable
from causal_gym.bench.request.players import Player
from causal_gym.bench.scoring.base import Env, Rules, Score
from causal_gym.errors import GraphWarning

WORKER_DIED = (
    "its process died (a segmentation fault, an exit, or out of memory). "
    "The agent's other unfinished runs on this environment were skipped"
)


@dataclass(frozen=True)
class Job:
    """All that a worker needs, so that it shares no disk and no registry with the runner."""

    env_label: str
    new_env: Callable[[], Env] = field(repr=False)
    player: Player
    score: Score
    rules: Rules
    run: int
    env_seed: int
    agent_seed: int

    def outcome(self, seconds: float = 0.0, arrays: dict[str, Any] | None = None, error: str = "") -> Outcome:
        label = self.player.label
        return Outcome(self.env_label, label, self.run, self.env_seed, self.agent_seed, seconds, arrays or {}, error)


def run_seeds(seed: int, run: int) -> tuple[int, int]:
    """The environment's and the agent's seed. They depend on nothing else, so runs can be added later."""
    env_seed, agent_seed = np.random.SeedSequence(seed, spawn_key=[run]).generate_state(2).tolist()
    return env_seed, agent_seed


def run_pickled(job: bytes) -> Outcome:
    return run_job(pickle.loads(job))


def run_job(job: Job) -> Outcome:
    """Never raises for a fault of the agent's: one crash must not cost the other runs."""
    try:
        env = job.new_env()
        compiling = _CompileClock()
        # One thread, so that results do not depend on how many workers share the machine.
        with (
            _ONE_AT_A_TIME,
            _thread_pools(job.player.agent_class).limit(limits=1),
            event.install_listener(_COMPILING, compiling),
            # The runner warns of wide graphs once, and a contradiction is among a run's diagnostics.
            warnings.catch_warnings(action="ignore", category=GraphWarning),
        ):
            started = time.process_time()
            agent = job.player.build(env, job.agent_seed)
            arrays = job.score.play(env, agent, job.rules, job.env_seed, job.run)
            return job.outcome(time.process_time() - started - compiling.seconds, arrays)
    except KeyboardInterrupt:
        raise
    except BaseException:
        return job.outcome(error=encodable(traceback.format_exc()))


_COMPILING = "numba:compiler_lock"
# A caller may have several threads, but cached solvers and the CPU clock belong to its process.
_ONE_AT_A_TIME = threading.Lock()


@functools.lru_cache(maxsize=32)
def _thread_pools(agent_class: type) -> ThreadpoolController:
    """Finding the pools is slow, and importing an agent can add some."""
    return ThreadpoolController()


class _CompileClock(event.Listener):  # type: ignore[misc]
    """The CPU time spent compiling kernels or loading them from the cache."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._depth = 0

    def on_start(self, _: event.Event) -> None:
        if not self._depth:
            self.seconds -= time.process_time()
        self._depth += 1

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if not self._depth:
            self.seconds += time.process_time()
