"""SCM-AAM's index: the sum over an arm's outcomes of the reward times the outcome's largest probability."""

import functools
import math
from typing import NamedTuple

import numpy as np

from causal_gym._common import Bools, Floats, Ints
from causal_gym.errors import LimitError, UsageError, unknown
from causal_gym.inference.likelihood.dual import NODE_OF_ONE, NODES, Curves, Dual, bound_cells
from causal_gym.inference.likelihood.fit import make_candidate
from causal_gym.inference.likelihood.fitter import Fitter
from causal_gym.inference.likelihood.ipopt import IpoptPrograms, Solution
from causal_gym.inference.likelihood.mixture import make_scratch
from causal_gym.inference.likelihood.terms import Likelihood
from causal_gym.models import Problem

MAX_OUTCOMES = 2**18
ACCURACY = 1e-8  # the dual solver certifies each outcome's probability to within this


class Outcomes(NamedTuple):
    """Every arm's outcomes that pay. A cell is a distinct set of terms, and is solved once."""

    cells: Ints
    cell: Ints
    arm: Ints
    reward: Floats


def check_outcome_count(problem: Problem, limit: int = MAX_OUTCOMES) -> None:
    sizes, count = problem.sizes, 0
    for arm in problem.arms:
        count += math.prod(size for name, size in sizes.items() if name not in arm)
        if count > limit:
            raise LimitError(
                f"SCM-AAM solves a program for each arm and joint outcome, and here they pass the limit of "
                f"{limit:,}. SCM-UCB and SCM-TS do not list outcomes, and scm-hedge runs on any graph"
            )


def arm_outcomes(likelihood: Likelihood, arm: int) -> tuple[Ints, Ints]:
    """The joint values that an arm can show, and the terms that each selects."""
    settings = zip(likelihood.arm_values[arm], likelihood.problem.sizes.values())
    axes = [np.arange(size) if value < 0 else np.array([value]) for value, size in settings]
    values = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    return values, likelihood.terms(arm, values)


@functools.lru_cache(maxsize=4)
def outcomes_of(likelihood: Likelihood) -> Outcomes:
    problem = likelihood.problem
    width = max(len(likelihood.factorisation.outcome_factors(targets)) for targets in likelihood.arms_by_targets)
    terms, arms, rewards = [], [], []
    for arm in range(len(problem.arms)):
        values, selected = arm_outcomes(likelihood, arm)
        reward = problem.rewards(values)
        # Sorted, the terms of blocks with response types lead, so neighbouring cells share warm starts.
        selected = np.pad(selected[reward > 0], ((0, 0), (0, width - selected.shape[1])), constant_values=-1)
        terms.append(-np.sort(-selected, axis=1))
        arms.append(np.full(len(selected), arm))
        rewards.append(reward[reward > 0])
    cells, cell = np.unique(np.concatenate(terms), axis=0, return_inverse=True)
    return Outcomes(cells, cell.ravel(), np.concatenate(arms), np.concatenate(rewards))


class CellwiseSolver:
    """Call `refit`, then `bracket` for cheap bounds on every index, then `refine` for the arms that matter.

    `"auto"` uses the dual solver and gives IPOPT what that cannot certify. `"ipopt"` gives it everything.
    """

    def __init__(self, likelihood: Likelihood, solver: str) -> None:
        if solver not in ("auto", "ipopt"):
            raise UsageError(unknown("solver", solver, ("auto", "ipopt")))
        self._likelihood = likelihood
        self._always_ipopt = solver == "ipopt"
        self._outcomes = outcomes_of(likelihood)
        self._fitter = Fitter(likelihood, 1e-9, always_ipopt=self._always_ipopt)
        self._counts = np.zeros(likelihood.term_count)
        self._log_likelihood = self._slack = 0.0
        self._cell_solves = 0
        self._warm_starts: dict[int, Solution] = {}

        blocks, cell_count = likelihood.layout.blocks, len(self._outcomes.cells)
        block = np.repeat(np.arange(len(blocks)), blocks["end_term"] - blocks["first_term"])
        has_curve = np.isin(np.arange(likelihood.term_count), self._outcomes.cells) & ~blocks["is_table"][block]
        points = np.empty((has_curve.sum(), NODES, 3))
        self._curves = Curves(block, np.cumsum(has_curve) - 1, points, np.full(cell_count, NODE_OF_ONE))
        self._trial = make_candidate(likelihood)
        self._scratch = make_scratch(likelihood.layout)
        self._bounds = np.zeros((2, cell_count))

    @property
    def ipopt_solves(self) -> int:
        return self._cell_solves + self._fitter.ipopt_solves

    def refit(self, counts: Floats) -> float:
        """The largest log-likelihood of the counts, which the next calls are about."""
        self._counts = counts
        self._log_likelihood = self._likelihood.log_likelihood(counts, self._fitter.refit(counts))
        return self._log_likelihood

    def bracket(self, slack: float) -> tuple[Floats, Floats]:
        """Lower and upper bounds on each index, among models that lose at most `slack` of log-likelihood."""
        self._slack = slack
        self._bounds[0], self._bounds[1] = 0.0, 1.0
        if not self._always_ipopt:
            self._curves.points.fill(np.nan)
            self._solve_dual(np.arange(len(self._outcomes.cells)), np.inf)
        return self._index_bounds()

    def refine(self, arms: Bools) -> tuple[Floats, Floats]:
        """The bounds again, now equal for the arms that the mask `arms` selects."""
        cells = np.unique(self._outcomes.cell[arms[self._outcomes.arm]])
        if not self._always_ipopt:
            self._solve_dual(self._uncertified(cells), ACCURACY)
        for cell in self._uncertified(cells).tolist():
            programs = IpoptPrograms.covering(self._likelihood, self._counts)
            least, start = self._log_likelihood - self._slack, self._warm_starts.get(cell)
            terms = self._outcomes.cells[cell]
            self._bounds[:, cell], solution = programs.largest_probability(self._counts, least, terms, start)
            self._cell_solves += 1
            if self._always_ipopt:
                self._warm_starts[cell] = solution
        self._bounds[:, cells] = self._bounds[:, cells].mean(axis=0)
        return self._index_bounds()

    def _uncertified(self, cells: Ints) -> Ints:
        return np.extract(~(np.abs(self._bounds[1, cells] - self._bounds[0, cells]) <= ACCURACY), cells)

    def _solve_dual(self, cells: Ints, accuracy: float) -> None:
        layout, best, weights = self._likelihood.layout, self._fitter.best.chances, self._counts.copy()
        dual = Dual(layout, self._counts, best, self._curves, weights, self._trial, self._scratch)
        bound_cells(dual, self._outcomes.cells, cells, self._slack, accuracy, self._bounds)

    def _index_bounds(self) -> tuple[Floats, Floats]:
        _, cell, arm, reward = self._outcomes
        arms = len(self._likelihood.problem.arms)
        lower, upper = (np.bincount(arm, reward * side[cell], arms).astype(float) for side in self._bounds)
        return lower, upper
