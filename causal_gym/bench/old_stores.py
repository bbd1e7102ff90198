"""All that is needed to read and resume what earlier releases stored.

Format 1, of version 0.1.0, kept settings only inside labels, so this is the one place that reads a label. It kept no
record of an agent's code or tolerance, of an environment's behaviour or arms' labels, or of a run's pulls.

Version 0.2.0 wrote format 2, but its digest of a user's agent holds the paths of our classes, some of which have since
moved. A match still shows that the agent is unchanged, and a mismatch shows nothing.
"""

import io
import json
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from causal_gym.bench.kinds import KINDS
from causal_gym.bench.naming import Naming
from causal_gym.bench.request.entrants import OWN_CODE, Applicant, Entrant, own_digest
from causal_gym.bench.request.settings import split_settings
from causal_gym.errors import UsageError


def migrate_format_1(connection: sqlite3.Connection) -> None:
    """To format 2, within the caller's transaction."""
    connection.execute("ALTER TABLE agents ADD COLUMN details TEXT")
    for (label,) in connection.execute("SELECT label FROM agents").fetchall():
        details = json.dumps(read_entrant(label).as_data())
        connection.execute("UPDATE agents SET details = ? WHERE label = ?", (details, label))
    (settings,) = connection.execute("SELECT settings FROM benchmark").fetchone()
    connection.execute("UPDATE benchmark SET settings = ?", (json.dumps(read_settings(settings)),))
    connection.execute("PRAGMA user_version = 2")


def read_settings(text: str) -> dict[str, Any]:
    settings: dict[str, Any] = json.loads(text)
    if "swept" in settings:
        return settings
    envs = [env | {"naming": _naming_of(env["label"]).as_data()} for env in settings["envs"]]
    return settings | {"envs": envs, "swept": [], "score": KINDS[envs[0]["family"]].score().name}


def read_entrant(label: str, details: str | None = None) -> Entrant:
    return Entrant.from_data(json.loads(details)) if details else Entrant(label, _naming_of(label))


def read_arrays(blob: bytes) -> dict[str, Any]:
    """Earlier releases pickled a diagnostic that NumPy has no type for. It is left out, since a pickle is code."""
    arrays, stored = {}, np.load(io.BytesIO(blob))
    for name in stored:
        with suppress(ValueError):
            arrays[name] = stored[name]
    return arrays


def records_behaviour(env: Mapping[str, Any]) -> bool:
    """If not, its model alone tells whether it has changed."""
    return "arm_labels" in env


def _has_old_digest(old: Entrant, applicant: Applicant) -> bool:
    return applicant.player.kind is None and old.code is not None and not old.code.startswith(OWN_CODE)


def is_verified(old: Entrant, applicant: Applicant) -> bool:
    """Whether the stored digest, of either kind, shows that this is the applicant's code."""
    if _has_old_digest(old, applicant):
        return str(old.code).partition("+")[0] == own_digest(applicant.player, our_paths=True)
    return old.code == applicant.entrant.code


def presumed(namesakes: Sequence[Entrant], applicant: Applicant, rivals: int) -> list[Entrant]:
    """Those that the applicant may be, where no digest can tell. `rivals` applicants share its label, itself included.

    They take the latest variants, in order. Once a namesake has today's digest, older variants are known to be others.
    """
    if all(_has_old_digest(old, applicant) for old in namesakes):
        return list(namesakes[-rivals:])
    return [old for old in namesakes if old.code is None]


def adopted(old: Entrant, applicant: Applicant) -> Entrant:
    """With today's digest. Format 1 graded each agent by its own tolerance."""
    tolerance = applicant.own_tolerance if old.code is None else old.tolerance
    return replace(old, code=applicant.entrant.code, tolerance=tolerance)


def _naming_of(label: str) -> Naming:
    try:
        naming = Naming(*split_settings(label))
    except UsageError:
        return Naming(label)
    return naming if naming.label() == label else Naming(label)
