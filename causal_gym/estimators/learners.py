"""The scikit-learn models behind adjustment designs."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from causal_gym._common import Floats, real_number
from causal_gym.errors import UsageError, unknown

NAMES = ("linear", "products", "spline", "boosting")


@dataclass(frozen=True)
class Learners:
    """Unfitted scikit-learn models, which are cloned for each fit and given standardised covariates.

    Attributes:
        outcome: a regressor, fitted to the treated and the controls separately.
        propensity: a classifier with `predict_proba`.
        clip: propensities are kept between this and 1 minus this. Where it binds, it changes the variance.
            By default each group's least chance is its share times 3 / sqrt(rows), which fades as rows grow.
        variance: a regressor for squared residuals. None takes the noise as constant within each group.
    """

    outcome: Any
    propensity: Any
    clip: float | None = None
    variance: Any = None

    def __post_init__(self) -> None:
        if self.clip is not None:
            real_number("clip", self.clip, 0, 0.5, strict=True)
        if not (hasattr(self.outcome, "predict") and hasattr(self.propensity, "predict_proba")):
            raise UsageError("the outcome model needs `predict`, and the propensity model `predict_proba`")


def resolve_learners(learner: str | Learners) -> Learners:
    """`"linear"` is fast; `"products"` adds interactions with categories; `"spline"` curves; `"boosting"` anything."""
    if isinstance(learner, Learners):
        return learner
    if learner == "linear":
        return Learners(LinearRegression(), BentLogistic())
    if learner == "products":
        return Learners(make_pipeline(Products(), Ridge(alpha=0.1)), make_pipeline(Products(), BentLogistic()))
    if learner == "spline":
        smooth = make_pipeline(Splines(), Ridge(alpha=0.3))
        noise = make_pipeline(Splines(), Ridge(alpha=30))
        return Learners(smooth, make_pipeline(Splines(), BentLogistic()), variance=noise)
    if learner == "boosting":
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        gentle = {"max_depth": 3, "min_samples_leaf": 40, "max_iter": 200, "random_state": 0}
        noise = HistGradientBoostingRegressor(**gentle | {"max_iter": 20})
        propensity = HistGradientBoostingClassifier(**gentle | {"max_iter": 50, "max_depth": 2})
        return Learners(HistGradientBoostingRegressor(**gentle), propensity, variance=noise)
    raise UsageError(unknown("learner", learner, NAMES))


class BentLogistic(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Logistic regression whose link may bend in the tails.

    A variance is dominated by the most extreme propensities, which is where a plain logistic link is least
    to be trusted. A second regression on a hinge of the first one's log-odds recalibrates them.
    """

    def fit(self, features: Floats, labels: Any) -> BentLogistic:
        self.index_ = LogisticRegression(solver="newton-cholesky").fit(features, labels)
        self.centre_ = float(features.mean(axis=0) @ self.index_.coef_[0])
        self.link_ = LogisticRegression(solver="newton-cholesky").fit(self._hinges(features), labels)
        self.classes_ = self.link_.classes_
        return self

    def predict_proba(self, features: Floats) -> Floats:
        treated = expit(self._hinges(features) @ self.link_.coef_[0] + self.link_.intercept_[0])
        return np.column_stack([1 - treated, treated])

    def _hinges(self, features: Floats) -> Floats:
        odds = features @ self.index_.coef_[0] - self.centre_
        # Scaled so that the ridge penalty holds back the bend and not the slope.
        return np.column_stack([10 * odds, odds - np.clip(odds, -1.5, 1.5)])


class Products(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Each covariate, and its product with each two-valued one. Trees need far more rows to find these."""

    def fit(self, features: Floats, labels: Any = None) -> Products:
        self.pairs_ = product_pairs(features)
        return self

    def transform(self, features: Floats) -> Floats:
        return np.column_stack([features, *(features[:, a] * features[:, b] for a, b in self.pairs_)])


def product_pairs(features: Floats) -> list[tuple[int, int]]:
    two_valued = [len(np.unique(column[:1000])) <= 2 for column in features.T]
    return [(a, b) for a, b in itertools.combinations(range(len(two_valued)), 2) if two_valued[a] or two_valued[b]]


class Splines(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Each standardised covariate, and smooth bumps along it that fade where data are scarce."""

    def fit(self, features: Floats, labels: Any = None) -> Splines:
        self.curved_ = [len(np.unique(column[:1000])) > 2 for column in features.T]
        return self

    def transform(self, features: Floats) -> Floats:
        distances = features[:, self.curved_, None] - np.linspace(-2.8, 2.8, 9)
        return np.hstack([features, _cubic_b_spline(distances / 0.7).reshape(len(features), -1)])


def _cubic_b_spline(distance: Floats) -> Floats:
    outer, inner = (np.maximum(reach - np.abs(distance), 0) for reach in (2, 1))
    return np.asarray(outer * outer * outer / 4 - inner * inner * inner)
