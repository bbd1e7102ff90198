"""Uncentred influence functions: their mean is the effect, and their variance is the asymptotic variance."""

from typing import Any

import numpy as np

from causal_gym._common import Floats


def aipw_score(treatment: Any, outcome: Any, propensity: Any, mean_control: Any, mean_treated: Any) -> Floats:
    """Augmented inverse propensity weighting, from each row's P(X=1 | S), E[Y | X=0, S] and E[Y | X=1, S]."""
    treated = np.asarray(treatment) == 1
    residual = outcome - np.where(treated, mean_treated, mean_control)
    return np.asarray(mean_treated - mean_control + residual / np.where(treated, propensity, propensity - 1))


def treated_score(treatment: Any, outcome: Any, propensity: Any, mean_control: Any, treated_share: float) -> Floats:
    """For the effect on the treated. Its mean is the effect, but `centred_on_treated` gives its variance."""
    weights = np.where(np.asarray(treatment) == 1, 1, propensity / (propensity - 1))
    return np.asarray(weights * (outcome - mean_control) / treated_share)


def centred_on_treated(scores: Floats, treatment: Any) -> Floats:
    """The same mean, less the noise that only comes from how many rows were treated."""
    return np.asarray(scores + scores.mean() * (1 - treatment / np.mean(treatment)))


def front_door_score(
    treatment: Any, outcome: Any, mediator: Any, treated_share: float, mediator_law: Any, cell_means: Any
) -> Floats:
    """The front-door score for a mediator with values 0, 1, ...

    `mediator_law[x, w]` is P(W=w | X=x), and `cell_means[x, w]` is E[Y | X=x, W=w].
    """
    x, w = np.asarray(treatment, dtype=np.int64), np.asarray(mediator, dtype=np.int64)
    law, means = np.asarray(mediator_law), np.asarray(cell_means)
    shift = law[1] - law[0]
    pooled = treated_share * means[1] + (1 - treated_share) * means[0]
    through_outcome = shift[w] / law[x, w] * (outcome - means[x, w])
    through_mediator = (pooled[w] - (law @ pooled)[x]) / np.where(x == 1, treated_share, treated_share - 1)
    return np.asarray(through_outcome + through_mediator + (means @ shift)[x])
