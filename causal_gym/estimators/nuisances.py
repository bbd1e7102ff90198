"""Fitted nuisance functions, which turn rows into scores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import sklearn

from causal_gym._common import Floats, Ints
from causal_gym.estimators.learners import Learners
from causal_gym.estimators.scores import aipw_score, front_door_score, treated_score


class Rows(NamedTuple):
    """Data for one design. A front door's only covariate is its mediators' joint value, from 0."""

    covariates: Floats
    treatment: Ints
    outcome: Floats

    def take(self, which: Any) -> Rows:
        return Rows(self.covariates[which], self.treatment[which], self.outcome[which])


def join_rows(batches: Sequence[Rows]) -> Rows:
    return Rows(*map(np.concatenate, zip(*batches)))


class Scores(NamedTuple):
    """`(psi - effect)^2 + correction` has the variance as its mean, to first order in the propensity's error."""

    psi: Floats
    correction: Floats
    propensity: Floats  # before clipping
    learner: str  # what fitted the nuisances


class Nuisances(Protocol):
    def scores(self, rows: Rows) -> Scores: ...


Estimator = Callable[[Rows], Nuisances]


class Adjustment:
    """AIPW's nuisances, fitted on rows that hold both treatments."""

    _learner = ""  # in pickles of version 0.1.0

    def __init__(self, rows: Rows, learners: Learners, learner: str = "your own") -> None:
        self._learner = learner
        share, fading = float(rows.treatment.mean()), min(3 / len(rows.outcome) ** 0.5, 1)
        self._least, self._most = learners.clip or fading * share, 1 - (learners.clip or fading * (1 - share))
        self._varying = np.ptp(rows.covariates, axis=0) > 0
        varying = rows.covariates[:, self._varying]
        self._centre, self._scale = varying.mean(axis=0), varying.std(axis=0)
        features = self._features(rows)
        self._propensity = fitted(learners.propensity, features, rows.treatment)
        self._means, self._noises = [], []
        for group in (rows.treatment == 0, rows.treatment == 1):
            self._means.append(fitted(learners.outcome, features[group], rows.outcome[group]))
            squares = (rows.outcome[group] - predicted(self._means[-1], features[group])) ** 2
            self._noises.append(fitted(learners.variance, features[group], squares))

    def scores(self, rows: Rows) -> Scores:
        features = self._features(rows)
        unclipped = predicted(self._propensity, features, "predict_proba")
        e = np.clip(unclipped, self._least, self._most)
        psi = aipw_score(rows.treatment, rows.outcome, e, *(predicted(mean, features) for mean in self._means))
        control, treated = (np.maximum(predicted(noise, features), 0) for noise in self._noises)
        correction = -2 * (rows.treatment - e) * (treated / e**2 - control / (1 - e) ** 2)
        return Scores(psi, correction, unclipped, self._learner)

    def scores_on_treated(self, rows: Rows, share: float) -> Scores:
        """`share` of all rows are treated. A small propensity is harmless here, so it is not clipped."""
        features = self._features(rows)
        unclipped = predicted(self._propensity, features, "predict_proba")
        e = np.minimum(unclipped, self._most)
        psi = treated_score(rows.treatment, rows.outcome, e, predicted(self._means[0], features), share)
        control = np.maximum(predicted(self._noises[0], features), 0)
        return Scores(psi, 2 * (rows.treatment - e) * e * control / (share * (1 - e)) ** 2, unclipped, self._learner)

    def _features(self, rows: Rows) -> Floats:
        return np.asarray((rows.covariates[:, self._varying] - self._centre) / self._scale)


class OnTreated:
    """An adjustment's nuisances, scored for the effect on the treated."""

    def __init__(self, rows: Rows, estimator: Estimator, share: float) -> None:
        fit = estimator(rows)
        assert isinstance(fit, Adjustment)
        self._fit, self._share = fit, share

    def scores(self, rows: Rows) -> Scores:
        return self._fit.scores_on_treated(rows, self._share)


class FrontDoor:
    """The front door's nuisances: frequencies and cell means, each with one imagined row per cell."""

    def __init__(self, rows: Rows, levels: int) -> None:
        cells = rows.treatment * levels + rows.covariates[:, 0].astype(np.int64)
        counts = np.bincount(cells, minlength=2 * levels).reshape(2, levels) + 1
        sums = np.bincount(cells, rows.outcome, 2 * levels).reshape(2, levels) + rows.outcome.mean()
        self._share = (rows.treatment.sum() + 1) / (len(cells) + 2)
        self._law, self._means = counts / counts.sum(axis=1, keepdims=True), sums / counts

    def scores(self, rows: Rows) -> Scores:
        mediator = rows.covariates[:, 0].astype(np.int64)
        psi = front_door_score(rows.treatment, rows.outcome, mediator, self._share, self._law, self._means)
        treated, control = self._share * self._law[1], (1 - self._share) * self._law[0]
        return Scores(psi, np.zeros_like(psi), (treated / (treated + control))[mediator], "frequencies")


def balanced_folds(treatment: Ints, folds: int, seed: int) -> Ints:
    """Each row's fold, at random, such that the folds share both treatments evenly."""
    fold = np.empty(len(treatment), np.int64)
    fold[np.lexsort([np.random.default_rng(seed).random(len(fold)), treatment])] = np.arange(len(fold)) % folds
    return fold


def cluster_folds(treatment: Ints, clusters: Ints, folds: int, seed: int) -> Ints:
    """Each row's fold. A cluster with one treatment stays whole, and one with both is spread over the folds.

    Covariates may tell the clusters apart, as when the school is the confounder, and a fit cannot adjust for a school
    that it has never seen.
    """
    kinds = np.sign(np.bincount(clusters, treatment)) - np.sign(np.bincount(clusters, 1 - treatment))
    whole = balanced_folds(kinds.astype(np.int64), folds, seed)[clusters]
    return np.where(kinds[clusters] == 0, balanced_folds(2 * clusters + treatment, folds, seed), whole)


def cross_fit(estimator: Estimator, rows: Rows, fold: Ints) -> Scores:
    """Score each row with nuisances fitted on the other folds."""
    psi, correction, propensity = np.empty((3, len(fold)))
    for held_out in np.unique(fold):
        test = fold == held_out
        psi[test], correction[test], propensity[test], learner = estimator(rows.take(~test)).scores(rows.take(test))
    return Scores(psi, correction, propensity, learner)


def fitted(model: Any, features: Floats, target: Any) -> Any:
    """The fitted model, or the mean where there is no model or nothing to condition on."""
    if model is None or not features.shape[1]:
        return float(target.mean())
    with sklearn.config_context(assume_finite=True):
        return sklearn.clone(model).fit(features, target)


def predicted(model: Any, features: Floats, method: str = "predict") -> Floats:
    if isinstance(model, float):
        return np.full(len(features), model)
    return np.asarray(getattr(model, method)(features)).reshape(len(features), -1)[:, -1]
