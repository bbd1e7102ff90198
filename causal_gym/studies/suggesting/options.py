"""The settings of `suggest` that name variables, checked and spelt as the graph and the log spell them."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from causal_gym.errors import DataError, UsageError, unknown
from causal_gym.graphs import CausalGraph
from causal_gym.models.discrete.problem import Intervention, State, split_reward
from causal_gym.models.frozen import FrozenDict
from causal_gym.tables.experiments import variable_named
from causal_gym.tables.pilot import read_costs
from causal_gym.tables.rows import Trial
from causal_gym.tables.states import find_state, number_of, plain_number
from causal_gym.tables.table import alike

_NARROWEST = 1e-9  # of a range, beside the size of its ends


def read_prices(costs: Any, graph: CausalGraph) -> dict[str, float]:
    where, given = ("", {}) if costs is None else read_costs(costs, graph.variables)
    prices: dict[str, float] = {}
    for name, price in given.items():
        matches = alike(name, graph.variables)
        if len(matches) != 1 or matches[0] in prices:
            complaint = f"{name} is listed twice" if len(matches) == 1 else unknown("variable", name, graph.variables)
            raise DataError(f"{where}: {complaint}")
        prices[matches[0]] = price
    return prices


def set_by(arms: Any, graph: CausalGraph) -> set[str]:
    """The variables that listed arms set."""
    names = {str(name) for arm in (arms if isinstance(arms, list) else ()) if isinstance(arm, Mapping) for name in arm}
    return {known for name in names for known in alike(name, graph.variables)}


def read_ranges(ranges: Any, graph: CausalGraph, reward: str | int) -> dict[str, tuple[float, float]]:
    if ranges is not None and not isinstance(ranges, Mapping):
        raise UsageError(f'ranges must map variables to their ends, as in {{"Time": (77, 93)}}, not {ranges!r}')
    found: dict[str, tuple[float, float]] = {}
    for typed, given in (ranges or {}).items():
        name = variable_named(graph, typed, "variable with a range")
        ends = list(given) if isinstance(given, Iterable) else []
        if len(ends) != 2 or not all(isinstance(end, Real) and abs(float(end)) < 1e100 for end in ends):
            raise UsageError(f"the range of {name} must be two finite numbers, the least and the most, not {given!r}")
        low, high = map(float, ends)
        if low > high:
            raise UsageError(f"the range of {name} is reversed: give the least first, as in {name}={high:g}:{low:g}")
        if high - low <= _NARROWEST * max(abs(low), abs(high), 1e-90):
            raise UsageError(f"the range of {name} is empty, since both its ends are {low:g}")
        if name in found:
            raise UsageError(f"{name} has two ranges")
        if alike(split_reward(str(reward), graph.variables)[0], [name]):
            raise UsageError(f"the reward {name} cannot be set, so it has no range")
        found[name] = low, high
    return found


def read_control(control: Any, trial: Trial) -> Intervention | None:
    if control is None:
        return None
    if not isinstance(control, Mapping):
        raise UsageError(f'control must map variables to values, as in {{"trt": "A"}}, not {control!r}')
    found: dict[str, State] = {}
    for typed, label in control.items():
        name = variable_named(trial.graph, typed, "control's variable")
        states = trial.domains[name]
        if name in trial.ranges:
            if not math.isfinite(number := number_of(label)):
                raise UsageError(f"the control's {name} must be a number, not {label!r}")
            found[name] = plain_number(number)
        elif (position := find_state(label, states)) is None:
            raise UsageError(f"the control's {name}: {unknown('state', label, states)}")
        else:
            found[name] = states[position]
    return FrozenDict({name: found[name] for name in trial.graph.ordered(found)})
