"""Environments by id or model file, with their settings."""

import hashlib
import inspect
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from causal_gym._common import FilePath
from causal_gym.bench.settings import join_settings, split_settings
from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.envs_registry import DESCRIPTIONS
from causal_gym.envs_registry.suites import SUITES
from causal_gym.errors import UsageError, unknown

DEFAULT_ENVS = ("CausalBandit-Task1-v0", "CausalBandit-Task2-v0", "CausalBandit-Task3-v0")


@dataclass(frozen=True)
class Task:
    """An environment with its settings, and the label of its results."""

    label: str
    env_id: str
    settings: dict[str, Any]

    def make(self, **more: Any) -> Any:
        return gym.make(self.env_id, disable_env_checker=True, **self.settings, **more)


def resolve_tasks(envs: Iterable[FilePath], shared: Mapping[str, Any] | None = None) -> list[Task]:
    """The distinct tasks that these ids and suites name."""
    names = [name for env in envs for name in SUITES.get(os.fspath(env), [env])]
    return list({task.label: task for task in (resolve_task(name, shared) for name in names)}.values())


def resolve_task(env: FilePath, shared: Mapping[str, Any] | None = None) -> Task:
    """From `ID:key=value`. Settings after the name take the place of `shared` ones."""
    name, own = split_settings(os.fspath(env))
    name = name.removeprefix("causal_gym:")
    settings = {**(shared or {}), **own}
    if name in SUITES:
        raise UsageError(
            f"{name} is a suite, which only `bench` takes, without settings. One member is {SUITES[name][0]}"
        )
    if name not in gym.registry:
        raise UsageError(f"{unknown('environment', name, [*DESCRIPTIONS, *SUITES])} `causal-gym list` shows them all")
    _check_settings(name, settings)
    return Task(join_settings(name, settings), name, settings)


def _check_settings(env_id: str, settings: Mapping[str, Any]) -> None:
    entry_point = gym.spec(env_id).entry_point
    creator: Any = entry_point
    if isinstance(entry_point, str):
        ours = entry_point.startswith("causal_gym.") or not entry_point.startswith("gymnasium.")
        creator = gym.envs.registration.load_env_creator(entry_point) if ours else None
    if not (isinstance(creator, type) and issubclass(creator, CausalBanditEnv)):
        raise UsageError(f"{env_id} is not one of this package's bandits; `causal-gym list` shows them")
    accepted = [name for name in inspect.signature(creator).parameters if name not in ("task", "render_mode")]
    for key in settings:
        if key not in accepted:
            raise UsageError(f"{env_id}: {unknown('setting', key, accepted)}")


def describe_task(task: Task, env: Any) -> dict[str, Any]:
    """What a benchmark stores of an environment: enough to report on it, and to notice that it changed."""
    problem = env.problem
    digest = hashlib.sha256(repr((problem.variables, problem.arms, problem.reward, problem.reward_values)).encode())
    for name, mechanism in env.model.mechanisms.items():
        digest.update(repr((name, mechanism.inputs)).encode() + np.round(mechanism.table, 9).astype("<f8").tobytes())
    return {
        "label": task.label,
        "family": "causal",
        "fingerprint": digest.hexdigest(),
        "graph": [problem.variables, problem.graph.directed, problem.graph.bidirected],
        "reward": problem.reward,
        "arms": len(problem.arms),
    }
