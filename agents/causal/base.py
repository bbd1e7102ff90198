"""What the agents that use the graph share: a count for each term of the likelihood."""

from typing import Any

import numpy as np

from causal_gym._common import distinct_rows
from causal_gym.agents.bandit import BanditAgent
from causal_gym.errors import DataError
from causal_gym.inference.factorisation import Component
from causal_gym.inference.likelihood import Likelihood


class CausalAgent(BanditAgent):
    """A bandit agent whose whole memory of the data is `counts`, so it does not grow with the rounds."""

    def _use(self, likelihood: Likelihood) -> None:
        self._likelihood = likelihood
        self._reward_column = self.problem.variables.index(self.problem.reward)
        self.counts = np.zeros(likelihood.term_count)

    @property
    def components(self) -> tuple[Component, ...]:
        """The graph's confounded components, and the form that models each."""
        return tuple(self._likelihood.factorisation.components)

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        paid = self.problem.reward_values[int(values[self._reward_column])]
        if abs(reward - paid) > 1e-6:
            name = self.problem.reward
            raise DataError(f"the reward {reward:g} contradicts the observation, whose {name} pays {paid:g}")
        first, strides = self._likelihood.arm_selectors[arm]
        self.counts[first + np.array(values, np.int64).dot(strides)] += 1

    def observe(self, data: Any) -> None:
        """Learn from earlier observations and experiments, on the menu or not. A bad cell changes nothing.

        `data` is a data frame or a file, with a column of states for each variable. A column `do` names the
        variables that were set in each row, as in `A+B`, and is blank for a plain observation. Rows of an arm
        on the menu count as its pulls.
        """
        from causal_gym.tables import logs, reader  # pandas is slow to import

        table = reader.read_table(data, [*self.problem.variables, logs.DO])
        logs.check_columns(table, self.problem.variables)
        for targets, values in logs.encode_log(table, self.problem.domains, self.problem.reward).items():
            self.observe_rows(targets, values)

    def observe_rows(self, targets: tuple[str, ...], values: Any) -> None:
        """`observe` for checked rows of domain positions, in all of which `targets` were set."""
        self.counts += self._likelihood.count(targets, values)
        columns = [self.problem.variables.index(name) for name in targets]
        arms = self._likelihood.arms_by_targets.get(targets, [])
        settings = np.vstack([self._likelihood.arm_values[arms][:, columns], values[:, columns]])
        kinds = distinct_rows(settings)[1]
        seen, menu = kinds[len(arms) :], kinds[: len(arms)]
        rewards = np.array(self.problem.reward_values)[values[:, self._reward_column]]
        pulls, sums = (np.bincount(seen, weights, kinds.max() + 1)[menu] for weights in (None, rewards))
        self.pulls[arms] += pulls
        self.reward_sums[arms] += sums
        self.rounds += int(pulls.sum())
