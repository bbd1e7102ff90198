"""Thompson sampling on a Gaussian process for each set of variables."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from causal_gym._common import real_number
from causal_gym.agents.base import State
from causal_gym.agents.continuous.base import CAREFUL, RangeAgent
from causal_gym.inference.stages.network import Network
from causal_gym.inference.stages.terms import OwnTerms, Regime
from causal_gym.models import ContinuousProblem

SPREAD = 0.6
_DRAWS, _WORLDS = 16, 16  # of the noise in a round, and of the functions for a standard error


class GPTS(RangeAgent):
    """The control for `SCMGP`: the same regression and the same rule, with no graph.

    Each arm regresses the reward on the values that it sets. A round draws a function for each arm, and plays the best
    point of any. An arm with under two rows comes first, at random values. Plain observations teach only `do()`.

    Args:
        spread: how far a draw strays from the mean on average, where 1 is as far as the posterior says. Each round's
            is exponential, so that a few rounds look far enough to correct a fit that is too sure.
    """

    _rebuilt: ClassVar[tuple[str, ...]] = ("rows", "_network", "_factors")

    def __init__(self, problem: ContinuousProblem, *, seed: int | None = None, spread: float = SPREAD) -> None:
        super().__init__(problem, seed=seed)
        self.spread = real_number("spread", spread, 0, 100)
        self._network = Network(self._terms(), self._regimes, self._factors)

    def act(self) -> Any:
        network = self._trusted()
        if unknown := [arm for arm in self.problem.arms if not network.knows(arm)]:
            return self._random_action(unknown[self.rng.integers(len(unknown))], self.rng)
        world = network.world(self.rng, self.rng.exponential(self.spread), _DRAWS)
        return self._best_action(lambda *at: self._sign * world.means(*at), self.problem.arms)

    def recommend(self) -> Any:
        network, rng = self._trusted(), np.random.default_rng(self._entropy)
        middle = network.world(rng, 0, CAREFUL * _DRAWS)
        worlds = [network.world(rng, 1, _DRAWS, noise_seed=0) for _ in range(_WORLDS)]
        return self._recommended(
            lambda *at: self._sign * middle.means(*at),
            lambda *at: np.std([each.means(*at) for each in worlds], axis=0),
            list(filter(network.knows, self.problem.arms)),
            rng,
        )

    def saved_state(self) -> State:
        return super().saved_state() | {"fits": self._network.saved()}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        self._network.restore(self.rows, state["fits"])

    def _terms(self) -> OwnTerms:
        return OwnTerms(self.problem.reward)

    def _trusted(self) -> Network:
        return self._network

    def _learn(self) -> None:
        self._network.take_pull(self.rows)

    def _learn_log(self, regimes: Sequence[Regime]) -> None:
        self._network.take_log(self.rows, regimes)
