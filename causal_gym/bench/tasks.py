"""Environments by id or model file, with their settings."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from causal_gym._common import FilePath
from causal_gym.bench.kinds import kind_of
from causal_gym.bench.settings import check_settings, join_settings, split_settings
from causal_gym.envs.sources import CustomEnv
from causal_gym.envs_registry import DESCRIPTIONS
from causal_gym.envs_registry.suites import SUITES
from causal_gym.errors import UsageError, unknown
from causal_gym.models.discrete.sources import SUFFIXES

DEFAULT_ENVS = ("CausalBandit-Task1-v0", "CausalBandit-Task2-v0", "CausalBandit-Task3-v0")


@dataclass(frozen=True)
class Task:
    """An environment with its settings, and the label of its results."""

    label: str
    env_id: str
    settings: dict[str, Any]

    def make(self, **more: Any) -> Any:
        return gym.make(self.env_id, disable_env_checker=True, **self.settings | more)


def resolve_tasks(envs: Iterable[FilePath], shared: Mapping[str, Any] | None = None) -> list[Task]:
    """The distinct tasks that these ids and suites name."""
    names = [name for env in envs for name in SUITES.get(os.fspath(env), [env])]
    return list({task.label: task for task in (resolve_task(name, shared) for name in names)}.values())


def resolve_task(env: FilePath, shared: Mapping[str, Any] | None = None) -> Task:
    """From `ID:key=value` or `FILE:key=value`. Settings after the name take the place of `shared` ones."""
    name, own = split_settings(os.fspath(env))
    name = name.removeprefix("causal_gym:")
    settings = {**(shared or {}), **own}
    if name in SUITES:
        raise UsageError(
            f"{name} is a suite, which only `bench` takes, without settings. One member is {SUITES[name][0]}"
        )
    if name not in gym.registry and (name.lower().endswith(SUFFIXES) or os.path.isfile(name)):
        check_settings(name, CustomEnv, settings, ("model", "render_mode"))
        label = join_settings(os.path.normpath(name), settings)
        return Task(label, "CausalBandit-Custom-v0", settings | {"model": name})
    if name not in gym.registry:
        raise UsageError(f"{unknown('environment', name, [*DESCRIPTIONS, *SUITES])}. `causal-gym list` shows them all")
    entry_point: Any = gym.spec(name).entry_point
    if isinstance(entry_point, str) and not entry_point.startswith("gymnasium."):
        entry_point = gym.envs.registration.load_env_creator(entry_point)
    if not callable(entry_point):
        raise UsageError(f"{name} is not one of this package's bandits; `causal-gym list` shows them")
    check_settings(name, entry_point, settings, ("task", "render_mode"))
    return Task(join_settings(name, settings), name, settings)


def describe_task(task: Task, env: Any) -> dict[str, Any]:
    """What a benchmark stores of an environment: enough to report on it, and to notice that it changed."""
    kind, graph = kind_of(env), env.unwrapped.problem.graph
    edges = [graph.variables, graph.directed, graph.bidirected]
    return {"label": task.label, "family": kind.name, "graph": edges, **kind.facts(env)}
