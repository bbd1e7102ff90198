"""Causal Thompson sampling (Lu, Meisami, Tewari and Yan, 2020)."""

from numpy.typing import ArrayLike

from causal_gym.agents.causal.told_parents import ToldParentsAgent
from causal_gym.models import Problem


class CTS(ToldParentsAgent):
    """Draws a mean for each value z of the reward's parents, and plays the largest sum of P(z | arm) times it.

    The priors are Beta(1, 1), and a reward r between 0 and 1 counts as a win with probability r. It assumes that z
    alone decides the mean reward, as `CUCB` does.

    Args:
        parent_distributions: P(z | arm), from `env.unwrapped.parent_distributions()`.
    """

    def __init__(
        self, problem: Problem, *, seed: int | None = None, parent_distributions: ArrayLike | None = None
    ) -> None:
        super().__init__(problem, seed=seed, parent_distributions=parent_distributions)

    def choose(self) -> int:
        drawn = self.rng.beta(1 + self.visit_sums, 1 + self.visits - self.visit_sums)
        return self.best_of(self.parent_distributions @ drawn, 1e-12)

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        super().learn(arm, values, float(reward == 1 or (reward > 0 and self.rng.random() < reward)))

    def _favourite(self) -> int:
        return self.named_by(self.parent_distributions @ ((self.visit_sums + 1) / (self.visits + 2)))
