"""Causal UCB (Lu, Meisami, Tewari and Yan, 2020)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from causal_gym._common import Floats, whole_number
from causal_gym.agents.causal.told_parents import ToldParentsAgent
from causal_gym.agents.spreads import widths
from causal_gym.envs_registry import HORIZON
from causal_gym.models import Problem


class CUCB(ToldParentsAgent):
    """Keeps an upper bound for each value z of the reward's parents, and plays the largest sum of P(z | arm) times it.

    The bonus is sqrt(ln T / n), as Bilodeau et al. (2022) run it. It assumes that z alone decides the mean reward,
    which fails if the reward has a hidden confounder or a parent that the graph lacks. Ties always fall the same way,
    by an order of the arms that the seed fixes. On a numeric reward, z has the bonus of an arm in `UCB` at round T.

    Args:
        parent_distributions: P(z | arm), from `env.unwrapped.parent_distributions()`. With a context, add
            `by_context=True`.
        horizon: T.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        seed: int | None = None,
        parent_distributions: ArrayLike | None = None,
        horizon: int = HORIZON,
    ) -> None:
        super().__init__(problem, seed=seed, parent_distributions=parent_distributions)
        self.horizon = whole_number("horizon", horizon, 1)

    def choose(self) -> int:
        if self.problem.is_numeric:
            return self.named_by(self.numeric_means(widths(self.visits, max(self.horizon, self.visits.sum()))))
        return self.named_by(self.causal_indices())

    def _favourite(self) -> int:
        if self.problem.is_numeric:
            return self.named_by(self.numeric_means())
        return self.named_by(self.by_arm(self.visit_sums / np.maximum(self.visits, 1)))

    def causal_indices(self) -> Floats:
        return self.by_arm(self.upper_bounds(self.visit_sums, self.visits))

    def upper_bounds(self, sums: Floats, rows: Floats) -> Floats:
        return sums / np.maximum(rows, 1) + self.bonus(rows)

    def bonus(self, rows: Floats) -> Floats:
        return np.sqrt(math.log(self.horizon) / np.maximum(rows, 1))
