"""Gymnasium environments and agents for causal bandits. Importing this package registers the ids."""

import os

# In a checkout, `agents/` and `envs_registry/` lie beside this folder instead of inside it.
if not os.path.isdir(os.path.join(__path__[0], "envs_registry")):
    __path__.append(os.path.dirname(__path__[0]))

from causal_gym.envs_registry import register_builtins, register_model
from causal_gym.errors import CausalGymError

__all__ = ["CausalGymError", "register_model"]
__version__ = "0.1.0"

register_builtins()
