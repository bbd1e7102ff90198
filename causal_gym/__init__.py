"""Gymnasium environments and agents for causal bandits. Importing this package registers the ids."""

import os
import sys
from typing import Any

# In a checkout, `agents/` and `envs_registry/` lie beside this folder instead of inside it.
if not os.path.isdir(os.path.join(__path__[0], "envs_registry")):
    __path__.append(os.path.dirname(__path__[0]))

from causal_gym._moved import MovedModules
from causal_gym.envs_registry import register_builtins, register_model
from causal_gym.errors import CausalGymError

__all__ = ["CausalGymError", "check_agent", "register_model"]
__version__ = "0.2.0"

register_builtins()
sys.meta_path.append(MovedModules())


def __getattr__(name: str) -> Any:
    if name != "check_agent":
        raise AttributeError(f"module 'causal_gym' has no attribute {name!r}")
    # It loads the runner, which importing this package must not.
    from causal_gym.bench.running.checks import check_agent

    return check_agent
