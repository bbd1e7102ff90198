"""What the agents that trust the graph outright share: one form of beliefs, and no check."""

import warnings
from typing import ClassVar

from causal_gym._common import Floats, Log, Outcomes
from causal_gym.agents.causal.observing import ObservingAgent
from causal_gym.errors import GraphWarning
from causal_gym.inference import Beliefs, Inference
from causal_gym.inference.beliefs.by_likelihood import ByLikelihood
from causal_gym.inference.beliefs.forms import graph_beliefs
from causal_gym.inference.likelihood.factorisation import Component
from causal_gym.inference.likelihood.terms import table_name

_FILLABLE = 512


class CausalAgent(ObservingAgent):
    """A bandit agent whose whole memory of the data is its `beliefs`, which a subclass sets."""

    beliefs: Beliefs
    state_names: ClassVar[tuple[str, ...]] = ("beliefs",)
    _rebuilt = ("beliefs", "_indices", "_solver", "_smoothed")

    @property
    def inference(self) -> Inference:
        if not isinstance(self.beliefs, ByLikelihood):
            raise AttributeError("with a numeric reward there is no likelihood")
        return self.beliefs.inference

    @property
    def counts(self) -> Floats:
        return self.inference.counts

    @counts.setter
    def counts(self, counts: Floats) -> None:
        self.inference.counts = counts

    @property
    def components(self) -> tuple[Component, ...]:
        """The graph's confounded components, and the form that models each."""
        return self.inference.components

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        super().learn(arm, values, reward)
        self.beliefs.add_pull(arm, values, reward)

    def learn_log(self, log: Log, outcomes: Outcomes) -> None:
        super().learn_log(log, outcomes)
        for targets, values in log.items():
            self.beliefs.add_rows(targets, values, outcomes[targets])

    def behaviour_version(self) -> int:
        """Version 1 could lack the response types of a component past its first 8,192."""
        return 1 if self._is_numeric or self.inference.likelihood.layout.blocks["types"].max() <= 8192 else 2

    def _favourite(self) -> int:
        """The best arm by the graph, which may never have been pulled."""
        return self.named_by(self.beliefs.cautious_means())

    def _trusting_beliefs(self, prior: float, max_types: int) -> Beliefs:
        if self._is_numeric:
            return graph_beliefs(self._learnt, prior, max_types)
        inference = Inference(self._learnt, max_types=max_types)
        factor, strata = inference.likelihood.largest_table()
        if strata > _FILLABLE:
            warnings.warn(
                f"the table of {table_name(factor)} has {strata:,} strata, far more than a usual run fills. Until "
                f"it has several rows for each, {type(self).__name__} may do no better than random play: use scm-hedge",
                GraphWarning,
                stacklevel=3,
            )
        return ByLikelihood(inference, prior)
