"""What rows say of a process with a given kernel.

The process is tied to some points, the *anchors*. What those leave untold of a row counts as more noise (Snelson and
Ghahramani's FITC), so the answer is exact if every row's point is an anchor, and the time grows with the rows.

The unknowns are a weight for each anchor, and then one for each *nuisance* feature, such as the overall level. All are
scaled so that their priors are independent standard normals.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from causal_gym._common import Floats
from causal_gym.inference.process.kernel import Factor, Kernel, Pairs

CHUNK = 2048  # points at a time
JITTER = 1e-8


class Posterior(NamedTuple):
    """The weights are `root.T @ (pull + standard normals)`. `whitener` turns covariances with anchors into features."""

    kernel: Kernel
    whitener: Floats
    root: Floats
    pull: Floats

    def at(self, pairs: Pairs, nuisance: Floats) -> tuple[Floats, Floats, Floats]:
        """For points paired with the anchors: their means, and the roots of two covariances.

        The first is what the anchors explain, and the second is what the rows leave of that.
        """
        told, count = pairs.covariance(self.kernel) @ self.whitener.T, len(self.whitener)
        left = told @ self.root[:, :count].T + nuisance @ self.root[:, count:].T
        return left @ self.pull, told, left

    def marginals(self, pairs: Pairs, nuisance: Floats) -> tuple[Floats, Floats]:
        """For the same points: their means and their variances."""
        means, told, left = self.at(pairs, nuisance)
        return means, pairs.variances(self.kernel) + (left**2).sum(axis=1) - (told**2).sum(axis=1)

    def with_anchor(self, told: Floats, untold: float) -> "Posterior":
        """With one more anchor: a point with these features, which leave so much of its variance untold."""
        count, length = len(told), math.sqrt(untold)
        whitener = np.block([[self.whitener, np.zeros((count, 1))], [-told @ self.whitener / length, 1 / length]])
        root = np.vstack([np.insert(self.root, count, 0, axis=1), np.eye(1, self.root.shape[1] + 1, count)])
        return Posterior(self.kernel, whitener, root, np.append(self.pull, 0))

    def with_row(self, features: Floats, value: float, variance: float) -> "Posterior":
        """By Potter's update of a square root, which stays positive however small the variance is."""
        left = self.root @ features
        total = left @ left + variance
        shrinking = 1 / (total + math.sqrt(total * variance))
        pull = self.pull + left * (value - left @ self.pull) / total
        pull += left * (left @ pull) * shrinking * math.sqrt(total / variance)
        return self._replace(root=self.root - np.outer(shrinking * left, left @ self.root), pull=pull)


def posteriors(
    factors: Sequence[Factor],
    kernels: Sequence[Kernel],
    anchors: Floats,
    points: Floats,
    values: Floats,
    noises: Floats,
    nuisance_of: Callable[[slice], Floats],
) -> list[Posterior]:
    """One for each kernel. `noises` are the rows' variances over the kernel's, and `nuisance_of` takes some rows."""
    count, among = len(anchors), Pairs(factors, anchors, anchors)
    whiteners = [_inverse_root(among.covariance(kernel) + JITTER * np.eye(count)) for kernel in kernels]
    size = count + nuisance_of(slice(0)).shape[1]
    precisions, pulls = np.tile(np.eye(size), (len(kernels), 1, 1)), np.zeros((len(kernels), size))
    for start in range(0, len(values), CHUNK):
        part = slice(start, start + CHUNK)
        pairs, nuisance = Pairs(factors, points[part], anchors), nuisance_of(part)
        for kernel, whitener, precision, pull in zip(kernels, whiteners, precisions, pulls):
            features = pairs.covariance(kernel) @ whitener.T
            untold = (pairs.variances(kernel) - (features**2).sum(axis=1)).clip(0)
            errors = np.sqrt(kernel.noise * noises[part] + untold + JITTER)
            features = np.hstack([features, nuisance]) / errors[:, None]
            precision += features.T @ features
            pull += features.T @ (values[part] / errors)
    found = zip(kernels, whiteners, map(_inverse_root, precisions), pulls)
    return [Posterior(kernel, whitener, root, root @ pull) for kernel, whitener, root, pull in found]


def _inverse_root(matrix: Floats) -> Floats:
    """The inverse of its lower Cholesky factor."""
    if not len(matrix):
        return matrix
    return np.asarray(linalg.solve_triangular(linalg.cholesky(matrix, lower=True), np.eye(len(matrix)), lower=True))
