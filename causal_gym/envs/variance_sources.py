"""The variance bandit ids. Besides their own settings, they take those of `VarianceBanditEnv`."""

from collections.abc import Mapping
from typing import Any

from causal_gym._common import real_number, whole_number
from causal_gym.envs.variance_bandit import VarianceBanditEnv
from causal_gym.models.variance.linear_paths import random_paths, reference_paths
from causal_gym.models.variance.nonlinear_paths import gaussian_process_paths
from causal_gym.models.variance.paths import MAX_PATHS


class LinearEnv(VarianceBanditEnv):
    """`VarianceBandit-Linear-v0`: fixed linear coefficients. With the defaults, the reference instance.

    ## Arguments
    - `paths`: back-door paths, from 1 to 8, which give 2 ** paths + 1 designs. Default 3.
    - `overlap`: the least chance of either treatment. Default 0.1.
    - `confounding`: multiplies the effect of every V_i on the treatment.
    """

    def __init__(self, *, paths: int = 3, overlap: float = 0.1, confounding: float = 1.0, **settings: Any) -> None:
        strength = real_number("confounding", confounding, 0.01, 2)
        super().__init__(reference_paths(_paths(paths), real_number("overlap", overlap, 0, 0.5), strength), **settings)


class FrontDoorEnv(LinearEnv):
    """`VarianceBandit-FrontDoor-v0`: `LinearEnv` where W costs 1, so that the front door wins."""

    def __init__(self, *, costs: Mapping[str, float] | None = None, **settings: Any) -> None:
        super().__init__(costs={"W": 1.0, **costs} if isinstance(costs, Mapping) else costs or {"W": 1.0}, **settings)


class RandomLinearEnv(VarianceBanditEnv):
    """`VarianceBandit-Random-v0`: linear coefficients drawn from the seed `instance`. Otherwise as `LinearEnv`."""

    def __init__(self, *, instance: int = 0, paths: int = 3, overlap: float = 0.1, **settings: Any) -> None:
        seed = whole_number("instance", instance, 0)
        super().__init__(random_paths(seed, _paths(paths), real_number("overlap", overlap, 0, 0.5)), **settings)


class NonlinearEnv(VarianceBanditEnv):
    """`VarianceBandit-Nonlinear-v0`: functions drawn from a Gaussian process, fixed by the seed `instance`."""

    def __init__(self, *, instance: int = 0, paths: int = 3, overlap: float = 0.1, **settings: Any) -> None:
        seed, overlap = whole_number("instance", instance, 0), real_number("overlap", overlap, 0.01, 0.5)
        super().__init__(gaussian_process_paths(seed, _paths(paths), overlap), **settings)


def _paths(paths: int) -> int:
    return whole_number("paths", paths, 1, MAX_PATHS)
