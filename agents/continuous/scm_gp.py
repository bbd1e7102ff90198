"""Thompson sampling on a Gaussian process for each variable of the graph."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from causal_gym.agents.base import State
from causal_gym.agents.continuous.gp_ts import GPTS, SPREAD
from causal_gym.errors import GraphWarning
from causal_gym.inference.stages.misfit import misfit_of
from causal_gym.inference.stages.network import Network
from causal_gym.inference.stages.terms import GraphTerms, OwnTerms, Regime
from causal_gym.models import ContinuousProblem


class SCMGP(GPTS):
    """Regresses each variable on its causes, over every row that the graph lets count, whatever else that row set.

    A round draws a function for each variable, pushes some noise through them, and plays the best intervention. Where
    a hidden cause ties a variable to earlier ones, it is regressed on those too, and rows that set any of them are kept
    apart. Noise is taken to add to a function. While the rewards contradict the means that all this gives, it plays as
    `GPTS` does, and the first time it raises a `GraphWarning`.

    Args:
        spread: how far a draw strays from the mean on average, where 1 is as far as the posterior says. Each round's
            is exponential, so that a few rounds look far enough to correct a fit that is too sure.

    Attributes:
        distrust_reason: while it does not trust the graph, what contradicts it most. Otherwise None.
    """

    state_names = ("_has_warned",)
    _rebuilt = (*GPTS._rebuilt, "_own")

    def __init__(self, problem: ContinuousProblem, *, seed: int | None = None, spread: float = SPREAD) -> None:
        super().__init__(problem, seed=seed, spread=spread)
        self.distrust_reason: str | None = None
        self._own: Network | None = None
        self._has_warned = False

    @property
    def trusts_graph(self) -> bool:
        """More data can restore the trust, and trust is no proof of the graph."""
        return self.distrust_reason is None

    def run_diagnostics(self) -> dict[str, Any]:
        trust = {"trusts_graph": self.trusts_graph, "distrust_reason": self.distrust_reason or ""}
        return super().run_diagnostics() | trust

    def saved_state(self) -> State:
        return super().saved_state() | {"reason": self.distrust_reason, "own_fits": self._own and self._own.saved()}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        self.distrust_reason = state["reason"]
        if self.distrust_reason:
            self._own = Network(super()._terms(), self._regimes, self._factors)
            self._own.restore(self.rows, state["own_fits"])

    def _terms(self) -> OwnTerms:
        return GraphTerms(self.problem.graph, self.problem.reward, self.problem.arms)

    def _trusted(self) -> Network:
        return self._own or self._network

    def _learn(self) -> None:
        for network in filter(None, (self._network, self._own)):
            network.take_pull(self.rows)
        if self._network.is_due:
            self._check()

    def _learn_log(self, regimes: Sequence[Regime]) -> None:
        for network in filter(None, (self._network, self._own)):
            network.take_log(self.rows, regimes)
        self._check()

    def _check(self) -> None:
        misfit = misfit_of(self._network)
        if not misfit.is_convincing:
            self.distrust_reason, self._own = None, None
            return
        self.distrust_reason = misfit.words
        if self._own is None:
            self._own = Network(super()._terms(), self._regimes, self._factors)
            self._own.take_log(self.rows, self.rows.regimes)
        if not self._has_warned:
            self._has_warned = True
            message = f"scm-gp has stopped using the graph, and goes by each arm's own rewards: {self.distrust_reason}"
            warnings.warn(message, GraphWarning, stacklevel=4)
