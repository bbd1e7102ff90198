"""The baseline that does not adapt: one pilot study of everything."""

from typing import Any

import numpy as np

from causal_gym._common import Floats, whole_number
from causal_gym.agents.variance.base import VarianceAgent
from causal_gym.estimators.learners import Learners
from causal_gym.estimators.nuisances import Rows, balanced_folds, cross_fit, join_rows
from causal_gym.models.variance.problem import VarianceProblem


class FixedPilot(VarianceAgent):
    """Buys all covariates on `rows` rows, cross-fits in two folds, and names the least estimate.

    It certifies nothing, and its intervals are infinite.
    """

    always_shares = True

    def __init__(
        self, problem: VarianceProblem, *, seed: int | None = None, rows: int = 2000, learner: str | Learners = "auto"
    ) -> None:
        super().__init__(problem, seed=seed, learner=learner)
        self.rows = whole_number("rows", rows, 100)
        self._batches: list[list[Rows]] = [[] for _ in problem.designs]
        self._fold_seed = int(self.rng.integers(2**32))
        self._estimates = np.zeros(len(problem.designs))
        self._learners = [""] * len(problem.designs)

    @property
    def leader(self) -> int:
        return self.least(self._estimates, self.active)

    def answer_tolerance(self) -> None:
        """It promises nothing."""

    def picked_learners(self) -> tuple[str, ...]:
        return tuple(self._learners)

    def intervals(self) -> tuple[Floats, Floats, Floats]:
        return self._estimates.copy(), np.zeros_like(self._estimates), np.full_like(self._estimates, np.inf)

    def warming_up(self) -> list[int]:
        return list(range(len(self.active))) if self.portfolio.rows.min() < self.rows else []

    def next_round(self) -> list[int]:
        return []

    def learn(self, observation: Any, designs: list[int]) -> None:
        for design in designs:
            self._batches[design].append(self.portfolio.rows_for(design, observation))
        self.portfolio.rows[designs] += len(observation["outcome"])

    def on_stopping(self) -> None:
        for design, (batches, estimator) in enumerate(zip(self._batches, self.portfolio.estimators)):
            if batches and np.bincount((rows := join_rows(batches)).treatment, minlength=2).min() >= 4:
                scores = cross_fit(estimator, rows, balanced_folds(rows.treatment, 2, self._fold_seed))
                variance = scores.psi.var() + scores.correction.mean()
                self._estimates[design] = self.problem.design_costs[design] * variance
                self._learners[design] = scores.learner
