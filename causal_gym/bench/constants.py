"""A model's regret constants as plain data, with the reason for any that is missing."""

from typing import Any

from causal_gym.bounds import lai_robbins, lower_bound, scm_aam_bound
from causal_gym.errors import CausalGymError

_DESCRIBE_SECONDS, _PLOT_SECONDS = 30, 10
_PLOT_ARMS = 16


def regret_constants(env: Any) -> dict[str, Any]:
    """Everything that `describe` shows."""
    constants = _lower_bounds(env, _DESCRIBE_SECONDS)
    try:
        return constants | {"scm_aam_bound": scm_aam_bound(env)}
    except CausalGymError as error:
        return constants | {"scm_aam_bound": None, "note": constants["note"] or str(error)}


def reference_slopes(env: Any) -> dict[str, Any]:
    """The lower bounds, where they are cheap enough to add to every benchmark."""
    if env.action_space.n > _PLOT_ARMS:
        note = f"plots estimate it for at most {_PLOT_ARMS} arms; try `describe`"
        return {"lower_bound": None, "lai_robbins": lai_robbins(env), "note": note}
    return _lower_bounds(env, _PLOT_SECONDS)


def _lower_bounds(env: Any, seconds: float) -> dict[str, Any]:
    constants = {"lower_bound": None, "allocation": None, "lai_robbins": lai_robbins(env), "note": None}
    try:
        bound = lower_bound(env, seconds=seconds)
    except CausalGymError as error:
        return constants | {"note": str(error)}
    return constants | {"lower_bound": bound.constant, "allocation": bound.allocation}
