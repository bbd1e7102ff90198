"""The table of environment ids. A new built-in task takes a model file in this folder and a row here."""

import contextlib
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from causal_gym._common import read_text
from causal_gym.errors import UsageError

FOLDER = Path(__file__).parent
HORIZON = 800
BENIGN_HORIZON, CONTINUOUS_HORIZON = 3000, 100
CUSTOM_ID, LINEAR_ID = "CausalBandit-Custom-v0", "CausalBandit-LinearSEM-v0"
CONTINUOUS_ID = "CausalBandit-Continuous-v0"

# Name in the id: (model file, description).
TASKS = {
    "Task1": ("task1.toml", "Wei et al., Task 1: an instrument and a confounded cause"),
    "Task2": ("task2.toml", "Wei et al., Task 2: two confounded pairs"),
    "Task3": ("task3.toml", "Wei et al., Task 3, as the paper states it"),
    "Task3Code": ("task3_code.toml", "Task 3's graph with the model that the authors' code runs"),
    "Markovian": ("markovian.toml", "Lee and Bareinboim: no hidden confounders"),
    "XYZWST": ("xyzwst.toml", "Lee and Bareinboim: one large component, and two best arms"),
    "GreedyCasino": ("greedy_casino.toml", "Bareinboim et al.: the best arm opposes one's own intent"),
    "Switching": ("switching.toml", "Bareinboim et al.: paradoxical switching, also with an intent"),
}
_CONTINUOUS_TASKS = {
    "Toy": ("toy.toml", "Aglietti et al.: set either of two numbers in a chain"),
    "Synthetic": ("synthetic.toml", "Aglietti et al.: three numbers to set, and two hidden confounders"),
    "PSA": ("psa.toml", "Aglietti et al.: the doses of two drugs"),
}
_MAX_CHARACTERS = 2_000_000
_HORIZONS = {"GreedyCasino": 1000, "Switching": 1000}


class Listing(NamedTuple):
    """Classes are under causal_gym.envs. An id with no `twin` gets Gymnasium's own vector environment."""

    env: str
    description: str
    twin: str | None = None
    horizon: int | None = None
    settings: Mapping[str, Any] = {}


# A variance bandit has no horizon, because its budget truncates it.
ENVIRONMENTS = {
    **{
        f"CausalBandit-{name}-v0": Listing(
            "sources:TaskEnv", description, "vector:TaskVectorEnv", _HORIZONS.get(name, HORIZON), {"task": name}
        )
        for name, (_, description) in TASKS.items()
    },
    CUSTOM_ID: Listing(
        "sources:CustomEnv", "your own model; by default, a made-up crop trial", "vector:CustomVectorEnv", HORIZON
    ),
    "CausalBandit-Random-v0": Listing(
        "sources:RandomEnv", "a seeded random graph and mechanisms", "vector:RandomVectorEnv", HORIZON
    ),
    "CausalBandit-Parallel-v0": Listing(
        "sources:ParallelEnv",
        "Lattimore et al.: many independent causes, some rare",
        "vector:ParallelVectorEnv",
        HORIZON,
    ),
    "CausalBandit-FewParents-v0": Listing(
        "sources:FewParentsEnv", "Shahverdikondori et al.: the graph is unknown", "vector:FewParentsVectorEnv", 2000
    ),
    "CausalBandit-Benign-v0": Listing(
        "sources:BenignEnv", "Bilodeau et al.: 20 arms act through one signal", "vector:BenignVectorEnv", BENIGN_HORIZON
    ),
    "CausalBandit-NonBenign-v0": Listing(
        "sources:NonBenignEnv", "Bilodeau et al.: the same graph, but it is wrong", "vector:NonBenignVectorEnv", 5000
    ),
    "CausalBandit-Replay-v0": Listing(
        "replay:ReplayEnv", "an experiment log; by default, the data of Sachs et al.", "vector:ReplayVectorEnv", HORIZON
    ),
    LINEAR_ID: Listing(
        "linear_sem:LinearSEMEnv",
        "Varici et al.: a linear model with soft interventions, or your own",
        "vector:LinearSEMVectorEnv",
        5000,
    ),
    **{
        f"CausalBandit-{name}-v0": Listing(
            "continuous:ContinuousTaskEnv", description, "continuous:TaskVectorEnv", CONTINUOUS_HORIZON, {"task": file}
        )
        for name, (file, description) in _CONTINUOUS_TASKS.items()
    },
    "CausalBandit-FunctionNetwork-v0": Listing(
        "continuous:FunctionNetworkEnv",
        "four test functions, whose stages are seen",
        "continuous:NetworkVectorEnv",
        CONTINUOUS_HORIZON,
    ),
    CONTINUOUS_ID: Listing(
        "continuous:ContinuousEnv",
        "your own continuous model; by default, four made-up knobs",
        "continuous:CustomVectorEnv",
        CONTINUOUS_HORIZON,
    ),
    "VarianceBandit-Linear-v0": Listing("variance_sources:LinearEnv", "the linear reference instance, with 9 designs"),
    "VarianceBandit-FrontDoor-v0": Listing("variance_sources:FrontDoorEnv", "the same with a cheap mediator"),
    "VarianceBandit-Nonlinear-v0": Listing("variance_sources:NonlinearEnv", "functions drawn from a Gaussian process"),
    "VarianceBandit-Random-v0": Listing("variance_sources:RandomLinearEnv", "seeded random linear coefficients"),
}
DESCRIPTIONS = {env_id: listing.description for env_id, listing in ENVIRONMENTS.items()}


def register_builtins() -> None:
    """Register every id. Calling it again changes nothing."""
    for env_id, listing in ENVIRONMENTS.items():
        if env_id not in gym.registry:
            _register(env_id, listing)


def register_model(env_id: str, model: Any, **settings: Any) -> None:
    """Give your own model an id, for `gym.make` and `run_benchmark`. It replaces an earlier model of yours.

    `model` and the settings are those of `CausalBandit-Custom-v0`, or of the id for a linear or a continuous model.
    They are checked now.
    """
    ours = [f"causal_gym.envs.{ENVIRONMENTS[each].env}" for each in (CUSTOM_ID, LINEAR_ID, CONTINUOUS_ID)]
    taken = env_id in gym.registry and (env_id in ENVIRONMENTS or gym.spec(env_id).entry_point not in ours)
    if taken or not re.fullmatch(r"([\w-]+/)?[\w.-]+", env_id):
        raise UsageError(f"the id {env_id!r} is {'taken' if taken else 'malformed'}; choose one like 'MyTrial-v0'")
    settings["model"] = os.path.abspath(model) if isinstance(model, str | os.PathLike) else model
    if isinstance(graph := settings.get("graph"), str | os.PathLike) and os.path.isfile(graph):
        settings["graph"] = os.path.abspath(graph)
    listing = ENVIRONMENTS[base_id := id_for_model(model)]
    horizon = settings.pop("max_episode_steps", listing.horizon)
    gym.make(base_id, **settings)
    gym.registry.pop(env_id, None)
    _register(env_id, listing._replace(horizon=horizon, settings=settings))


def id_for_model(model: Any) -> str:
    """The id that takes this model. A file that cannot be read is left for that id to explain."""
    if isinstance(model, str | os.PathLike) and str(model).lower().endswith(".toml"):
        with contextlib.suppress(ValueError, RecursionError):
            keys = tomllib.loads(read_text(model, _MAX_CHARACTERS))
            return LINEAR_ID if "linear" in keys else CONTINUOUS_ID if "ranges" in keys else CUSTOM_ID
    return {"LinearModel": LINEAR_ID, "ContinuousModel": CONTINUOUS_ID}.get(type(model).__name__, CUSTOM_ID)


def _register(env_id: str, listing: Listing) -> None:
    gym.register(
        env_id,
        f"causal_gym.envs.{listing.env}",
        vector_entry_point=listing.twin and f"causal_gym.envs.{listing.twin}",
        max_episode_steps=listing.horizon,
        kwargs=dict(listing.settings),
    )
