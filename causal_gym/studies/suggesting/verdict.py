"""Under the goal `find`: whether to stop, and otherwise how long it may take."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Floats
from causal_gym.inference.contests.base import threshold
from causal_gym.inference.spreads import Sample
from causal_gym.studies.suggesting.analysis import Analysis
from causal_gym.studies.suggesting.candidates import Candidates
from causal_gym.studies.suggesting.request import Request
from causal_gym.tables.trials import Trial

EPSILON_SHARE = 0.05  # of the reward's standard deviation


class Verdict(NamedTuple):
    next: list[int]
    best: int | None
    fields: dict[str, Any]  # of the answer
    objections: list[str]


def judge(trial: Trial, request: Request, candidates: Candidates, analysis: Analysis, best: int | None) -> Verdict:
    """`best` is the best so far, which gives way to an arm that has won."""
    tolerance, objections = _tolerance(request.epsilon, analysis, trial), list(_objections(trial))
    chosen, winner = analysis.find(tolerance, request.delta, request.batch, request.seed)
    if not trial.rows and not request.prices:  # the first rows may yet show that the reward is numeric
        chosen = np.resize(np.random.default_rng(request.seed).permutation(candidates.offered), request.batch).tolist()
    epsilon = tolerance * abs(analysis.scaled.factor) if request.epsilon is None else request.epsilon
    fields: dict[str, Any] = {"epsilon": epsilon, "delta": request.delta}
    if objections:
        return Verdict(chosen, best, fields, objections)
    if winner is not None and analysis.estimates.identified[winner]:
        return Verdict(chosen, winner, fields | {"stop": True, "rows_to_go": 0, "cost_to_go": 0.0}, [])
    if best is not None and analysis.scaled.spread:
        fields |= _still_to_go(request, candidates, analysis, best, tolerance, trial.rows)
    return Verdict(chosen, best, fields, [])


def _objections(trial: Trial) -> Iterable[str]:
    """Why no verdict to stop could be trusted."""
    if trial.has_slips:
        yield "it will not say stop while a label looks misspelt, since that may be a candidate"
    is_declared = trial.pay is not None and trial.pay.declared
    if trial.rows and not is_declared and not np.ptp(np.concatenate(list(trial.outcomes.values()))):
        cure = f". If you know them, declare them in the graph, as in '{trial.reward}: 0, 1'" if trial.pay else ""
        yield f"it will not say stop while {trial.reward} has never varied, since it may take any other value{cure}"


def default_epsilon(trial: Trial) -> float:
    """A discrete reward gets a row at each end, so that it is not 0."""
    ends = [min(trial.pay.values), max(trial.pay.values)] if trial.pay else []
    return EPSILON_SHARE * Sample(np.concatenate([*trial.outcomes.values(), ends])).scale


def _tolerance(epsilon: float | None, analysis: Analysis, trial: Trial) -> float:
    """Epsilon in the analysis's units."""
    # A log that has shown only 0 and 1, or nothing, may yet show the larger numbers that such an epsilon is meant for.
    is_unmeasured = trial.pay is not None and trial.reward in trial.assumed and (epsilon or 0) >= 1
    if epsilon is None or is_unmeasured:
        epsilon = default_epsilon(trial)
    return epsilon / abs(analysis.scaled.factor)


def _still_to_go(
    request: Request,
    candidates: Candidates,
    analysis: Analysis,
    best: int,
    epsilon: float,
    rows: int,
) -> dict[str, Any]:
    estimates, (variances, worth, least_worth, least_rows) = analysis.estimates, analysis.precision()
    means = np.where(estimates.identified, estimates.means, np.nan)
    arms = candidates.experiments(analysis.trusts_graph)
    # An arm that the graph makes equal to the leader needs no rows.
    is_twin = np.isclose(means[arms], means[best], 0, 1e-6) & np.isclose(worth[arms], worth[best], 1e-4)
    is_twin &= candidates.trials[arms] != candidates.trials[best]
    arms = [best, *arms[~is_twin & (arms != best)]]
    costs = candidates.problem.arm_costs[arms]
    plan = _cheapest_plan(means[arms], variances[arms], worth[arms], costs, epsilon, request.delta, rows)
    if not np.isfinite(plan).all():
        return {}
    plan = np.maximum(plan, (least_worth - worth)[arms])
    plan += max(least_rows - rows - plan.sum(), 0) / len(plan)
    more, cost = (float(f"{math.ceil(max(amount - 1e-6, 1)):.2g}") for amount in (plan.sum(), plan @ costs))
    return {"rows_to_go": int(more), "cost_to_go": cost}


def _cheapest_plan(
    means: Floats, variances: Floats, worth: Floats, costs: Floats, epsilon: float, delta: float, rows: int
) -> Floats:
    """By arm, the rows of the cheapest plan that would settle it, if the estimates stayed as they are.

    The plan counts on no more sharing. The first arm is the leader, and an arm with no estimate ties the average one.
    """
    means = np.where(np.isnan(means), np.nanmean(means), means)
    margins = np.maximum(means[0] - means[1:], 0) + epsilon
    if not margins.min(initial=math.inf) > 0:
        return np.full(len(means), math.inf)
    added = np.zeros(len(means))
    for _ in range(2):  # the threshold rises a little with the rows
        allowed = margins**2 / (2 * threshold(rows + added.sum(), delta))  # each difference's variance
        least = max(worth[0], 1.01 * variances[0] / allowed.min(initial=math.inf), 1)
        leader = least * np.geomspace(1, 100, 200)[:, None]
        plans = np.hstack([leader, variances[1:] / (allowed - variances[0] / leader)])
        plans = np.maximum(plans - worth, 0)
        added = plans[(plans @ costs).argmin()]
    return added
