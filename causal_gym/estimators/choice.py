"""`learner="auto"`: the outcome model and the propensity model that predict held-out rows best."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from causal_gym._common import Bools, Floats, Ints
from causal_gym.errors import UsageError, unknown
from causal_gym.estimators.learners import NAMES, Learners, product_pairs, resolve_learners
from causal_gym.estimators.nuisances import Adjustment, Estimator, Nuisances, Rows, balanced_folds, fitted, predicted

AUTO = "auto"
_FOLDS = 3
_MAX_ROWS = 20_000  # more seldom change the choice
_LEAST_PER_GROUP = 15  # with fewer, nothing can be learnt about curves
_MAX_PRODUCTS = 100
_LEAST_CHANCE = 1e-3  # so that one surprise cannot decide

# From the name of a learner to its prediction for each row, made without that row's fold.
_HeldOut = Callable[[str], Floats]


class Pick(NamedTuple):
    outcome: str
    propensity: str

    def __str__(self) -> str:
        return self.outcome if self.outcome == self.propensity else f"{self.outcome}/{self.propensity}"

    def estimator(self) -> Estimator:
        propensity = resolve_learners(self.propensity).propensity
        learners = dataclasses.replace(resolve_learners(self.outcome), propensity=propensity)
        return functools.partial(Adjustment, learners=learners, learner=str(self))


def check_learner(learner: Any) -> None:
    if not isinstance(learner, Learners) and learner not in (AUTO, *NAMES):
        raise UsageError(unknown("learner", learner, (AUTO, *NAMES)))


def adjustment_estimator(learner: str | Learners, rows: Rows | None = None) -> Estimator:
    """For `"auto"`, the pick is made once on `rows` if they are given, and otherwise anew for every fit."""
    check_learner(learner)
    if isinstance(learner, Learners):
        return functools.partial(Adjustment, learners=learner)
    if learner != AUTO:
        return Pick(learner, learner).estimator()
    return _picked_and_fitted if rows is None else pick_learners(rows).estimator()


def pick_learners(rows: Rows) -> Pick:
    """Cross-validate squared loss for the outcome, and log loss for the treatment."""
    if len(rows.outcome) > _MAX_ROWS:
        rows = rows.take(np.random.default_rng(0).choice(len(rows.outcome), _MAX_ROWS, replace=False))
    varying = rows.covariates[:, np.ptp(rows.covariates, axis=0) > 0]
    if not varying.shape[1] or np.bincount(rows.treatment, minlength=2).min() < _LEAST_PER_GROUP:
        return Pick("linear", "linear")
    features = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    fold, treated = balanced_folds(rows.treatment, _FOLDS, 0), rows.treatment == 1

    def outcomes(name: str) -> Floats:
        means = np.empty(len(fold))
        for group in (treated, ~treated):
            means[group] = _held_out(resolve_learners(name).outcome, features[group], rows.outcome[group], fold[group])
        return means

    def propensities(name: str) -> Floats:
        return _held_out(resolve_learners(name).propensity, features, rows.treatment, fold, "predict_proba")

    def log_loss(chances: Floats) -> float:
        return float(-np.log(np.maximum(np.where(treated, chances, 1 - chances), _LEAST_CHANCE)).mean())

    def squared_loss(means: Floats) -> float:
        return float(np.mean((rows.outcome - means) ** 2))

    smooth = (
        ("linear", "products", "spline") if 0 < len(product_pairs(features)) <= _MAX_PRODUCTS else ("linear", "spline")
    )
    with_treatment = np.column_stack([features, rows.treatment])
    # These fits are too small to gain from threads, and on a busy machine threads make them far slower.
    with _thread_pools().limit(limits=1):
        return Pick(
            _least_loss(smooth, outcomes, squared_loss, with_treatment, rows.outcome, fold == 0),
            _least_loss(smooth, propensities, log_loss, features, rows.treatment, fold == 0),
        )


_thread_pools = functools.cache(ThreadpoolController)


def _picked_and_fitted(rows: Rows) -> Nuisances:
    return pick_learners(rows).estimator()(rows)


def _least_loss(
    names: tuple[str, ...],
    held_out: _HeldOut,
    loss: Callable[[Floats], float],
    features: Floats,
    target: Any,
    test: Bools,
) -> str:
    """Ties go to the simpler learner. Boosting is slow, so it competes only where a few trees find something left."""
    predictions = {name: held_out(name) for name in names}
    smooth = min(predictions, key=lambda name: loss(predictions[name]))
    if not _trees_predict(features, target - predictions[smooth], test):
        return smooth
    return "boosting" if loss(held_out("boosting")) < loss(predictions[smooth]) else smooth


def _trees_predict(features: Floats, residuals: Floats, test: Bools) -> bool:
    from sklearn.ensemble import HistGradientBoostingRegressor  # slow to import

    settings = {"max_iter": 6, "learning_rate": 0.25, "max_depth": 3, "max_bins": 32, "early_stopping": False}
    trees = fitted(HistGradientBoostingRegressor(**settings, random_state=0), features[~test], residuals[~test])
    gains = residuals[test] ** 2 - (residuals[test] - predicted(trees, features[test])) ** 2
    return bool(gains.mean() > 0)


def _held_out(model: Any, features: Floats, target: Any, fold: Ints, method: str = "predict") -> Floats:
    predictions = np.empty(len(fold))
    for held_out in range(_FOLDS):
        test = fold == held_out
        predictions[test] = predicted(fitted(model, features[~test], target[~test]), features[test], method)
    return predictions
