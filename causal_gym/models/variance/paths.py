"""The worlds of the variance bandits: back-door paths X <- V_i -> Z_i -> Y, and a mediator X -> W -> Y."""

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from causal_gym._common import Floats, Ints
from causal_gym.graphs import CausalGraph

MAX_PATHS = 8
MEDIATOR_LAW = np.array([[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]])  # P(W = w | X = x), so the effect is 1
MEDIATOR_VARIANCE = 0.45  # of W given X
OUTCOME_NOISE = 0.5


@dataclass(frozen=True, eq=False)
class PathModel(ABC):
    """V_i ~ N(0, 1), Z_i = f_i(V_i) + N(0, noise_i^2), P(X = 1) = link(sum h_i(V_i)), Y = W + sum G_i(Z_i) + noise.

    The link is the logistic function, squeezed into [overlap, 1 - overlap]. Functions take a column per path.
    """

    noise: Floats
    overlap: float

    @abstractmethod
    def proxy(self, v: Floats) -> Floats:
        """Each f_i(V_i)."""

    @abstractmethod
    def selection(self, v: Floats) -> Floats:
        """Each h_i(V_i)."""

    @abstractmethod
    def response(self, z: Floats) -> Floats:
        """Each G_i(Z_i)."""

    @abstractmethod
    def variances(self) -> Floats:
        """The asymptotic variance of each of `choices`, and then the front door's."""

    @property
    def covariates(self) -> tuple[str, ...]:
        return (*(f"{letter}{path + 1}" for path in range(len(self.noise)) for letter in "VZ"), "W")

    @property
    def graph(self) -> CausalGraph:
        edges = [("X", "W"), ("W", "Y")]
        for v, z in zip(self.covariates[::2], self.covariates[1::2]):
            edges += [(v, "X"), (v, z), (z, "Y")]
        return CausalGraph([*self.covariates, "X", "Y"], edges)

    def choices(self) -> list[tuple[bool, ...]]:
        """For each minimal adjustment set, in the designs' order, whether it takes Z_i in place of V_i."""
        return list(itertools.product([False, True], repeat=len(self.noise)))

    def link(self, index: Floats) -> Floats:
        return np.asarray(self.overlap + (1 - 2 * self.overlap) * expit(index))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Ints, Floats]:
        """Independent rows: all the covariates, the treatment and the outcome."""
        v, jitter = rng.standard_normal((2, count, len(self.noise)))
        z = self.proxy(v) + self.noise * jitter
        x = (rng.random(count) < self.link(self.selection(v).sum(axis=1))).astype(np.int64)
        w = (rng.random((count, 1)) >= MEDIATOR_LAW.cumsum(axis=1)[x, :-1]).sum(axis=1)
        y = w + self.response(z).sum(axis=1) + OUTCOME_NOISE * rng.standard_normal(count)
        return np.column_stack([np.stack([v, z], axis=2).reshape(count, -1), w]), x, y


def front_door_variance(shares: Floats, outcome_variances: Floats) -> float:
    """From P(X = x) and Var(Y | X = x, W), for x = 0 and 1."""
    weights = ((MEDIATOR_LAW[1] - MEDIATOR_LAW[0]) ** 2 / MEDIATOR_LAW).sum(axis=1)
    return float(np.sum(shares * outcome_variances * weights + MEDIATOR_VARIANCE / shares))


def normal_quadrature(nodes: int = 80) -> tuple[Floats, Floats]:
    points, weights = np.polynomial.hermite_e.hermegauss(nodes)
    return points, weights / weights.sum()
