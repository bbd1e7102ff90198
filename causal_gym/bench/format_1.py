"""Stores of format 1, which kept settings only inside labels. This is the one place that reads a label."""

from typing import Any

from causal_gym.bench.kinds import KINDS
from causal_gym.bench.naming import Naming
from causal_gym.bench.request.entrants import Entrant
from causal_gym.bench.request.settings import split_settings
from causal_gym.errors import UsageError


def upgraded_settings(settings: dict[str, Any]) -> dict[str, Any]:
    envs = [env | {"naming": _naming_of(env["label"]).as_data()} for env in settings["envs"]]
    return settings | {"envs": envs, "swept": [], "score": KINDS[envs[0]["family"]].score().name}


def upgraded_entrant(label: str) -> Entrant:
    return Entrant(label, _naming_of(label))


def _naming_of(label: str) -> Naming:
    try:
        naming = Naming(*split_settings(label))
    except UsageError:
        return Naming(label)
    return naming if naming.label() == label else Naming(label)
