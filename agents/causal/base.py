"""What the agents that use the graph share: a count for each term of the likelihood."""

import warnings

from causal_gym._common import Floats, Ints
from causal_gym.agents.causal.observing import ObservingAgent
from causal_gym.agents.causal.optimistic import cautious_model_means
from causal_gym.errors import GraphWarning
from causal_gym.inference import Inference
from causal_gym.inference.likelihood.factorisation import Component
from causal_gym.inference.likelihood.terms import table_name

_FILLABLE = 512


class CausalAgent(ObservingAgent):
    """A bandit agent whose whole memory of the data is its `inference`, which a subclass sets."""

    inference: Inference
    state_names = ("inference",)
    _rebuilt = ("inference", "_indices", "_solver", "_smoothed")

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

    def _favourite(self) -> int:
        """The best arm by the graph, which may never have been pulled."""
        return self.named_by(cautious_model_means(self.inference))

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        super().learn(arm, values, reward)
        self.inference.add_checked(arm, values)

    def observe_rows(self, targets: tuple[str, ...], values: Ints) -> None:
        self.inference.add_rows(targets, values)
        super().observe_rows(targets, values)

    def _warn_of_large_tables(self) -> None:
        factor, strata = self.inference.likelihood.largest_table()
        if strata > _FILLABLE:
            warnings.warn(
                f"the table of {table_name(factor)} has {strata:,} strata, far more than a usual run fills. Until "
                f"it has several rows for each, {type(self).__name__} may do no better than random play: use scm-hedge",
                GraphWarning,
                stacklevel=3,
            )

    def behaviour_version(self) -> int:
        """Version 1 could lack the response types of a component past its first 8,192."""
        return 2 if self.inference.likelihood.layout.blocks["types"].max() > 8192 else 1
