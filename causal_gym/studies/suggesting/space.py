"""All the combinations that may be advised, which need never be listed."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from causal_gym._common import Bools, Floats, Ints
from causal_gym.inference.process.fit import point_kinds
from causal_gym.inference.process.kernel import AVERAGED, LEFT_ALONE, Factor
from causal_gym.models.discrete.problem import FREE, Intervention, State
from causal_gym.models.frozen import FrozenDict
from causal_gym.studies.suggesting.runs import Targets
from causal_gym.tables.rows import Trial
from causal_gym.tables.states import number_of, plain_number

_LISTED = 3000  # combinations, up to which a search looks at them all
_SAMPLED, _STARTS, _PASSES = 1500, 6, 30  # of a search by changing one factor at a time
_OPTIMISM = (0.0, 1.0, 3.0)  # standard errors: for the best, for earning, and for the challengers of a verdict


class Space:
    """The products of the levels of each of `sets`, or else the `listed` arms. `others` are only set in the log.

    A variable whose states are three or more different numbers is taken for a number.
    """

    def __init__(
        self, trial: Trial, sets: Sequence[Targets], listed: Sequence[Intervention] | None, others: Sequence[Targets]
    ) -> None:
        self.names = trial.graph.ordered(itertools.chain(*sets, *others))
        self._trial, self._columns = trial, [list(trial.domains).index(name) for name in self.names]
        self._values = {name: values_of(trial.domains[name], name in trial.ranges) for name in self.names}
        self._is_set = np.array([[name in each for name in self.names] for each in sets])
        self._listed = None if listed is None else self.points(listed)
        self._levels = [self._offered(name, column) for column, name in enumerate(self.names)]
        self.factors = [
            Factor(
                np.append([LEFT_ALONE] * (not is_set.all()), levels[: len(levels) * is_set.any()]),
                self._is_number(name, levels) and bool(is_set.any()),
                self._least_dose(name) is not None,
            )
            for name, levels, is_set in zip(self.names, self._levels, self._is_set.T)
        ]
        self._sizes = np.array(
            [math.prod(float(len(each)) for each in itertools.compress(self._levels, row)) for row in self._is_set]
        )
        self.size = float(self._sizes.sum() if listed is None else len(listed))

    def points(self, arms: Sequence[Intervention], unnamed: float = LEFT_ALONE) -> Floats:
        domains = self._trial.domains
        value_of = {name: dict(zip(domains[name], self._values[name].tolist())) for name in self.names}
        rows = [
            [value_of[name].get(arm[name], arm[name]) if name in arm else unnamed for name in self.names]
            for arm in arms
        ]
        return np.array(rows, float).reshape(len(arms), len(self.names))

    def margins(self, margins: Sequence[Intervention]) -> Floats:
        return self.points(margins, AVERAGED)

    def from_settings(self, settings: Ints) -> Floats:
        columns = [
            np.where(settings[:, column] == FREE, LEFT_ALONE, self._values[name][settings[:, column]])
            for name, column in zip(self.names, self._columns)
        ]
        return np.array(columns).T

    def arms(self, points: Floats) -> list[Intervention]:
        state_of = {name: dict(zip(self._values[name].tolist(), self._trial.domains[name])) for name in self.names}
        return [
            FrozenDict(
                {
                    name: state_of[name].get(value, plain_number(value))
                    for name, value in zip(self.names, row)
                    if value != LEFT_ALONE
                }
            )
            for row in points.tolist()
        ]

    def levels(self) -> Mapping[str, Sequence[State]]:
        """Those to report effects for: of a range, its ends and its middle."""
        shown = {}
        for column, (name, levels) in enumerate(zip(self.names, self._levels)):
            if self._is_set[:, column].any():
                points = np.full((len(levels), len(self.names)), LEFT_ALONE)
                points[:, column] = levels
                middle = np.abs(levels - (levels[0] + levels[-1]) / 2).argmin()
                arms = self.arms(points[[0, middle, -1]] if name in self._trial.ranges else points)
                shown[name] = [arm[name] for arm in arms]
        return shown

    def holds(self, points: Floats) -> Bools:
        if self._listed is not None:
            kinds = point_kinds(np.vstack([self._listed, points]))[1]
            return np.isin(kinds[len(self._listed) :], kinds[: len(self._listed)])
        is_set = points != LEFT_ALONE
        is_held: Bools = np.logical_or.reduce([(is_set == row).all(axis=1) for row in self._is_set])
        for name, (low, high) in self._trial.ranges.items():
            values = points[:, self.names.index(name)]
            is_held &= (values == LEFT_ALONE) | ((low <= values) & (values <= high))
        return is_held

    def shortlist(
        self, judge: Callable[[Floats], tuple[Floats, Floats]], starts: Floats, count: int, rng: np.random.Generator
    ) -> Floats:
        """About `count` points that are best, or may be. `judge` gives points' means and errors."""
        is_small = self._listed is not None or self.size <= _LISTED
        points = (
            rng.permutation(self._all())
            if is_small
            else _distinct(np.vstack([self._sample(max(_SAMPLED, 2 * count), rng), starts]))
        )
        means, errors = judge(points)
        is_left = np.zeros(len(points), bool)  # whether its neighbours have been judged
        for _ in range(0 if is_small else _PASSES):
            leading = [arm for arm in _leading(means, errors, _STARTS) if not is_left[arm]]
            if not leading:
                break
            is_left[leading], known = True, len(points)
            points = _distinct(np.vstack([points, self._neighbours(points[leading])]))
            means, errors = (np.append(old, new) for old, new in zip((means, errors), judge(points[known:])))
            is_left = np.append(is_left, np.zeros(len(points) - known, bool))
        # Those near the top are much alike, so some others let a batch spread.
        spread = np.argsort(-(means + errors)[: max(_SAMPLED, 2 * count)].round(7), kind="stable")[: count // 2]
        return np.asarray(points[np.unique([*_leading(means, errors, count // 2), *spread])])

    def _is_number(self, name: str, levels: Floats) -> bool:
        return name in self._trial.ranges or (len(levels) > 2 and are_numbers(self._trial.domains[name]))

    def _least_dose(self, name: str) -> float | None:
        """The least value above 0 of a range whose ends and tried values span more than a power of ten."""
        values = self._values[name]
        if name not in self._trial.ranges or values.min() < 0:
            return None
        least = float(values[values > 0].min())
        return least if values.max() > 10 * least else None

    def _offered(self, name: str, column: int) -> Floats:
        if name in self._trial.ranges:
            return _round_values(*self._trial.ranges[name], self._least_dose(name))
        values = self._values[name] if self._listed is None else self._listed[:, column]
        return np.unique(values[values != LEFT_ALONE])

    def _all(self) -> Floats:
        if self._listed is not None:
            return self._listed
        options = (
            [levels if is_set else [LEFT_ALONE] for levels, is_set in zip(self._levels, row)] for row in self._is_set
        )
        return np.array([point for each in options for point in itertools.product(*each)])

    def _sample(self, count: int, rng: np.random.Generator) -> Floats:
        is_set = self._is_set[np.arange(count) % len(self._is_set)]
        return np.where(is_set, np.array([rng.choice(levels, count) for levels in self._levels]).T, LEFT_ALONE)

    def _neighbours(self, points: Floats) -> Floats:
        """Each point with one of the factors that it sets changed."""
        found = [points]
        for column, levels in enumerate(self._levels):
            changed = np.repeat(points[points[:, column] != LEFT_ALONE], len(levels), axis=0)
            changed[:, column] = np.resize(levels, len(changed))
            found.append(changed)
        return np.vstack(found)


def _leading(means: Floats, errors: Floats, count: int) -> list[int]:
    tops = (np.argsort(-(means + optimism * errors).round(7), kind="stable")[:count] for optimism in _OPTIMISM)
    return list(dict.fromkeys(np.concatenate(list(tops)).tolist()))


def _distinct(points: Floats) -> Floats:
    return points[np.sort(point_kinds(points)[0])]


def are_numbers(states: Sequence[State]) -> bool:
    numbers = list(map(number_of, states))
    return all(map(math.isfinite, numbers)) and len(set(numbers)) == len(numbers)


def values_of(states: Sequence[State], has_range: bool) -> Floats:
    """What stands for each state in a point."""
    if has_range:
        return np.array(states, float)
    return np.array(list(map(number_of, states)) if are_numbers(states) else range(len(states)), float)


def _round_values(low: float, high: float, least_dose: float | None) -> Floats:
    """The ends, and between them from 50 to 500 numbers with as few digits as can be. A dose has smaller ones too."""
    digits = -math.floor(math.log10((high - low) / 50))
    steps = range(math.ceil(low * 10.0**digits), math.floor(high * 10.0**digits) + 1)
    powers = range(math.floor(math.log10(least_dose)), -digits) if least_dose else ()
    small = (float(f"{digit}e{power}") for power in powers for digit in (1, 2, 5))
    return np.unique(np.clip([low, high, *small, *(round(step / 10.0**digits, digits) for step in steps)], low, high))
