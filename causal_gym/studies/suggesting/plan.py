"""A guess of the rows that would settle a search among means with errors of their own."""

import math
from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats
from causal_gym.inference.contests.base import threshold
from causal_gym.studies.suggesting.analysis import Analysis


class Precision(NamedTuple):
    """By arm, the variance of one row and how many rows of its own its estimate is worth. Then what a verdict needs."""

    variances: Floats
    worth: Floats
    least_worth: Floats
    least_rows: float


def rows_to_settle(analysis: Analysis, precision: Precision, best: int, epsilon: float) -> Floats | None:
    """By arm, or None if no number would do."""
    estimates, candidates, rows = analysis.estimates, analysis.candidates, analysis.trial.rows
    variances, worth, least_worth, least_rows = precision
    means = np.where(estimates.identified, estimates.means, np.nan)
    arms = candidates.experiments(analysis.trusts_graph)
    # An arm that the graph makes equal to the leader needs no rows.
    is_twin = np.isclose(means[arms], means[best], 0, 1e-6) & np.isclose(worth[arms], worth[best], 1e-4)
    is_twin &= candidates.trials[arms] != candidates.trials[best]
    arms = [best, *arms[~is_twin & (arms != best)]]
    costs, delta = candidates.problem.arm_costs[arms], analysis.request.delta
    added = _cheapest_plan(means[arms], variances[arms], worth[arms], costs, epsilon, delta, rows)
    if not np.isfinite(added).all():
        return None
    added = np.maximum(added, (least_worth - worth)[arms])
    plan = np.zeros(len(means))
    plan[arms] = added + max(least_rows - rows - added.sum(), 0) / len(added)
    return plan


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
