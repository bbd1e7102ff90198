"""Successive Rejects (Audibert, Bubeck and Munos, 2010)."""

import numpy as np

from causal_gym._common import Floats, whole_number
from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.spreads import means_or_least
from causal_gym.envs_registry import HORIZON
from causal_gym.errors import LimitError
from causal_gym.models import Problem


class SuccessiveRejects(BanditAgent):
    """Shares a fixed budget among K - 1 phases, and drops the worst arm after each. It ignores the graph.

    Phase k brings each survivor to ceil((T - K) / (L (K + 1 - k))) pulls, with L = 1/2 + 1/2 + 1/3 + ... + 1/K.
    The last survivor gets any rounds that remain.

    Args:
        horizon: the budget. Where arms have costs, T is the number of pulls of the dearest that it buys. Each
            context has an equal share.
    """

    per_context = state_names = ("_alive",)

    def __init__(
        self, problem: Problem, *, seed: int | None = None, horizon: int = HORIZON, use_context: bool = True
    ) -> None:
        super().__init__(problem, seed=seed, use_context=use_context)
        self.horizon = whole_number("horizon", horizon, 1)
        arms, rounds = len(problem.arms), int(self.horizon // problem.arm_costs.max())
        rounds //= len(problem.contexts) if self.use_context else 1
        if rounds <= arms > 1:
            raise LimitError(
                f"Successive Rejects needs more pulls than its {arms:,} arms, and the budget is sure to buy only "
                f"{rounds:,}: raise the horizon, or offer fewer arms"
            )
        survivors = np.arange(1, arms + 1)
        spread = 0.5 + (1 / survivors[1:]).sum()
        self._quotas = np.ceil((rounds - arms) / (spread * survivors))  # the first is for one survivor
        self._alive = np.ones(arms)

    def choose(self) -> int:
        while (left := int(self._alive.sum())) > 1 and self.pulls[self._alive > 0].min() >= self._quotas[left - 1]:
            self._alive[self.best_of(self._among_survivors(-self._means()))] = 0
        return self.best_of(self._among_survivors(-self.pulls - self.pending))

    def _favourite(self) -> int:
        """The survivor with the best mean."""
        return self.named_by(self._among_survivors(self._means()))

    def _means(self) -> Floats:
        return means_or_least(self.reward_sums, self.pulls, self.problem)

    def _among_survivors(self, scores: Floats) -> Floats:
        return np.where(self._alive > 0, scores, -np.inf)
