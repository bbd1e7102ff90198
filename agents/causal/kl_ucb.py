"""KL-UCB (Garivier and Cappé, 2011)."""

import math

import numpy as np

from causal_gym._common import Floats
from causal_gym.agents.bandit import BanditAgent
from causal_gym.inference.jit import kernel


class KLUCB(BanditAgent):
    """Pulls every arm once, then the largest q with N kl(mean, q) <= ln(1 + t ln^2 t). It ignores the graph."""

    def choose(self) -> int:
        untried = self.untried_arm()
        return self.best_of(self.indices(self.rounds + 1)) if untried is None else untried

    def indices(self, t: float) -> Floats:
        """Every arm's index at round t: 1 for an arm with no result."""
        indices = np.ones(len(self.pulls))
        _upper_bounds(self.reward_sums, self.pulls, math.log(1 + t * math.log(t) ** 2), indices)
        return indices


@kernel
def _upper_bounds(sums: Floats, pulls: Floats, level: float, bounds: Floats) -> None:
    for arm in range(len(pulls)):
        if sums[arm] >= pulls[arm]:
            continue
        mean, allowed = sums[arm] / pulls[arm], level / pulls[arm]
        entropy = -(1 - mean) * math.log1p(-mean) - (mean * math.log(mean) if mean > 0 else 0.0)
        # The divergence is convex in q, so Newton's method descends to the root from any q above it.
        q = min(mean + math.sqrt(allowed / 2), -math.expm1(-(allowed + entropy) / (1 - mean)))
        for _ in range(100):
            if not mean < q < 1:
                break
            excess = -entropy - mean * math.log(q) - (1 - mean) * math.log1p(-q) - allowed
            if excess < 1e-13:
                break
            q -= excess * q * (1 - q) / (q - mean)
        bounds[arm] = q
