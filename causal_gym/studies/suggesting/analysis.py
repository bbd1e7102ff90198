"""What the answer needs from a fit of the log, whichever way that is made."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from causal_gym._common import Bools, Floats, Ints
from causal_gym._luck import LUCK
from causal_gym.inference.averaging.links import Links
from causal_gym.inference.beliefs.base import Estimates
from causal_gym.inference.beliefs.forms import own_beliefs
from causal_gym.inference.contests.base import Question, threshold
from causal_gym.inference.contradictions import Contradiction
from causal_gym.models.discrete.problem import FREE, Intervention, State, encode_interventions
from causal_gym.studies.suggesting.candidates import Candidates
from causal_gym.studies.suggesting.request import Request
from causal_gym.studies.suggesting.surface import Surface
from causal_gym.studies.suggesting.units import Scaled, Units
from causal_gym.tables.rows import Trial

_TIE = 1e-6


class Search(NamedTuple):
    """Where the search for the best arm stands."""

    next: list[int]
    winner: int | None


class Basis(NamedTuple):
    """What a verdict to stop `rests_on`, and the arm that leads by the candidates' own trials."""

    rests_on: tuple[str, ...]
    own_leader: int | None


class Analysis(ABC):
    """All is by arm of `candidates`, and in `units`, where more is better.

    Attributes:
        by_graph: estimates from all rows, if the graph is right.
        estimates: those, or if the graph is not trusted, estimates from each candidate's own trials.
        contradictions: where the rows speak against the graph, nearest the reward first.
        links: the likely edges, if it has learnt them.
        through: the numeric mediators that the estimates go by.
    """

    fit: ClassVar[str] = "cells"
    candidates: Candidates
    units: Units
    by_graph: Estimates
    estimates: Estimates
    trusts_graph: bool
    contradictions: list[Contradiction]
    links: Links | None = None
    through: tuple[str, ...] = ()

    def __init__(self, trial: Trial, request: Request) -> None:
        self.trial, self.request = trial, request

    @abstractmethod
    def earn(self) -> list[int]: ...

    @abstractmethod
    def find(self, epsilon: float) -> Search: ...

    @abstractmethod
    def rows_to_go(self, best: int, epsilon: float) -> Floats | None:
        """By arm, a guess of the rows that would settle the search."""

    @abstractmethod
    def basis(self, epsilon: float) -> Basis: ...

    @abstractmethod
    def contrasts(self, weights: Floats) -> Estimates:
        """For each row of weights on the arms, their weighted sum."""

    @abstractmethod
    def luck(self) -> Floats:
        """The standard errors to allow for in naming the best. No arm's may grow faster than its mean with one row."""

    @abstractmethod
    def worth(self) -> Floats:
        """How many rows of its own would tell as much of each arm."""

    def adjusted_for(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.trial.covariates)

    def notes(self) -> Iterable[str]:
        return ()

    def warnings(self) -> Iterable[str]:
        return ()

    def needless(self) -> Bools | None:
        """With doubt: the untried arms that in most graphs pay the same with one of their variables left alone."""
        return None

    def surface(self, best: int) -> Surface | None:
        return None

    def factors(self) -> Mapping[str, Sequence[State]]:
        """The levels of each variable, if the arms on offer are all the combinations of some."""
        problem, offered = self.candidates.problem, self.candidates.offered
        arms, names = problem.arms[:offered], tuple(problem.arms[offered - 1])
        shown = {pair for arm in arms for pair in arm.items()}
        levels = {name: [state for state in problem.domains[name] if (name, state) in shown] for name in names}
        is_whole = sum(tuple(arm) == names for arm in arms) == np.prod([len(each) for each in levels.values()])
        return levels if is_whole else {}

    def margin_contrasts(self, margins: Sequence[Intervention], weights: Floats) -> Estimates:
        """`contrasts` of *margins*: means over all levels of the factors that they do not name."""
        problem, names = self.candidates.problem, self.factors().keys()
        is_in = [arm.keys() == names and number < self.candidates.offered for number, arm in enumerate(problem.arms)]
        members = np.tile(is_in, (len(margins), 1))
        for wanted, shown in zip(encode_interventions(margins, problem.domains).T, problem.arm_values.T):
            members &= (wanted[:, None] == FREE) | (wanted[:, None] == shown)
        return self.contrasts(weights @ (members / members.sum(axis=1, keepdims=True)))

    def most_promising(self, arms: Ints) -> list[int]:
        """A batch of these with no repeats, in which each gets just one row."""
        ties = np.random.default_rng(self.request.seed).random(len(arms))
        ranked = arms[np.lexsort([ties, -self.estimates.high[arms]])]
        return list(map(int, ranked[self.candidates.unused[ranked]][: self.request.batch]))

    def question(self, epsilon: float, arms: Ints) -> Question:
        ties = np.random.default_rng(self.request.seed).random(len(arms))
        return Question(epsilon, threshold(self.trial.rows, self.request.delta), slice(0, len(arms)), ties)


def own_basis(analysis: Analysis, rows: Scaled, epsilon: float) -> Basis:
    """A verdict rests on the graph unless the candidates' own trials would give one too."""
    arms = analysis.candidates.experiments(trusts_graph=False)
    own = own_beliefs(analysis.candidates.among(arms))
    for targets, values in rows.log.items():
        own.add_rows(targets, values, rows.outcomes[targets])
    contest = own.contest(analysis.question(epsilon, arms), own.counts())
    leader = int(arms[np.nanargmax(own.means())]) if own.counts().any() else None
    return Basis(() if contest.is_won else ("graph",), leader)


def best_estimate(estimates: Estimates, luck: Floats, eligible: Bools) -> int | None:
    """The best identified mean, less an allowance for luck. Ties go to the arms on offer, which come first."""
    (arms,) = np.nonzero(eligible & estimates.identified)
    if not len(arms):
        return None
    scores = estimates.means[arms] - LUCK * luck[arms]
    scores = scores if np.isfinite(scores).any() else estimates.means[arms]
    return int(arms[np.argmax(scores >= scores.max() - _TIE)])


def common_errors(errors: Floats, rows: Floats) -> Floats:
    """Each error as if all rows had the same spread. A huge result then adds more to its mean than to its error."""
    is_told = np.isfinite(errors) & (rows > 0)
    if not is_told.any():
        return errors
    variance = np.average(errors[is_told] ** 2 * rows[is_told], weights=rows[is_told])
    return np.where(is_told, np.sqrt(variance / np.where(is_told, rows, 1)), errors)


def independent_contrasts(estimates: Estimates, weights: Floats) -> Estimates:
    """From each arm's own interval, by Zou and Donner's rule. It errs on the wide side for means that move together."""
    means, low, high, is_known = estimates
    is_bounded = is_known & np.isfinite(low) & np.isfinite(high)
    below, above = (np.subtract(end, means, out=np.zeros(len(means)), where=is_bounded) ** 2 for end in (low, high))
    added, taken = weights.clip(min=0) ** 2, weights.clip(max=0) ** 2
    identified, is_open = np.abs(weights) @ ~is_known == 0, np.abs(weights) @ ~is_bounded > 0
    sums = np.where(identified, weights @ np.where(is_known, means, 0), np.nan)
    down, up = (np.sqrt(added @ first + taken @ second) for first, second in ((below, above), (above, below)))
    return Estimates(sums, np.where(is_open, -np.inf, sums - down), np.where(is_open, np.inf, sums + up), identified)
