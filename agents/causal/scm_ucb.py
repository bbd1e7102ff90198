"""SCM-UCB: optimism over the models that explain the data nearly as well as the best one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from causal_gym._common import Floats, Ints, real_number, refill, whole_number
from causal_gym.agents.base import State
from causal_gym.agents.causal.base import CausalAgent
from causal_gym.inference import Inference
from causal_gym.inference.factorisation import DEFAULT_TYPES, MAX_TYPES
from causal_gym.inference.optimism import Optimist
from causal_gym.models import Problem

_LEAST_RADIUS = 0.5
_SWEEP_GROWTH = 1.25  # all indices are refreshed each time the data have grown by this factor
_TRUST = 0.05  # the top index is refreshed once the data since then exceed this share of its arm's pulls


class SCMUCB(CausalAgent):
    """Plays the arm with the largest mean in any model within a radius of the best fit's log-likelihood.

    The radius of an arm with N pulls is 0.5 + ln(1 + t / (patience * arms * max(N, 1))). It grows like ln t for
    a neglected arm, so no arm is dropped for good. No arm needs a first pull, because arms inform each other.

    Args:
        prior: imagined observations in each context, which temper optimism about terms never seen.
        patience: larger values explore less.
        max_types: components with more response types than this are modelled by tables.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        seed: int | None = None,
        prior: float = 0.25,
        patience: float = 4.0,
        max_types: int = DEFAULT_TYPES,
    ) -> None:
        super().__init__(problem, seed=seed)
        self.prior = real_number("prior", prior, 0)
        self.patience = real_number("patience", patience, 0, strict=True)
        self.max_types = whole_number("max_types", max_types, 1, MAX_TYPES)
        self.inference = Inference(problem, max_types=self.max_types)
        self._optimist = Optimist(self.inference.likelihood)
        self._indices = np.ones(len(problem.arms))
        self._refreshed = np.zeros(len(problem.arms))
        self._fitted, self._next_sweep = -1.0, 0.0

    def indices(self, radius: float) -> Floats:
        """Every arm's largest mean within `radius`, for the data alone and to a tight tolerance."""
        return self.inference.upper_bounds(radius)

    def choose(self) -> int:
        if self.rounds == 0 and not self.counts.any():
            return self.best_of(self._indices)
        # A round is news twice: when its arm is chosen, and when its result arrives.
        now = self.rounds - self._awaited / 2
        if now >= self._next_sweep:
            self._next_sweep = _SWEEP_GROWTH * now
            self._refresh(np.arange(len(self.pulls)), now)
        while True:
            arm = self.best_of(self._indices)
            if now - self._refreshed[arm] <= _TRUST * self.pulls[arm]:
                return arm
            self._refresh(np.array([arm]), now)

    def observe_rows(self, targets: tuple[str, ...], values: Ints) -> None:
        super().observe_rows(targets, values)
        self._fitted, self._next_sweep = -1.0, 0.0

    def saved_state(self) -> State:
        return super().saved_state() | self._warm_starts() | {"next_sweep": np.array(self._next_sweep)}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        for name, array in self._warm_starts().items():
            refill(array, state[name])
        self._next_sweep = float(state["next_sweep"])

    def _warm_starts(self) -> dict[str, Floats]:
        search = {"types": self._optimist.fitter.best.types, "multipliers": self._optimist.multipliers}
        return search | {"indices": self._indices, "refreshed": self._refreshed}

    def _refresh(self, arms: Ints, now: float) -> None:
        if self._fitted != now:
            # Awaited results count as they are expected to turn out, which spreads a batch over the arms.
            weights = self.counts + self.prior * self.inference.likelihood.uniform
            self._optimist.refit(weights, self.pending if self._awaited else None)
            self._fitted = now
        tried = np.maximum(self.pulls[arms] + self.pending[arms], 1)
        radii = _LEAST_RADIUS + np.log1p((self.rounds + 1) / (self.patience * len(self.pulls) * tried))
        self._indices[arms] = self._optimist.quick(arms, radii)
        self._refreshed[arms] = now
