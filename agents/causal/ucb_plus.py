"""UCB+ (Shahverdikondori, Etesami and Kiyavash, 2026), for a reward with few parents and an unknown graph."""

import math

import numpy as np

from causal_gym._common import whole_number
from causal_gym.agents.bandit import BanditAgent
from causal_gym.envs_registry import HORIZON
from causal_gym.models import Problem
from causal_gym.models.discrete.problem import FREE

_ALPHA = 0.1


class UCBPlus(BanditAgent):
    """Plays UCB on a random sample of the arms, large enough to hold one that sets the reward's parents well.

    Let the largest arms set m of n variables with up to l values each, and let k be `parents`, or m if that is less. It
    keeps ceil(l^k C(n, k) / C(m, k) ln(T) / 2) of those arms. A draw counts for every kept arm whose values it shows,
    set or not. Arms with no draw come first. Then the index is mean + sqrt(0.1 / C(n, m) ln(T) / draws), as in the
    authors' code.

    It takes seeing for doing and never leaves a variable alone by choice, so a confounder can mislead it for good.

    Args:
        parents: how many the reward is said to have.
        horizon: T.
    """

    state_names = ("_draws", "_sums")

    def __init__(self, problem: Problem, *, seed: int | None = None, parents: int = 1, horizon: int = HORIZON) -> None:
        super().__init__(problem, seed=seed)
        self._refuse_numeric()
        self._refuse_context()
        self.parents = whole_number("parents", parents, 1, len(problem.variables) - 1)
        self.horizon = whole_number("horizon", horizon, 1)
        is_set = problem.arm_values != FREE
        variables, set_size = int(is_set.any(axis=0).sum()), int(is_set.sum(axis=1).max())
        states, k = int(problem.arm_values.max()) + 1, min(self.parents, set_size)
        wanted = states**k * math.comb(variables, k) / math.comb(set_size, k) * math.log(self.horizon) / 2
        (largest,) = np.nonzero(is_set.sum(axis=1) == set_size)
        self.kept = self.rng.permutation(largest)[: max(math.ceil(wanted), 1)]
        self._settings = problem.arm_values[self.kept]
        self._bonus = _ALPHA * math.log(self.horizon) / math.comb(variables, set_size)
        self._draws, self._sums = np.zeros((2, len(self.kept)))

    def choose(self) -> int:
        draws, indices = np.maximum(self._draws, 1), np.full(len(self.pulls), -np.inf)
        if self._draws.all():
            indices[self.kept] = self._sums / draws + np.sqrt(self._bonus / draws)
        else:
            indices[self.kept] = np.where(self._draws, -np.inf, -self.pending[self.kept])
        return self.best_of(indices)

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        is_shown = ((self._settings == values) | (self._settings == FREE)).all(axis=1)
        self._draws += is_shown
        self._sums += is_shown * reward
