"""What plain observations alone say of each arm's mean, where the graph lets them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.stats import qmc

from causal_gym._common import Floats
from causal_gym.inference.process.kernel import Factor
from causal_gym.inference.stages.network import Network, World
from causal_gym.inference.stages.rows import Rows
from causal_gym.inference.stages.terms import ObservedTerms, Regime, Targets
from causal_gym.models import ContinuousProblem
from causal_gym.models.continuous.problem import ends_of

_KERNELS, _WORLDS, _DRAWS = 4, 24, 32


class Estimate(NamedTuple):
    """The mean of the reward variable and its standard error: those of `between` where there is one, or else `flat`."""

    flat: Floats
    between: Any = None
    lows: Any = None
    highs: Any = None

    def at(self, settings: Floats) -> Floats:
        """A row of means, and a row of errors."""
        if self.between is None:
            return np.repeat(self.flat[:, None], len(settings), axis=1)
        return np.asarray(self.between((settings - self.lows) / (self.highs - self.lows)).T)


def estimates_from_observations(
    problem: ContinuousProblem, factors: Mapping[str, Factor], rows: Rows
) -> dict[Targets, Estimate]:
    """Each is computed at points that fill the arm's ranges, and interpolated between them."""
    terms, rng = ObservedTerms(problem.graph, problem.reward, problem.arms), np.random.default_rng(0)
    if not (arms := [Regime(arm) for arm in problem.arms if terms.identifies(arm)]):
        return {}
    network = Network(terms, arms, factors, _KERNELS)
    network.take_log(rows, [Regime(())])
    if not (known := list(filter(network.knows, network.needs))):
        return {}
    middles = [network.world(rng, 0, _DRAWS) for _ in range(_WORLDS // 2)]
    worlds = [network.world(rng, 1, _DRAWS, noise_seed=0) for _ in range(_WORLDS)]
    return {arm: _estimate(arm, problem, middles, worlds) for arm in known}


def _estimate(arm: Targets, problem: ContinuousProblem, middles: Sequence[World], worlds: Sequence[World]) -> Estimate:
    lows, highs = ends_of(arm, problem.ranges)
    shares = qmc.Sobol(len(arm), scramble=False).random(64 * 2 ** min(len(arm), 3)) if arm else np.zeros((1, 0))
    means, draws = ([each.means(arm, lows + shares * (highs - lows)) for each in some] for some in (middles, worlds))
    found = np.column_stack([np.mean(means, axis=0), np.std(draws, axis=0)])
    return Estimate(found[0], RBFInterpolator(shares, found) if arm else None, lows, highs)
