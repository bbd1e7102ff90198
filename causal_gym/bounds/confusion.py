"""The inner program of the lower bound: models in which the best arm looks the same and another is as good."""

import time
from typing import Any

import casadi
import numpy as np
from scipy import linalg

from causal_gym._common import Bools, Floats
from causal_gym.bounds.truth import Truth
from causal_gym.errors import LimitError, SolverError
from causal_gym.inference.fitter import Fitter
from causal_gym.inference.ipopt import OPTIONS, ModelSpace, contexts_in_use

_OPTIONS = OPTIONS | {"ipopt.max_iter": 500, "ipopt.tol": 1e-9, "expand": True}
_LIFTING_STARTS = 6


class Confusion:
    def __init__(self, truth: Truth, best_mean: float, seconds: float) -> None:
        self._seconds, self._started = seconds, time.monotonic()
        self._truth = truth
        self._rng = np.random.default_rng(0)
        likelihood, visits = truth.likelihood, truth.visits.sum(axis=0)
        true_rows = Fitter(likelihood, 1e-12).refit(visits)
        space = ModelSpace(likelihood, contexts_in_use(likelihood, visits))
        free = _unforced(truth, space, true_rows)
        self._even = space.start[free]
        self._rows = space.kept[free[likelihood.type_count :]]

        # The best arm's rows keep their true values. IPOPT needs independent equalities, so the rest are dropped.
        pinned = np.flatnonzero(truth.visits[truth.best][space.kept] > 0)
        pins = np.zeros((len(pinned), len(free)))
        pins[np.arange(len(pinned)), likelihood.type_count + pinned] = 1
        matrix = np.vstack([space.matrix.toarray(), pins])[:, free]
        totals = np.append(space.totals, true_rows[space.kept][pinned])
        triangle, order = linalg.qr(matrix.T, mode="r", pivoting=True)
        independent = order[: int((np.abs(np.diag(triangle)) > 1e-9).sum())]

        unknowns = casadi.MX.sym("unknowns", len(self._even))
        equalities = casadi.mtimes(casadi.sparsify(casadi.DM(matrix[independent])), unknowns) - totals[independent]
        rows = unknowns[len(self._even) - len(self._rows) :]
        weights = casadi.MX.sym("weights", len(self._rows))
        self._upper = np.append(np.zeros(len(independent)), np.inf)
        self._solvers: dict[int, Any] = {}
        self._last: dict[int, Any] = {}
        for arm in np.flatnonzero(truth.gaps > 0).tolist():
            lead = self._mean(arm, rows) - best_mean
            lifting = casadi.nlpsol("lift", "ipopt", {"x": unknowns, "f": -lead, "g": equalities}, _OPTIONS)
            lifted = self._best(lifting, self._random_starts(_LIFTING_STARTS), ubg=0)
            # Otherwise the best arm's own distribution rules this arm out, and it needs no pulls.
            if float(lifted["f"]) < -1e-6:
                cost = -casadi.dot(weights, casadi.log(rows))
                program = {"x": unknowns, "p": weights, "f": cost, "g": casadi.vertcat(equalities, lead)}
                self._solvers[arm] = casadi.nlpsol("confuse", "ipopt", program, _OPTIONS)
                self._last[arm] = lifted["x"]

    def divergences(self, allocation: Floats, random_starts: int) -> list[Floats]:
        """For each arm that could be best, every arm's divergence in the model that `allocation` tests least."""
        truth, found = self._truth, []
        visits = truth.visits[:, self._rows]
        weights = allocation @ visits / allocation.sum() * 100
        for arm, solver in self._solvers.items():
            starts = [self._last[arm], *self._random_starts(random_starts)]
            self._last[arm] = self._best(solver, starts, p=weights, ubg=self._upper)["x"]
            rows = np.asarray(self._last[arm]).ravel()[-len(self._rows) :]
            found.append(np.maximum(-truth.entropies - visits @ np.log(rows), 0) * (truth.gaps > 0))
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

    def _mean(self, arm: int, rows: Any) -> Any:
        selected, rewards = self._truth.paying[arm]
        possible = np.isin(selected, self._rows).all(axis=1)
        if not possible.any():
            return casadi.MX(0)
        terms = casadi.DM(rewards[possible])
        for column in np.searchsorted(self._rows, selected[possible]).T:
            terms = terms * rows[column.tolist()]
        return casadi.sum1(terms)


def _unforced(truth: Truth, space: ModelSpace, true_rows: Floats) -> Bools:
    """The unknowns that the best arm does not force to 0. An interior-point method cannot start on the others."""
    layout, pinned = truth.likelihood.layout, truth.visits[truth.best] > 0
    rows, types = np.ones(len(pinned), bool), np.ones(truth.likelihood.type_count, bool)
    for block in layout.blocks:
        own = slice(block["first_row"], block["end_row"])
        contexts = layout.row_context[own]
        exhausted = np.bincount(contexts, (true_rows * pinned)[own]) > 1 - 1e-9
        rows[own] = (truth.visits[:, own] > 0).any(axis=0) | ~exhausted[contexts]
        if block["types"]:
            matrix = layout.type_rows[block["first_entry"] :][: block["types"] * block["contexts"]]
            matrix = matrix.reshape(block["types"], -1)
            possible = rows[matrix].all(axis=1)
            types[block["first_type"] : block["first_type"] + block["types"]] = possible
            rows[own] = np.isin(np.arange(own.start, own.stop), matrix[possible])
    return np.concatenate([types, rows[space.kept]])
