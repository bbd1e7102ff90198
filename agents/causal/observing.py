"""What the agents that learn from every variable share: checked rewards, and earlier data."""

from typing import Any

from causal_gym._common import FilePath, Ints, tally
from causal_gym.agents.bandit import BanditAgent
from causal_gym.errors import DataError


class ObservingAgent(BanditAgent):
    """A subclass extends `learn` for one pull, and `observe_rows` for the rows of a log."""

    _compiles = True

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        paid = self.problem.reward_values[int(values[self.problem.reward_column])]
        if abs(reward - paid) > 1e-6:
            name = self.problem.reward
            raise DataError(f"the reward {reward:g} contradicts the observation, whose {name} pays {paid:g}")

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
        problem = self.problem
        columns, arms = list(map(problem.variables.index, targets)), problem.arms_by_targets.get(targets, [])
        pulls, sums = tally(problem.arm_values[arms][:, columns], values[:, columns], problem.rewards(values))
        self.pulls[arms] += pulls
        self.reward_sums[arms] += sums
        self.rounds += int(pulls.sum())
