"""SCM-AAM: Algorithm 1 of Wei, Elahi, Ghasemi and Kocaoglu (NeurIPS 2023)."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from causal_gym._common import Floats, Log, Outcomes, distinct_rows, real_number
from causal_gym._state import State
from causal_gym.agents.causal.base import CausalAgent
from causal_gym.inference import Inference
from causal_gym.inference.beliefs.by_likelihood import ByLikelihood
from causal_gym.inference.jit import kernel
from causal_gym.inference.likelihood.cellwise import CellwiseSolver, check_outcome_count
from causal_gym.inference.likelihood.factorisation import MAX_TYPES
from causal_gym.inference.likelihood.fitter import Fitter
from causal_gym.models import Problem
from causal_gym.models.discrete.problem import FREE

_SMOOTHING = 0.01  # added to each term's count when the confidence set is empty
_TIE = 1e-6  # closer numbers tie, so that the solvers' rounding never decides


class SCMAAM(CausalAgent):
    """Approximate allocation matching over the canonical structural causal model.

    The confidence set holds the models whose divergence from the arms' empirical distributions is at most
    (1 + gamma) ln t. An arm's index sums, over its outcomes, the reward times the outcome's largest
    probability in the set, and can exceed 1. The set is often empty, a case that the paper leaves open:
    the index is then the arm's mean under a slightly smoothed fit.

    Args:
        gamma: widens the confidence set.
        epsilon: the share of exploration that each arm is owed, at most 1 / arms. Default 1 / (4 arms).
        solver: `"auto"` for the dual solver, backed by IPOPT, or `"ipopt"` for IPOPT alone.
    """

    own_settings = ("epsilon",)
    state_names = ("_explorations", "_decisions", "_empty_decisions")

    def __init__(
        self,
        problem: Problem,
        *,
        seed: int | None = None,
        gamma: float = 0.1,
        epsilon: float | None = None,
        solver: str = "auto",
    ) -> None:
        super().__init__(problem, seed=seed)
        self._refuse_numeric()
        self._refuse_context()
        arms = len(problem.arms)
        self.gamma = real_number("gamma", gamma, 0)
        self.epsilon = 1 / (4 * arms) if epsilon is None else real_number("epsilon", epsilon, 0, 1 / arms)
        self.solver = solver
        check_outcome_count(problem)
        self.beliefs = ByLikelihood(Inference(problem, max_types=MAX_TYPES, canonical=True), _SMOOTHING)
        likelihood = self.inference.likelihood
        self._solver = CellwiseSolver(likelihood, solver)
        self._smoothed = Fitter(likelihood, 1e-8, always_ipopt=solver == "ipopt")
        self._smoothing = _SMOOTHING * (likelihood.uniform > 0)
        # Times seen, by intervention and outcome, and the log-likelihood of the empirical distributions.
        self._seen: dict[tuple[int, ...], int] = {}
        self._interventions = list(map(tuple, likelihood.arm_values.tolist()))
        self._empirical_log_likelihood = self._best_log_likelihood = 0.0
        self._explorations = self._decisions = self._empty_decisions = 0

    @property
    def empty_share(self) -> float:
        """The share of decisions so far, after the first pull of each arm, whose confidence set was empty."""
        return self._empty_decisions / max(self._decisions, 1)

    @property
    def ipopt_solves(self) -> int:
        """How many programs IPOPT has solved for this agent."""
        return self._solver.ipopt_solves + self._smoothed.ipopt_solves

    def least_divergence(self) -> float:
        """The least divergence (eq. 9) of any model. The confidence set is empty if it exceeds the radius."""
        self._best_log_likelihood = self._solver.refit(self.counts)
        return max(self._empirical_log_likelihood - self._best_log_likelihood, 0.0)

    def indices(self, t: float) -> Floats:
        """Every arm's index at round t."""
        _, upper, empty = self._bracket(real_number("t", t, 1))
        return upper if empty else self._solver.refine(np.ones(len(upper), bool))[1]

    def choose(self) -> int:
        if (untried := self.untried_arm()) is not None:
            return untried
        lower, upper, empty = self._bracket(self.rounds + 1)
        self._decisions += 1
        self._empty_decisions += empty

        means = self.reward_sums / self.pulls
        safe_means = np.empty_like(means)
        if not _find_safe_arms(means, lower, upper, safe_means):
            lower, upper = self._solver.refine(upper >= np.sort(lower)[-2] - _TIE)
            _find_safe_arms(means, upper, upper, safe_means)
        if safe_means[safe_means.argmax()] >= 0:
            return self.best_of(safe_means)

        tried = self.pulls + self.pending
        forced = tried.min() <= self.epsilon * self._explorations
        self._explorations += 1
        if forced:
            return self.best_of(-tried)
        contenders = upper >= lower.max() - _TIE
        if not empty and contenders.sum() > 1:
            lower, upper = self._solver.refine(contenders)
        return self.best_of(upper, _TIE)

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        super().learn(arm, values, reward)
        self._tally(self._interventions[arm], values, 1)

    def learn_log(self, log: Log, outcomes: Outcomes) -> None:
        super().learn_log(log, outcomes)
        for targets, values in log.items():
            is_set = [name in targets for name in self.problem.variables]
            first, kinds = distinct_rows(values)
            for outcome, times in zip(values[first], np.bincount(kinds).tolist()):
                self._tally(tuple(np.where(is_set, outcome, FREE).tolist()), outcome.tolist(), times)

    def saved_state(self) -> State:
        """`seen` has a row for each intervention and outcome: the values set, the values seen, and how many times."""
        width = 2 * len(self.problem.variables)
        seen = np.array([(*key, times) for key, times in self._seen.items() if len(key) == width], np.int64)
        return super().saved_state() | {"seen": seen.reshape(-1, width + 1)}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        width = len(self.problem.variables)
        for row in state["seen"].tolist():
            self._tally(tuple(row[:width]), row[width:-1], row[-1])

    def _tally(self, intervention: tuple[int, ...], values: list[int], times: int) -> None:
        for key, sign in (((*intervention, *values), 1), (intervention, -1)):
            before = self._seen.get(key, 0)
            self._seen[key] = after = before + times
            self._empirical_log_likelihood += sign * (after * math.log(after) - before * math.log(before or 1))

    def _bracket(self, t: float) -> tuple[Floats, Floats, bool]:
        """Bounds on the indices, and whether the confidence set is empty."""
        radius = (1 + self.gamma) * math.log(t)
        # New data only lower the best log-likelihood, so the last fit often proves the set empty without a refit.
        may_hold_models = self._empirical_log_likelihood - self._best_log_likelihood < radius
        if may_hold_models and (slack := radius - self.least_divergence()) > 0:
            return *self._solver.bracket(slack), False
        means = self._smoothed.means(self.counts + self._smoothing)
        return means, means, True


@kernel
def _find_safe_arms(means: Floats, lower: Floats, upper: Floats, safe_means: Floats) -> bool:
    """Keep the mean of each arm that beats all other arms' indices, else -1. Returns if the bounds settle it."""
    settled = True
    for arm in range(len(means)):
        surely = possibly = True
        for other in range(len(means)):
            if other != arm:
                surely &= means[arm] > upper[other] + _TIE
                possibly &= means[arm] > lower[other] + _TIE
                if not possibly:
                    break
        safe_means[arm] = means[arm] if surely else -1.0
        settled &= surely == possibly
    return settled
