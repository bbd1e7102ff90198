"""What all agents for structural causal bandits share: checked updates and each arm's tally."""

import functools
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from causal_gym._common import Floats, action_index, refill
from causal_gym.agents.base import Agent, State
from causal_gym.errors import UsageError
from causal_gym.models import Problem

EPSILON, DELTA = 0.02, 0.05  # how far from the best a certified arm may be, and the chance that it is further
_LUCK = 1.5  # standard errors


class BanditAgent(Agent):
    """An agent that picks among `problem.arms`. A subclass writes `choose`, and `learn` if it needs more.

    `update` takes any arm, whether or not `act` chose it, and several `act` calls may precede their results.

    Attributes:
        pulls: by arm, how many results have arrived.
        reward_sums: by arm, what they paid in all.
        pending: by arm, how many results of `act` are still awaited.
        rounds: all results so far, plus those awaited.
    """

    problem: Problem
    problem_class: ClassVar[type] = Problem  # any class that keeps `BanditProblem`

    def __init__(self, problem: Problem, *, seed: int | None = None) -> None:
        if not isinstance(problem, self.problem_class):
            raise UsageError(
                f"{type(self).__name__} is for causal bandits: give it `env.unwrapped.problem` of a CausalBandit id"
            )
        super().__init__(problem, seed=seed)
        self.pulls = np.zeros(len(problem.arms))
        self.reward_sums = np.zeros(len(problem.arms))
        self.pending = np.zeros(len(problem.arms))
        self.rounds = 0
        self._awaited = 0

    @abstractmethod
    def choose(self) -> int:
        """The arm for round `rounds + 1`."""

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        """Called with each checked result, before the tallies count it."""

    def act(self) -> int:
        arm = self.choose()
        self.pending[arm] += 1
        self._awaited += 1
        self.rounds += 1
        return arm

    def update(self, action: Any, observation: Any, reward: float) -> None:
        arm = action_index(action, len(self.pulls))
        values, reward = self.problem.checked(arm, observation), self.problem.checked_reward(reward)
        self.learn(arm, values, reward)
        self.pulls[arm] += 1
        self.reward_sums[arm] += reward
        if self._awaited:
            # A result for another arm means that the caller overrode a choice, which is then not awaited.
            self.pending[arm if self.pending[arm] else self.pending.argmax()] -= 1
            self._awaited -= 1
        else:
            self.rounds += 1

    def recommend(self) -> int:
        """The arm that it would name now. Asking changes nothing.

        By default it has the best mean of its own rewards, less an allowance for luck.
        """
        return self.named_by(cautious_means(self.reward_sums, self.pulls))

    def saved_state(self) -> State:
        tallies = {"pulls": self.pulls, "reward_sums": self.reward_sums, "pending": self.pending}
        return super().saved_state() | tallies | {"rounds": np.array(self.rounds), "awaited": np.array(self._awaited)}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        for name in ("pulls", "reward_sums", "pending"):
            refill(getattr(self, name), state[name])
        self.rounds, self._awaited = int(state["rounds"]), int(state["awaited"])

    def best_of(self, scores: Floats, tolerance: float = 0.0) -> int:
        """The arm with the largest score. Ties are broken at random."""
        best = scores.argmax()
        (tied,) = (scores >= scores[best] - tolerance).nonzero()
        return int(best if len(tied) == 1 else tied[self.rng.integers(len(tied))])

    def named_by(self, scores: Floats) -> int:
        """`best_of` without a draw: ties go by an order of the arms that the seed has fixed."""
        (tied,) = (scores >= scores.max() - 1e-12).nonzero()
        return int(tied[0] if len(tied) == 1 else tied[self.tie_order()[tied].argmax()])

    def tie_order(self) -> Floats:
        """By arm, a number in [0, 1) that depends on the seed alone."""
        return _ranks(getattr(self, "_entropy", 0), len(self.pulls))  # pickles of version 0.1.0 have no entropy

    def untried_arm(self) -> int | None:
        """While some arm has no result, one of those that is least awaited."""
        if self.pulls[self.pulls.argmin()]:
            return None
        return self.best_of(np.where(self.pulls == 0, -self.pending, -np.inf))


def cautious_means(sums: Floats, rows: Floats) -> Floats:
    """Means of rewards in [0, 1], less their errors under a uniform prior. An arm with no row comes last."""
    means = (sums + 1) / (rows + 2)
    return np.where(rows > 0, means - _LUCK * np.sqrt(means * (1 - means) / (rows + 3)), -np.inf)


@functools.lru_cache(maxsize=4)
def _ranks(entropy: int, arms: int) -> Floats:
    return np.random.default_rng([entropy, arms]).random(arms)
