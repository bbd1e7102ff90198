"""Under the goal `find`: whether to stop and on what grounds, and otherwise how long it may take."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from causal_gym.inference.least_squares import WithinCells
from causal_gym.inference.spreads import LEAST_ROWS, Sample
from causal_gym.models.discrete.problem import arm_label
from causal_gym.studies.suggesting.analysis import Analysis, Basis
from causal_gym.studies.suggesting.oddities import looks_averaged
from causal_gym.studies.suggesting.runs import runs_of
from causal_gym.tables.rows import Trial

_SHARE_OF_SPREAD = 0.05
_USUAL, _SHARE_OF_RATE = 0.75, 0.04  # an outcome is rare if more than the first share of the rows have one value


class Verdict(NamedTuple):
    next: list[int]
    best: int | None
    fields: dict[str, Any]  # of the answer
    warnings: list[str]
    notes: list[str]


def judge(analysis: Analysis, best: int | None) -> Verdict:
    """`best` is the best so far, which gives way to an arm that has won."""
    trial, request = analysis.trial, analysis.request
    tolerance, objections = _tolerance(analysis), list(_objections(trial))
    chosen, winner = analysis.find(tolerance)
    epsilon = tolerance * abs(analysis.units.factor) if request.epsilon is None else request.epsilon
    fields: dict[str, Any] = {"epsilon": epsilon, "delta": request.delta}
    notes = []
    if request.epsilon is None and trial.rows:
        notes.append(f"epsilon is {default_epsilon(trial)[1]}. Give --epsilon for the loss you accept")
    if analysis.fit == "regression" and not request.repeats:
        notes.append(f"a verdict to stop needs {LEAST_ROWS} trials of the leader, which --no-repeats never advises")
    if objections:
        return Verdict(chosen, best, fields, objections, notes)
    if winner is not None and analysis.estimates.identified[winner]:
        basis = analysis.basis(tolerance)
        fields |= {"stop": True, "rows_to_go": 0, "cost_to_go": 0.0, "rests_on": basis.rests_on}
        grounds = [_grounds(analysis, basis)] if basis.rests_on else []
        is_bold = _may_miss_a_needle(analysis, basis)
        return Verdict(chosen, winner, fields, grounds if is_bold else [], notes if is_bold else notes + grounds)
    if best is not None and analysis.units.spread and (plan := analysis.rows_to_go(best, tolerance)) is not None:
        amounts = plan.sum(), plan @ analysis.candidates.problem.arm_costs
        more, cost = (float(f"{math.ceil(max(amount - 1e-6, 1)):.2g}") for amount in amounts)
        fields |= {"rows_to_go": int(more), "cost_to_go": cost}
    return Verdict(chosen, best, fields, [], notes)


def default_epsilon(trial: Trial) -> tuple[float, str]:
    """And how it was found. A discrete reward gets a row at each end, so that it is not 0."""
    ends = [min(trial.pay.values), max(trial.pay.values)] if trial.pay else []
    rewards = np.concatenate([*trial.outcomes.values(), ends])
    sample = Sample(rewards)
    epsilon, words = _SHARE_OF_SPREAD * sample.scale, "a twentieth of the reward's standard deviation"
    if trial.covariates and trial.pay is None and sample.scale:
        runs = runs_of(trial, (trial.results.paid - sample.centre) / sample.scale)
        fit = WithinCells.overall(runs)
        if 0 < fit.scatters[0] < fit.freedom:
            epsilon, words = epsilon * math.sqrt(fit.scatters[0] / fit.freedom), f"{words}, less the covariates' part"
    # The spread of a rare outcome is many times its rate, so a twentieth of it would hide differences that matter.
    if sample.scale and sample.unusual.mean() < 1 - _USUAL:
        usual = rewards[~sample.unusual][0]
        if (of_rate := _SHARE_OF_RATE * float(np.abs(rewards - usual).mean())) < epsilon:
            return of_rate, f"{_SHARE_OF_RATE:.0%} of the reward's mean distance from its usual value of {usual:g}"
    return epsilon, words


def _objections(trial: Trial) -> Iterable[str]:
    """Why no verdict to stop could be trusted."""
    if trial.has_slips:
        yield "it will not say stop while a label looks misspelt, since that may be a candidate"
    is_declared = trial.pay is not None and trial.pay.declared
    if trial.rows and not is_declared and not np.ptp(trial.results.paid):
        cure = f". If you know them, declare them in the graph, as in '{trial.reward}: 0, 1'" if trial.pay else ""
        yield f"it will not say stop while {trial.reward} has never varied, since it may take any other value{cure}"
    elif looks_averaged(trial):
        yield f"it will not say stop while the counted rows look like means of {trial.reward}"


def _tolerance(analysis: Analysis) -> float:
    """Epsilon in the analysis's units."""
    trial, epsilon = analysis.trial, analysis.request.epsilon
    # A log that has shown only 0 and 1, or nothing, may yet show the larger numbers that such an epsilon is meant for.
    is_unmeasured = trial.pay is not None and trial.reward in trial.assumed and (epsilon or 0) >= 1
    if epsilon is None or is_unmeasured:
        epsilon = default_epsilon(trial)[0]
    return epsilon / abs(analysis.units.factor)


def _untried(analysis: Analysis) -> float:
    candidates = analysis.candidates
    tried = int(np.count_nonzero(candidates.trials[: candidates.offered]))
    return candidates.size - tried - candidates.left_out if candidates.size else candidates.offered - tried


def _may_miss_a_needle(analysis: Analysis, basis: Basis) -> bool:
    is_thin = (analysis.candidates.trials[: analysis.candidates.offered] < LEAST_ROWS).any()
    return "regression" in basis.rests_on and bool(is_thin or _untried(analysis) > 0)


def _grounds(analysis: Analysis, basis: Basis) -> str:
    arms, untried = analysis.candidates.problem.arms, _untried(analysis)
    said = "none has any" if basis.own_leader is None else f"{arm_label(arms[basis.own_leader])} leads"
    if untried > 0 and basis.own_leader is not None:
        count = "most values in the ranges" if analysis.trial.ranges else f"{untried:,.0f} of them"
        said += f", but {count} {'has' if untried == 1 else 'have'} no trials"
    risk = ". A combination that is far better than its factors suggest could be missed"
    return (
        f"the verdict rests on the {' and the '.join(basis.rests_on)}. By the candidates' own trials alone it would be "
        f"to go on: {said}{risk if _may_miss_a_needle(analysis, basis) else ''}"
    )
