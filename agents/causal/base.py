"""What the agents that use the graph share: a count for each term of the likelihood."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from causal_gym._common import FilePath, Floats, Ints, distinct_rows
from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.base import State
from causal_gym.errors import DataError
from causal_gym.inference import Inference
from causal_gym.inference.factorisation import Component


class CausalAgent(BanditAgent):
    """A bandit agent whose whole memory of the data is its `inference`, which a subclass sets."""

    inference: Inference
    _rebuilt = ("inference", "_indices", "_solver", "_smoothed")

    @property
    def counts(self) -> Floats:
        return self.inference.counts

    @counts.setter
    def counts(self, counts: Floats) -> None:
        self.inference.counts = counts

    @property
    def components(self) -> tuple[Component, ...]:
        """The graph's confounded components, and the form that models each."""
        return self.inference.components

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        paid = self.problem.reward_values[int(values[self.problem.reward_column])]
        if abs(reward - paid) > 1e-6:
            name = self.problem.reward
            raise DataError(f"the reward {reward:g} contradicts the observation, whose {name} pays {paid:g}")
        self.inference.add_checked(arm, values)

    def observe(self, data: FilePath | Any) -> None:
        """Learn from earlier observations and experiments, on the menu or not. A bad cell changes nothing.

        `data` is a data frame or a file, with a column of states for each variable. A column `do` names the
        variables that were set in each row, as in `A+B`, and is blank for a plain observation. Rows of an arm
        on the menu count as its pulls.
        """
        from causal_gym.tables.logs import read_log  # pandas is slow to import

        for targets, values in read_log(data, self.problem).items():
            self.observe_rows(targets, values)

    def observe_rows(self, targets: tuple[str, ...], values: Ints) -> None:
        """`observe` for checked rows of domain positions, in all of which `targets` were set."""
        self.inference.add_rows(targets, values)
        likelihood = self.inference.likelihood
        columns = [self.problem.variables.index(name) for name in targets]
        arms = likelihood.arms_by_targets.get(targets, [])
        settings = np.vstack([likelihood.arm_values[arms][:, columns], values[:, columns]])
        kinds = distinct_rows(settings)[1]
        seen, menu = kinds[len(arms) :], kinds[: len(arms)]
        rewards = self.problem.rewards(values)
        pulls, sums = (np.bincount(seen, weights, kinds.max() + 1)[menu] for weights in (None, rewards))
        self.pulls[arms] += pulls
        self.reward_sums[arms] += sums
        self.rounds += int(pulls.sum())

    def behaviour_version(self) -> int:
        """Version 1 could lack the response types of a component past its first 8,192."""
        return 2 if self.inference.likelihood.layout.blocks["types"].max() > 8192 else 1

    def saved_state(self) -> State:
        return super().saved_state() | self.inference.saved_state()

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        self.inference.restore_state(state)
