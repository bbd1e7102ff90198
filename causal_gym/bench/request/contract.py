"""What a benchmark asks of any environment, and what it stores to notice that one has changed.

A variance bandit's info holds `rows`, `cost` and `excess` in place of `regret`. It has `arm_costs` and `arm_variances`,
and needs `unions=True` for agents that share rows.

If an environment changes as it runs, an answer is graded as of the last pull before it. If it also has a context, its
`context_chances` and `context_gaps` must be those of the next step, or runs under `simple-regret` and `best-arm` fail.

A user's environment is first tried with random actions. That trial is recorded with the methods and plain attributes of
its wrappers, and a folder refuses it if any of these changes. Its plots show no regret bounds.
"""

import copy
import inspect
import sys
import types
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from causal_gym._digest import digest, is_local
from causal_gym.bench.kinds.base import Kind, fingerprint
from causal_gym.bench.scoring.base import Env, Score
from causal_gym.bench.wrapping import added_wrappers, is_plain
from causal_gym.errors import UsageError

# Bytecode can be compared only within one version of Python.
CODE_KEY = f"code {sys.version_info.major}.{sys.version_info.minor}"
_PLAIN = (bool, int, float, str, np.generic, np.ndarray, types.FunctionType)
_TRIAL_STEPS = 50  # where there is no horizon


def facts_of(env: Env, kind: Kind, score: Score, horizon: int | None) -> dict[str, Any]:
    """Enough to report on an environment, and to notice a change: in its model, or in how a user's code behaves."""
    graph = kind.graph(env)
    facts = {"family": kind.name, "graph": [graph.variables, graph.directed, graph.bidirected], **kind.facts(env)}
    if is_plain(env):
        return facts
    try:
        twins = [copy.deepcopy(env) for _ in range(2)]
    except Exception as error:
        raise UsageError(f"each run needs its own copy of the environment, but it cannot be copied: {error}") from None
    code = _code(twins)
    first, second = (_trial(twin, score, horizon) for twin in twins)
    if first != second:
        raise UsageError("one seed gave two different runs. Draw from self.np_random, which reset(seed=...) seeds")
    return facts | {"behaviour": first, CODE_KEY: code}


def _code(twins: list[Env]) -> str:
    """A digest of the methods and plain attributes of the user's own layers, for changes that no trial meets."""
    for twin in twins:
        twin.reset(seed=0)
    parts: list[object] = []
    for layer, other in zip(*([*added_wrappers(twin), twin.unwrapped] for twin in twins)):
        own = [base for base in type(layer).__mro__ if is_local(base.__module__)]
        parts += [member.__code__ for base in own for member in vars(base).values() if inspect.isfunction(member)]
        for name, value in vars(layer).items() if own else ():
            # One that differs between the twins, such as a clock's reading, says nothing of the environment.
            if isinstance(value, _PLAIN) and name[0] != "_" and digest(value) == digest(vars(other).get(name)):
                parts.append((name, value))
    return digest(parts)


def _trial(env: Env, score: Score, horizon: int | None) -> str:
    """A fingerprint of one seeded run of random actions. In its second half, each is kept for a while."""
    env.reset(seed=0)
    env.action_space.seed(0)
    seen: list[ArrayLike] = []
    steps = horizon or _TRIAL_STEPS
    for step in range(1, steps + 1):
        if step <= (steps + 1) // 2 or step % (1 + steps // 8) == 0:
            action = env.action_space.sample()
        observation, reward, terminated, truncated, info = env.step(action)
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
