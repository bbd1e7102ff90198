"""What the agents that check their graph share: beliefs with it and without it, and a word when they drop it."""

import warnings
from abc import abstractmethod
from typing import Any, ClassVar

from causal_gym._common import Log, Outcomes
from causal_gym.agents.causal.observing import ObservingAgent
from causal_gym.errors import GraphWarning
from causal_gym.inference import Beliefs, Inference
from causal_gym.inference.beliefs.by_likelihood import ByLikelihood
from causal_gym.inference.beliefs.pooled import Pooled
from causal_gym.inference.knowledge import Knowledge
from causal_gym.models import Problem


class CheckingAgent(ObservingAgent):
    """A subclass calls `_begin` once it has its settings."""

    state_names: ClassVar[tuple[str, ...]] = ("knowledge", "_has_warned")
    _on_distrust: ClassVar[str]

    @abstractmethod
    def make_beliefs(self, problem: Problem) -> Beliefs:
        """The beliefs that use the graph. Override this to play on a form of your own."""

    @property
    def trusts_graph(self) -> bool:
        """More data can restore the trust, and trust is no proof of the graph."""
        return self.knowledge.check.trusts_graph

    @property
    def distrust_reason(self) -> str | None:
        """While it does not trust the graph, what contradicts it most."""
        return self.knowledge.check.reason

    @property
    def uses_likelihood(self) -> bool:
        return isinstance(self.knowledge.by_graph, ByLikelihood)

    @property
    def inference(self) -> Inference | None:
        """The likelihood, or None if it has none."""
        return self.knowledge.fullest.inference if isinstance(self.knowledge.fullest, ByLikelihood) else None

    @property
    def pool(self) -> Pooled | None:
        """The do-calculus's tallies, or None if it has never needed them."""
        return self.knowledge.fullest if isinstance(self.knowledge.fullest, Pooled) else self.knowledge.stand_in

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        super().learn(arm, values, reward)
        self.knowledge.add_pull(arm, values, reward)

    def learn_log(self, log: Log, outcomes: Outcomes) -> None:
        super().learn_log(log, outcomes)
        self.knowledge.add_log(log, outcomes)

    def run_diagnostics(self) -> dict[str, Any]:
        trust = {"trusts_graph": self.trusts_graph, "distrust_reason": self.distrust_reason or ""}
        return super().run_diagnostics() | trust

    def _begin(self) -> None:
        self.knowledge, self._has_warned = Knowledge(self.make_beliefs(self._learnt)), False

    def _warn_of_distrust(self) -> None:
        if not self._has_warned and (reason := self.distrust_reason):
            self._has_warned = True
            warnings.warn(f"{self._on_distrust}: {reason}", GraphWarning, stacklevel=4)
