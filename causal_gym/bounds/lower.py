"""Lower bounds on regret: Theorem 1 of Wei et al. (2023), and Lai and Robbins (1985)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize

from causal_gym.bounds.confusion import Confusion
from causal_gym.bounds.truth import problem_and_gaps, truth_of
from causal_gym.errors import SolverError

_ACCURACY = 1e-3
_MAX_ROUNDS = 200
_STARTS = 3


@dataclass(frozen=True)
class LowerBound:
    """No uniformly good agent's regret grows more slowly than `constant * ln T`.

    `allocation[arm] * ln T` pulls of each other arm reach it; the best arm's entry is 0.
    """

    constant: float
    allocation: tuple[float, ...]


def lai_robbins(env: Any) -> float:
    """The constant for agents that see only rewards: each worse arm's gap over its divergence, summed.

    With more than two reward values, the divergence is that to the nearest distribution on the same values
    with the best mean (Burnetas and Katehakis, 1996).
    """
    problem, gaps = problem_and_gaps(env)
    best, values = env.unwrapped.arm_means.max(), np.array(problem.reward_values)
    if best >= values.max() - 1e-12:
        return 0.0
    laws = env.unwrapped.model.distributions(problem.arms, (problem.reward,))[gaps > 0]
    # The dual of that divergence is concave in one multiplier (Honda and Takemura, 2010): bisect its slope.
    excess = (values - best) / (values.max() - best)
    low, high = np.zeros((len(laws), 1)), np.full((len(laws), 1), 1 - 1e-14)
    for _ in range(55):
        middle = (low + high) / 2
        rising = (laws * excess / (1 - middle * excess)).sum(axis=1, keepdims=True) < 0
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    return float(np.sum(gaps[gaps > 0] / (laws * np.log1p(-low * excess)).sum(axis=1)))


def lower_bound(env: Any, *, seconds: float = math.inf) -> LowerBound:
    """Theorem 1's constant for an environment's model, by cutting planes.

    The search for confusing models is not convex, so this is a numerical estimate; a missed model would
    make it too small. Raises `ModelError` if the best arm is not unique, and `LimitError` for a large model
    or a search that outlasts `seconds`.
    """
    truth = truth_of(env)
    confusion = Confusion(truth, float(env.unwrapped.arm_means.max()), seconds)
    worse = truth.gaps > 0
    allocation = np.zeros(len(worse))
    cuts = confusion.divergences(worse.astype(float), _STARTS)
    if not cuts:
        return LowerBound(0.0, tuple(allocation.tolist()))
    for _ in range(_MAX_ROUNDS):
        # Scaled to costs, since tiny gaps go with tiny divergences.
        per_cost = np.array(cuts)[:, worse] / truth.gaps[worse]
        plan = optimize.linprog(np.ones(worse.sum()), A_ub=-per_cost, b_ub=-np.ones(len(cuts)))
        if not plan.success:
            raise SolverError(f"the lower bound's linear program failed: {plan.message}")
        allocation[worse] = plan.x / truth.gaps[worse]
        # Without a little of every arm, a confusing model can be infinitely far on the unused ones.
        padded = allocation + worse * 1e-5 * plan.fun
        for starts in (0, _STARTS):
            if new := [cut for cut in confusion.divergences(padded, starts) if cut @ allocation < 1 - _ACCURACY]:
                break
        else:
            return LowerBound(float(plan.fun), tuple(allocation.tolist()))
        cuts += new
    raise SolverError(f"the lower bound did not settle in {_MAX_ROUNDS} rounds of cuts")
