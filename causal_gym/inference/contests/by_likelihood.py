"""The contest as the graph's likelihood shows it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym._state import Stateful
from causal_gym.inference.contests.base import OUT_OF_REACH, Contest, Question, urgency
from causal_gym.inference.likelihood.circuit import exposures
from causal_gym.inference.likelihood.contrast import Contrast
from causal_gym.inference.shared import Inference

_GROWTH, _WHOLE_GROWTH = 1.15, 2.0  # of the rows: between surveys, and between those that skip no arm
_OUT_OF_IT = 3.0  # evidence past the closest challenger's, at which a survey may skip an arm
_LEAST_RADIUS = 0.2  # that a search gives up
_NEARLY = 0.7  # of the evidence needed, from which a survey tries for a certificate. The prior can hide the rest
_BLEND = 0.1  # of the best fit in a challenger's model, since a chance of 0 would give an infinite rate
_ROUNDING = 1e-9


class Survey(Stateful):
    """Finds the likeliest model in which each challenger is epsilon ahead of its leader, and the evidence against it.

    That is slow, so it is done only as the rows grow. In between, those models stay put, and a round costs some
    products of a matrix and a vector. Planning has `prior` imagined rows for each term. Each context has its leader.

    Attributes:
        means: by arm, as of the last survey.
    """

    state_names = (
        *("search_types=_contrast.fitter.best.types", "search_multipliers=_contrast.multipliers"),
        *(f"surveyed_{name}=_{name}" for name in ("chances", "counts", "evidence", "shares", "stakes", "favoured")),
        *("surveyed_means=means", "leaders", "won", "_since", "_surveyed_at", "_whole_at"),
    )

    def __init__(self, inference: Inference, prior: Floats, contexts: int) -> None:
        self._inference, self._prior, self._contrast = inference, prior, Contrast(inference.likelihood)
        arms, terms = len(inference.problem.arms), inference.likelihood.term_count
        self._menus = np.arange(arms).reshape(contexts, -1)
        self.leaders, self.won = self._menus[:, 0].copy(), np.zeros(contexts, np.int64)
        self.means, self._evidence, self._shares, self._stakes = (np.zeros(arms) for _ in range(4))
        self._since = np.zeros(arms)  # pulls
        self._chances, self._counts, self._favoured = np.zeros(terms), np.zeros(terms), np.zeros((arms, terms))
        self._surveyed_at, self._whole_at = -1, 0
        self._latest: tuple[Floats, Floats] | None = None  # `_since_survey`, until the next row
        self._prepare()

    def add_pull(self, arm: int) -> None:
        self._since[arm] += 1
        self._latest = None

    def add_log(self) -> None:
        self._surveyed_at, self._latest = -1, None

    def catch_up(self, question: Question, rows: int) -> bool:
        """Surveys if that is due, and says whether it did."""
        is_first = self._surveyed_at < 0
        if not (is_first or self._is_due(rows, question.needed)):
            return False
        whole = is_first or rows >= _WHOLE_GROWTH * self._whole_at
        self._surveyed_at, self._whole_at = rows, rows if whole else self._whole_at
        self._evidence[:] = np.maximum(self.evidence(), 0)
        self._evidence[self.leaders] = 0
        self._since[:], self._counts[:], self._shares[:] = 0, self._inference.counts, 0
        self._chances[:] = self._contrast.refit(self._counts + self._prior)
        self.means[:] = self._contrast.fitter.last_means()
        for context, menu in enumerate(self._menus):
            leader = menu[question.leader(self.means[menu])]
            for _ in range(3 if is_first and rows > 1 else 1):  # a log can move the evidence far
                self._search(leader, menu[menu != leader], question, whole or leader != self.leaders[context])
            self.leaders[context] = leader
        self._prepare()
        self.won[:] = [
            self._holds(leader, menu[menu != leader], question) for leader, menu in zip(self.leaders, self._menus)
        ]
        self._latest = None
        return True

    def evidence(self) -> Floats:
        """Against each challenger, with the pulls since the survey."""
        return self._since_survey()[0]

    def gains(self, awaited: Floats) -> Floats:
        """By arm, what one more pull is worth. Awaited pulls count as they are expected to turn out."""
        evidence, kept = self._since_survey()
        if np.count_nonzero(awaited):
            kept = self._kept(self._since @ self._exposures + (expected := awaited @ self._exposures))
            evidence = evidence + self._rates @ (expected * kept)
        by_context = list(map(urgency, evidence.reshape(self._menus.shape)))
        weights = by_context[0] if len(by_context) == 1 else np.concatenate(by_context)
        gains: Floats = self._exposures @ ((weights * self._stakes) @ self._rates * kept**2)
        return gains

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        self._prepare()

    def _since_survey(self) -> tuple[Floats, Floats]:
        """The evidence, and by term, what is kept of a new row's."""
        if self._latest is None:
            added = self._since @ self._exposures
            surprises, kept = self._inference.counts - self._counts - added * self._chances, self._kept(added)
            evidence = self._evidence + self._rates @ (added * kept) + self._log_ratios @ (surprises * kept)
            evidence[self.leaders] = OUT_OF_REACH
            self._latest = evidence, kept
        return self._latest

    def _is_due(self, rows: int, needed: float) -> bool:
        """It is also due as soon as a verdict seems to have changed, or has come within reach."""
        if rows >= _GROWTH * self._surveyed_at + 1:
            return True
        evidence = self.evidence()
        for menu, leader, won in zip(self._menus, self.leaders, self.won):
            least = evidence[menu].min()
            if (least > needed) != won:
                return True
            if least > _NEARLY * needed > self._evidence[menu[menu != leader]].min(initial=np.inf):
                return True
        return False

    def _search(self, leader: int, arms: Ints, question: Question, whole: bool) -> None:
        if not whole:
            arms = arms[self._evidence[arms] <= self._evidence[arms].min(initial=np.inf) + _OUT_OF_IT]
        # Each search starts from the evidence expected, so surveys home in on the loss at which the lead is epsilon.
        radii = np.clip(self._evidence[arms], _LEAST_RADIUS, max(question.needed, _LEAST_RADIUS))
        leads, gaps = self._contrast.quick(leader, arms, radii), self.means[leader] - self.means[arms]
        self._shares[arms] = _share_of_way(gaps, leads.sizes, question.epsilon).clip(0.01, 10)
        self._evidence[arms] = self._shares[arms] ** 2 * radii
        self._stakes[arms] = (gaps + leads.sizes) ** 2 / radii * (1 + 1 / self._evidence[arms])
        self._favoured[arms] = leads.chances

    def _holds(self, leader: int, arms: Ints, question: Question) -> bool:
        """Whether no model within the evidence needed of the data's best fit has a challenger epsilon ahead."""
        needed, tolerance = question.needed, question.epsilon + _ROUNDING
        if self._evidence[arms].min(initial=np.inf) < _NEARLY * needed:
            return False
        self._contrast.refit(self._counts)
        leads = self._contrast.quick(leader, arms, np.full(len(arms), needed)).sizes
        if (leads <= tolerance).all():
            for position in np.argsort(-leads):
                leads[position] = self._contrast.careful(leader, arms[position], needed).sizes[0]
                if leads[position] > tolerance:
                    break
        means = self._contrast.fitter.last_means()
        found = needed * _share_of_way(means[leader] - means[arms], leads, question.epsilon) ** 2
        self._evidence[arms] = np.where(leads > tolerance, found, np.maximum(self._evidence[arms], needed))
        return bool((leads <= tolerance).all())

    def _kept(self, added: Floats) -> Floats:
        """Evidence from one stratum levels off, as the challenger's model moves to others."""
        return np.divide(self._exposed, self._exposed + added)

    def _prepare(self) -> None:
        fitted = np.maximum(self._chances, 1e-12)
        favoured = (1 - _BLEND) * self._favoured + _BLEND * fitted
        log_ratios, shares = np.log(fitted / favoured), self._shares[:, None]
        self._exposures = exposures(self._inference.likelihood, fitted)
        self._exposed = (self._counts + self._prior) / fitted + _ROUNDING
        self._rates = shares**2 * np.maximum(fitted * log_ratios - fitted + favoured, 0)
        self._log_ratios = shares * log_ratios
        self._latest = None


class SurveyedContest(Contest):
    """One context's part of a survey."""

    def __init__(self, question: Question, survey: Survey) -> None:
        self._arms, self._survey = question.arms, survey
        self._context = question.arms.start // len(question.ties)
        self.leader = int(survey.leaders[self._context]) - question.arms.start

    @property
    def is_won(self) -> bool:
        return bool(self._survey.won[self._context])

    def gains(self, awaited: Floats) -> Floats:
        return self._survey.gains(awaited)[self._arms]


def _share_of_way(gaps: Floats, leads: Floats, epsilon: float) -> Floats:
    """How far towards these leads an arm must go to be epsilon ahead. The loss goes with its square."""
    shares: Floats = np.maximum(gaps + epsilon + _ROUNDING, 0) / np.maximum(gaps + leads, _ROUNDING)
    return shares
