"""The paper's log-sum programs, solved by IPOPT through CasADi."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.errors import SolverError
from causal_gym.inference.likelihood.terms import Likelihood

# With relaxed bounds, a logarithm would see a negative number.
OPTIONS = {"print_time": False, "ipopt.print_level": 0, "ipopt.sb": "yes", "ipopt.bound_relax_factor": 0.0}
OPTIONS["show_eval_warnings"] = False  # IPOPT shortens a step that meets a NaN, and its status tells of a failure
_WARM = {
    "ipopt.warm_start_init_point": "yes",
    "ipopt.mu_init": 1e-5,
    "ipopt.warm_start_bound_push": 1e-9,
    "ipopt.warm_start_mult_bound_push": 1e-9,
    "ipopt.max_iter": 100,
}
_SECOND_TRY = {"ipopt.mu_strategy": "adaptive"}

Solution = dict[str, Any]


class ModelSpace:
    """The models of a likelihood as CasADi unknowns: each block's types, and its chances, tied by chances = B types.

    Naming the chances keeps the Hessian diagonal; in the types alone it is dense, and grows with their square.
    """

    def __init__(self, likelihood: Likelihood, strata: tuple[int, ...]) -> None:
        import casadi  # slow to import, and the default solver seldom needs it
        import scipy.sparse

        layout, type_count = likelihood.layout, likelihood.type_count
        self._term_count = likelihood.term_count
        kept: list[Ints] = []
        parts: list[tuple[Any, Any, float]] = []  # equations, unknowns and the coefficient that links them
        totals: list[float] = []
        start: list[Any] = []
        self.uniform = np.zeros(likelihood.term_count)
        for block, used in zip(layout.blocks, strata):
            terms = np.arange(block["first_term"], block["end_term"])
            terms = terms[layout.term_stratum[terms] < used]
            columns = type_count + sum(map(len, kept)) + np.arange(len(terms))
            kept.append(terms)
            self.uniform[terms] = 1 / np.bincount(layout.term_stratum[terms])[layout.term_stratum[terms]]
            if block["is_table"]:
                parts.append((len(totals) + layout.term_stratum[terms], columns, 1.0))
                totals += [1.0] * used
                continue
            types = block["first_type"] + np.arange(block["types"])
            matrix = layout.type_terms[block["first_entry"] :][: block["types"] * block["strata"]]
            produced = matrix.reshape(len(types), -1)[:, :used].ravel() - block["first_term"]
            parts.append((len(totals) + produced, np.repeat(types, used), 1.0))
            parts.append((len(totals) + np.arange(len(terms)), columns, -1.0))
            parts.append((np.full(len(types), len(totals) + len(terms)), types, 1.0))
            totals += [0.0] * len(terms) + [1.0]
            start.append(np.full(len(types), 1 / len(types)))

        self.kept: Ints = np.concatenate(kept)
        self.start: Floats = np.concatenate([*start, self.uniform[self.kept]])
        self.totals = np.array(totals)
        equations, unknowns = (np.concatenate([part[axis] for part in parts]) for axis in (0, 1))
        signs = np.concatenate([np.full(len(part[0]), part[2]) for part in parts])
        self.matrix = scipy.sparse.csc_matrix((signs, (equations, unknowns)), shape=(len(totals), len(self.start)))
        self.unknowns = casadi.MX.sym("unknowns", len(self.start))
        self.chances = self.unknowns[type_count:]
        self.equalities = casadi.mtimes(casadi.DM(self.matrix), self.unknowns) - self.totals

    def chances_of(self, solution: Solution) -> Floats:
        chances = np.zeros(self._term_count)
        chances[self.kept] = np.asarray(solution["x"]).ravel()[-len(self.kept) :]
        return chances


def strata_in_use(likelihood: Likelihood, weights: Floats) -> tuple[int, ...]:
    """For each block, how many of its first strata hold all that the arms and the weights touch."""
    used = []
    for block in likelihood.layout.blocks:
        terms = slice(block["first_term"], block["end_term"])
        weighted = likelihood.layout.term_stratum[terms][weights[terms] > 0].astype(np.int64).max(initial=-1) + 1
        used.append(int(block["strata"] if block["is_table"] else max(block["menu_strata"], weighted, 1)))
    return tuple(used)


class IpoptPrograms:
    """The fit and the bound on one outcome. Each is built once, with counts, radius and target as parameters."""

    def __init__(self, likelihood: Likelihood, strata: tuple[int, ...], tolerance: float) -> None:
        import casadi

        self._space = space = ModelSpace(likelihood, strata)
        counts, target = (casadi.MX.sym(name, len(space.kept)) for name in ("counts", "target"))
        least = casadi.MX.sym("least")
        logs = casadi.log(space.chances)
        self._programs = {
            "fit": {"p": counts, "f": -casadi.dot(counts, logs), "g": space.equalities},
            "cell": {
                "p": casadi.vertcat(counts, target, least),
                "f": -casadi.dot(target, logs),
                "g": casadi.vertcat(space.equalities, casadi.dot(counts, logs) - least),
            },
        }
        self._options = OPTIONS | {"ipopt.tol": tolerance}
        self._solvers: dict[tuple[str, str], Any] = {}

    @staticmethod
    def covering(likelihood: Likelihood, weights: Floats, tolerance: float = 1e-10) -> IpoptPrograms:
        return _programs_of(likelihood, strata_in_use(likelihood, weights), tolerance)

    def fit(self, weights: Floats) -> Floats:
        """The chances that maximise sum(weights * log(chances))."""
        return self._space.chances_of(self._solve("fit", weights[self._space.kept], 0.0, None))

    def largest_probability(
        self, counts: Floats, least_log_likelihood: float, cell: Ints, start: Solution | None = None
    ) -> tuple[float, Solution]:
        """The largest product of the `cell`'s chances among models at least that likely, and a warm start."""
        kept = self._space.kept
        parameters = np.concatenate([counts[kept], np.isin(kept, cell), [least_log_likelihood]])
        solution = self._solve("cell", parameters, np.append(np.zeros_like(self._space.totals), np.inf), start)
        return float(np.exp(-float(solution["f"]))), solution

    def _solve(self, program: str, parameters: Floats, upper: Any, start: Solution | None) -> Solution:
        import casadi

        cold = {"x0": self._space.start}
        attempts: list[tuple[str, dict[str, Any], Solution]] = [
            ("cold", {}, cold),
            ("again", _SECOND_TRY, cold),
        ]
        if start is not None and start["x"].numel() == len(self._space.start):
            attempts.insert(0, ("warm", _WARM, {f"{key}0": start[key] for key in ("x", "lam_x", "lam_g")}))
        for name, options, guess in attempts:
            if (program, name) not in self._solvers:
                nlp = {"x": self._space.unknowns, **self._programs[program]}
                self._solvers[program, name] = casadi.nlpsol(program, "ipopt", nlp, self._options | options)
            solver = self._solvers[program, name]
            solution: Solution = solver(p=parameters, lbx=0, lbg=0, ubg=upper, **guess)
            if solver.stats()["success"]:
                return solution
        raise SolverError(f"IPOPT could not solve the {program} program: {solver.stats()['return_status']}")


_programs_of = functools.lru_cache(maxsize=4)(IpoptPrograms)
