"""What all agents for structural causal bandits share: checked updates and each arm's tally."""

import functools
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from causal_gym._common import Floats, action_index
from causal_gym._luck import cautious_means
from causal_gym._signatures import with_context
from causal_gym.agents.base import Agent, State
from causal_gym.agents.contexts import Contexts
from causal_gym.errors import LimitError, UsageError
from causal_gym.models import ContinuousProblem, LinearProblem, Problem

EPSILON, DELTA = 0.02, 0.05  # how far from the best a certified arm may be, and the chance that it is further
_TALLIES = ("pulls", "reward_sums", "pending", "rounds", "_awaited")


class BanditAgent(Agent):
    """An agent that picks among `problem.arms`. A subclass writes `choose`, and `learn` if it needs more.

    `update` takes any arm, whether or not `act` chose it, and several `act` calls may precede their results.

    Where the problem has a context, `act` and `recommend` take it. The attributes below are then those of the context
    at hand, so an agent that goes by them learns each context apart.

    Args:
        use_context: if false, it treats all contexts as one.

    Attributes:
        pulls: by arm, how many results have arrived.
        reward_sums: by arm, what they paid in all.
        pending: by arm, how many results of `act` are still awaited.
        rounds: all results so far, plus those awaited.
        context_number: where the context at hand stands in `problem.contexts`.
        per_context: further attributes of which each context has its own copy.
    """

    problem: Problem
    problem_class: ClassVar[Any] = Problem  # any class that keeps `BanditProblem`, or a tuple of them
    per_context: ClassVar[tuple[str, ...]] = ()
    state_names: ClassVar[tuple[str, ...]] = _TALLIES
    signed_names: ClassVar[tuple[str, ...]] = ("reward_sums",)
    _shares_contexts: ClassVar[bool] = False  # if so, its tallies run over the arms of `problem.by_context`
    use_context, context_number, _has_contexts, _contexts = True, 0, False, Contexts()  # also for old pickles

    def __init__(self, problem: Any, *, seed: int | None = None, use_context: bool = True) -> None:
        if not isinstance(problem, self.problem_class):
            raise UsageError(_wrong_kind(type(self), problem))
        if not isinstance(use_context, bool | np.bool_):
            raise UsageError(f"use_context must be true or false, not {use_context!r}")
        super().__init__(problem, seed=seed)
        self.use_context = bool(use_context)
        self._has_contexts = bool(self.use_context and getattr(problem, "context", ()) and with_context(self.act))
        if self._has_contexts:
            apart = () if self._shares_contexts else (*_TALLIES, *self.per_context)
            self._contexts = Contexts(len(problem.contexts), len(problem.arms), apart)
        arms = len(problem.arms) * (self._contexts.count if self._shares_contexts else 1)
        self.pulls, self.reward_sums, self.pending = np.zeros(arms), np.zeros(arms), np.zeros(arms)
        self.rounds = 0
        self._awaited = 0

    @abstractmethod
    def choose(self) -> int:
        """The arm for round `rounds + 1`."""

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        """Called with each checked result, before the tallies count it."""

    def act(self, context: Any = None) -> int:
        if self._has_contexts:
            self._turn_to(context)
        position = self.choose()
        self.pending[position] += 1
        self._awaited += 1
        self.rounds += 1
        return position - self._contexts.first

    def update(self, action: Any, observation: Any, reward: float) -> None:
        arm = action_index(action, len(self.problem.arms))
        values, reward = self.problem.checked(arm, observation), self.problem.checked_reward(reward)
        if self._has_contexts:
            self._turn_to(tuple([values[column] for column in self.problem.context_columns]))
            arm += self._contexts.first
        self.learn(arm, values, reward)
        self.pulls[arm] += 1
        self.reward_sums[arm] += reward
        if self._awaited:
            # A result for another arm means that the caller overrode a choice, which is then not awaited.
            self.pending[arm if self.pending[arm] else self.pending.argmax()] -= 1
            self._awaited -= 1
        else:
            self.rounds += 1

    def recommend(self, context: Any = None) -> int:
        """The arm that it would name now, in this context. Asking changes nothing."""
        if not self._has_contexts:
            return self._favourite()
        at_hand = self.context_number
        self._turn_to(context)
        arm = self._favourite() - self._contexts.first
        self._contexts.enter(self, at_hand)
        return arm

    def _favourite(self) -> int:
        """For `recommend`. By default, the best mean of its own rewards, less an allowance for luck."""
        if isinstance(self.problem, Problem) and not self._is_numeric:
            return self.named_by(cautious_means(self.reward_sums, self.pulls))
        return self.named_by(np.where(self.pulls > 0, self.reward_sums / np.maximum(self.pulls, 1), -np.inf))

    def saved_settings(self) -> dict[str, Any]:
        settings = super().saved_settings()
        return {name: value for name, value in settings.items() if name != "use_context" or not value}

    def saved_state(self) -> State:
        if not self._has_contexts:
            return super().saved_state()
        return super().saved_state() | {"context": self.context_number, "shelved": self._contexts.saved_shelves()}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        if self._has_contexts:
            self._contexts.restore_shelves(self, state["context"], state["shelved"])
        super().restore_state(state)

    def _refuse_context(self) -> None:
        """For the constructor of an agent that cannot use one. A benchmark then skips it, unless it was named."""
        if self.problem.context:
            raise LimitError(
                f"{type(self).__name__} cannot use a context. Use scm-hedge or scm-top-two, or make the environment "
                "with context=[]"
            )

    @property
    def _is_numeric(self) -> bool:
        return isinstance(self.problem, Problem) and self.problem.is_numeric

    def _refuse_numeric(self) -> None:
        """The same, for an agent whose rule needs rewards in [0, 1]."""
        if self._is_numeric:
            raise LimitError(
                f"{type(self).__name__} is for rewards in [0, 1], and {self.problem.reward} can be any number. "
                "Use gaussian-ts, or scm-hedge to use the graph"
            )

    def _turn_to(self, context: Any) -> None:
        if context is None:
            raise UsageError(
                f"this problem has the context {', '.join(self.problem.context)}. Give it, as in "
                "act(problem.next_context(observation)), or build the agent with use_context=False"
            )
        self._contexts.enter(self, self.problem.context_number(context))

    def best_of(self, scores: Floats, tolerance: float = 0.0) -> int:
        """The arm with the largest score. Ties are broken at random."""
        return self._contexts.first + self._best_in_play(scores[self._contexts.in_play], tolerance)

    def _best_in_play(self, scores: Floats, tolerance: float = 0.0) -> int:
        best = scores.argmax()
        (tied,) = (scores >= scores[best] - tolerance).nonzero()
        return int(best if len(tied) == 1 else tied[self.rng.integers(len(tied))])

    def named_by(self, scores: Floats) -> int:
        """`best_of` without a draw: ties go by an order of the arms that the seed has fixed."""
        scores = scores[self._contexts.in_play]
        rounding = 1e-14 * abs(scores.max()) if self._is_numeric else 1e-12  # a numeric reward has any units
        (tied,) = (scores >= scores.max() - rounding).nonzero()
        return self._contexts.first + int(tied[0] if len(tied) == 1 else tied[self.tie_order()[tied].argmax()])

    def round_numbers(self) -> float | Floats:
        """The number of the coming round."""
        return self.rounds + 1

    def tie_order(self) -> Floats:
        """By arm, a number in [0, 1) that depends on the seed alone."""
        return _ranks(getattr(self, "_entropy", 0), len(self.pulls))  # pickles of version 0.1.0 have no entropy

    def untried_arm(self) -> int | None:
        """While some arm has no result, one of those that is least awaited."""
        if self.pulls[self.pulls.argmin()]:
            return None
        return self.best_of(np.where(self.pulls == 0, -self.pending, -np.inf))


def _wrong_kind(agent_class: type[BanditAgent], problem: object) -> str:
    name = agent_class.__name__
    if isinstance(problem, ContinuousProblem):
        return f"{name} picks from a list of arms, so it cannot choose numbers in a range. Use SCMGP"
    if isinstance(problem, LinearProblem):
        return f"{name} is for causal bandits with discrete variables. For a linear model, use LinSEMTS or GaussianTS"
    if agent_class.problem_class is LinearProblem:
        return (
            f"{name} is for linear bandits: give it `env.unwrapped.problem` of CausalBandit-LinearSEM-v0. "
            "For discrete variables, use SCMHedge"
        )
    return f"{name} is for causal bandits: give it `env.unwrapped.problem` of a CausalBandit id"


@functools.lru_cache(maxsize=4)
def _ranks(entropy: int, arms: int) -> Floats:
    return np.random.default_rng([entropy, arms]).random(arms)
