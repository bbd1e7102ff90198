"""The top-two rule, and the agent that plays it with no graph: the control for SCM-Top-Two."""

import math
import warnings
from abc import abstractmethod
from collections.abc import Iterable
from typing import ClassVar

import numpy as np

from causal_gym._common import Floats, real_number
from causal_gym.agents.bandit import DELTA, EPSILON, BanditAgent
from causal_gym.errors import DataError
from causal_gym.inference.beliefs.base import OwnBeliefs
from causal_gym.inference.beliefs.forms import own_beliefs
from causal_gym.inference.contests.base import Contest, Question, threshold
from causal_gym.models import Problem


class TopTwoRule(BanditAgent):
    """Pulls the arm that best separates the leader from its closest challengers, for its cost, until it has won.

    A subclass says whose contest that is, calls `_begin_search`, and clears `_contests` when they are out of date.
    """

    _rebuilt: ClassVar[tuple[str, ...]] = ("_contests",)

    @abstractmethod
    def _own(self) -> OwnBeliefs: ...

    @abstractmethod
    def _judge(self, context: int) -> Contest: ...

    @abstractmethod
    def _pulls_by_context(self) -> Floats: ...

    @property
    def certified(self) -> bool:
        """Whether the evidence against every challenger of `recommend()` has passed ln((1 + ln t) / delta).

        With contexts it must have in each, and they share `delta`. Those that have never come up are waited for only
        until they are too rare to cost `epsilon`, or with a numeric reward, until they are under 2% of the rounds.
        """
        is_won = all(self._contest_in(context).is_won for context in self._awaited_contexts())
        if is_won and self._is_numeric and self.epsilon == EPSILON > self._own().room_above(0):
            message = f"epsilon is {EPSILON}, the default, which is large beside the spread of {self.problem.reward}"
            warnings.warn(f"{message}. Give the loss that you accept, in its units", stacklevel=2)
        return is_won

    def choose(self) -> int:
        scores = self._contest_in(self.context_number).gains(self.pending) / self.problem.arm_costs
        return self._contexts.first + self._best_in_play(scores)

    def _favourite(self) -> int:
        return self._contexts.first + self._contest_in(self.context_number).leader

    def _awaited_contexts(self) -> Iterable[int]:
        if not self._has_contexts:
            return (0,)
        pulls, count = self._pulls_by_context(), self._contexts.count
        seen, rare = pulls.nonzero()[0].tolist(), EPSILON if self._is_numeric else self.epsilon
        return range(count) if pulls.sum() * rare < (count - len(seen)) * math.log(count / self.delta) else seen

    def _begin_search(self, epsilon: float, delta: float) -> None:
        self.epsilon = real_number("epsilon", epsilon, 0, math.inf if self._is_numeric else 1)
        self.delta = real_number("delta", delta, 0, 1, strict=True)
        self._contests: dict[int, Contest] = {}  # by context

    def _contest_in(self, context: int) -> Contest:
        if context not in self._contests:
            self._contests[context] = self._judge(context)
        return self._contests[context]

    def _question(self, rows: float, first: int = 0) -> Question:
        arms, needed = len(self.problem.arms), threshold(rows, self.delta / self._contexts.count)
        return Question(self.epsilon, needed, slice(first, first + arms), self.tie_order()[:arms])


class TopTwo(TopTwoRule):
    """Top-two search by each arm's own rewards.

    The evidence against a challenger is the log-likelihood that it costs to put it `epsilon` ahead of the leader. The
    less of it there is, the more that challenger counts.

    Args:
        epsilon: how far from the best the arm that it names may be, in the reward's units.
        delta: the chance that it may certify an arm which is further.
    """

    per_context = state_names = ("own",)

    def __init__(
        self,
        problem: Problem,
        *,
        seed: int | None = None,
        epsilon: float = EPSILON,
        delta: float = DELTA,
        use_context: bool = True,
    ) -> None:
        super().__init__(problem, seed=seed, use_context=use_context)
        self._begin_search(epsilon, delta)
        self.own = own_beliefs(problem)

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        paid = self.problem.reward_values
        if paid and not min(paid) - 1e-6 <= reward <= max(paid) + 1e-6:
            raise DataError(f"the reward {reward:g} is outside the range of the problem's reward_values")
        self.own.add_pull(arm, values, reward)
        self._contests.clear()

    def behaviour_version(self) -> int:
        """Version 1 weighted the challengers otherwise."""
        return 2

    def _own(self) -> OwnBeliefs:
        return self.own

    def _judge(self, context: int) -> Contest:
        own = self._contexts.in_each(self, "own").get(context) or own_beliefs(self.problem)
        contest: Contest = own.contest(self._question(self._pulls_by_context().sum()), own.counts())
        return contest

    def _pulls_by_context(self) -> Floats:
        totals = np.zeros(self._contexts.count)
        for context, pulls in self._contexts.in_each(self, "pulls").items():
            totals[context] = pulls.sum()
        return totals
