"""Beliefs from the likelihood of every variable on the graph, for a discrete reward."""

from collections.abc import Sequence

import numpy as np

from causal_gym._common import Bools, Floats, Ints
from causal_gym.inference.beliefs.base import ONE_ERROR, Beliefs, Estimates
from causal_gym.inference.beliefs.own import PRIOR
from causal_gym.inference.contests.base import Contest, Question
from causal_gym.inference.contests.by_likelihood import Survey, SurveyedContest
from causal_gym.inference.kl import FAINT_PRIOR
from causal_gym.inference.likelihood.optimism import Optimist
from causal_gym.inference.likelihood.reach import imagined_rows, rows_to_fill
from causal_gym.inference.shared import Inference

_FLAT = 0.005  # of log-likelihood: models this near the best explain the data equally well
_OPEN_SHARE = 0.25  # of an interval. A mean that ranges over more among those models is not identified


class ByLikelihood(Beliefs):
    """A bound is an arm's furthest mean among the models that explain the data nearly as well as the best one.

    Args:
        prior: imagined rows in each stratum, for bounds, draws and the planning of a contest.
        contexts: if given, it can hold a contest in each of so many.
    """

    is_slow = True
    state_names = ("inference", "fit_types=_optimist.fitter.best.types", "multipliers=_optimist.multipliers", "_survey")

    def __init__(self, inference: Inference, prior: float, contexts: int = 0) -> None:
        super().__init__(inference.problem)
        self.inference, self.rows_needed = inference, rows_to_fill(inference.likelihood)
        self._prior, self._imagined = prior, prior * inference.likelihood.uniform
        self._optimist = Optimist(inference.likelihood)
        self._fitted_for: Floats | None = None  # the awaited pulls, while there is no new row
        self._survey = Survey(inference, self._imagined, contexts) if contexts else None

    def add_pull(self, arm: int, values: Sequence[int], reward: float) -> None:
        self.inference.add_checked(arm, values)
        self._fitted_for = None
        if self._survey:
            self._survey.add_pull(arm)

    def add_rows(self, targets: tuple[str, ...], values: Ints, rewards: Floats) -> None:
        self.inference.add_rows(targets, values)
        self._fitted_for = None
        if self._survey:
            self._survey.add_log()

    def means(self) -> Floats:
        """Never NaN: a mean that the data leave open is just a point inside its bounds."""
        return self.inference.means(FAINT_PRIOR)

    def bounds(self, radii: Floats, awaited: Floats) -> Floats:
        bounds = np.empty(len(radii))
        for arms, sign in ((np.flatnonzero(radii >= 0), 1), (np.flatnonzero(radii < 0), -1)):
            bounds[arms] = self._afresh(arms, sign, np.abs(radii[arms]), self._imagined, awaited)
        return bounds

    def some_bounds(self, arms: Ints, radii: Floats, awaited: Floats) -> Floats:
        """Each search starts where the last one ended."""
        if self._fitted_for is None or not np.array_equal(self._fitted_for, awaited):
            self._optimist.refit(self.inference.counts + self._imagined, awaited if awaited.any() else None)
            self._fitted_for = awaited.copy()
        return self._optimist.quick(arms, radii[arms])

    def centres(self) -> Floats:
        return self._optimist.fitter.last_means()

    def cautious_means(self) -> Floats:
        likelihood, arms = self.inference.likelihood, np.arange(len(self.problem.arms))
        imagined = imagined_rows(likelihood, PRIOR) * likelihood.uniform
        return self._afresh(arms, -1, np.full(len(arms), ONE_ERROR), imagined, np.zeros(len(arms)))

    def draw(self, rng: np.random.Generator) -> Floats:
        return self.inference.draw(rng, self._prior)

    def estimates(self, level: float, is_tried: Bools | bool = False) -> Estimates:
        inference = self.inference
        low, high = inference.intervals(level)
        is_informed = identified = is_tried | (high - low < np.ptp(self.problem.reward_values) - 1e-3)
        if (is_informed & np.logical_not(is_tried)).any():
            open_range = inference.upper_bounds(_FLAT) - inference.lower_bounds(_FLAT)
            identified = is_tried | (is_informed & (open_range <= _OPEN_SHARE * (high - low)))
        return Estimates(np.where(is_informed, inference.means().clip(low, high), np.nan), low, high, identified)

    def contest(self, question: Question, pulls: Floats) -> Contest:
        return SurveyedContest(question, self._survey) if self._survey else super().contest(question, pulls)

    def catch_up(self, question: Question, rows: int) -> Floats | None:
        if self._survey is None:
            return self.means()
        return self._survey.means if self._survey.catch_up(question, rows) else None

    def _afresh(self, arms: Ints, sign: int, radii: Floats, imagined: Floats, awaited: Floats) -> Floats:
        """A least mean is 1 less the largest mean of 1 less the reward."""
        values = np.array(self.problem.reward_values)
        optimist = Optimist(self.inference.likelihood, values if sign > 0 else 1 - values)
        optimist.refit(self.inference.counts + imagined, awaited if awaited.any() else None)
        largest = optimist.quick(arms, np.maximum(radii, 1e-9))
        return largest if sign > 0 else 1 - largest
