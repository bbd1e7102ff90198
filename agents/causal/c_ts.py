"""Causal Thompson sampling (Lu, Meisami, Tewari and Yan, 2020)."""

from numpy.typing import ArrayLike

from causal_gym.agents.causal.told_parents import ToldParentsAgent
from causal_gym.agents.spreads import drawn_errors
from causal_gym.models import Problem


class CTS(ToldParentsAgent):
    """Draws a mean for each value z of the reward's parents, and plays the largest sum of P(z | arm) times it.

    The priors are Beta(1, 1), and a reward r between 0 and 1 counts as a win with probability r. It assumes that z
    alone decides the mean reward, as `CUCB` does. On a numeric reward, it draws for z as `GaussianTS` does for an arm.

    Args:
        parent_distributions: P(z | arm), from `env.unwrapped.parent_distributions()`. With a context, add
            `by_context=True`.
    """

    def __init__(
        self, problem: Problem, *, seed: int | None = None, parent_distributions: ArrayLike | None = None
    ) -> None:
        super().__init__(problem, seed=seed, parent_distributions=parent_distributions)

    def choose(self) -> int:
        if self.problem.is_numeric:
            means = self.numeric_means(drawn_errors(self.visits, self.rng))
            return self.best_of(means, 1e-12 * abs(means).max())
        drawn = self.rng.beta(1 + self.visit_sums, 1 + self.visits - self.visit_sums)
        return self.best_of(self.by_arm(drawn), 1e-12)

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        if not self.problem.is_numeric:
            reward = float(reward == 1 or (reward > 0 and self.rng.random() < reward))
        super().learn(arm, values, reward)

    def _favourite(self) -> int:
        if self.problem.is_numeric:
            return self.named_by(self.numeric_means())
        return self.named_by(self.by_arm((self.visit_sums + 1) / (self.visits + 2)))
