"""SCM-AAM's upper bound on regret: Theorem 2 of Wei et al. (2023)."""

import math
from typing import Any

import numpy as np
from scipy import optimize

from causal_gym._common import real_number
from causal_gym.bounds.truth import truth_of
from causal_gym.errors import SolverError
from causal_gym.inference.likelihood.cellwise import CellwiseSolver

_LOG_RANGE = 30


def scm_aam_bound(env: Any, *, gamma: float = 0.1, epsilon: float | None = None, solver: str = "auto") -> float:
    """Theorem 2's constant as kappa goes to 0, for SCM-AAM with these settings. Infinite at epsilon = 1 / arms.

    Raises `ModelError` if the best arm is not unique, and `LimitError` for a large model.
    """
    truth = truth_of(env)
    arms, best_mean = len(truth.gaps), env.unwrapped.arm_means.max()
    gamma = real_number("gamma", gamma, 0)
    epsilon = 1 / (4 * arms) if epsilon is None else real_number("epsilon", epsilon, 0, 1 / arms)
    if epsilon == 1 / arms:
        return math.inf
    indexer = CellwiseSolver(truth.likelihood, solver)

    def lead(log_pulls: float, arm: int) -> float:
        """How far the arm's index is above the best mean, after that many pulls with exact frequencies."""
        chosen = np.arange(arms) == arm
        indexer.refit(math.exp(log_pulls) * np.where(chosen, 1, epsilon / 2) @ truth.visits)
        indexer.bracket(1.0)
        return float(indexer.refine(chosen)[1][arm] - best_mean)

    def zeta(arm: int) -> float:
        if truth.paying[arm][1].sum() <= best_mean:
            return 0.0
        step = 1 if lead(0, arm) > 0 else -1
        for far in range(step, step * _LOG_RANGE, step):
            if lead(far, arm) * step <= 0:
                return math.exp(optimize.brentq(lead, far - step, far, args=(arm,), xtol=1e-6))
        raise SolverError(f"arm {arm}'s index does not meet the best mean for any number of pulls")

    forced = epsilon * arms / (1 - epsilon * arms)
    return float((1 + gamma) * sum(zeta(arm) * (gap + forced) for arm, gap in enumerate(truth.gaps) if gap > 0))
