"""Continuous models from a file or from Python, and the function networks."""

import inspect
import itertools
import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Any

from causal_gym._common import real_number
from causal_gym.errors import LimitError, ModelError, UsageError, blaming, unknown
from causal_gym.models.continuous.equations import Equation, Formula, Function
from causal_gym.models.continuous.model import ContinuousModel
from causal_gym.models.discrete.files import read_toml
from causal_gym.models.frozen import FrozenDict
from causal_gym.models.linear.problem import LARGEST

MAX_VARIABLES, MAX_RANGES, MAX_NOISES = 100, 20, 200
NETWORKS = ("dropwave", "alpine2", "ackley", "rosenbrock")
_NARROWEST = 1e-9  # of a range, beside the size of its ends


def make_continuous_model(
    *,
    reward: str,
    ranges: Mapping[str, Sequence[float]],
    equations: Mapping[str, Any],
    hidden: Sequence[str] = (),
    minimise: bool = False,
    arms: Any = "all",
) -> ContinuousModel:
    """Build a model from the keys of a continuous model file.

    Args:
        reward: the variable that pays.
        ranges: for each variable that can be set, the least and the most. With no equation, it is uniform there.
        equations: for each variable, a number, text such as `"exp(-X) + normal(0, 0.5)"`, or a function of arrays whose
            parameters are named after its causes. A function takes any noise from a hidden variable.
        hidden: variables that agents do not see.
        minimise: whether less of the reward variable is better.
        arms: the sets of variables that can be set together: a name, as for discrete models, or lists of variables.
    """
    for key, section in (("ranges", ranges), ("equations", equations)):
        if (
            not isinstance(section, Mapping)
            or not section
            or not all(isinstance(name, str) and name for name in section)
        ):
            raise ModelError(f"{key} must be a table with an entry for at least one variable, by its name")
    if not isinstance(minimise, bool):
        raise ModelError(f"minimise must be true or false, not {minimise!r:.40}")
    names = [*(name for name in ranges if name not in equations), *equations]
    for count, most, kind in ((len(names), MAX_VARIABLES, "variables"), (len(ranges), MAX_RANGES, "ranges")):
        if count > most:
            raise LimitError(f"the model has {count:,} {kind}, and the limit is {most}")
    if not isinstance(reward, str) or reward not in equations:
        raise ModelError(unknown("reward variable", reward, equations))
    hidden = [hidden] if isinstance(hidden, str) or not isinstance(hidden, Sequence) else list(hidden)
    if reward in ranges or reward in hidden:
        raise ModelError(f"the reward {reward} cannot {'have a range' if reward in ranges else 'be hidden'}")
    for name in filter(hidden.__contains__, ranges):
        raise ModelError(f"{name} has a range, so it cannot be hidden")
    ends = FrozenDict({name: _range(name, ranges[name]) for name in names if name in ranges})
    read: dict[str, Equation] = {}
    for name in names:
        with blaming(name):
            read[name] = _equation(equations[name] if name in equations else f"uniform{ends[name]}", names)
    if sum(each.noises for each in read.values()) > MAX_NOISES:
        raise LimitError(f"the equations draw more than the limit of {MAX_NOISES} noise terms")
    for name in ranges.keys() - equations.keys() - set().union(*(each.inputs for each in read.values())):
        raise ModelError(f"[ranges]: {unknown('variable', name, equations)}. No equation uses it")
    return ContinuousModel(read, reward, ends, list(map(str, hidden)), minimise, arms)


def load_continuous(source: Any) -> ContinuousModel:
    if isinstance(source, ContinuousModel):
        return source
    if not isinstance(source, str | os.PathLike):
        raise UsageError(
            f"a continuous model must be a TOML file or come from make_continuous_model, not {type(source).__name__}"
        )
    content, keys = read_toml(source), inspect.signature(make_continuous_model).parameters
    with blaming(str(source)):
        for key in ("ranges", "equations", "reward"):
            if key not in content:
                needed = 'reward = "Y", above the first [section]' if key == "reward" else f"[{key}]"
                raise ModelError(f"a continuous model needs {needed}")
        for key in content.keys() - keys:
            raise ModelError(unknown("key", key, keys))
        return make_continuous_model(**content)


def function_network(name: str, noise: float) -> ContinuousModel:
    """Every input is set. Each stage S, and the last, Y, gets normal noise with this standard deviation."""
    if not isinstance(name, str) or name.lower() not in NETWORKS:
        raise UsageError(unknown("function network", name, NETWORKS))
    noise = real_number("noise", noise, 0, 1000)
    count, ends, stages = _network(name.lower())
    names = [*(f"S{number}" for number in range(1, len(stages))), "Y"]
    equations = {name: stage + f" + normal(0, {noise!r})" * (noise > 0) for name, stage in zip(names, stages)}
    ranges = {f"X{number + 1}": ends for number in range(count)}
    return make_continuous_model(reward="Y", ranges=ranges, equations=equations, arms="all-at-once")


def _network(name: str) -> tuple[int, tuple[float, float], list[str]]:
    """The number of inputs, their range, and each stage's equation."""
    if name == "dropwave":
        return 2, (-5.12, 5.12), ["sqrt(X1^2 + X2^2)", "(1 + cos(12 * S1)) / (2 + S1^2 / 2)"]
    if name == "alpine2":
        earlier = ["-1", "S1", "S2", "S3", "S4", "S5"]
        return 6, (0, 10), [f"{stage} * sqrt(X{i}) * sin(X{i})" for i, stage in enumerate(earlier, 1)]
    if name == "ackley":
        means = [f"({' + '.join(term.format(i) for i in range(1, 7))}) / 6" for term in ("X{}^2", "cos(2 * pi * X{})")]
        # Noise can take a mean of squares below 0.
        return 6, (-2, 2), [*means, "20 * exp(-0.2 * sqrt(max(S1, 0))) + exp(S2) - 20 - exp(1)"]
    pairs = zip(["0", "S1", "S2", "S3"], itertools.pairwise(range(1, 6)))
    return 5, (-2, 2), [f"{stage} - 100 * (X{j} - X{i}^2)^2 - (1 - X{i})^2" for stage, (i, j) in pairs]


def _equation(source: Any, names: Sequence[str]) -> Equation:
    if callable(source):
        return Function(source, names)
    if isinstance(source, bool) or not isinstance(source, str | numbers.Real):
        raise ModelError('an equation must be a number, or text such as "2 * X + normal(0, 1)"')
    return Formula(str(source), names)


def _range(name: str, ends: Any) -> tuple[float, float]:
    given: list[Any] = list(ends) if hasattr(ends, "__iter__") else []
    if len(given) != 2 or not all(isinstance(end, numbers.Real) and abs(end) <= LARGEST for end in given):  # type: ignore[operator]
        raise ModelError(f"the range of {name} must be two finite numbers, the least and the most, not {ends!r:.60}")
    low, high = map(float, given)
    if high - low <= _NARROWEST * max(abs(low), abs(high), 1 / LARGEST):
        raise ModelError(f"the range of {name} is empty: its most, {high:g}, must be above its least, {low:g}")
    return low, high
