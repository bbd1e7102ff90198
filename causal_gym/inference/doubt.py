"""How strongly the arms' own rewards speak against the means that a graph gives them.

Each arm has a Bayes factor: its rewards if its mean may be wrong, over the same if the graph's is right. The evidence
is the sum of the factors' logarithms, over only the arms that speak against the graph, since one wrong edge may show in
just one arm. How often a true graph is doubted is measured, not proved.
"""

import math
from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats
from causal_gym.inference.jit import kernel, part
from causal_gym.models import Problem
from causal_gym.models.discrete.problem import arm_label

NOISE, CONVINCING = 1.0, 3.0  # evidence up to the first counts for nothing, and from the second it convinces
_WRONG_ARMS = 6.0  # expected in a wrong graph, up to half of them, so that noise does not add up over many arms
_NEARNESS = 2.0  # a wrong mean is Beta-distributed, as after this many rewards at the graph's mean and one at 1/2


class Doubt(NamedTuple):
    """The evidence against the graph, and the arm that adds most to it."""

    evidence: float = 0.0
    arm: int = 0
    pulls: float = 0.0
    own_mean: float = 0.0
    graph_mean: float = 0.0

    @property
    def trust(self) -> float:
        """From 1 while the evidence could be noise, to 0 once it convinces."""
        return min(max((CONVINCING - self.evidence) / (CONVINCING - NOISE), 0.0), 1.0)

    def reason(self, problem: Problem) -> str:
        return (
            f"{arm_label(problem.arms[self.arm])} paid {self.own_mean:.3f} on average in {self.pulls:,.0f} pulls, "
            f"where the graph gives {self.graph_mean:.3f}"
        )


def doubt_of(sums: Floats, pulls: Floats, graph_means: Floats) -> Doubt:
    by_arm = np.zeros(len(pulls))
    evidence = _evidence(sums, pulls, graph_means, min(0.5, _WRONG_ARMS / len(pulls)), by_arm)
    arm = int(by_arm.argmax())
    return Doubt(evidence, arm, float(pulls[arm]), float(sums[arm] / max(pulls[arm], 1)), float(graph_means[arm]))


@kernel
def _evidence(sums: Floats, pulls: Floats, means: Floats, share_wrong: float, by_arm: Floats) -> float:
    total = 0.0
    for arm in range(len(pulls)):
        mean, wins, losses = min(max(means[arm], 1e-9), 1 - 1e-9), sums[arm], pulls[arm] - sums[arm]
        a, b = 0.5 + _NEARNESS * mean, 0.5 + _NEARNESS * (1 - mean)
        if_wrong = _log_beta(a + wins, b + losses) - _log_beta(a, b)
        ratio = if_wrong - wins * math.log(mean) - losses * math.log1p(-mean)
        if ratio > 0:
            by_arm[arm] = ratio + math.log(share_wrong + (1 - share_wrong) * math.exp(-ratio))
            total += by_arm[arm]
    return total


@part
def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
