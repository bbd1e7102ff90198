"""A model from wherever a user has it."""

import os
from typing import Any

from causal_gym.errors import UsageError
from causal_gym.models.discrete.files import load_toml
from causal_gym.models.discrete.model import CausalModel
from causal_gym.models.discrete.networks import from_network, load_network

SUFFIXES = (".toml", ".bif", ".bif.gz")


def load_model(source: Any, *, reward: str | None = None) -> CausalModel:
    """From a TOML file, a BIF file, a pgmpy network or a `CausalModel`. `reward` takes the place of its own."""
    if isinstance(source, CausalModel):
        return source.configured(reward=reward)
    if hasattr(source, "get_cpds"):
        return from_network(source, reward)
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"a model must be a path, a CausalModel or a pgmpy network, not {type(source).__name__}")
    is_network = str(source).lower().endswith((".bif", ".bif.gz"))
    return load_network(source, reward) if is_network else load_toml(source, reward)
