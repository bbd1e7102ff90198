"""What the agents for graphs of any width share: the likelihood where it serves, and the do-calculus elsewhere."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from causal_gym._common import Ints
from causal_gym.agents.base import State
from causal_gym.agents.causal.observing import ObservingAgent
from causal_gym.inference import Inference
from causal_gym.inference.pooling import Pool
from causal_gym.inference.reach import rows_to_fill


class SharingAgent(ObservingAgent):
    """A subclass calls `share_by` in its constructor.

    Attributes:
        inference: the likelihood, or None past its limits.
        pool: the do-calculus's tallies, or None if the likelihood serves from the start.
    """

    def share_by(self, inference: Inference | None) -> None:
        self.inference = inference
        self._rows, self._rows_needed = 0, np.inf if inference is None else rows_to_fill(inference)
        self.pool = Pool(self._learnt()) if self._rows_needed else None
        self._plain = self._learnt().arms_by_targets.get((), [None])[0]

    @property
    def uses_likelihood(self) -> bool:
        """Otherwise arms share only what the do-calculus allows."""
        return self._rows >= self._rows_needed

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        super().learn(arm, values, reward)
        for sharing in self._sharings():
            sharing.add_checked(arm, values)
        self._rows += 1

    def observe_rows(self, targets: tuple[str, ...], values: Ints) -> None:
        for sharing in self._sharings():
            sharing.add_rows(targets, values)
        self._rows += len(values)
        super().observe_rows(targets, values)

    def saved_state(self) -> State:
        state = super().saved_state() | {"rows": self._rows}
        for sharing in self._sharings():
            state |= sharing.saved_state()
        return state

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        self._rows = int(state["rows"])
        for sharing in self._sharings():
            sharing.restore_state(state)

    def _sharings(self) -> list[Inference | Pool]:
        return [sharing for sharing in (self.inference, self.pool) if sharing is not None]
