"""The one check of a graph, for agents and `suggest` alike.

A graph is trusted unless the arms' own rewards convincingly contradict its means, or it fails a test that bears on the
reward. Each arm has a Bayes factor: its rewards if its mean may be wrong, over the same if the graph's is right. The
*doubt* is the sum of their logarithms, over only the arms that speak against the graph, since one wrong edge may show
in just one arm. How often a true graph is doubted is measured, not proved.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats, Log, Outcomes
from causal_gym._state import Stateful
from causal_gym.inference.beliefs.base import Beliefs, OwnBeliefs
from causal_gym.inference.beliefs.by_likelihood import ByLikelihood
from causal_gym.inference.contradictions import Contradiction, contradictions
from causal_gym.inference.sample import RowSample
from causal_gym.models.discrete.problem import arm_label

CONVINCING = 3.0  # doubt: a Bayes factor of 20
_NOISE = 1.0  # doubt that a true graph often meets
_WRONG_ARMS = 6.0  # expected in a wrong graph, up to half of them, so that noise does not add up over many arms
_RETEST = 1.25  # the tests are slow, so they are run again only once the rows have grown by this factor


class Doubt(NamedTuple):
    """The evidence against the graph, and the arm that adds most to it."""

    evidence: float = 0.0
    arm: int = 0
    pulls: float = 0.0
    own_mean: float = 0.0
    graph_mean: float = 0.0


class GraphCheck(Stateful):
    """More data can restore the trust, and trust is no proof of the graph.

    Attributes:
        failed: what the latest tests found, nearest the reward first.
    """

    state_names = ("doubt", "_contradiction", "_tested_at", "_sample")

    def __init__(self, own: OwnBeliefs, by_graph: Beliefs) -> None:
        self._own, self._sample = own, RowSample(own.problem)
        self._likelihood = by_graph.inference.likelihood if isinstance(by_graph, ByLikelihood) else None
        self.doubt, self._contradiction, self._tested_at = Doubt(), "", 0
        self._final_trust: bool | None = None
        self.failed: list[Contradiction] = []

    @property
    def trusts_graph(self) -> bool:
        if self._final_trust is not None:
            return self._final_trust
        return self.doubt.evidence < CONVINCING and not self._contradiction

    @property
    def credit(self) -> float:
        """From 1 while the doubt could be noise, to 0 once it convinces."""
        return min(max((CONVINCING - self.doubt.evidence) / (CONVINCING - _NOISE), 0.0), 1.0)

    @property
    def reason(self) -> str | None:
        """While the graph is not trusted, what contradicts it most."""
        evidence, arm, pulls, *means = self.doubt
        if evidence < CONVINCING:
            return self._contradiction or None
        paid, fitted = told_apart(*means)
        return (
            f"{arm_label(self._own.problem.arms[arm])} paid {paid} on average in {pulls:,.0f} pulls, "
            f"where the graph gives {fitted}"
        )

    def add_pull(self, arm: int, values: Sequence[int], reward: float, rows: int) -> None:
        self._sample.add(tuple(self._own.problem.arms[arm]), values, reward)
        if self._contradiction and self.is_test_due(rows):  # a false alarm passes
            self.test(rows)

    def add_log(self, log: Log, outcomes: Outcomes, rows: int) -> None:
        """It is tested whole, though only a sample of it is kept."""
        if self._final_trust is None:
            self._test(*self._sample.joined_with(log, outcomes), rows)
            for targets, values in log.items():
                self._sample.add_rows(targets, values, outcomes[targets])

    def weigh(self, by_graph: Beliefs, means: Floats) -> None:
        """Hold the arms' own rewards against `means`, which the caller has at hand from `by_graph`."""
        if self._final_trust is None:
            self.doubt = self._doubt_of(means)
            # A prior alone can draw the fit away from an arm that nearly always pays.
            if self.doubt.evidence >= CONVINCING:
                self.doubt = min(self.doubt, self._doubt_of(by_graph.means()))

    def is_test_due(self, rows: int) -> bool:
        return self._final_trust is None and rows > _RETEST * self._tested_at

    def test(self, rows: int) -> None:
        """Test the graph's independences and inequalities."""
        self._test(*self._sample.joined_with({}, {}), rows)

    def settle(self, trust: bool) -> None:
        """Take the finding of another check of the same rows, and look no further."""
        self._final_trust = trust

    def _test(self, log: Log, outcomes: Outcomes, rows: int) -> None:
        self.failed, self._tested_at = contradictions(self._own.problem, log, outcomes, self._likelihood), rows
        self._contradiction = next((str(found) for found in self.failed if found.bears_on_reward), "")

    def _doubt_of(self, means: Floats) -> Doubt:
        surprises = self._own.surprises(np.asarray(means, float))
        if surprises[arm := int(surprises.argmax())] <= 0:
            return Doubt()
        against, share = surprises[surprises > 0], min(0.5, _WRONG_ARMS / len(means))
        evidence = np.logaddexp(against + math.log(share), math.log1p(-share)).sum()
        return Doubt(
            float(evidence), arm, *(float(each[arm]) for each in (self._own.counts(), self._own.means(), means))
        )


def told_apart(first: float, second: float) -> tuple[str, str]:
    """Two different numbers, with enough digits to show it."""
    digits = max(3, 1 + math.ceil(math.log10(max(abs(first), abs(second)) / abs(first - second))))
    return f"{first:.{digits}g}", f"{second:.{digits}g}"
