"""Linear path models, whose variances are Gaussian integrals."""

from dataclasses import dataclass

import numpy as np

from causal_gym._common import Floats
from causal_gym.models.variance.paths import (
    MEDIATOR_VARIANCE,
    OUTCOME_NOISE,
    PathModel,
    front_door_variance,
    normal_quadrature,
)

# A column per path. The first three make the reference instance.
_REFERENCE = {
    "noise": (1.0, 0.3, 0.6, 0.8, 0.2, 0.5, 0.3, 0.7),
    "to_proxy": (0.8, 1.0, 1.0, 0.9, 1.0, 0.8, 1.0, 0.9),
    "to_treatment": (1.2, 0.6, 0.8, 0.5, 0.7, 0.4, 0.6, 0.3),
    "to_outcome": (1.0, 0.5, 1.0, 1.0, 0.4, 0.8, 0.3, 0.9),
}
_RANDOM_RANGES = {"noise": (0.2, 1.2), "to_proxy": (0.6, 1.2), "to_treatment": (0.3, 1.3), "to_outcome": (0.3, 1.2)}


@dataclass(frozen=True, eq=False)
class LinearPaths(PathModel):
    to_proxy: Floats
    to_treatment: Floats
    to_outcome: Floats

    def proxy(self, v: Floats) -> Floats:
        return self.to_proxy * v

    def selection(self, v: Floats) -> Floats:
        return self.to_treatment * v

    def response(self, z: Floats) -> Floats:
        return self.to_outcome * z

    def variances(self) -> Floats:
        points, weights = normal_quadrature()
        spread = self.to_proxy**2 + self.noise**2
        strength = float(np.linalg.norm(self.to_treatment))
        variances = []
        for takes_z in np.array(self.choices()):
            # Given the covariates, the treatment's index is normal, with this much variance left unseen.
            unseen = np.sum(takes_z * (self.to_treatment * self.noise) ** 2 / spread)
            propensity = self.link(np.sqrt(strength**2 - unseen) * points[:, None] + np.sqrt(unseen) * points) @ weights
            residual = MEDIATOR_VARIANCE + OUTCOME_NOISE**2 + np.sum(~takes_z * (self.to_outcome * self.noise) ** 2)
            variances.append(2 * residual * weights @ (1 / propensity))
        loading = np.sum(self.to_proxy * self.to_outcome * self.to_treatment) / strength
        shift = 2 * loading * weights @ (points * self.link(strength * points))
        residual = np.sum(self.to_outcome**2 * spread) + OUTCOME_NOISE**2 - shift**2
        return np.array([*variances, front_door_variance(np.full(2, 0.5), residual)])


def reference_paths(paths: int, overlap: float, confounding: float) -> LinearPaths:
    coefficients = {name: np.array(values[:paths]) for name, values in _REFERENCE.items()}
    coefficients["to_treatment"] *= confounding
    return LinearPaths(overlap=overlap, **coefficients)


def random_paths(instance: int, paths: int, overlap: float) -> LinearPaths:
    draws = np.random.default_rng(instance).random((paths, len(_RANDOM_RANGES))).T
    coefficients = {name: low + (high - low) * u for (name, (low, high)), u in zip(_RANDOM_RANGES.items(), draws)}
    return LinearPaths(overlap=overlap, **coefficients)
