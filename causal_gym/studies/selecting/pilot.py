"""The rows that every design is judged on, and how one design is fitted to them."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from causal_gym._common import Floats, Ints
from causal_gym.estimators.choice import adjustment_estimator
from causal_gym.estimators.learners import Learners
from causal_gym.estimators.nuisances import (
    Estimator,
    FrontDoor,
    OnTreated,
    Rows,
    Scores,
    balanced_folds,
    cluster_folds,
    cross_fit,
)
from causal_gym.estimators.scores import centred_on_treated
from causal_gym.graphs.designs import Design
from causal_gym.tables.pilot import Variable

_MANY_ROWS = 20_000  # from here on, two folds train as well as five


@dataclass(frozen=True)
class Pilot:
    """The complete rows of a pilot study. `clusters` are numbered from 0, and `labels` name the rows."""

    treatment: Ints
    outcome: Floats
    variables: Mapping[str, Variable]
    labels: pd.Index
    estimand: str = "ate"
    clusters: Ints | None = None

    def rows(self, design: Design) -> Rows:
        variables = [self.variables[name] for name in design.covariates]
        if design.kind == "front-door":
            joint = np.unique(np.column_stack([variable.values for variable in variables]), axis=0, return_inverse=True)
            return Rows(joint[1].reshape(-1, 1).astype(float), self.treatment, self.outcome)
        columns = [
            v.values[:, None] == np.arange(1, len(v.categories)) if v.categories else v.values for v in variables
        ]
        return Rows(np.column_stack([np.zeros((len(self.outcome), 0)), *columns]), self.treatment, self.outcome)

    def width(self, design: Design) -> int:
        """How many numbers the design fits in each treatment group."""
        if design.kind == "front-door":
            return int(self.rows(design).covariates.max()) + 1
        return 1 + sum(max(len(self.variables[name].categories) - 1, 1) for name in design.covariates)

    def estimator(self, design: Design, learner: str | Learners) -> Estimator:
        if design.kind == "front-door":
            return functools.partial(FrontDoor, levels=self.width(design))
        estimator = adjustment_estimator(learner, self.rows(design))
        if self.estimand == "att":
            return functools.partial(OnTreated, estimator=estimator, share=float(self.treatment.mean()))
        return estimator

    def folds(self, seed: int) -> Ints:
        count = 2 if len(self.outcome) >= _MANY_ROWS else 5
        if self.clusters is None:
            return balanced_folds(self.treatment, count, seed)
        return cluster_folds(self.treatment, self.clusters, count, seed)

    def scores(self, design: Design, estimator: Estimator, seed: int) -> Scores:
        scores = cross_fit(estimator, self.rows(design), self.folds(seed))
        return scores._replace(psi=centred_on_treated(scores.psi, self.treatment)) if self.estimand == "att" else scores

    def by_unit(self, values: Floats) -> Floats:
        """Sums over the independent units, which are the rows or the clusters."""
        return values if self.clusters is None else np.bincount(self.clusters, values).astype(float)
