"""The weighted fit and the arms' means, as one object with its own warm start."""

import numpy as np

from causal_gym._common import Floats
from causal_gym.inference.likelihood.circuit import all_means, circuit_of, make_tape
from causal_gym.inference.likelihood.fit import fit_blocks, make_candidate
from causal_gym.inference.likelihood.ipopt import IpoptPrograms
from causal_gym.inference.likelihood.mixture import make_scratch
from causal_gym.inference.likelihood.terms import Likelihood


class Fitter:
    """Fits a series of similar weights, each to within `tolerance` of the best log-likelihood per block."""

    def __init__(self, likelihood: Likelihood, tolerance: float, *, always_ipopt: bool = False) -> None:
        self.best = make_candidate(likelihood)
        self.ipopt_solves = 0
        self._likelihood = likelihood
        self._tolerance = tolerance
        self._always_ipopt = always_ipopt
        self._scratch = make_scratch(likelihood.layout)
        self._circuit = circuit_of(likelihood)
        self._tape = make_tape(likelihood)

    def refit(self, weights: Floats) -> Floats:
        """The chances of the best model. They change with the next call."""
        if self._always_ipopt or not self._certified(weights):
            self.ipopt_solves += 1
            self.best.chances[:] = IpoptPrograms.covering(self._likelihood, weights).fit(weights)
        return self.best.chances

    def means(self, weights: Floats) -> Floats:
        """Each arm's mean under the best model."""
        self.refit(weights)
        return self.last_means()

    def last_means(self) -> Floats:
        """Each arm's mean under the latest fit."""
        means = np.empty(len(self._circuit.arms))
        all_means(self._circuit, self.best.chances, self._tape, means)
        return means

    def _certified(self, weights: Floats) -> bool:
        layout = self._likelihood.layout
        for _ in ("warm", "cold"):
            gap = fit_blocks(layout, 0, len(layout.blocks), weights, self.best, self._tolerance, self._scratch)
            # Rounding alone leaves a gap in proportion to the total weight.
            if gap <= self._tolerance * len(layout.blocks) or gap <= 1e-10 * weights.sum():
                return True
            self.best.types[:] = 0
        return False
