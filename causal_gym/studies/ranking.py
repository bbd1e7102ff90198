"""Cross-fitted comparison of designs on common rows."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from causal_gym._common import Floats, Ints
from causal_gym.estimators.choice import adjustment_estimator
from causal_gym.estimators.learners import Learners
from causal_gym.estimators.nuisances import FrontDoor, Rows, Scores, cross_fit
from causal_gym.estimators.pairs import paired_differences
from causal_gym.graphs.designs import Design
from causal_gym.tables.pilot import Variable

_MANY_ROWS = 20_000  # from here on, two folds train as well as five
_EXTREME, _EXTREME_SHARE = 0.05, 0.05
_DISAGREEMENT_LEVEL = 0.01


@dataclass(frozen=True)
class Pilot:
    """The complete rows of a pilot study."""

    treatment: Ints
    outcome: Floats
    variables: Mapping[str, Variable]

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

    def scores(self, design: Design, learner: str | Learners, seed: int) -> Scores:
        folds = 2 if len(self.outcome) >= _MANY_ROWS else 5
        rows = self.rows(design)
        if design.kind == "front-door":
            return cross_fit(functools.partial(FrontDoor, levels=self.width(design)), rows, folds, seed)
        return cross_fit(adjustment_estimator(learner, rows), rows, folds, seed)


def rank_designs(
    pilot: Pilot,
    designs: Sequence[Design],
    costs: Sequence[float],
    learner: str | Learners,
    level: float,
    target_se: float,
    seed: int,
) -> tuple[pd.DataFrame, list[str]]:
    """The designs' table, best first, and warnings about it."""
    count = len(pilot.outcome)
    psi, terms = np.empty((2, len(designs), count))
    poor_overlap, picked = [], []
    for position, design in enumerate(designs):
        scores = pilot.scores(design, learner, seed)
        picked.append(scores.learner)
        psi[position], squares = scores.psi, (scores.psi - scores.psi.mean()) ** 2
        # The correction is a first-order one. When it is this large the propensities are too wild for it.
        unstable = abs(scores.correction.mean()) > 0.5 * squares.mean()
        terms[position] = squares if unstable else squares + scores.correction
        # Odds against those of the whole sample: a rare treatment is not in itself poor overlap.
        share = pilot.treatment.mean()
        treated, control = scores.propensity / share, (1 - scores.propensity) / (1 - share)
        extreme = np.minimum(treated, control) < _EXTREME * (treated + control)
        dominant = squares.max() > max(0.1, 50 / count) * squares.sum()
        poor_overlap.append(bool(extreme.mean() > _EXTREME_SHARE or unstable or dominant))

    z, prices = ndtri((1 + level) / 2), np.array(costs)
    table = pd.DataFrame(
        {"kind": [d.kind for d in designs], "covariates": [d.covariates for d in designs], "cost": costs}
    )
    for name, values, scale in (("effect", psi, 1.0), ("variance", terms, 1.0), ("cost_variance", terms, prices)):
        mean, width = scale * values.mean(axis=1), scale * z * values.std(axis=1) / math.sqrt(count)
        table[name], table[f"{name}_low"], table[f"{name}_high"] = mean, mean - width, mean + width
    table[["variance_low", "cost_variance_low"]] = table[["variance_low", "cost_variance_low"]].clip(lower=0)

    terms *= prices[:, None]
    gaps, errors = _gaps_and_errors(terms)
    table["ruled_out"] = (gaps > ndtri(1 - (1 - level) / max(len(designs) - 1, 1)) * errors).any(axis=1)
    table["rows_needed"] = [math.ceil(variance / target_se**2) for variance in table["variance"]]
    table["cost_needed"] = table["rows_needed"] * prices
    table["poor_overlap"], table["learner"] = poor_overlap, picked
    warnings = _overlap_warning(designs, poor_overlap) + _disagreement_warning(designs, psi)
    return table.sort_values("cost_variance", kind="stable", ignore_index=True), warnings


def _gaps_and_errors(values: Floats) -> tuple[Floats, Floats]:
    """The difference between each two designs' means, and its standard error on common rows."""
    gaps, spreads = paired_differences(values.mean(axis=1), np.atleast_2d(np.cov(values)))
    return gaps, spreads / math.sqrt(values.shape[1])


def _overlap_warning(designs: Sequence[Design], flags: Sequence[bool]) -> list[str]:
    flagged = [design for design, flag in zip(designs, flags) if flag]
    if not flagged:
        return []
    return [
        f"poor overlap in {len(flagged)} of {len(designs)} designs, such as '{flagged[0]}': some rows are almost sure "
        "of their treatment, or one row dominates the variance. Those variances and their intervals are unreliable"
    ]


def _disagreement_warning(designs: Sequence[Design], psi: Floats) -> list[str]:
    """Valid designs estimate one effect, so a clear difference points to a wrong graph or wrong learners."""
    gaps, errors = _gaps_and_errors(psi)
    own = psi.std(axis=1) / math.sqrt(psi.shape[1])
    # Near-identical designs differ by a tiny, very precise amount that does not matter.
    errors = np.maximum(errors, 0.5 * np.minimum.outer(own, own)) + 1e-12 * (1 + np.abs(psi).max())
    high, low = np.unravel_index((gaps / errors).argmax(), gaps.shape)
    if (
        gaps[high, low]
        <= ndtri(1 - _DISAGREEMENT_LEVEL / max(len(designs) * (len(designs) - 1), 2)) * errors[high, low]
    ):
        return []
    return [
        f"the designs disagree about the effect: '{designs[high]}' gives {psi[high].mean():.4g}, and "
        f"'{designs[low]}' gives {psi[low].mean():.4g}. Check the graph, or try a more flexible learner. "
        "The ranking assumes that every design is valid, and a biased one can come first"
    ]
