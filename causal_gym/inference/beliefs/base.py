"""The one interface between what the data say and the rules that act on it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Bools, Floats, Ints
from causal_gym._state import State, Stateful
from causal_gym.errors import AgentError
from causal_gym.inference.contests.base import Contest, NormalContest, Question
from causal_gym.inference.kl import interval_radius
from causal_gym.models import Problem

ONE_ERROR = 0.5  # the radius of a normal mean's standard error


class Estimates(NamedTuple):
    """By arm: its mean, the ends of an interval, and whether the data pin it down."""

    means: Floats
    low: Floats
    high: Floats
    identified: Bools


class Beliefs(Stateful, ABC):
    """What the data so far say of the mean of each of `problem.arms`, in the reward's units.

    A new form writes `add_rows`, `means` and `bounds`. The other methods are made from those, and a form may replace
    them by better ones. The attributes of your own form are saved with its agent, and must be plain data.

    Attributes:
        rows_needed: until there are so many, rules go by a simpler form.
        is_slow: whether bounds take so long that a rule should ask only for `some_bounds`, and keep them a while.
    """

    rows_needed = 0
    is_slow = False

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def add_rows(self, targets: tuple[str, ...], values: Ints, rewards: Floats) -> None:
        """Take rows in all of which the variables `targets` were set, whether or not an arm sets them so.

        `values` has a column for each of `problem.variables`, which holds positions in its domain. A numeric reward's
        column holds 0.
        """

    @abstractmethod
    def means(self) -> Floats:
        """Each arm's mean, or NaN where the data say nothing of it."""

    @abstractmethod
    def bounds(self, radii: Floats, awaited: Floats) -> Floats:
        """Each arm's furthest mean that gives up at most its radius of log-likelihood: the least, if that is negative.

        For a normal mean this is `mean + sign(radius) * sqrt(2 * abs(radius)) * standard error`. `awaited` counts each
        arm's pulls whose results are still to come. Narrowing its bound for them spreads a batch over the arms.
        """

    def add_pull(self, arm: int, values: Sequence[int], reward: float) -> None:
        self.add_rows(tuple(self.problem.arms[arm]), np.array([values], np.int64), np.array([reward]))

    def some_bounds(self, arms: Ints, radii: Floats, awaited: Floats) -> Floats:
        """`bounds` of just these arms, whose radii are above 0. The arguments are for all arms."""
        return self._checked_bounds(radii, awaited)[arms]

    def centres(self) -> Floats:
        """The means that the latest bounds lie around, which a prior may have moved."""
        return np.asarray(self.means(), float)

    def cautious_means(self) -> Floats:
        """What to recommend by: each mean less an allowance for luck."""
        return self._bounds_at(-ONE_ERROR)

    def draw(self, rng: np.random.Generator) -> Floats:
        """Means that are as plausible as any, for Thompson sampling."""
        normals = rng.standard_normal(len(self.problem.arms))
        return self._checked_bounds(normals * np.abs(normals) / 2, np.zeros(len(normals)))

    def estimates(self, level: float, is_tried: Bools | bool = False) -> Estimates:
        """For a report. An arm that `is_tried` is identified."""
        means, radius = self.means(), interval_radius(level)
        return Estimates(means, self._bounds_at(-radius), self._bounds_at(radius), ~np.isnan(means))

    def contest(self, question: Question, pulls: Floats) -> Contest:
        """How the search for the best of the question's arms stands. Asking changes nothing."""
        low, high, arms = self._bounds_at(-ONE_ERROR), self._bounds_at(ONE_ERROR), question.arms
        means = np.asarray(self.means(), float)
        if (low > high).any() or ((low == high) & ~np.isclose(low, means, atol=0)).any():
            raise AgentError(f"{type(self).__name__}.bounds must give a lower bound where the radius is negative")
        return NormalContest(question, means[arms], (high - low)[arms] / 2, pulls[arms])

    def catch_up(self, question: Question, rows: int) -> Floats | None:
        """Called after new rows, for any slow work behind `contest`. Gives the means, or None if they are as before."""
        return np.asarray(self.means(), float)

    def natural_chances(self) -> Floats | None:
        """For a form that shares only by counting rows for several arms: the chance that `do()` counts for each."""
        return None

    def saved_state(self) -> State:
        return super().saved_state() | ({"beliefs": added} if (added := self._users_attributes()) else {})

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        vars(self).update(state.get("beliefs", {}))

    def _users_attributes(self) -> State:
        if _is_ours(self):
            return {}
        return {name: value for name, value in vars(self).items() if not _is_ours(value)}

    def _bounds_at(self, radius: float) -> Floats:
        arms = len(self.problem.arms)
        return self._checked_bounds(np.full(arms, radius), np.zeros(arms))

    def _checked_bounds(self, radii: Floats, awaited: Floats) -> Floats:
        bounds = np.asarray(self.bounds(radii, awaited), float)
        if bounds.shape != radii.shape or np.isnan(bounds).any():
            raise AgentError(
                f"{type(self).__name__}.bounds must give a number for each of the {len(radii):,} arms. Where nothing "
                "is known, that is infinity with the radius's sign, and not NaN"
            )
        return bounds


class OwnBeliefs(Beliefs):
    """Beliefs that go by the rewards of each arm's own pulls, and so can judge those that go by a graph."""

    @abstractmethod
    def counts(self) -> Floats:
        """By arm, how many rewards its mean rests on."""

    @abstractmethod
    def surprises(self, means: Floats) -> Floats:
        """By arm, the log Bayes factor of its rewards if that mean may be wrong, over the same if it is right."""

    @abstractmethod
    def room_above(self, mean: float) -> float:
        """How much better than this mean an arm might turn out to be. It is above 0."""


def _is_ours(value: object) -> bool:
    return type(value).__module__.startswith("causal_gym.")
