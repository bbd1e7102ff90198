"""Beliefs with no likelihood: each arm tallies the rewards of all the rows that the do-calculus lets count for it."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from causal_gym._common import Bools, Floats, Ints, tally
from causal_gym.graphs.exchange import Exchange
from causal_gym.inference.beliefs.own import PRIOR, Tallies
from causal_gym.inference.contests.base import Contest, Question
from causal_gym.inference.contests.by_tallies import TallyContest
from causal_gym.models import Problem

_REMEMBERED_SETS = 1024
_ZERO_AND_ONE = np.array([0.0, 1.0])


class Pooled(Tallies):
    """It works on a graph of any width."""

    state_names = ("pool_rows=rows", "pool_sums=sums", "pool_plain_rows=_plain_rows", "pool_observations=_observations")

    def __init__(self, problem: Problem, prior: float = PRIOR) -> None:
        super().__init__(problem, prior)
        self._matcher, self._plain_rows, self._observations = _matcher_of(problem), np.zeros(len(problem.arms)), 0.0

    def add_pull(self, arm: int, values: Sequence[int], reward: float) -> None:
        targets = tuple(self.problem.arms[arm])
        counted = self._matcher.matches(targets, np.array(values, np.int64))
        self.rows += counted
        self.sums += counted * reward
        if not targets:
            self._plain_rows += counted
            self._observations += 1

    def add_rows(self, targets: tuple[str, ...], values: Ints, rewards: Floats) -> None:
        matcher = self._matcher
        for usable, arms in zip(matcher.stand_ins(targets), matcher.arms_by_set):
            if usable:
                columns = matcher.columns[arms[0]][matcher.needed[arms[0]]]
                rows, sums = tally(matcher.settings[arms, : len(columns)], values[:, columns], rewards)
                self.rows[arms] += rows
                self.sums[arms] += sums
                self._plain_rows[arms] += 0 if targets else rows
        self._observations += 0 if targets else len(values)

    def natural_chances(self) -> Floats | None:
        if self.problem.plain_arm is None:
            return None
        return self._matcher.observable * (self._plain_rows + 0.5) / (self._observations + 1)

    def bounds(self, radii: Floats, awaited: Floats) -> Floats:
        return super().bounds(radii, self.spread_out(awaited))

    def contest(self, question: Question, pulls: Floats) -> Contest:
        return _PooledContest(question, self)

    def spread_out(self, awaited: Floats) -> Floats:
        """An awaited observation is awaited by all the arms that it may count for."""
        plain = self.problem.plain_arm
        return awaited if plain is None or not awaited[plain] else awaited + awaited[plain] * self.spillover()

    def spillover(self) -> Floats:
        """`natural_chances` for the arms other than `do()`."""
        chances = self.natural_chances()
        return (
            np.zeros(len(self.rows))
            if chances is None
            else chances * (np.arange(len(chances)) != self.problem.plain_arm)
        )


class _PooledContest(TallyContest):
    """Rewards of 0 and 1 vary most, so treating all as such is safe. Observing gains for many arms."""

    def __init__(self, question: Question, pooled: Pooled) -> None:
        sums, rows = pooled.sums[question.arms], pooled.rows[question.arms]
        super().__init__(question, np.column_stack([np.maximum(rows - sums, 0), sums]), _ZERO_AND_ONE)
        self._pooled = pooled

    def gains(self, awaited: Floats) -> Floats:
        gains, plain = super().gains(self._pooled.spread_out(awaited)), self._pooled.problem.plain_arm
        if plain is not None:
            gains[plain] += self._pooled.spillover() @ gains
        return gains


class _Matcher:
    """What a row must show to count for each arm: `settings` in `columns`, wherever `needed`."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        encoded, groups = problem.arm_values, problem.arms_by_targets
        self.arms_by_set = list(groups.values())
        self._exchange = Exchange(problem.known_graph, problem.reward, list(groups))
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
