"""Which stored runs are an agent's own. Those of other code, or under another tolerance, keep a label of their own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from causal_gym._digest import digest
from causal_gym._signatures import settings_of
from causal_gym.bench.naming import Naming
from causal_gym.bench.request.players import Player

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


def admit(
    applicants: Sequence[Applicant], stored: Sequence[Entrant], is_complete: Callable[[str], bool]
) -> tuple[list[Entrant], list[str]]:
    """Each applicant's place, and notes for the user. `stored` holds the entrants that have finished runs."""
    places: dict[int, Entrant] = {}
    notes = []
    # Those that resume go first, so that a newcomer cannot take their labels.
    for position, applicant in enumerate(applicants):
        taken = {place.label for place in places.values()}
        namesakes = [
            each for each in stored if each.naming.first_label() == applicant.entrant.label and each.label not in taken
        ]
        if own := _own_place(applicant, namesakes, is_complete):
            places[position] = own
            if own.tolerance != applicant.entrant.tolerance:
                notes.append(f"the stored runs of {own.label} keep their grades, by epsilon {own.tolerance:g}")
            if applicant.player.kind is None and any(old.label == own.label and not old.code for old in namesakes):
                notes.append(f"{own.label} was stored with no record of its code, and is taken to be unchanged")
    for position, applicant in enumerate(applicants):
        if position in places:
            continue
        wanted, holders = applicant.entrant, {each.label: each for each in [*stored, *places.values()]}
        naming = wanted.naming
        while naming.label() in holders:
            naming = replace(naming, variant=naming.variant + 1)
        if naming.variant > 1:
            reason = _difference(holders[replace(naming, variant=naming.variant - 1).label()], wanted, stored)
            notes.append(f"{wanted.label} {reason}, so it runs afresh as {naming.label()}. Other runs are kept")
        places[position] = replace(wanted, label=naming.label(), naming=naming)
    return [places[position] for position in range(len(applicants))], notes


def _digest_of(player: Player) -> str:
    if player.kind:
        return digest([player.agent_class.__name__, sorted(player.naming.settings.items())])
    package = player.agent_class.__module__.partition(".")[0]
    return digest([player.agent_class, sorted(player.naming.settings.items())], [package])


def _own_place(
    applicant: Applicant, namesakes: Sequence[Entrant], is_complete: Callable[[str], bool]
) -> Entrant | None:
    """Runs that were graded by another tolerance keep their grades, so none can be added to them."""
    wanted = applicant.entrant
    same = [
        old if old.code else replace(old, code=wanted.code, tolerance=applicant.own_tolerance)
        for old in sorted(namesakes, key=lambda old: old.code is None)
        if old.code in (None, wanted.code) and (old.version, old.passed) == (wanted.version, wanted.passed)
    ]
    usable = [old for old in same if old.tolerance == wanted.tolerance] or [
        old for old in same if is_complete(old.label)
    ]
    return usable[0] if usable else None


def _difference(holder: Entrant, wanted: Entrant, stored: Sequence[Entrant]) -> str:
    if holder.label not in {each.label for each in stored}:
        return "is the label of another agent here"
    if holder.code not in (None, wanted.code):
        return "has changed, in its code or a setting's value, since its runs were stored"
    if holder.version != wanted.version:
        return "has changed in this release since its runs were stored"
    return "has runs stored under another epsilon or delta"
