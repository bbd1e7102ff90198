"""Beliefs about a numeric reward, by the delta method and Student's t: from each arm's own rows, or by the graph."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from causal_gym._common import Bools, Floats, Ints, Log, Outcomes
from causal_gym._state import State
from causal_gym.errors import LimitError
from causal_gym.inference.beliefs.base import Beliefs, Estimates, OwnBeliefs
from causal_gym.inference.contests.base import Contest, Question
from causal_gym.inference.contests.by_student import StudentContest
from causal_gym.inference.delta import NumericMeans, NumericRows, Sums, held_sparsely
from causal_gym.inference.joint import DIGITS, UNBOUNDED
from causal_gym.inference.spreads import WELL_FILLED, Sample
from causal_gym.models import Problem

MAX_ARMS = 2048  # in all contexts together, since each has a loading on every other
_STALE = 0.05  # it refits once an arm has this share more pulls
_ROOM = 0.25  # standard deviations by which an arm might beat the best mean


class Numeric(Beliefs):
    """It keeps its rows, and works in units of their standard deviation, so that the reward's own change nothing.

    Attributes:
        log, outcomes: the rows that it has fitted, and what they paid.
    """

    _stored_as: ClassVar[str]

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        if len(problem.arms) > MAX_ARMS:
            raise LimitError(
                f"with a numeric reward this agent takes at most {MAX_ARMS:,} arms, counted in every context, and "
                f"there are {len(problem.arms):,}. Offer fewer, or use gaussian-ts"
            )
        self.log: Log = {}
        self.outcomes: Outcomes = {}
        self._waiting: list[tuple[int, list[int], float]] = []
        self._pulls, self._fitted_pulls = np.zeros(len(problem.arms)), np.zeros(len(problem.arms))

    @abstractmethod
    def _fit(self, rows: NumericRows) -> NumericMeans: ...

    @cached_property
    def sample(self) -> Sample:
        return Sample(np.concatenate([np.zeros(0), *self.outcomes.values()]))

    @cached_property
    def found(self) -> NumericMeans:
        return self._fit(NumericRows(self.problem.as_discrete, self.log, self.sample))

    def add_pull(self, arm: int, values: Sequence[int], reward: float) -> None:
        self._waiting.append((arm, list(values), reward))
        self._pulls[arm] += 1
        if self._pulls[arm] > (1 + _STALE) * self._fitted_pulls[arm]:
            self._take_waiting()

    def add_rows(self, targets: tuple[str, ...], values: Ints, rewards: Floats) -> None:
        self._take_waiting()
        self._append(targets, values, rewards)

    def means(self) -> Floats:
        return self._in_units(self.found.means)

    def bounds(self, radii: Floats, awaited: Floats) -> Floats:
        """An arm is all but unbounded until it has two rows' worth, since one says nothing of its spread.

        While the pulls of an arm with no estimate are awaited, it is taken for an average one.
        """
        found, is_open = self.found, np.isnan(self.found.means)
        rows = (found.support * ~is_open + awaited).round(DIGITS)
        unbounded = np.sign(radii) * UNBOUNDED / (1 + rows)
        if not self.sample.scale:
            return self._in_units(unbounded)
        errors, freedom = self._errors(found.after(awaited @ self._visits)) if awaited.any() else self._settled_errors
        if is_open.any():
            errors = np.where(is_open, 1 / np.sqrt(np.maximum(awaited, 1)), errors)
            freedom = np.where(is_open, np.maximum(awaited - 1, 1), freedom)
        widths = -errors * stdtrit(freedom, ndtr(-np.sqrt(2 * np.abs(radii))))
        bounds = np.where(is_open, 0, found.means) + np.sign(radii) * np.minimum(widths, UNBOUNDED / 3)
        return self._in_units(np.where(rows < 2, unbounded, bounds))

    def draw(self, rng: np.random.Generator) -> Floats:
        found = self.found
        if not self.sample.scale or np.isnan(found.means).any() or found.support.min().round(DIGITS) < 2:
            return super().draw(rng)
        noise = rng.standard_t(found.sources.freedom) / np.sqrt(found.sources.rows)
        return self._in_units(found.means + found.loadings @ noise)

    def estimates(self, level: float, is_tried: Bools | bool = False) -> Estimates:
        sample, found = self.sample, self.found
        widths, middles = found.half_widths(level) if sample.scale else np.inf, np.nan_to_num(found.means)
        means, low, high = (
            sample.centre + sample.unit * each for each in (found.means, middles - widths, middles + widths)
        )
        return Estimates(means, low, high, ~np.isnan(means))

    def contest(self, question: Question, pulls: Floats) -> Contest:
        in_own_units = question._replace(epsilon=question.epsilon / self.sample.unit)
        knows_spread = self.sample.scale > 0 and self.sample.unusual.sum() >= WELL_FILLED
        return StudentContest(in_own_units, self.found.of(question.arms), self._visits, bool(knows_spread))

    def saved_state(self) -> State:
        fitted = [[targets, values, self.outcomes[targets]] for targets, values in self.log.items()]
        return super().saved_state() | {self._stored_as: [fitted, self._waiting, self._pulls, self._fitted_pulls]}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        fitted, waiting, self._pulls[:], self._fitted_pulls[:] = state[self._stored_as]
        for rows in fitted:
            self._append(*rows)
        self._waiting = list(waiting)

    @cached_property
    def _settled_errors(self) -> tuple[Floats, Floats]:
        return self._errors(self.found)

    @cached_property
    def _sums(self) -> Sums:
        return Sums(self.found.loadings)

    @cached_property
    def _visits(self) -> Any:
        return held_sparsely(self.found.visits)

    def _errors(self, found: NumericMeans) -> tuple[Floats, Floats]:
        return self._sums.errors(found.sources)

    def _in_units(self, values: Floats) -> Floats:
        """Rounded first, so that arms which tie do so in any units."""
        return np.asarray(self.sample.centre + self.sample.unit * values.round(DIGITS))

    def _take_waiting(self) -> None:
        by_targets: dict[tuple[str, ...], list[tuple[list[int], float]]] = {}
        for arm, values, reward in self._waiting:
            by_targets.setdefault(tuple(self.problem.arms[arm]), []).append((values, reward))
        for targets, rows in by_targets.items():
            self._append(targets, *map(np.array, zip(*rows)))
        self._waiting, self._fitted_pulls[:] = [], self._pulls

    def _append(self, targets: tuple[str, ...], values: Ints, rewards: Floats) -> None:
        if targets in self.log:
            values, rewards = np.vstack([self.log[targets], values]), np.append(self.outcomes[targets], rewards)
        self.log[targets], self.outcomes[targets] = values, rewards
        for name in ("sample", "found", "_settled_errors", "_sums", "_visits"):
            vars(self).pop(name, None)


class SharedNumeric(Numeric):
    """An arm's mean is a weighted sum of the reward's means in the strata of its table, as the graph gives it."""

    _stored_as = "shared_rows"

    def _fit(self, rows: NumericRows) -> NumericMeans:
        return rows.shared_means()


class OwnNumeric(Numeric, OwnBeliefs):
    """Each arm has only the rows that set its variables to its values."""

    _stored_as = "own_rows"

    def counts(self) -> Floats:
        return self.found.support

    def surprises(self, means: Floats) -> Floats:
        """A wrong mean is off by about a row's standard deviation. A few rows cannot tell."""
        found = self.found
        errors, freedom = self._settled_errors
        misses = np.abs(found.means - (means - self.sample.centre) / self.sample.unit) / errors
        scores, rows = ndtri(np.maximum(stdtr(freedom, -misses), 1e-300)), found.support
        factors = scores**2 / 2 * rows / (rows + 1) - np.log1p(rows) / 2
        return np.where(found.unusual >= WELL_FILLED, np.nan_to_num(factors), 0.0)

    def room_above(self, mean: float) -> float:
        return _ROOM * self.sample.unit

    def _fit(self, rows: NumericRows) -> NumericMeans:
        return rows.own_means()

    def _errors(self, found: NumericMeans) -> tuple[Floats, Floats]:
        """With only the arm's own degrees of freedom, since it may be noisier than those that lent it a variance."""
        errors, freedom = super()._errors(found)
        return errors, np.minimum(freedom, np.maximum(found.sources.rows - 1, 1))
