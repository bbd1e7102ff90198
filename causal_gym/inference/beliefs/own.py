"""Beliefs from tallies of a reward in [0, 1]: what all such forms share, and the one that needs no graph."""

from collections.abc import Sequence

import numpy as np

from causal_gym._common import Bools, Floats, Ints, tally
from causal_gym._luck import cautious_means
from causal_gym.inference.beliefs.base import Beliefs, Estimates, OwnBeliefs
from causal_gym.inference.contests.base import Contest, Question
from causal_gym.inference.contests.by_tallies import TallyContest
from causal_gym.inference.kl import interval_radius, kl_bounds, log_bayes_factors
from causal_gym.models import Problem

PRIOR = 0.25  # imagined rows, even over the reward's states


class Tallies(Beliefs):
    """Bounds are by the Bernoulli likelihood, with `prior` imagined rows.

    Attributes:
        rows: by arm, how many rows count for it.
        sums: by arm, what they paid in all.
    """

    def __init__(self, problem: Problem, prior: float = PRIOR) -> None:
        super().__init__(problem)
        self.rows, self.sums = np.zeros(len(problem.arms)), np.zeros(len(problem.arms))
        self._prior_rows, self._prior_sum = prior, prior * sum(problem.reward_values) / len(problem.reward_values)

    def means(self) -> Floats:
        return self.sums / np.where(self.rows > 0, self.rows, np.nan)

    def bounds(self, radii: Floats, awaited: Floats) -> Floats:
        sums, rows = self.sums + self._prior_sum, self.rows + self._prior_rows
        if np.count_nonzero(awaited):  # they count as they are expected to turn out
            sums, rows = sums + awaited * sums / rows, rows + awaited
        return kl_bounds(sums, rows, radii)

    def centres(self) -> Floats:
        return (self.sums + self._prior_sum) / (self.rows + self._prior_rows)

    def cautious_means(self) -> Floats:
        return cautious_means(self.sums, self.rows)

    def estimates(self, level: float, is_tried: Bools | bool = False) -> Estimates:
        radii, values = np.full(len(self.rows), interval_radius(level)), self.problem.reward_values
        low, high = (kl_bounds(self.sums, self.rows, side * radii).clip(min(values), max(values)) for side in (-1, 1))
        return Estimates(self.means(), low, high, self.rows > 0)


class OwnRewards(Tallies, OwnBeliefs):
    """Each arm has only the rows that set its variables to its values."""

    state_names = ("pulls=rows", "reward_sums=sums", "reward_counts=_counts")

    def __init__(self, problem: Problem, prior: float = PRIOR) -> None:
        super().__init__(problem, prior)
        self._values = np.unique(problem.reward_values)
        self._places = {value: place for place, value in enumerate(self._values.tolist())}
        self._counts = np.zeros((len(problem.arms), len(self._values)))

    def add_pull(self, arm: int, values: Sequence[int], reward: float) -> None:
        self.rows[arm] += 1
        self.sums[arm] += reward
        if reward in self._places:
            self._counts[arm, self._places[reward]] += 1
        else:
            self._counts[arm] += self._shares(np.array([reward]))[0]

    def add_rows(self, targets: tuple[str, ...], values: Ints, rewards: Floats) -> None:
        problem = self.problem
        columns, arms = list(map(problem.variables.index, targets)), problem.arms_by_targets.get(targets, [])
        settings, shown = problem.arm_values[arms][:, columns], values[:, columns]
        rows, sums = tally(settings, shown, rewards)
        self.rows[arms] += rows
        self.sums[arms] += sums
        for place, shares in enumerate(self._shares(rewards).T if arms else ()):
            self._counts[arms, place] += tally(settings, shown, shares)[1]

    def contest(self, question: Question, pulls: Floats) -> Contest:
        return TallyContest(question, self._counts[question.arms], self._values)

    def counts(self) -> Floats:
        return self.rows

    def surprises(self, means: Floats) -> Floats:
        return log_bayes_factors(self.sums, self.rows, means)

    def room_above(self, mean: float) -> float:
        return max(float(self._values[-1] - mean), 1e-12)

    def _shares(self, rewards: Floats) -> Floats:
        """By reward and value. A reward between two of the values is shared between them, which keeps its mean."""
        places = np.arange(len(self._values))
        return np.asarray(np.maximum(1 - np.abs(places - np.interp(rewards, self._values, places)[:, None]), 0))
