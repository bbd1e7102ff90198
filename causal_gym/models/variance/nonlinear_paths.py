"""Path models whose functions are draws from a Gaussian process."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from causal_gym._common import Floats
from causal_gym.models.variance.paths import (
    MEDIATOR_VARIANCE,
    OUTCOME_NOISE,
    PathModel,
    front_door_variance,
    normal_quadrature,
)

# A process with an RBF kernel of this length, as a Fourier series whose period is far wider than the data.
_LENGTH = 1.2
_FREQUENCIES = np.arange(1, 11) * 0.35
_SPECTRUM = np.exp(-((_FREQUENCIES * _LENGTH) ** 2) / 2)
_AMPLITUDES = np.sqrt(_SPECTRUM / _SPECTRUM.sum())

_LOG2_POINTS = 15


@dataclass(frozen=True, eq=False)
class NonlinearPaths(PathModel):
    """`coefficients[function, path]` holds the cosine and sine terms of f, h and G."""

    coefficients: Floats

    def proxy(self, v: Floats) -> Floats:
        return self._series(0, v)

    def selection(self, v: Floats) -> Floats:
        return self._series(1, v)

    def response(self, z: Floats) -> Floats:
        return self._series(2, z)

    def variances(self) -> Floats:
        return self._variances.copy()

    def _series(self, function: int, inputs: Floats) -> Floats:
        """Horner's rule in exp(i w x), since the frequencies are multiples of the first."""
        turn, total = np.exp(1j * _FREQUENCIES[0] * inputs), np.zeros(inputs.shape, complex)
        for cosine, sine in self.coefficients[function].T[::-1]:
            total = (total + cosine - 1j * sine) * turn
        return total.real

    @functools.cached_property
    def _variances(self) -> Floats:
        """Quadrature within each path, and a Sobol sequence across paths."""
        from scipy.stats import qmc  # slow to import

        paths = len(self.noise)
        uniform = qmc.Sobol(2 * paths, scramble=False).random_base2(_LOG2_POINTS) + 2.0 ** -(_LOG2_POINTS + 1)
        v, jitter = np.split(ndtri(uniform), 2, axis=1)
        z = self.proxy(v) + self.noise * jitter

        grid = np.repeat(np.linspace(-6, 6, 241)[:, None], paths, axis=1)
        points, weights = normal_quadrature(30)
        responses = self.response(self.proxy(grid) + self.noise * points[:, None, None])
        means = np.tensordot(weights, responses, 1)
        spreads = np.tensordot(weights, responses**2, 1) - means**2
        mean, spread = (
            np.column_stack([np.interp(v[:, i], grid[:, i], table[:, i]) for i in range(paths)])
            for table in (means, spreads)
        )

        # expit(t) = 1/2 + the integral of sin(w t) / sinh(pi w). So the propensity given any covariates is a
        # sum over w of products over paths of E[exp(i w h_i(V_i)) | that path's covariate].
        step = 0.15
        frequencies = step * (np.arange(28) + 0.5)
        given_v = np.exp(1j * self.selection(v).T[:, :, None] * frequencies)
        given_z = np.empty_like(given_v)
        for i, (proxy, selection) in enumerate(zip(self.proxy(grid).T, self.selection(grid).T)):
            posterior = np.exp(-(grid[:, i] ** 2 + ((z[:, i, None] - proxy) / self.noise[i]) ** 2) / 2)
            waves = np.exp(1j * selection[:, None] * frequencies).view(float)
            given_z[i] = (posterior @ waves / posterior.sum(axis=1, keepdims=True)).view(complex)

        variances = []
        for takes_z in self.choices():
            wave = functools.reduce(np.multiply, [(given_z if z else given_v)[i] for i, z in enumerate(takes_z)])
            e = 0.5 + (1 - 2 * self.overlap) * wave.imag @ (step / np.sinh(np.pi * frequencies))
            residual = MEDIATOR_VARIANCE + OUTCOME_NOISE**2 + spread @ np.logical_not(takes_z)
            variances.append(np.mean(residual / (e * (1 - e))))

        treated = self.link(self.selection(v).sum(axis=1))
        groups = np.array([1 - treated, treated])
        shares, total = groups.mean(axis=1), mean.sum(axis=1)
        first, second = (groups @ moment / groups.sum(axis=1) for moment in (total, total**2 + spread.sum(axis=1)))
        return np.array([*variances, front_door_variance(shares, second - first**2 + OUTCOME_NOISE**2)])


@functools.lru_cache(maxsize=8)
def gaussian_process_paths(instance: int, paths: int, overlap: float) -> NonlinearPaths:
    # Only uniform numbers are drawn, because numpy may change how it makes the others.
    uniform = np.random.default_rng(instance).random((paths, 1 + 3 * 2 * len(_FREQUENCIES)))
    normals = ndtri(uniform[:, 1:]).reshape(paths, 3, 2, -1).swapaxes(0, 1)
    return NonlinearPaths(0.3 + 0.7 * uniform[:, 0], overlap, normals * _AMPLITUDES)
