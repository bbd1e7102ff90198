"""Paired elimination: successive elimination on differences between designs that see the same rows."""

from typing import Any

import numpy as np

from causal_gym.agents.variance.base import VarianceAgent
from causal_gym.errors import UsageError
from causal_gym.estimators.intervals import AsymptoticSequence
from causal_gym.estimators.pairs import paired_differences
from causal_gym.models.variance.problem import VarianceProblem


class PairedSE(VarianceAgent):
    """Buys the union of the active designs, and drops any that is surely dearer than another, row for row.

    Similar designs have strongly correlated terms, so their difference is known far better than either.
    An error needs the best design to lose one of its K - 1 comparisons, so each has level delta / (K - 1).
    """

    always_shares = True

    def __init__(self, problem: VarianceProblem, *, seed: int | None = None, **settings: Any) -> None:
        super().__init__(problem, seed=seed, **settings)
        if not isinstance(self.interval, AsymptoticSequence):
            raise UsageError("paired elimination needs the asymptotic sequence as its interval")
        self._boundary = self.interval.boundary
        count = len(problem.designs)
        self._paired_rows, self._sums, self._products = 0, np.zeros(count), np.zeros((count, count))

    def learn(self, observation: Any, designs: list[int]) -> None:
        if len(designs) < self.active.sum():
            raise UsageError("paired elimination needs every batch to cover all of its active designs")
        terms = np.array(self.portfolio.add(observation, designs))
        self._paired_rows += terms.shape[1]
        self._sums[designs] += terms.sum(axis=1)
        self._products[np.ix_(designs, designs)] += terms @ terms.T

    def next_round(self) -> list[int]:
        active = np.flatnonzero(self.active)
        means = self._sums[active] / self._paired_rows
        covariance = self._products[np.ix_(active, active)] / self._paired_rows - np.outer(means, means)
        excess, spreads = paired_differences(means, covariance)
        widths = spreads * self._boundary(self._paired_rows, self.delta / max(len(self.active) - 1, 1))

        kept = (excess <= widths).all(axis=1)
        good_enough = kept & (excess + widths <= self.epsilon)[:, kept].all(axis=1)
        self.certified = bool(good_enough.any())
        self.active[active] = good_enough if self.certified else kept
        return [] if self.certified else list(np.flatnonzero(self.active).tolist())
