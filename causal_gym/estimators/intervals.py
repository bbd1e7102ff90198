"""Intervals for one design's asymptotic variance that hold at every sample size at once."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from causal_gym._common import Floats, real_number, whole_number
from causal_gym.estimators.nuisances import Estimator, Nuisances, Rows, join_rows

_REFIT_GROWTH = 1.5  # refits at geometric sizes keep the total work linear in the rows
_LEAST_PER_GROUP = 10
MIN_SCORED_ROWS = 500  # fewer cannot show the spread of such skewed terms


class Tracker(ABC):
    """One design's running estimate. Until it has enough rows, its half-width is infinite."""

    learner = ""  # what fitted the nuisances of the latest scores

    def __init__(self, estimator: Estimator, alpha: float) -> None:
        self.estimate, self.half_width = 0.0, math.inf
        self._estimator, self._alpha = estimator, alpha
        self._training: list[Rows] = []
        self._training_rows = self._fitted_rows = 0
        self._nuisances: Nuisances | None = None

    @abstractmethod
    def add(self, rows: Rows) -> Floats:
        """Take a fresh batch. Returns its rows' terms in the estimate, if the estimate is a mean of such terms."""

    def _train_on(self, rows: Rows) -> None:
        self._training.append(rows)
        self._training_rows += len(rows.outcome)

    def _refit(self, least_rows: int) -> bool:
        if self._training_rows < max(least_rows, _REFIT_GROWTH * self._fitted_rows):
            return False
        self._training = [join_rows(self._training)]
        if np.bincount(self._training[0].treatment, minlength=2).min() < _LEAST_PER_GROUP:
            return False
        self._nuisances, self._fitted_rows = self._estimator(self._training[0]), self._training_rows
        return True


class Interval(Protocol):
    def tracker(self, estimator: Estimator, alpha: float) -> Tracker:
        """A new running interval whose error level is `alpha`."""


@dataclass(frozen=True)
class AsymptoticSequence:
    """The default. Each batch is scored with nuisances fitted on earlier ones, and then joins the training rows.

    The interval is the asymptotic confidence sequence of Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas
    (2024). Its guarantee holds only in the limit of many rows and with consistent nuisances. It is not a
    finite-sample bound: squared scores are skewed, and it misses more often than its level.

    Attributes:
        warm_up: the first rows, which only train.
        tightest_at: the number of rows near which the boundary is tightest.
    """

    warm_up: int = 1000
    tightest_at: int = 5000

    def __post_init__(self) -> None:
        whole_number("warm_up", self.warm_up, 1)
        whole_number("tightest_at", self.tightest_at, 1)

    def boundary(self, rows: int, alpha: float) -> float:
        """The half-width in standard deviations of one row's term."""
        mixed = rows * (-2 * math.log(alpha) + math.log(1 - 2 * math.log(alpha))) / self.tightest_at
        return math.sqrt(2 * (mixed + 1) / (rows * mixed) * math.log(math.sqrt(mixed + 1) / alpha))

    def tracker(self, estimator: Estimator, alpha: float) -> Tracker:
        return _SequenceTracker(self, estimator, alpha)


@dataclass(frozen=True)
class SplitSampleBound:
    """Corollary 1 of Malek and Chiappa (2021): half of each batch trains, and half is scored.

    It is a finite-sample bound only if these constants are true, which no data can confirm, and it is very
    wide. It also takes nuisance error to enter the variance squared, though an error in the propensity
    enters to first order.

    Attributes:
        sub_gaussian: the score's sub-Gaussian parameter, lambda.
        effect_bound: a bound on the effect's size.
        lipschitz: the score's Lipschitz constant in the nuisances.
        nuisance_error: after n training rows, their error is at most this times n ** -nuisance_rate.
        nuisance_rate: see `nuisance_error`.
        mixture: the boundary's constant m.
    """

    sub_gaussian: float
    effect_bound: float
    lipschitz: float
    nuisance_error: float
    nuisance_rate: float = 0.25
    mixture: float = 1000

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            real_number(name, value, 0, strict=name in ("sub_gaussian", "mixture"))

    def half_width(self, scored: int, trained: int, alpha: float) -> float:
        scale = max(self.sub_gaussian, 8 * self.sub_gaussian**2)
        growth = math.log(scale * scored / self.mixture)
        if growth < 0 or scored < 91 * scale * (growth + math.log(1 / alpha)):
            return math.inf
        nuisance = 2 * (self.lipschitz * self.nuisance_error * float(trained**-self.nuisance_rate)) ** 2
        return nuisance + (3 + 6 * self.effect_bound) * math.sqrt(scale / scored * (growth / 2 + math.log(2 / alpha)))

    def tracker(self, estimator: Estimator, alpha: float) -> Tracker:
        return _SplitTracker(self, estimator, alpha)


class _Moments:
    """A running mean and variance, merged batch by batch."""

    def __init__(self) -> None:
        self.count, self.mean, self.variance = 0, 0.0, 0.0

    def add(self, values: Floats) -> None:
        if len(values):
            self.count += len(values)
            share, surprise = len(values) / self.count, float(values.mean()) - self.mean
            self.variance += share * (float(values.var()) - self.variance) + share * (1 - share) * surprise**2
            self.mean += share * surprise


class _SequenceTracker(Tracker):
    def __init__(self, interval: AsymptoticSequence, estimator: Estimator, alpha: float) -> None:
        super().__init__(estimator, alpha)
        self._interval = interval
        self._effect = 0.0
        self._terms = _Moments()

    def add(self, rows: Rows) -> Floats:
        if self._refit(self._interval.warm_up) and self._nuisances:
            self._effect = float(self._nuisances.scores(self._training[0]).psi.mean())
        self._train_on(rows)
        if self._nuisances is None:
            return np.zeros(0)
        scores = self._nuisances.scores(rows)
        terms = (scores.psi - self._effect) ** 2 + scores.correction
        self._terms.add(terms)
        self.estimate, self.learner = self._terms.mean, scores.learner
        if self._terms.count >= MIN_SCORED_ROWS:
            self.half_width = math.sqrt(self._terms.variance) * self._interval.boundary(self._terms.count, self._alpha)
        return terms


class _SplitTracker(Tracker):
    def __init__(self, interval: SplitSampleBound, estimator: Estimator, alpha: float) -> None:
        super().__init__(estimator, alpha)
        self._interval = interval
        self._held_out: list[Rows] = []
        self._scores = _Moments()

    def add(self, rows: Rows) -> Floats:
        self._train_on(rows.take(slice(0, None, 2)))
        self._held_out.append(fresh := rows.take(slice(1, None, 2)))
        if self._refit(1):
            self._held_out = [fresh := join_rows(self._held_out)]
            self._scores = _Moments()
        if self._nuisances is not None:
            scores = self._nuisances.scores(fresh)
            self._scores.add(scores.psi)
            self.estimate, self.learner = self._scores.variance, scores.learner
            self.half_width = self._interval.half_width(self._scores.count, self._fitted_rows, self._alpha)
        return np.zeros(0)
