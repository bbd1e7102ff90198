"""Top-two search with no graph: the control for SCM-Top-Two."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from causal_gym._common import real_number, refill
from causal_gym.agents.bandit import DELTA, EPSILON, BanditAgent
from causal_gym.agents.base import State
from causal_gym.agents.causal.contest import TallyContest, threshold
from causal_gym.errors import DataError
from causal_gym.models import Problem


class TopTwo(BanditAgent):
    """Pulls the arm that best separates the leader from its closest challengers, for its cost.

    The evidence against a challenger is the log-likelihood that it costs to put it `epsilon` ahead of the leader, by
    the two arms' own rewards. The less of it there is, the more that challenger counts.

    Args:
        epsilon: how far from the best the arm that it names may be.
        delta: the chance that it may certify an arm which is further.
    """

    per_context = ("_counts",)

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
        self.epsilon = real_number("epsilon", epsilon, 0, 1)
        self.delta = real_number("delta", delta, 0, 1, strict=True)
        self._values = np.unique(problem.reward_values)
        self._counts = np.zeros((len(problem.arms), len(self._values)))

    @property
    def certified(self) -> bool:
        """Whether the evidence against every challenger of `recommend()` has passed ln((1 + ln t) / delta).

        With contexts it must have in each one that has come up, and they share `delta`. It waits for the others until
        they are too rare to cost `epsilon`.
        """
        sharers = self._contexts.count
        seen = [counts for counts in self._contexts.in_each(self, "_counts").values() if counts.any()] or [self._counts]
        unseen, rows = sharers - len(seen), sum(counts.sum() for counts in seen)
        if unseen and rows * self.epsilon < unseen * math.log(sharers / self.delta):
            return False
        needed = threshold(rows, self.delta / sharers)
        contests = (TallyContest(counts, self._values, self.epsilon) for counts in seen)
        return all(contest.is_won_by(self.named_by(contest.means), needed) for contest in contests)

    def _favourite(self) -> int:
        return self.named_by(self._contest().means)

    def choose(self) -> int:
        contest = self._contest()
        return self.best_of(contest.gains(self.named_by(contest.means), self.pending) / self.problem.arm_costs)

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        if not self._values[0] - 1e-6 <= reward <= self._values[-1] + 1e-6:
            raise DataError(f"the reward {reward:g} is outside the range of the problem's reward_values")
        # A reward between two of the values is shared between them, which keeps its mean.
        place = np.interp(reward, self._values, np.arange(len(self._values)))
        self._counts[arm] += np.maximum(1 - np.abs(np.arange(len(self._values)) - place), 0)

    def saved_state(self) -> State:
        return super().saved_state() | {"reward_counts": self._counts}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        refill(self._counts, state["reward_counts"])

    def _contest(self) -> TallyContest:
        return TallyContest(self._counts, self._values, self.epsilon)
