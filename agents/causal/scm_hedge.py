"""SCM-Hedge: the graph's optimism, held within a band that each arm's own rewards set."""

import math

import numpy as np

from causal_gym._common import Floats, Log, Outcomes, real_number, whole_number
from causal_gym.agents.causal.checking import CheckingAgent
from causal_gym.agents.causal.indices import Indices, radii
from causal_gym.inference import Beliefs
from causal_gym.inference.beliefs.by_likelihood import ByLikelihood
from causal_gym.inference.beliefs.forms import graph_beliefs
from causal_gym.inference.likelihood.factorisation import DEFAULT_TYPES, MAX_TYPES
from causal_gym.models import Problem

_WIDEST = 2.5  # times the margin: the most that the graph may lower an arm's radius
_HOPE = 0.6  # of the way from an arm's mean by the likelihood to its index, since the mean may be just the prior's
_COMMON = 0.1  # observing can stand in for an arm whose settings come up by themselves this often


class SCMHedge(CheckingAgent):
    """Plays the arm with the largest index by the graph, once each index is clipped to a band.

    Let f(r) be the bound on an arm's own rewards at the radius r, a lower bound if r < 0, and let r be `BlindUCB`'s
    radius. The band runs from f(r - c) to f(r + margin), where

        c = margin + ln(forgone / room), kept between 0 and 2.5 margins.

    *Forgone* is the top index less the arm's mean by the graph. A mean by the likelihood is first moved part of the way
    to its index, or all the way while the arm is untried. *Room* is how far above the best mean an arm could lie. So an
    arm is checked early if that costs little and a wrong graph could hide much. Since r grows like ln t for a neglected
    arm, every arm is tried in the end, whatever the graph says. An arm that leads from inside its band keeps the lead
    until an index is next refreshed.

    The band narrows as the doubt of the graph grows. While the data contradict the graph it is just f(r), and the agent
    is `BlindUCB`. It says so once, with a `GraphWarning`. It cannot find an intervention that is not among its arms.

    Args:
        margin: of radius, while nothing contradicts the graph. More gains more from a true graph, and finds a best
            arm that a wrong graph hides later.
        prior: imagined observations in each stratum of the likelihood, or on a wide graph for each arm.
        radius: the least log-likelihood that the graph's index may give up.
        patience: larger values let that radius grow more slowly.
        max_types: components with more response types than this are modelled by tables.
    """

    state_names = ("_indices", "graph_means=_means")
    signed_names = ("graph_means",)
    _rebuilt = ("knowledge", "_indices")
    _on_distrust = "scm-hedge has stopped trusting the graph, and goes by each arm's own rewards"

    def __init__(
        self,
        problem: Problem,
        *,
        seed: int | None = None,
        margin: float = 1.5,
        prior: float = 1.0,
        radius: float = 1.75,
        patience: float = 32.0,
        max_types: int = DEFAULT_TYPES,
        use_context: bool = True,
    ) -> None:
        super().__init__(problem, seed=seed, use_context=use_context)
        self.margin = real_number("margin", margin, 0, 10)
        self.prior = real_number("prior", prior, 0, strict=True)
        self.radius = real_number("radius", radius, 0, strict=True)
        self.patience = real_number("patience", patience, 0, strict=True)
        self.max_types = whole_number("max_types", max_types, 1, MAX_TYPES)
        self._begin()
        self._indices = Indices(len(self.pulls), self.patience, self.radius)
        self._means = np.zeros(len(self.pulls))  # by the graph, as of the last sweep of the indices

    def make_beliefs(self, problem: Problem) -> Beliefs:
        return graph_beliefs(problem, self.prior, self.max_types)

    def choose(self) -> int:
        beliefs, check, indices = self.knowledge.by_graph, self.knowledge.check, self._indices
        if check.trusts_graph and (arm := indices.standing(self)) is not None:
            return arm
        natural = beliefs.natural_chances()
        if self.rounds == 0 and self.knowledge.rows == 0:
            return self.best_of(self.pulls) if natural is None else self._learnt.arms_by_targets[()][0]
        if indices.sweep(self, beliefs):
            centres = beliefs.centres()
            self._means = np.where(np.isnan(centres), indices.values, centres)
            check.weigh(beliefs, centres)
            self._warn_of_distrust()
        if not check.trusts_graph:
            return self.best_of(self.knowledge.own.bounds(radii(self), self.pending))
        arm = indices.best(self, beliefs, band := self._band())
        return arm if natural is None else self._or_observation(arm, natural, band)

    def learn_log(self, log: Log, outcomes: Outcomes) -> None:
        super().learn_log(log, outcomes)
        self._indices.forget()

    def behaviour_version(self) -> int:
        """Earlier versions drew the band otherwise, and in every round."""
        return 4

    def _favourite(self) -> int:
        return self.named_by(self.knowledge.trusted.cautious_means())

    def _band(self) -> tuple[Floats, Floats]:
        own, indices, radius, in_play = self.knowledge.own, self._indices.values, radii(self), self._contexts.in_play
        credit = self.knowledge.check.credit
        high = own.bounds(radius + credit * self.margin, self.pending)
        hoped = self._means
        if isinstance(self.knowledge.by_graph, ByLikelihood):
            hoped = hoped + np.where(self.pulls, _HOPE, 1) * (indices - hoped)
        forgone = np.minimum(indices, high)[in_play].max() - hoped
        stakes = forgone / own.room_above(self._means[in_play].max())
        below = np.log(np.minimum(np.maximum(stakes * math.exp(self.margin), 1), math.exp(_WIDEST * self.margin)))
        return own.bounds(radius - credit * below, self.pending), high

    def _or_observation(self, arm: int, natural: Floats, band: tuple[Floats, Floats]) -> int:
        """An observation informs many contenders at once. Take it if it forgoes less for each than the arm does."""
        plain, means, indices = self._learnt.arms_by_targets[()][0], self._means, self._indices.values.clip(*band)
        if self._indices.values[arm] <= band[0][arm] or natural[arm] < _COMMON:
            return arm
        informed = natural[indices > means[arm]].sum()
        return plain if indices[arm] - means[plain] < informed * (indices[arm] - means[arm]) else arm
