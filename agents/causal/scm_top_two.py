"""SCM-Top-Two: the experiment that best separates the contenders for its cost, until one has won."""

import warnings
from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from causal_gym._common import Floats, Log, Outcomes, real_number, whole_number
from causal_gym.agents.bandit import DELTA, EPSILON
from causal_gym.agents.causal.checking import CheckingAgent
from causal_gym.agents.causal.top_two import TopTwoRule
from causal_gym.errors import GraphWarning, UsageError
from causal_gym.graphs import CausalGraph
from causal_gym.inference import Beliefs
from causal_gym.inference.beliefs.averaged import Averaged
from causal_gym.inference.beliefs.base import OwnBeliefs
from causal_gym.inference.beliefs.forms import graph_beliefs
from causal_gym.inference.check import CONVINCING
from causal_gym.inference.contests.base import Contest
from causal_gym.inference.contests.by_draws import LEAST_DELTA
from causal_gym.inference.likelihood.factorisation import DEFAULT_TYPES, MAX_TYPES
from causal_gym.models import Problem

_SETTLED = 10.0  # doubt past which more pulls of the doubted arm would change nothing


class SCMTopTwo(TopTwoRule, CheckingAgent):
    """`TopTwo`, with what the graph makes of every row in place of each arm's own rewards.

    The arm that it pulls may be neither the leader nor a challenger, if another teaches more of them for its cost.

    It tests the graph before it certifies. While the data contradict the graph it certifies nothing, and goes by each
    arm's own rewards. It says so once, with a `GraphWarning`. A fault that its own experiments never show can still
    give a wrong certificate.

    With `doubt`, or with no graph, it goes by a posterior over graphs instead, as `SCMLearn` does. It then certifies an
    arm that is within `epsilon` of the best in nearly all the models that it draws.

    Args:
        epsilon: how far from the best the arm that it names may be, in the reward's units.
        delta: the chance that it may certify an arm which is further.
        prior: imagined observations in each stratum of the likelihood, for planning. A certificate rests on none.
        max_types: components with more response types than this are modelled by tables.
        doubt: the prior chance that a variable's causes are not as the graph tells.
    """

    doubt = 0.0  # for old pickles
    _rebuilt = ("knowledge", "_contests")
    _on_distrust = "scm-top-two certifies nothing while it distrusts the graph, and top-two needs none"

    def __init__(
        self,
        problem: Problem,
        *,
        seed: int | None = None,
        epsilon: float = EPSILON,
        delta: float = DELTA,
        prior: float = 0.5,
        max_types: int = DEFAULT_TYPES,
        use_context: bool = True,
        doubt: float = 0.0,
    ) -> None:
        super().__init__(problem, seed=seed, use_context=use_context)
        self._begin_search(epsilon, delta)
        self.prior = real_number("prior", prior, 0, strict=True)
        self.max_types = whole_number("max_types", max_types, 1, MAX_TYPES)
        self.doubt = real_number("doubt", doubt, 0, 1)
        self._begin()
        if self._averages:
            self.knowledge.check.settle(trust=True)  # there is no one graph to test
        elif len(problem.arms) > 1 and problem.known_graph.ancestors([problem.reward]).isdisjoint(chain(*problem.arms)):
            message = f"by this graph no arm affects {problem.reward}, so scm-top-two certifies any of them untested"
            warnings.warn(f"{message}. Check the graph, or use top-two", GraphWarning, stacklevel=2)
        self.review()

    def make_beliefs(self, problem: Problem) -> Beliefs:
        if not self._averages:
            return graph_beliefs(problem, self.prior, self.max_types, self._contexts.count)
        if self.delta < LEAST_DELTA:
            raise UsageError(f"a certificate over graphs rests on draws, so delta must be at least {LEAST_DELTA:g}")
        return Averaged(problem, self.doubt, self._entropy, is_cautious=True)

    def learned_graph(self) -> CausalGraph | None:
        """As `SCMLearn`'s, or None if it takes its graph as told."""
        beliefs = self.knowledge.fullest
        return beliefs.links().graph() if isinstance(beliefs, Averaged) else None

    @property
    def _averages(self) -> bool:
        return self.doubt > 0 or self.problem.graph is None

    @property
    def certified(self) -> bool:
        """As `TopTwo`'s, and only while it trusts the graph."""
        return self.trusts_graph and self.has_winner

    @property
    def has_winner(self) -> bool:
        """Whether a leader has won, by the graph if that is trusted and otherwise by each arm's own rewards."""
        return super().certified

    def choose(self) -> int:
        doubt = self.knowledge.check.doubt
        is_unsettled = CONVINCING <= doubt.evidence < _SETTLED  # it may be luck, which only that arm's pulls can tell
        if is_unsettled and doubt.arm // len(self.problem.arms) == self.context_number:
            return doubt.arm
        return super().choose()

    def update(self, action: Any, observation: Any, reward: float) -> None:
        super().update(action, observation, reward)
        self.review()

    def learn_log(self, log: Log, outcomes: Outcomes) -> None:
        super().learn_log(log, outcomes)
        self.review()

    def review(self) -> None:
        """After new rows: bring the contest up to date, and check the graph."""
        knowledge = self.knowledge
        means = knowledge.by_graph.catch_up(self._question(knowledge.rows), knowledge.rows)
        if means is None and self.trusts_graph and not self._has_warned and not self._averages:
            # Nothing has changed, and own rewards have never been in use.
            return
        if means is not None:
            knowledge.check.weigh(knowledge.by_graph, means)
        self._contests.clear()
        if knowledge.check.is_test_due(knowledge.rows) and self.certified:
            knowledge.check.test(knowledge.rows)
            self._contests.clear()
        self._warn_of_distrust()

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        self.knowledge.by_graph.catch_up(self._question(self.knowledge.rows), self.knowledge.rows)
        self._contests.clear()

    def behaviour_version(self) -> int:
        """Earlier versions weighted the challengers otherwise, and surveyed them on another schedule."""
        return 3

    def _favourite(self) -> int:
        """The leader once it has won. Until then, a mean that the data leave open counts for little."""
        if self._contest_in(self.context_number).is_won or not self.knowledge.trusted.is_slow:
            return super()._favourite()
        return self.named_by(self.knowledge.trusted.cautious_means())

    def _own(self) -> OwnBeliefs:
        return self.knowledge.own

    def _judge(self, context: int) -> Contest:
        question = self._question(self.knowledge.rows, context * len(self.problem.arms))
        return self.knowledge.trusted.contest(question, self.pulls)

    def _pulls_by_context(self) -> Floats:
        return np.asarray(self.pulls.reshape(self._contexts.count, -1).sum(axis=1))
