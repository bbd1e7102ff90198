"""Running intervals for cost times variance, for every design of a variance bandit."""

import functools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from causal_gym._common import Floats
from causal_gym.errors import DataError
from causal_gym.estimators.choice import adjustment_estimator
from causal_gym.estimators.intervals import Interval
from causal_gym.estimators.learners import Learners
from causal_gym.estimators.nuisances import Estimator, FrontDoor, Rows
from causal_gym.models.variance.problem import VarianceProblem


class Portfolio:
    """Each design's error level is `delta` over their number, so that all intervals hold together."""

    def __init__(self, problem: VarianceProblem, learner: str | Learners, interval: Interval, delta: float) -> None:
        self._problem = problem
        self._costs = np.array(problem.design_costs)
        self.estimators: list[Estimator] = [
            adjustment_estimator(learner)
            if design.kind == "adjustment"
            else functools.partial(FrontDoor, levels=math.prod(problem.levels[name] for name in design.covariates))
            for design in problem.designs
        ]
        self._trackers = [interval.tracker(estimator, delta / len(self._costs)) for estimator in self.estimators]
        self.rows = np.zeros(len(self._costs), np.int64)

    @property
    def estimates(self) -> Floats:
        return np.asarray(self._costs * [tracker.estimate for tracker in self._trackers])

    @property
    def half_widths(self) -> Floats:
        return np.asarray(self._costs * [tracker.half_width for tracker in self._trackers])

    @property
    def learners(self) -> tuple[str, ...]:
        return tuple(tracker.learner for tracker in self._trackers)

    def add(self, observation: Mapping[str, Any], designs: Iterable[int]) -> list[Floats]:
        """Give a batch to these designs. Returns each one's terms, times its cost."""
        batches = {design: self.rows_for(design, observation) for design in designs}
        self.rows[list(batches)] += len(observation["outcome"])
        return [self._costs[design] * self._trackers[design].add(rows) for design, rows in batches.items()]

    def rows_for(self, design: int, observation: Mapping[str, Any]) -> Rows:
        problem, names = self._problem, self._problem.designs[design].covariates
        problem.check_observation(observation)
        columns = [problem.covariates.index(name) for name in names]
        if not np.asarray(observation["observed"])[columns].all():
            raise DataError(f"the observation lacks covariates of its action, {problem.designs[design]}")
        covariates = np.asarray(observation["covariates"])[:, columns].astype(float)
        outcome = np.array(observation["outcome"], float)
        if not (np.isfinite(covariates).all() and np.isfinite(outcome).all()):
            raise DataError("the observation holds a number that is not finite")
        if problem.designs[design].kind == "front-door":
            joint = np.ravel_multi_index(tuple(covariates.T.astype(int)), [problem.levels[name] for name in names])
            covariates = np.asarray(joint, float)[:, None]
        return Rows(covariates, np.array(observation["treatment"], np.int64), outcome)
