"""Linear models from a file, and the layered ones of Varici et al. (JMLR 2023)."""

import os
import sys
from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import numpy as np

from causal_gym._common import whole_number
from causal_gym.errors import LimitError, ModelError, UsageError, blaming, unknown
from causal_gym.models.discrete.files import read_toml
from causal_gym.models.linear.model import MAX_VARIABLES, Equation, LinearModel

_LEAST_SIZE, _JITTER = 0.25, 0.1  # of a coefficient; the deviation of what is added to it


def layered_model(instance: int, layers: int, width: int) -> LinearModel:
    """Each layer causes all of the next, and the last causes Y. An intervention flips a variable's coefficients."""
    layers, width = whole_number("layers", layers, 1), whole_number("width", width, 1)
    if layers * width >= MAX_VARIABLES:
        raise LimitError(f"layers times width must be below the limit of {MAX_VARIABLES} variables")
    # Only uniform numbers are drawn, because numpy may change how it makes the others.
    rng = np.random.default_rng(whole_number("instance", instance, 0))
    names = [[f"X{layer * width + place + 1}" for place in range(width)] for layer in range(layers)]
    equations, changed = dict[str, Equation](), dict[str, Equation]()
    for parents, members in zip([[], *names], [*names, ["Y"]]):
        for name in members:
            sizes, signs, *jitters = rng.random((4, len(parents) + 1))
            centre = (_LEAST_SIZE + (1 - _LEAST_SIZE) * sizes) * np.where(signs < 0.5, -1, 1)
            for regime, sign, chances in zip((equations, changed), (1, -1), jitters):
                numbers = sign * centre + [NormalDist(0, _JITTER).inv_cdf(max(chance, 1e-16)) for chance in chances]
                regime[name] = Equation(numbers[0], dict(zip(parents, numbers[1:])))
    del changed["Y"]
    return LinearModel(equations, changed, "Y")


def make_linear_model(*, reward: str, linear: Mapping[str, Mapping[str, Any]]) -> LinearModel:
    """Build a model from the keys of a linear model file.

    Args:
        reward: the variable whose value is paid.
        linear: for each variable, any of `intercept`, `weights`, `noise`, and `intervened` for what an intervention
            changes of those, as in `{"X": {"intervened": {"intercept": 1}}, "Y": {"weights": {"X": 2}}}`.
    """
    if not isinstance(reward, str) or not isinstance(linear, Mapping):
        raise ModelError("reward must be a variable's name, and linear must map each variable to its equation")
    equations, changed = {}, {}
    for name, section in linear.items():
        with blaming(name):
            equations[name] = _equation(_table(section, (*Equation._fields, "intervened")), Equation(0.0, {}))
            if "intervened" in section:
                changed[name] = _equation(_table(section["intervened"], Equation._fields), equations[name])
    return LinearModel(equations, changed, reward)


def load_linear(source: Any) -> LinearModel:
    if isinstance(source, LinearModel):
        return source
    if not isinstance(source, str | os.PathLike):
        raise UsageError(
            f"a linear model must be a TOML file or come from make_linear_model, not {type(source).__name__}"
        )
    content = read_toml(source)
    with blaming(str(source)):
        if "ranges" in content:
            raise ModelError("it is a continuous model: give it as the model= of CausalBandit-Continuous-v0")
        if "equations" in content:
            raise ModelError("it is a discrete model: give it as the model= of CausalBandit-Custom-v0")
        if len(_table(content, ("reward", "linear"))) < 2:
            raise ModelError('the file needs reward = "Y", and below it a section [linear.NAME] for each variable')
        return make_linear_model(**content)


def _equation(section: Mapping[str, Any], usual: Equation) -> Equation:
    """What it leaves out is as `usual`."""
    weights = section.get("weights", {})
    if not isinstance(weights, Mapping):
        raise ModelError("weights must be a table, as in { X = 0.5 }")
    given = {parent: _number(f"the weight of {parent}", weight) for parent, weight in weights.items()}
    intercept, noise = (_number(key, section.get(key, getattr(usual, key))) for key in ("intercept", "noise"))
    if noise < 0:
        raise ModelError("noise is a standard deviation, and cannot be negative")
    return Equation(intercept, {**usual.weights, **given}, noise)


def _table(section: Any, keys: tuple[str, ...]) -> Mapping[str, Any]:
    if not isinstance(section, Mapping):
        raise ModelError(f"give a table with any of {', '.join(keys)}")
    for key in section.keys() - keys:
        raise ModelError(unknown("key", key, keys))
    return section


def _number(what: str, value: Any) -> float:
    value = value.item() if isinstance(value, np.number) else value
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= sys.float_info.max:
        raise ModelError(f"{what} must be a finite number, not {str(value)[:40]!r}")
    return float(value)
