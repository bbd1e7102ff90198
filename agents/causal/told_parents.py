"""What C-UCB, C-TS and HAC-UCB share: they are told the distribution of the reward's parents under each arm."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from causal_gym.agents.bandit import BanditAgent
from causal_gym.errors import UsageError
from causal_gym.models import Problem


class ToldParentsAgent(BanditAgent):
    """Keeps a tally of the rewards for each joint value z of the reward's parents.

    Attributes:
        parent_distributions: P(z | arm), by arm and z. It is part of the truth, so benchmarks mark these agents.
        visits: by z, how many results showed it.
        visit_sums: by z, what they paid in all.
    """

    state_names = ("visits", "visit_sums")
    signed_names = ("visit_sums",)

    def __init__(self, problem: Problem, *, seed: int | None, parent_distributions: ArrayLike | None) -> None:
        super().__init__(problem, seed=seed)
        self._refuse_context()
        parents = problem.graph.parents(problem.reward)
        self._columns = [problem.variables.index(name) for name in parents]
        self._sizes = [problem.sizes[name] for name in parents]
        self.parent_distributions = _checked(parent_distributions, (len(problem.arms), math.prod(self._sizes)))
        self.visits, self.visit_sums = np.zeros((2, math.prod(self._sizes)))

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        z = self.parents_value(values)
        self.visits[z] += 1
        self.visit_sums[z] += reward

    def parents_value(self, values: list[int]) -> int:
        z = 0
        for column, size in zip(self._columns, self._sizes):
            z = z * size + int(values[column])
        return z


def _checked(given: ArrayLike | None, shape: tuple[int, int]) -> Any:
    advice = "give it parent_distributions=env.unwrapped.parent_distributions(). A benchmark does so itself"
    if given is None:
        raise UsageError(f"this baseline must be told the distribution of the reward's parents: {advice}")
    try:
        table = np.asarray(given, float)
    except (TypeError, ValueError):
        table = np.zeros(0)
    if table.shape != shape or not (table.min() >= 0 and np.allclose(table.sum(axis=1), 1)):
        raise UsageError(f"parent_distributions must be {shape[0]:,} rows of {shape[1]:,} chances each: {advice}")
    return table
