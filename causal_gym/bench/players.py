"""Agents by their command-line names."""

import importlib
import inspect
import os
import sys
from dataclasses import dataclass
from typing import Any

from causal_gym.agents.catalogue import AGENTS, name_of
from causal_gym.bench.settings import check_settings, join_settings, split_settings
from causal_gym.errors import UsageError, unknown


@dataclass(frozen=True)
class Player:
    """An agent's class and settings. `family` is None for a user's own agent."""

    label: str
    agent_class: Any
    settings: dict[str, Any]
    family: str | None

    def build(self, problem: Any, seed: int) -> Any:
        return self.agent_class(problem, seed=seed, **self.settings)


def resolve_player(agent: str | type) -> Player:
    """From `name:key=value`, `package.module.Class:key=value`, or a class."""
    if isinstance(agent, type):
        path = f"{agent.__module__}.{agent.__qualname__}"
        if name := name_of(agent):
            return resolve_player(name)
        return _checked(Player(path, agent, {}, None))
    name, settings = split_settings(agent)
    if name.lower() in AGENTS:
        listing = AGENTS[name.lower()]
        return _checked(Player(join_settings(name.lower(), settings), listing.load(), settings, listing.kind))
    if not all(part.isidentifier() for part in name.split(".")) or "." not in name:
        raise UsageError(
            f"{unknown('agent', name, AGENTS)}. Settings follow a name, as in scm-aam:gamma=0.2, "
            "and your own agent is package.module.Class"
        )
    # A console script does not look in the working folder, where a user's module usually is.
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    return _checked(Player(join_settings(name, settings), _imported(name), settings, None))


def _imported(path: str) -> Any:
    module, _, name = path.rpartition(".")
    try:
        return getattr(importlib.import_module(module), name)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"cannot import the agent {path}: {type(error).__name__}: {error}") from None


def _checked(player: Player) -> Player:
    if not (isinstance(player.agent_class, type) and all(hasattr(player.agent_class, m) for m in ("act", "update"))):
        raise UsageError(f"{player.label} is not an agent: it must be a class with `act` and `update` methods")
    check_settings(player.label, player.agent_class, player.settings, ("problem", "seed"))
    try:
        inspect.signature(player.agent_class).bind(None, seed=0, **player.settings)
    except TypeError as error:
        raise UsageError(f"{player.label} cannot be built as Agent(problem, seed=..., **settings): {error}") from None
    return player
