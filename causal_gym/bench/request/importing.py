"""Importing the module of an agent or an environment that a user names."""

import importlib
import os
import sys
from typing import Any

from causal_gym.errors import UsageError


def import_from_here(what: str, module: str, attribute: str = "__name__") -> Any:
    # A console script does not look in the working folder, where a user's module usually is.
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return getattr(importlib.import_module(module), attribute)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"cannot import {what}: {type(error).__name__}: {error}") from None
