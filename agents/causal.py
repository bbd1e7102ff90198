"""What the agents that use the graph share: a count for each row of the likelihood."""

import numpy as np

from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.inference.factorisation import Component
from causal_gym.agents.inference.likelihood import Likelihood
from causal_gym.errors import DataError


class CausalAgent(BanditAgent):
    """A bandit agent whose whole memory of the data is `counts`, so it does not grow with the rounds."""

    def use(self, likelihood: Likelihood) -> None:
        self._likelihood = likelihood
        self._reward_column = self.problem.variables.index(self.problem.reward)
        self.counts = np.zeros(likelihood.row_count)

    @property
    def components(self) -> tuple[Component, ...]:
        """The graph's confounded components, and the form that models each."""
        return tuple(self._likelihood.factorisation.components)

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        paid = self.problem.reward_values[int(values[self._reward_column])]
        if abs(reward - paid) > 1e-6:
            raise DataError(
                f"the reward {reward:g} contradicts the observation, whose {self.problem.reward} pays {paid:g}"
            )
        first, strides = self._likelihood.arm_selectors[arm]
        self.counts[first + np.array(values, np.int64).dot(strides)] += 1
