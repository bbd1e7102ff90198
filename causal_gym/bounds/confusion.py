"""The inner program of the lower bound: models in which the best arm looks the same and another is as good."""

import time
from typing import Any

import casadi
import numpy as np
from scipy import linalg

from causal_gym._common import Bools, Floats
from causal_gym.bounds.truth import Truth
from causal_gym.errors import LimitError, SolverError
from causal_gym.inference.likelihood.fitter import Fitter
from causal_gym.inference.likelihood.ipopt import OPTIONS, ModelSpace, strata_in_use

_OPTIONS = OPTIONS | {"ipopt.max_iter": 500, "ipopt.tol": 1e-9, "expand": True}
_LIFTING_STARTS = 6


class Confusion:
    def __init__(self, truth: Truth, best_mean: float, seconds: float) -> None:
        self._seconds, self._started = seconds, time.monotonic()
        self._truth = truth
        self._rng = np.random.default_rng(0)
        likelihood, visits = truth.likelihood, truth.visits.sum(axis=0)
        true_chances = Fitter(likelihood, 1e-12).refit(visits)
        space = ModelSpace(likelihood, strata_in_use(likelihood, visits))
        free = _unforced(truth, space, true_chances)
        self._even = space.start[free]
        self._terms = space.kept[free[likelihood.type_count :]]

        # The best arm's chances keep their true values. IPOPT needs independent equalities, so the rest are dropped.
        pinned = np.flatnonzero(truth.visits[truth.best][space.kept] > 0)
        pins = np.zeros((len(pinned), len(free)))
        pins[np.arange(len(pinned)), likelihood.type_count + pinned] = 1
        matrix = np.vstack([space.matrix.toarray(), pins])[:, free]
        totals = np.append(space.totals, true_chances[space.kept][pinned])
        triangle, order = linalg.qr(matrix.T, mode="r", pivoting=True)
        independent = order[: int((np.abs(np.diag(triangle)) > 1e-9).sum())]

        unknowns = casadi.MX.sym("unknowns", len(self._even))
        equalities = casadi.mtimes(casadi.sparsify(casadi.DM(matrix[independent])), unknowns) - totals[independent]
        chances = unknowns[len(self._even) - len(self._terms) :]
        weights = casadi.MX.sym("weights", len(self._terms))
        self._upper = np.append(np.zeros(len(independent)), np.inf)
        self._solvers: dict[int, Any] = {}
        self._last: dict[int, Any] = {}
        for arm in np.flatnonzero(truth.gaps > 0).tolist():
            lead = self._mean(arm, chances) - best_mean
            lifting = casadi.nlpsol("lift", "ipopt", {"x": unknowns, "f": -lead, "g": equalities}, _OPTIONS)
            lifted = self._best(lifting, self._random_starts(_LIFTING_STARTS), ubg=0)
            # Otherwise the best arm's own distribution rules this arm out, and it needs no pulls.
            if float(lifted["f"]) < -1e-6:
                cost = -casadi.dot(weights, casadi.log(chances))
                program = {"x": unknowns, "p": weights, "f": cost, "g": casadi.vertcat(equalities, lead)}
                self._solvers[arm] = casadi.nlpsol("confuse", "ipopt", program, _OPTIONS)
                self._last[arm] = lifted["x"]

    def divergences(self, allocation: Floats, random_starts: int) -> list[Floats]:
        """For each arm that could be best, every arm's divergence in the model that `allocation` tests least."""
        truth, found = self._truth, []
        visits = truth.visits[:, self._terms]
        weights = allocation @ visits / allocation.sum() * 100
        for arm, solver in self._solvers.items():
            starts = [self._last[arm], *self._random_starts(random_starts)]
            self._last[arm] = self._best(solver, starts, p=weights, ubg=self._upper)["x"]
            chances = np.asarray(self._last[arm]).ravel()[-len(self._terms) :]
            found.append(np.maximum(-truth.entropies - visits @ np.log(chances), 0) * (truth.gaps > 0))
        return found

    def _random_starts(self, count: int) -> list[Floats]:
        return list(self._even * self._rng.exponential(size=(count, len(self._even))))

    def _best(self, solver: Any, starts: list[Any], **arguments: Any) -> Any:
        for attempt in (starts, self._random_starts(_LIFTING_STARTS)):
            solutions = []
            for start in attempt:
                if time.monotonic() - self._started > self._seconds:
                    raise LimitError(
                        f"the search passed its limit of {self._seconds:g} seconds; "
                        "causal_gym.bounds.lower_bound runs without one"
                    )
                solution = solver(x0=start, lbx=0, lbg=0, **arguments)
                if solver.stats()["success"]:
                    solutions.append(solution)
            if solutions:
                return min(solutions, key=lambda solution: float(solution["f"]))
        raise SolverError(f"IPOPT failed in the search for a confusing model: {solver.stats()['return_status']}")

    def _mean(self, arm: int, chances: Any) -> Any:
        selected, rewards = self._truth.paying[arm]
        possible = np.isin(selected, self._terms).all(axis=1)
        if not possible.any():
            return casadi.MX(0)
        products = casadi.DM(rewards[possible])
        for column in np.searchsorted(self._terms, selected[possible]).T:
            products = products * chances[column.tolist()]
        return casadi.sum1(products)


def _unforced(truth: Truth, space: ModelSpace, true_chances: Floats) -> Bools:
    """The unknowns that the best arm does not force to 0. An interior-point method cannot start on the others."""
    layout, pinned = truth.likelihood.layout, truth.visits[truth.best] > 0
    terms, types = np.ones(len(pinned), bool), np.ones(truth.likelihood.type_count, bool)
    for block in layout.blocks:
        own = slice(block["first_term"], block["end_term"])
        strata = layout.term_stratum[own]
        exhausted = np.bincount(strata, (true_chances * pinned)[own]) > 1 - 1e-9
        terms[own] = (truth.visits[:, own] > 0).any(axis=0) | ~exhausted[strata]
        if block["types"]:
            matrix = layout.type_terms[block["first_entry"] :][: block["types"] * block["strata"]]
            matrix = matrix.reshape(block["types"], -1)
            possible = terms[matrix].all(axis=1)
            types[block["first_type"] : block["first_type"] + block["types"]] = possible
            terms[own] = np.isin(np.arange(own.start, own.stop), matrix[possible])
    return np.concatenate([types, terms[space.kept]])
