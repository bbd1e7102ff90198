"""Bayesian regression of each variable of a linear model on its parents, once for each of its two equations.

With x as 1 and the parents, a regression is kept as the upper Cholesky factor R of I + sum of (x, y)(x, y)', where I
leaves out y. The weights w then solve R w = r, with r as R's last column, and its corner holds the residual.
"""

import math

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym._state import Stateful
from causal_gym.inference.jit import kernel
from causal_gym.models import LinearProblem

_FIRST_ROWS = 32
_NOISE_ROWS = 1.0  # imagined rows with a variance of 1, which steady the first estimates of the noise


class Regressions(Stateful):
    """Only the reward and its ancestors are kept. `noise` is its standard deviation, or 0 to estimate each one's.

    With 0, variables are also standardised by their first rows, so that their units and origins do not matter.
    """

    state_names = ("_first_rows", "_first_arms", "_centres", "_scales", "_factors", "_rows")
    signed_names = ("factors", "first_rows", "centres")

    def __init__(self, problem: LinearProblem, noise: float) -> None:
        graph, causes = problem.graph, problem.graph.ancestors([problem.reward])
        names = [name for name in graph.topological_order() if name in causes]
        self._columns = np.array(list(map(problem.variables.index, names)))
        self._sizes = np.array([len(graph.parents(name)) + 1 for name in names])
        most = int(self._sizes.max())
        self._parents = np.zeros((len(names), most), np.int64)
        self._factors = np.zeros((len(names), 2, most + 1, most + 1))
        for node, (name, size) in enumerate(zip(names, self._sizes)):
            self._parents[node, 1:size] = list(map(names.index, graph.parents(name)))
            self._factors[node, :, :size, :size] = np.eye(size)
        self._prior = self._factors.copy()
        self._first_rows, self._first_arms = np.zeros((_FIRST_ROWS, len(names))), np.zeros(_FIRST_ROWS, np.int64)
        self._centres, self._scales = np.zeros(len(names)), np.ones(len(names))
        self._changed = np.ascontiguousarray(problem.changed[:, self._columns].T, np.int64)
        self._rows, self._noise = np.zeros((len(names), 2)), noise
        self._scratch, self._values = np.zeros(most + 1), np.zeros(self._changed.shape)

    @property
    def rows(self) -> int:
        return int(self._rows[0].sum())

    def add(self, arm: int, values: list[float]) -> None:
        seen = np.array(values)[self._columns]
        if self._noise or (count := self.rows + 1) > _FIRST_ROWS:
            return self._regress(arm, seen)
        self._first_rows[count - 1], self._first_arms[count - 1] = seen, arm
        first = self._first_rows[:count]
        self._centres[:] = first.mean(axis=0)
        self._scales[:] = np.where(np.ptp(first, axis=0) > 0, first.std(axis=0), np.abs(first[0]) + (first[0] == 0))
        self._factors[:], self._rows[:] = self._prior, 0
        for earlier, row in zip(self._first_arms.tolist(), first):
            self._regress(earlier, row)

    def _regress(self, arm: int, seen: Floats) -> None:
        regimes, standard = self._changed[:, arm].copy(), (seen - self._centres) / self._scales
        _add(self._factors, self._rows, self._sizes, self._parents, regimes, standard, self._scratch)

    def means(self, rng: np.random.Generator | None = None) -> Floats:
        """Each arm's mean under one draw of the weights, or without `rng` under their posterior means."""
        shape = len(self._sizes), 2, self._parents.shape[1]
        normals = np.zeros(shape) if rng is None else rng.standard_normal(shape)
        if rng is not None and not self._noise:
            # The noise is drawn too. Otherwise a few unlucky rows that lie close together bury an equation for good.
            # Honda and Takemura (2014) show that the draw needs fewer degrees of freedom than the rows give.
            squares = rng.chisquare(np.maximum(self._rows - 2, 1))
            normals *= np.sqrt((_NOISE_ROWS + self._rows) / squares)[..., None]
        _draw_weights(self._factors, self._rows, self._sizes, self._noise, normals)
        _substitute(normals, self._sizes, self._parents, self._changed, self._values)
        means: Floats = self._values[-1].copy()  # standardised, which keeps their order
        return means


@kernel
def _add(factors: Floats, rows: Floats, sizes: Ints, parents: Ints, regimes: Ints, seen: Floats, row: Floats) -> None:
    """By Givens rotations, which stay accurate where the parents are nearly collinear."""
    for node, size in enumerate(sizes):
        factor = factors[node, regimes[node]]
        rows[node, regimes[node]] += 1
        row[0], row[size] = 1.0, seen[node]
        for i in range(1, size):
            row[i] = seen[parents[node, i]]
        for i in range(size):
            length = math.hypot(factor[i, i], row[i])
            cosine, sine = factor[i, i] / length, row[i] / length
            for j in range(i, size + 1):
                factor[i, j], row[j] = cosine * factor[i, j] + sine * row[j], cosine * row[j] - sine * factor[i, j]
        factor[size, size] = math.hypot(factor[size, size], row[size])


@kernel
def _draw_weights(factors: Floats, rows: Floats, sizes: Ints, noise: float, normals: Floats) -> None:
    """Turn standard normals into weights, in place."""
    for node, size in enumerate(sizes):
        for regime in range(2):
            factor, weights = factors[node, regime], normals[node, regime]
            # An equation with few rows leans on the variable's other one.
            other = (_NOISE_ROWS + factors[node, 1 - regime, size, size] ** 2) / (_NOISE_ROWS + rows[node, 1 - regime])
            variance = (_NOISE_ROWS * other + factor[size, size] ** 2) / (_NOISE_ROWS + rows[node, regime])
            deviation = noise if noise > 0 else math.sqrt(variance)
            for i in range(size - 1, -1, -1):
                total = factor[i, size] + deviation * weights[i]
                for j in range(i + 1, size):
                    total -= factor[i, j] * weights[j]
                weights[i] = total / factor[i, i]


@kernel
def _substitute(weights: Floats, sizes: Ints, parents: Ints, changed: Ints, values: Floats) -> None:
    """Every variable's mean under every arm."""
    for node, size in enumerate(sizes):
        own, is_changed = values[node], changed[node]
        for i in range(size):
            plain, other, parent = weights[node, 0, i], weights[node, 1, i], values[parents[node, i]]
            for arm in range(len(own)):
                weight = other if is_changed[arm] else plain
                own[arm] = own[arm] + weight * parent[arm] if i else weight
