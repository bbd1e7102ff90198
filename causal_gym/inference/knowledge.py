"""All that is known of a problem: beliefs with and without its graph, and which of the two to go by."""

from collections.abc import Sequence

from causal_gym._common import Log, Outcomes
from causal_gym._state import Stateful
from causal_gym.inference.beliefs.base import Beliefs
from causal_gym.inference.beliefs.forms import own_beliefs
from causal_gym.inference.beliefs.pooled import Pooled
from causal_gym.inference.check import GraphCheck


class Knowledge(Stateful):
    """Every row goes to all of its beliefs, and to the check.

    Attributes:
        own: by each arm's own rewards.
        fullest: by the graph. While it has too few rows to be of use, `stand_in` takes its place.
    """

    state_names = ("rows", "own", "fullest", "stand_in", "check")

    def __init__(self, fullest: Beliefs) -> None:
        self.own, self.fullest = own_beliefs(fullest.problem), fullest
        self.stand_in = Pooled(fullest.problem) if fullest.rows_needed else None
        self.check, self.rows = GraphCheck(self.own, fullest), 0

    @property
    def by_graph(self) -> Beliefs:
        return self.stand_in if self.stand_in and self.rows < self.fullest.rows_needed else self.fullest

    @property
    def trusted(self) -> Beliefs:
        return self.by_graph if self.check.trusts_graph else self.own

    def add_pull(self, arm: int, values: Sequence[int], reward: float) -> None:
        for beliefs in self._learning():
            beliefs.add_pull(arm, values, reward)
        self.rows += 1
        self.check.add_pull(arm, values, reward, self.rows)

    def add_log(self, log: Log, outcomes: Outcomes, *, tested: bool = True) -> None:
        for targets, values in log.items():
            for beliefs in self._learning():
                beliefs.add_rows(targets, values, outcomes[targets])
            self.rows += len(values)
        if tested:
            self.check.add_log(log, outcomes, self.rows)
        self.check.weigh(self.by_graph, self.by_graph.means())

    def _learning(self) -> list[Beliefs]:
        return [self.own, self.fullest] if self.by_graph is self.fullest else [self.own, self.fullest, self.by_graph]
