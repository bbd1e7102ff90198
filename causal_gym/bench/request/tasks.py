"""Environments as users name them or pass them: ids, model files, models, environments, and functions that make one."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym

from causal_gym._digest import digest
from causal_gym._signatures import Settings, settings_of
from causal_gym.bench.naming import Naming, check_settings, entries_of, spelled
from causal_gym.bench.request.importing import import_from_here
from causal_gym.bench.request.settings import split_settings
from causal_gym.bench.scoring.base import Env
from causal_gym.bench.wrapping import added_wrappers
from causal_gym.envs_registry import DESCRIPTIONS, id_for_model
from causal_gym.envs_registry.suites import LABELS, SUITES
from causal_gym.errors import UsageError, unknown
from causal_gym.models import CausalModel, ContinuousModel
from causal_gym.models.discrete.mechanisms import NormalMechanism
from causal_gym.models.discrete.sources import SUFFIXES
from causal_gym.models.linear.model import LinearModel

DEFAULT_ENVS = ("CausalBandit-Task1-v0", "CausalBandit-Task2-v0", "CausalBandit-Task3-v0")
_RESERVED = ("task", "render_mode")


@dataclass(frozen=True)
class Task:
    """An environment with its settings.

    Attributes:
        source: an id, or a function that takes the settings and returns the environment.
        taken: the settings that it has.
        model: for a model file or object, which the name stands for.
    """

    naming: Naming
    source: str | Callable[..., Env]
    taken: Settings
    model: object = None

    @property
    def label(self) -> str:
        return self.naming.label()

    def setting_names(self) -> list[str]:
        return [name for name in self.taken.defaults if name not in self._reserved()]

    def with_settings(self, more: Mapping[str, Any]) -> Task:
        check_settings(self.naming.name, self.taken, more, self._reserved())
        return replace(self, naming=self.naming.with_settings(more))

    def make(self, horizon: int | None = None, **needed: object) -> Env:
        """`needed` settings are used if it has them, and enter no label."""
        settings = self.naming.settings | ({} if self.model is None else {"model": self.model})
        settings |= {name: value for name, value in needed.items() if name in self.taken.defaults or self.taken.is_open}
        if isinstance(self.source, str):
            return gym.make(self.source, disable_env_checker=True, max_episode_steps=horizon, **settings)
        env = self.source(**settings)
        if not isinstance(env, gym.Env):
            raise UsageError(f"{self.label} returned a {type(env).__name__}, not a Gymnasium environment")
        return env if horizon is None else gym.wrappers.TimeLimit(env, horizon)

    def _reserved(self) -> tuple[str, ...]:
        return _RESERVED if self.model is None else (*_RESERVED, "model")


def resolve_tasks(envs: object, shared: Mapping[str, Any] | None = None) -> list[Task]:
    """Every task that these name, with each suite as its members. Their own settings outrank `shared` ones."""
    tasks = []
    for name, env, settings in entries_of(envs):
        members = SUITES.get(env, [env]) if isinstance(env, str) else [env]
        for member in members:
            task = resolve_task(member)
            if len(members) > 1 and member in LABELS:
                task = replace(task, naming=task.naming.renamed(LABELS[member]))
            task = task.with_settings(settings)
            if name is not None and len(members) == 1:
                task = replace(task, naming=task.naming.renamed(name))
            tasks.append(_with_shared(task, shared))
    return tasks


def resolve_task(env: object, shared: Mapping[str, Any] | None = None) -> Task:
    if isinstance(env, str | os.PathLike):
        task = _named(os.fspath(env))
    elif isinstance(env, CausalModel | ContinuousModel | LinearModel) or hasattr(env, "get_cpds"):
        task = _of_model(f"model-{_model_digest(env)[:6]}", env)
    elif isinstance(env, gym.Env):
        task = Task(Naming(_name_of(env)), lambda: env, Settings({}, False))
    elif isinstance(env, functools.partial) and env.func is gym.make:
        return resolve_task(env(), shared)
    elif isinstance(env, functools.partial) and not env.args:
        task = resolve_task(env.func).with_settings(env.keywords)
    elif callable(env) and hasattr(env, "__name__") and env.__name__ != "<lambda>":
        task = Task(Naming(env.__name__), env, settings_of(env))
    elif callable(env):
        return resolve_task(env(), shared)
    else:
        raise UsageError(
            f"an environment is an id, a model file, a model, a gymnasium.Env or a function that returns one, "
            f"not {type(env).__name__}"
        )
    return _with_shared(task, shared)


def _with_shared(task: Task, shared: Mapping[str, Any] | None) -> Task:
    return task.with_settings({key: value for key, value in (shared or {}).items() if key not in task.naming.settings})


def _named(text: str) -> Task:
    """From `ID:key=value` or `FILE:key=value`. As in Gymnasium, `module:ID` imports the module that registers it."""
    name, settings = split_settings(text)
    name = name.removeprefix("causal_gym:")
    if name in SUITES:
        raise UsageError(
            f"{name} is a suite, which only `bench` takes, without settings. One member is {SUITES[name][0]}"
        )
    if name not in gym.registry and (name.lower().endswith(SUFFIXES) or os.path.isfile(name)):
        return _of_model(os.path.normpath(name), name).with_settings(settings)
    module, _, bare = name.rpartition(":")
    if module and name not in gym.registry:
        import_from_here(f"the module of {name}", module)
        name = bare
    if name not in gym.registry:
        raise UsageError(f"{unknown('environment', name, [*DESCRIPTIONS, *SUITES])}. `causal-gym list` shows them all")
    spec = gym.spec(name)
    if str(spec.entry_point).startswith("gymnasium."):
        raise UsageError(f"{name} is not one of this package's bandits; `causal-gym list` shows them")
    return Task(Naming(name), name, _settings_of_id(name)).with_settings(settings)


def _settings_of_id(env_id: str) -> Settings:
    creator: Any = gym.spec(env_id).entry_point
    return settings_of(gym.envs.registration.load_env_creator(creator) if isinstance(creator, str) else creator)


def _of_model(name: str, model: Any) -> Task:
    env_id = id_for_model(model)
    return Task(Naming(name), env_id, _settings_of_id(env_id), model)


def _model_digest(model: Any) -> str:
    if isinstance(model, LinearModel):
        return digest([model.variables, model.reward, model.manipulable, model.coefficients])
    if isinstance(model, ContinuousModel):
        return digest([model.problem().as_data(), [(name, each.source) for name, each in model.equations.items()]])
    if not isinstance(model, CausalModel):
        return digest([(table.variables, table.values.tolist()) for table in model.get_cpds()])
    tables = [(name, each.states, each.inputs, each.table.astype("<f4")) for name, each in model.mechanisms.items()]
    paid = model.mechanisms[model.reward]
    pays = (paid.means, paid.sds) if isinstance(paid, NormalMechanism) else model.reward_values
    return digest([tables, model.reward, pays, model.hidden, model.non_manipulable, *model.context])


def _name_of(env: Env) -> str:
    """As in `Drifting(CausalBandit-Task1-v0:arms=mis, period=100)`, as far as the wrappers record their arguments."""
    spec = env.unwrapped.spec
    name = type(env.unwrapped).__name__
    if spec is not None:
        fixed = gym.registry[spec.id].kwargs if spec.id in gym.registry else {}
        given = {key: value for key, value in spec.kwargs.items() if key not in fixed or value != fixed[key]}
        name = Naming(spec.id, given).label()
    for wrapper in reversed(added_wrappers(env)):
        arguments = vars(wrapper).get("_saved_kwargs") or {}
        name = f"{type(wrapper).__name__}({', '.join([name, *(f'{k}={spelled(v)}' for k, v in arguments.items())])})"
    return name
