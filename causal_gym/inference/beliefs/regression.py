"""Beliefs from a regression of the reward on the variables that are set, which shares between combinations."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym._state import State
from causal_gym.inference.beliefs.base import Beliefs
from causal_gym.inference.contests.base import Contest, Question
from causal_gym.inference.contests.by_differences import JointContest
from causal_gym.inference.joint import Joint
from causal_gym.inference.least_squares import Runs
from causal_gym.inference.process.fit import Process
from causal_gym.inference.process.kernel import LEFT_ALONE, Factor
from causal_gym.inference.spreads import Sample
from causal_gym.models import Problem
from causal_gym.models.discrete.problem import FREE

_STALE = 0.1  # it refits once the pulls have grown by this share


class Regression(Beliefs):
    """It needs no graph: a variable that is left alone is at one more level. Rows that set other variables are unused.

    To play on it, return it from an agent's `make_beliefs`. Its states are categories, even if they are numbered.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._columns = np.flatnonzero((problem.arm_values != FREE).any(axis=0))
        self._arms = self._as_points(problem.arm_values)
        self._points, self._rewards, self._fitted = self._arms[:0], np.zeros(0), 0

    def add_pull(self, arm: int, values: Sequence[int], reward: float) -> None:
        self._points, self._rewards = np.vstack([self._points, self._arms[arm]]), np.append(self._rewards, reward)
        if len(self._rewards) > (1 + _STALE) * self._fitted:
            self._refit(len(self._rewards))

    def add_rows(self, targets: tuple[str, ...], values: Ints, rewards: Floats) -> None:
        is_set = np.isin(self.problem.variables, targets)
        if is_set[self._columns].sum() == len(targets):
            self._points = np.vstack([self._points, self._as_points(np.where(is_set, values, FREE))])
            self._rewards = np.append(self._rewards, rewards)
            self._refit(len(self._rewards))

    def means(self) -> Floats:
        return self._in_units(self._joint.means)

    def bounds(self, radii: Floats, awaited: Floats) -> Floats:
        return self._in_units(self._joint.bounds(radii, awaited))

    def draw(self, rng: np.random.Generator) -> Floats:
        return self._in_units(self._joint.draw(rng))

    def contest(self, question: Question, pulls: Floats) -> Contest:
        joint = self._joint.of(np.arange(len(self._arms))[question.arms])
        return JointContest(question._replace(epsilon=question.epsilon / self._sample.unit), joint)

    def saved_state(self) -> State:
        points = np.where(self._points == LEFT_ALONE, FREE, self._points)
        return super().saved_state() | {"regressed": [points, self._rewards, self._fitted]}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        points, self._rewards, fitted = state["regressed"]
        self._points = np.where(points == FREE, LEFT_ALONE, points)
        self._refit(fitted)

    @cached_property
    def _sample(self) -> Sample:
        return Sample(self._rewards[: self._fitted])

    @cached_property
    def _joint(self) -> Joint:
        factors = [Factor(np.unique(column), is_number=False) for column in self._arms.T]
        return Process(factors, self._points[: self._fitted], Runs.plain(self._sample.values)).joint(self._arms)

    def _refit(self, rows: int) -> None:
        self._fitted = rows
        for name in ("_sample", "_joint"):
            vars(self).pop(name, None)

    def _as_points(self, settings: Ints) -> Floats:
        return np.where(settings == FREE, LEFT_ALONE, settings)[:, self._columns]

    def _in_units(self, values: Floats) -> Floats:
        return self._sample.centre + self._sample.unit * values
