"""What tells one agent from another in a store: its label, its code, and the rules that it ran under."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from causal_gym._digest import digest
from causal_gym._signatures import settings_of
from causal_gym.bench.naming import Naming
from causal_gym.bench.request.players import Player

OWN_CODE = "own:"  # starts the code of a user's agent, which version 0.2.0 stored bare
# An agent that runs in this process may change its class's or its module's data, which is no edit of its code.
_BEFORE_RUNNING: dict[str, str] = {}


@dataclass(frozen=True)
class Entrant:
    """An agent as the store knows it.

    Attributes:
        code: a digest of its settings and of any code of the user's. None if it was stored in format 1.
        version: its `behaviour_version`.
        passed: the benchmark's values that it took in place of its defaults. A folder has only one horizon.
        tolerance: what its answers are graded by.
        told: the parts of the truth that it asked for.
    """

    label: str
    naming: Naming
    code: str | None = None
    version: int = 1
    passed: dict[str, Any] = field(default_factory=dict)
    tolerance: float | None = None
    told: list[str] = field(default_factory=list)

    def as_data(self) -> dict[str, Any]:
        return vars(self) | {"naming": self.naming.as_data()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Entrant:
        return replace(cls(**data), naming=Naming(**data["naming"]))


@dataclass(frozen=True)
class Applicant:
    """An agent that is about to run. Format 1 graded it by `own_tolerance`."""

    player: Player
    entrant: Entrant
    own_tolerance: float | None


def code_of(player: Player) -> str:
    code = _digest_of(player)
    return _BEFORE_RUNNING.get(code, code)


def remember_code(applicants: Iterable[Applicant]) -> None:
    for applicant in applicants:
        _BEFORE_RUNNING[_digest_of(applicant.player)] = str(applicant.entrant.code).partition("+")[0]


def distinct(players: Iterable[Player]) -> list[tuple[Player, str]]:
    """Each player once, with its code. Two classes are two agents, even if their digests agree."""
    classes: dict[tuple[str, str], list[type]] = {}
    found = []
    for player in players:
        code = code_of(player)
        alike = classes.setdefault((player.label, code), [])
        if player.agent_class not in alike:
            found.append((player, f"{code}+{len(alike)}" if alike else code))
            alike.append(player.agent_class)
    return found


def entrant_of(player: Player, code: str, version: int, tolerance: float | None) -> Entrant:
    defaults = settings_of(player.agent_class).defaults
    passed = {name: value for name, value in player.passed.items() if name != "horizon" and value != defaults[name]}
    return Entrant(player.label, player.naming, code, version, passed, tolerance, list(player.told))


def own_digest(player: Player, *, our_paths: bool) -> str:
    """Of a user's own agent. Its package counts even if it is installed."""
    package = player.agent_class.__module__.partition(".")[0]
    return digest([player.agent_class, sorted(player.naming.settings.items())], [package], our_paths=our_paths)


def _digest_of(player: Player) -> str:
    if player.kind:
        return digest([player.agent_class.__name__, sorted(player.naming.settings.items())])
    return OWN_CODE + own_digest(player, our_paths=False)
