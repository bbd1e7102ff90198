"""Sharing with no likelihood: each arm tallies the rewards of all the rows that the do-calculus lets count for it."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from causal_gym._common import Bools, Floats, Ints, refill, tally
from causal_gym.graphs.exchange import Exchange
from causal_gym.inference.kl import interval_radius, kl_bounds
from causal_gym.models import Problem

_REMEMBERED_SETS = 1024


class Pool:
    """It works on a graph of any width, and assumes that the graph is right.

    Attributes:
        rows: by arm, how many rows count for it.
        sums: by arm, what they paid in all.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._matcher = _matcher_of(problem)
        self.rows, self.sums, self._plain_rows = np.zeros((3, len(problem.arms)))
        self._observations = np.zeros(())

    def add_checked(self, arm: int, values: Sequence[int]) -> None:
        targets, row = tuple(self._problem.arms[arm]), np.array(values, np.int64)
        counted = self._matcher.matches(targets, row)
        self.rows += counted
        self.sums += counted * self._problem.reward_values[row[self._problem.reward_column]]
        if not targets:
            self._plain_rows += counted
            self._observations += 1

    def add_rows(self, targets: tuple[str, ...], values: Ints) -> None:
        """Checked rows of domain positions, in all of which `targets` were set."""
        matcher, rewards = self._matcher, self._problem.rewards(values)
        for usable, arms in zip(matcher.stand_ins(targets), matcher.arms_by_set):
            if usable:
                columns = matcher.columns[arms[0]][matcher.needed[arms[0]]]
                settings = matcher.settings[arms, : len(columns)]
                rows, sums = tally(settings, values[:, columns], rewards)
                self.rows[arms] += rows
                self.sums[arms] += sums
                self._plain_rows[arms] += 0 if targets else rows
        self._observations += 0 if targets else len(values)

    def natural_chances(self) -> Floats:
        """By arm, an estimate of the chance that a plain observation counts for it."""
        return self._matcher.observable * (self._plain_rows + 0.5) / (self._observations + 1)

    def intervals(self, level: float) -> tuple[Floats, Floats]:
        """As `Inference.intervals`."""
        radii = np.full(len(self.rows), interval_radius(level))
        ends = min(self._problem.reward_values), max(self._problem.reward_values)
        low, high = (kl_bounds(self.sums, self.rows, side * radii).clip(*ends) for side in (-1, 1))
        return low, high

    def means(self) -> Floats:
        """NaN for an arm with no row."""
        return self.sums / np.where(self.rows > 0, self.rows, np.nan)

    def saved_state(self) -> dict[str, Any]:
        plain = {"pool_plain_rows": self._plain_rows, "pool_observations": self._observations}
        return {"pool_rows": self.rows, "pool_sums": self.sums} | plain

    def restore_state(self, state: Mapping[str, Any]) -> None:
        for name, array in self.saved_state().items():
            refill(array, state[name])


class _Matcher:
    """What a row must show to count for each arm: `settings` in `columns`, wherever `needed`."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        encoded, groups = problem.arm_values, problem.arms_by_targets
        self.arms_by_set = list(groups.values())
        self._exchange = Exchange(problem.graph, problem.reward, list(groups))
        shape = len(encoded), max(map(len, self._exchange.essential))
        self.columns, self.needed = np.zeros(shape, np.int64), np.zeros(shape, bool)
        self._set_of = np.zeros(len(encoded), np.int64)
        column_of = {name: column for column, name in enumerate(problem.variables)}
        for number, (names, arms) in enumerate(zip(self._exchange.essential, self.arms_by_set)):
            self.columns[arms, : len(names)] = [column_of[name] for name in names]
            self.needed[arms, : len(names)] = True
            self._set_of[arms] = number
        self.settings = np.take_along_axis(encoded, self.columns, axis=1)
        self.stand_ins = functools.lru_cache(_REMEMBERED_SETS)(self._stand_ins)
        self.observable = self.stand_ins(())[self._set_of]

    def __reduce__(self) -> tuple[Any, ...]:
        return _matcher_of, (self._problem,)

    def matches(self, targets: tuple[str, ...], row: Ints) -> Bools:
        differs = ((row[self.columns] != self.settings) & self.needed).any(axis=1)
        matching: Bools = self.stand_ins(targets)[self._set_of] & ~differs
        return matching

    def _stand_ins(self, targets: tuple[str, ...]) -> Bools:
        return np.array(self._exchange.stand_ins(targets))


@functools.lru_cache(maxsize=4)
def _matcher_of(problem: Problem) -> _Matcher:
    return _Matcher(problem)
