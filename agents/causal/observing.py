"""What the agents that learn from every variable share: checked rewards, and earlier data."""

from typing import Any

import numpy as np

from causal_gym._common import FilePath, Floats, Log, Outcomes, tally
from causal_gym.agents.bandit import BanditAgent
from causal_gym.errors import DataError
from causal_gym.models import Problem


class ObservingAgent(BanditAgent):
    """A subclass extends `learn` for one pull, and `learn_log` for a log.

    It shares between contexts by learning `problem.by_context`. Its tallies, and what `choose` and `learn` call an
    arm, then run over every arm in every context.
    """

    _compiles = _shares_contexts = True

    @property
    def _learnt(self) -> Problem:
        return self.problem.by_context if self._has_contexts else self.problem

    def round_numbers(self) -> float | Floats:
        """With contexts it is by arm, as if all contexts were as common as that arm's."""
        if not self._has_contexts:
            return self.rounds + 1
        visits = (self.pulls + self.pending).reshape(self._contexts.count, -1).sum(axis=1)
        return np.repeat(len(visits) * (visits + 1), len(self.problem.arms))

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        problem = self.problem
        paid = reward if problem.is_numeric else problem.reward_values[int(values[problem.reward_column])]
        if abs(reward - paid) > 1e-6:
            raise DataError(f"the reward {reward:g} contradicts the observation, whose {problem.reward} pays {paid:g}")

    def observe(self, data: FilePath | Any) -> None:
        """Learn from earlier observations and experiments, on the menu or not. A bad cell changes nothing.

        `data` is a data frame or a file, with a column of states for each variable. A column `do` names the
        variables that were set in each row, as in `A+B`, and is blank for a plain observation. Rows of an arm
        on the menu count as its pulls.
        """
        from causal_gym.tables.logs import read_log  # pandas is slow to import

        log, outcomes = read_log(data, self.problem)
        regimes = [self._with_context(targets) for targets in log]
        self.learn_log(dict(zip(regimes, log.values())), dict(zip(regimes, map(outcomes.__getitem__, log))))

    def learn_log(self, log: Log, outcomes: Outcomes) -> None:
        """`observe` for checked rows."""
        problem = self._learnt
        for targets, values in log.items():
            columns, arms = list(map(problem.variables.index, targets)), problem.arms_by_targets.get(targets, [])
            pulls, sums = tally(problem.arm_values[arms][:, columns], values[:, columns], outcomes[targets])
            self.pulls[arms] += pulls
            self.reward_sums[arms] += sums
            self.rounds += int(pulls.sum())

    def expect(self, pulls: Floats) -> None:
        """Count these pulls, by arm, as begun and still awaited."""
        self.pending += pulls
        self._awaited += int(pulls.sum())
        self.rounds += int(pulls.sum())

    def _with_context(self, targets: tuple[str, ...]) -> tuple[str, ...]:
        if not self._has_contexts:
            return targets
        problem = self.problem
        if earlier := problem.ordered(problem.before_context.intersection(targets)):
            raise DataError(f"the log has rows that set {earlier[0]}, which no arm may, since it affects the context")
        return problem.ordered([*targets, *problem.context])
