"""Cross-fitted comparison of designs on common rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from causal_gym._common import Floats
from causal_gym.estimators.learners import Learners
from causal_gym.estimators.nuisances import Scores
from causal_gym.estimators.pairs import paired_differences
from causal_gym.graphs.designs import Design
from causal_gym.studies.selecting.pilot import Pilot

_EXTREME, _EXTREME_SHARE = 0.05, 0.05
_HEAVY = 3  # times the usual weight of its group. A lighter row that dominates the variance does so by its outcome
_DISAGREEMENT_LEVEL = 0.01
_MORE_SPLITS, _MOST_RESPLIT = 6, 8  # of the rows into folds; the designs that get them


class _Judged(NamedTuple):
    """By independent unit: `psi` has the effect as its mean, and `terms` the variance of a row."""

    psi: Floats
    terms: Floats
    poor_overlap: bool
    outlier: tuple[float, int] | None  # its share of the variance, and the row
    learner: str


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
    count = len(pilot.by_unit(pilot.outcome))
    psi, terms = np.empty((2, len(designs), count))
    estimators, findings = [pilot.estimator(design, learner) for design in designs], []
    for position, (design, estimator) in enumerate(zip(designs, estimators)):
        psi[position], terms[position], *found = _judged(pilot, pilot.scores(design, estimator, seed))
        findings.append(found)
    poor_overlap, outliers, picked = zip(*findings)

    def quantile(chance: float) -> float:
        return float(ndtri(chance) if pilot.clusters is None else stdtrit(count - 1, chance))

    def interval(values: Floats) -> Floats:
        width = quantile((1 + level) / 2) * values.std(axis=-1, ddof=pilot.clusters is not None) / math.sqrt(count)
        return np.array([values.mean(axis=-1) + side * width for side in (0, -1, 1)])

    prices = np.array(costs)
    table = pd.DataFrame(
        {"kind": [d.kind for d in designs], "covariates": [d.covariates for d in designs], "cost": costs}
    )
    variances = interval(terms).clip(min=0)
    for name, ends in (("effect", interval(psi)), ("variance", variances), ("cost_variance", prices * variances)):
        table[name], table[f"{name}_low"], table[f"{name}_high"] = ends

    terms *= prices[:, None]
    gaps, errors = _gaps_and_errors(terms)
    table["ruled_out"] = (gaps > quantile(1 - (1 - level) / max(len(designs) - 1, 1)) * errors).any(axis=1)
    table["rows_needed"] = [math.ceil(variance / target_se**2) for variance in table["variance"]]
    table["cost_needed"] = table["rows_needed"] * prices
    table["poor_overlap"], table["learner"] = poor_overlap, picked

    # Under poor overlap the variance also turns on how the rows fall into folds, which its interval does not show.
    least, most = _positive_low(*variances), variances[2].copy()
    for position in [p for p in np.argsort(table["cost_variance"].to_numpy()) if poor_overlap[p]][:_MOST_RESPLIT]:
        for split in range(seed + 1, seed + 1 + _MORE_SPLITS):
            ends = interval(_judged(pilot, pilot.scores(designs[position], estimators[position], split)).terms)
            least[position], most[position] = min(least[position], _positive_low(*ends)), max(most[position], ends[2])
    for name, ends in (("rows_needed_low", least), ("rows_needed_high", most)):
        table[name] = [max(math.ceil(variance / target_se**2), 1) for variance in ends]
    table["outlier"] = [outlier is not None for outlier in outliers]
    warnings = _overlap_warning(designs, poor_overlap) + _outlier_warning(pilot, outliers)
    warnings += _disagreement_warning(designs, psi)
    return table.sort_values("cost_variance", kind="stable", ignore_index=True), warnings


def _positive_low(mean: Floats, low: Floats, high: Floats) -> Floats:
    """The lower end on a log scale, which a wide interval does not push to 0."""
    return mean * np.exp((mean - high) / np.maximum(mean, 1e-300))


def _judged(pilot: Pilot, scores: Scores) -> _Judged:
    effect, share = scores.psi.mean(), pilot.treatment.mean()
    sums, squares = pilot.by_unit(scores.psi - effect), (scores.psi - effect) ** 2
    units_per_row = len(sums) / len(squares)
    # The correction is a first-order one. When it is this large the propensities are too wild for it.
    unstable = abs(scores.correction.mean()) > 0.5 * squares.mean()
    is_corrected = not unstable and pilot.clusters is None  # it is derived for independent rows
    terms = units_per_row * sums**2 + is_corrected * pilot.by_unit(scores.correction)

    # Odds against those of the whole sample: a rare treatment is not in itself poor overlap.
    treated, control = scores.propensity / share, (1 - scores.propensity) / (1 - share)
    if pilot.estimand == "att":  # only the treated need their like among the controls
        is_extreme = (control < _EXTREME * (treated + control)) & (scores.propensity > 1 - _EXTREME)
        is_extreme = is_extreme[pilot.treatment == 1]
    else:
        is_extreme = np.minimum(treated, control) < _EXTREME * (treated + control)
    row = int(squares.argmax())
    dominates = squares[row] > max(0.1, 50 / len(squares)) * squares.sum()
    target = 1 if pilot.estimand == "ate" else treated[row]  # a row's weight is this over its own group's odds
    is_outlier = dominates and target < _HEAVY * (treated if pilot.treatment[row] else control)[row]
    poor_overlap = bool(is_extreme.mean() > _EXTREME_SHARE or unstable or (dominates and not is_outlier))
    outlier = (float(squares[row] / squares.sum()), row) if is_outlier else None
    return _Judged(effect + units_per_row * sums, terms, poor_overlap, outlier, scores.learner)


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
        "of their treatment. Those variances and their intervals are unreliable"
    ]


def _outlier_warning(pilot: Pilot, outliers: Sequence[tuple[float, int] | None]) -> list[str]:
    if not any(outliers):
        return []
    share, row = max(filter(None, outliers))
    return [
        f"row {pilot.labels[row]} is an outlier: its outcome of {pilot.outcome[row]:,.6g} makes up to {share:.0%} of "
        "a design's variance, which is then uncertain. Check it for a typing error"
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
