"""What C-UCB, C-TS and HAC-UCB share: they are told the distribution of the reward's parents under each arm."""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from causal_gym._common import Floats
from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.spreads import added_square, means_and_errors
from causal_gym.errors import UsageError
from causal_gym.models import Problem


class ToldParentsAgent(BanditAgent):
    """Keeps a tally of the rewards for each joint value z of the reward's parents.

    Attributes:
        parent_distributions: P(z | arm), by arm and z. It is part of the truth, so benchmarks mark these agents.
            With a context it is P(z | arm, context), by context, arm and z. All contexts share the tallies.
        visits: by z, how many results showed it.
        visit_sums: by z, what they paid in all.
    """

    state_names: ClassVar[tuple[str, ...]] = ("visits", "visit_sums", "_squares")
    signed_names = ("visit_sums",)
    told_by_context = True  # so a benchmark asks for parent_distributions(by_context=True) where there is one
    _squares: Any = None  # by z, for a numeric reward

    def __init__(self, problem: Problem, *, seed: int | None, parent_distributions: ArrayLike | None) -> None:
        super().__init__(problem, seed=seed)
        self._check_problem()
        parents = problem.known_graph.parents(problem.reward)
        self._columns = [problem.variables.index(name) for name in parents]
        self._sizes = [problem.sizes[name] for name in parents]
        shape = (len(problem.contexts), len(problem.arms), math.prod(self._sizes))
        self.parent_distributions = _checked(parent_distributions, shape if problem.context else shape[1:])
        self.visits, self.visit_sums = np.zeros((2, shape[-1]))
        if problem.is_numeric:
            self._squares = np.zeros(shape[-1])

    def _check_problem(self) -> None:
        """Refuse one that the rule is not for."""

    def by_arm(self, by_z: Floats) -> Floats:
        """Each arm's mean of these numbers, in the context at hand."""
        told = self.parent_distributions
        return np.asarray((told[self.context_number] if self.problem.context else told) @ by_z)

    def numeric_means(self, standard_errors: Floats | float = 0.0) -> Floats:
        """By arm, with each z's mean raised by so many of its errors. The lowest counts as 0, which limits rounding."""
        means, errors = means_and_errors(self.visits, self.visit_sums, self._squares)
        return self.by_arm(means - means.min() + standard_errors * errors)

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        z = self.parents_value(values)
        if self.problem.is_numeric:
            self._squares[z] += added_square(self.visits[z], self.visit_sums[z], reward)
        self.visits[z] += 1
        self.visit_sums[z] += reward

    def parents_value(self, values: list[int]) -> int:
        z = 0
        for column, size in zip(self._columns, self._sizes):
            z = z * size + int(values[column])
        return z


def _checked(given: ArrayLike | None, shape: tuple[int, ...]) -> Any:
    argument, each = ("by_context=True", f", for each of {shape[0]:,} contexts") if len(shape) > 2 else ("", "")
    advice = f"give it parent_distributions=env.unwrapped.parent_distributions({argument}). A benchmark does so itself"
    if given is None:
        raise UsageError(f"this baseline must be told the distribution of the reward's parents: {advice}")
    try:
        table = np.asarray(given, float)
    except (TypeError, ValueError):
        table = np.zeros(0)
    if table.shape != shape or not (table.min() >= 0 and np.allclose(table.sum(axis=-1), 1)):
        raise UsageError(
            f"parent_distributions must be {shape[-2]:,} rows of {shape[-1]:,} chances each{each}: {advice}"
        )
    return table
