"""Agents as users name them or pass them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from causal_gym._signatures import settings_of
from causal_gym.agents.base import Playable
from causal_gym.agents.catalogue import AGENTS, name_of, path_of
from causal_gym.bench.kinds.base import attribute_of
from causal_gym.bench.naming import Naming, check_settings, entries_of
from causal_gym.bench.request.importing import import_from_here
from causal_gym.bench.request.settings import split_settings
from causal_gym.bench.scoring.base import Env
from causal_gym.errors import UsageError, unknown

_RESERVED = ("problem", "seed")


@dataclass(frozen=True)
class Player:
    """An agent's class and settings.

    Attributes:
        passed: what the benchmark adds to those, which no label shows.
        told: the parts of the truth that it has asked for.
    """

    naming: Naming
    agent_class: type
    passed: dict[str, Any] = field(default_factory=dict)
    told: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.naming.label()

    @property
    def kind(self) -> str | None:
        """None for a user's own agent."""
        name = name_of(self.agent_class)
        return AGENTS[name].kind if name else None

    def serves(self, kind: str) -> bool:
        return self.kind is None or kind in self.kind.split(" and ")

    def setting_names(self) -> list[str]:
        return [name for name in settings_of(self.agent_class).defaults if name not in _RESERVED]

    def with_settings(self, more: Mapping[str, Any]) -> Player:
        check_settings(self.label, settings_of(self.agent_class), more, _RESERVED)
        return replace(self, naming=self.naming.with_settings(more))

    def offered(self, values: Mapping[str, Any], truths: Sequence[str] = ()) -> Player:
        """With those of the benchmark's values and truths that its constructor names, and its settings leave open."""
        asked = set(self.setting_names()) - {*self.naming.settings, *getattr(self.agent_class, "own_settings", ())}
        passed = {name: value for name, value in values.items() if name in asked and value is not None}
        return replace(self, passed=passed, told=tuple(name for name in truths if name in asked))

    def check_signature(self) -> None:
        keywords = self.naming.settings | self.passed | dict.fromkeys(self.told)
        try:
            inspect.signature(self.agent_class).bind(None, seed=0, **keywords)
        except TypeError as error:
            raise UsageError(
                f"{self.label} cannot be built as Agent(problem, seed=..., **settings): {error}"
            ) from error

    def build(self, env: Env, seed: int) -> Playable:
        keywords = self.naming.settings | self.passed
        has_context = getattr(attribute_of(env, "problem"), "context", ())
        asked = {"by_context": True} if has_context and getattr(self.agent_class, "told_by_context", False) else {}
        for name in self.told:
            if (method := attribute_of(env, name)) is None:
                raise UsageError(f"it asks to be told {name}, and the environment has no method of that name")
            keywords[name] = method(**asked)
        agent: Playable = self.agent_class(attribute_of(env, "problem"), seed=seed, **keywords)
        if attribute_of(env, "observations") and hasattr(agent, "observe"):
            agent.observe(attribute_of(env, "earlier_observations")(seed))
        return agent


def resolve_players(agents: object) -> list[Player]:
    players = []
    for name, agent, settings in entries_of(agents):
        player = resolve_player(agent).with_settings(settings)
        players.append(player if name is None else replace(player, naming=player.naming.renamed(name)))
    if not players:
        raise UsageError("no agents were named")
    return players


def resolve_player(agent: object) -> Player:
    """From `name:key=value`, `package.module.Class:key=value`, a class, or a `functools.partial` of one."""
    if isinstance(agent, functools.partial):
        if agent.args:
            raise UsageError("give a partial's settings by keyword: the benchmark passes the problem first")
        return resolve_player(agent.func).with_settings(agent.keywords)
    if not isinstance(agent, str):
        owner: Any = agent if hasattr(agent, "__qualname__") else type(agent)
        name = name_of(owner) or path_of(owner)
        return _checked(name, agent)
    name, settings = split_settings(agent)
    if name.lower() in AGENTS:
        return Player(Naming(name.lower()), AGENTS[name.lower()].load()).with_settings(settings)
    if not all(part.isidentifier() for part in name.split(".")) or "." not in name:
        raise UsageError(
            f"{unknown('agent', name, AGENTS)}. Settings follow a name, as in scm-aam:gamma=0.2, "
            "and your own agent is package.module.Class"
        )
    module, _, attribute = name.rpartition(".")
    imported = import_from_here(f"the agent {name}", module, attribute)
    if isinstance(imported, functools.partial):
        player = resolve_player(imported)
        return replace(player, naming=player.naming.renamed(name)).with_settings(settings)
    return _checked(name, imported).with_settings(settings)


def _checked(name: str, agent_class: object) -> Player:
    if not all(hasattr(agent_class, method) for method in ("act", "update")):
        raise UsageError(
            f"{name} is not an agent: give a class with `act` and `update` methods, or a functools.partial of one"
        )
    if not isinstance(agent_class, type):
        raise UsageError(f"give the class {name}, not one that is built: each run builds its own")
    return Player(Naming(name), agent_class)
