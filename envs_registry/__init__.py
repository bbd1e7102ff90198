"""The table of environment ids. A new built-in task takes a model file in this folder and a row here."""

import os
import re
from typing import Any

import gymnasium as gym

from causal_gym.errors import UsageError

HORIZON = 800

# Name in the id: (model file, description).
TASKS = {
    "Task1": ("task1.toml", "Wei et al., Task 1: an instrument and a confounded cause"),
    "Task2": ("task2.toml", "Wei et al., Task 2: two confounded pairs"),
    "Task3": ("task3.toml", "Wei et al., Task 3, as the paper states it"),
    "Task3Code": ("task3_code.toml", "Task 3's graph with the model that the authors' code runs"),
    "Markovian": ("markovian.toml", "Lee and Bareinboim: no hidden confounders"),
    "XYZWST": ("xyzwst.toml", "Lee and Bareinboim: one large component, and two best arms"),
}

# Id: (class under causal_gym.envs, fixed settings, description).
ENVIRONMENTS: dict[str, tuple[str, dict[str, str], str]] = {
    **{
        f"CausalBandit-{name}-v0": ("sources:TaskEnv", {"task": name}, description)
        for name, (_, description) in TASKS.items()
    },
    "CausalBandit-Custom-v0": ("sources:CustomEnv", {}, "your own model; by default, a made-up crop trial"),
    "CausalBandit-Random-v0": ("sources:RandomEnv", {}, "a seeded random graph and mechanisms"),
    "VarianceBandit-Linear-v0": ("variance_sources:LinearEnv", {}, "the linear reference instance, with 9 designs"),
    "VarianceBandit-FrontDoor-v0": ("variance_sources:FrontDoorEnv", {}, "the same with a cheap mediator"),
    "VarianceBandit-Nonlinear-v0": ("variance_sources:NonlinearEnv", {}, "functions drawn from a Gaussian process"),
    "VarianceBandit-Random-v0": ("variance_sources:RandomLinearEnv", {}, "seeded random linear coefficients"),
}
DESCRIPTIONS = {env_id: description for env_id, (_, _, description) in ENVIRONMENTS.items()}


def register_builtins() -> None:
    """Register every id. Calling it again changes nothing."""
    for env_id, (entry_point, settings, _) in ENVIRONMENTS.items():
        if env_id not in gym.registry:
            _register(env_id, entry_point, settings)


def register_model(env_id: str, model: Any, **settings: Any) -> None:
    """Give your own model an id, for `gym.make` and `run_benchmark`. It replaces an earlier model of yours.

    `model` and the settings are those of `CausalBandit-Custom-v0`, and are checked now.
    """
    taken = env_id in gym.registry and (env_id in ENVIRONMENTS or "CustomEnv" not in str(gym.spec(env_id).entry_point))
    if taken or not re.fullmatch(r"([\w-]+/)?[\w.-]+", env_id):
        raise UsageError(f"the id {env_id!r} is {'taken' if taken else 'malformed'}; choose one like 'MyTrial-v0'")
    settings["model"] = os.path.abspath(model) if isinstance(model, str | os.PathLike) else model
    horizon = settings.pop("max_episode_steps", HORIZON)
    gym.make("CausalBandit-Custom-v0", **settings)
    gym.registry.pop(env_id, None)
    _register(env_id, "sources:CustomEnv", settings, horizon)


def _register(env_id: str, entry_point: str, settings: dict[str, Any], horizon: int = HORIZON) -> None:
    is_causal = entry_point.startswith("sources:")
    twin = entry_point.partition(":")[2].replace("Env", "VectorEnv")
    gym.register(
        env_id,
        f"causal_gym.envs.{entry_point}",
        vector_entry_point=f"causal_gym.envs.vector:{twin}" if is_causal else None,
        max_episode_steps=horizon if is_causal else None,  # a variance bandit is truncated by its budget
        kwargs=dict(settings),
    )
