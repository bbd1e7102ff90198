"""The contest between a leader and its challengers, as the graph's likelihood shows it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from causal_gym._common import Floats, Ints, refill
from causal_gym.agents.causal.contest import urgency
from causal_gym.inference import Inference
from causal_gym.inference.duels import OUT_OF_REACH
from causal_gym.inference.likelihood.circuit import exposures
from causal_gym.inference.likelihood.contrast import Contrast
from causal_gym.inference.reach import imagined_rows

_LEAST_RADIUS, _BEYOND = 0.2, 3.0  # a search gives up at least the first, and at most the second more than is needed
_OUT_OF_IT = 3.0  # evidence past the closest challenger's, at which a survey may skip an arm
_NEARLY = 0.7  # of the evidence needed. The prior can hide the rest
_BLEND = 0.1  # of the best fit in a challenger's model, since a chance of 0 would give an infinite rate
_ROUNDING = 1e-9


class ModelContest:
    """A survey finds the likeliest model in which each challenger is `epsilon` ahead, and the evidence against it.

    Between surveys that model stays put, so a round costs only some products of a matrix and a vector. Planning has
    `prior` imagined rows in each stratum. Winning rests on the data alone.

    Attributes:
        means: by arm, at the latest `refit`.
    """

    def __init__(self, inference: Inference, epsilon: float, prior: float) -> None:
        self._inference, self._epsilon = inference, epsilon
        likelihood = inference.likelihood
        self._contrast = Contrast(likelihood)
        self._prior = imagined_rows(likelihood, prior) * likelihood.uniform
        arms = len(inference.problem.arms)
        self.means, self._evidence, self._shares, self._stakes, self._pulls = np.zeros((5, arms))
        self._chances, self._counts = np.zeros((2, likelihood.term_count))
        self._favoured = np.zeros((arms, likelihood.term_count))
        self._leader = 0
        self._prepare()

    def refit(self, pulls: Floats) -> None:
        """The first half of a survey, from whose `means` the caller picks the leader."""
        self._evidence[:] = np.maximum(self.evidence(pulls), 0)
        self._evidence[self._leader] = 0
        self._pulls[:], self._counts[:], self._shares[:] = pulls, self._inference.counts, 0
        self._chances[:] = self._contrast.refit(self._counts + self._prior)
        self.means[:] = self._contrast.fitter.last_means()

    def survey(self, leader: int, needed: float, *, whole: bool) -> None:
        """Unless it is `whole` or the leader is new, it skips the challengers that were far behind."""
        arms = np.delete(np.arange(len(self.means)), leader)
        if leader == self._leader and not whole:
            arms = arms[self._evidence[arms] <= self._evidence[arms].min(initial=np.inf) + _OUT_OF_IT]
        self._leader = leader
        # Each search starts from the evidence expected, so surveys home in on the loss at which the lead is epsilon.
        radii = np.clip(self._evidence[arms], _LEAST_RADIUS, needed + _BEYOND)
        leads = self._contrast.quick(leader, arms, radii)
        self._shares[arms] = self._share_of_way(self.means, arms, leads.sizes).clip(0.01, 10)
        self._evidence[arms] = self._shares[arms] ** 2 * radii
        variances = (self.means[leader] - self.means[arms] + leads.sizes) ** 2 / radii
        self._stakes[arms] = variances * (1 + 1 / self._evidence[arms])
        self._favoured[arms] = leads.chances
        self._prepare()

    def is_won(self, needed: float) -> bool:
        """After a survey: whether no model within `needed` of the data's best fit has a challenger epsilon ahead."""
        leader, tolerance = self._leader, self._epsilon + _ROUNDING
        arms = np.delete(np.arange(len(self.means)), leader)
        if self._evidence[arms].min(initial=np.inf) < _NEARLY * needed:
            return False
        self._contrast.refit(self._counts)
        leads = self._contrast.quick(leader, arms, np.full(len(arms), needed)).sizes
        if (leads <= tolerance).all():
            for position in np.argsort(-leads):
                leads[position] = self._contrast.careful(leader, arms[position], needed).sizes[0]
                if leads[position] > tolerance:
                    break
        found = needed * self._share_of_way(self._contrast.fitter.last_means(), arms, leads) ** 2
        self._evidence[arms] = np.where(leads > tolerance, found, np.maximum(self._evidence[arms], needed))
        return bool((leads <= tolerance).all())

    def evidence(self, pulls: Floats) -> Floats:
        """Against each challenger, with the rows since the survey."""
        added = (pulls - self._pulls) @ self._exposures
        surprises = self._inference.counts - self._counts - added * self._chances
        kept = self._kept(added)
        evidence: Floats = self._evidence + self._rates @ (added * kept) + self._log_ratios @ (surprises * kept)
        evidence[self._leader] = OUT_OF_REACH
        return evidence

    def gains(self, evidence: Floats, pulls: Floats, awaited: Floats | None) -> Floats:
        """By arm, what one more pull is worth. `awaited` pulls count as they are expected."""
        added = (pulls - self._pulls) @ self._exposures
        if awaited is not None:
            added = added + (expected := awaited @ self._exposures)
            evidence = evidence + self._rates @ (expected * self._kept(added))
        gains: Floats = self._exposures @ ((urgency(evidence) * self._stakes) @ self._rates * self._kept(added) ** 2)
        return gains

    def saved_state(self) -> dict[str, Any]:
        return self._kept_arrays() | {"surveyed_leader": self._leader}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        for name, array in self._kept_arrays().items():
            refill(array, state[name])
        self._leader = range(len(self.means))[state["surveyed_leader"]]
        self._prepare()

    def _kept_arrays(self) -> dict[str, Floats]:
        search = {"search_types": self._contrast.fitter.best.types, "multipliers": self._contrast.multipliers}
        fit = {"means": self.means, "chances": self._chances, "pulls": self._pulls, "counts": self._counts}
        challengers = {
            "evidence": self._evidence,
            "shares": self._shares,
            "stakes": self._stakes,
            "favoured": self._favoured,
        }
        return search | {f"surveyed_{name}": array for name, array in (fit | challengers).items()}

    def _share_of_way(self, means: Floats, arms: Ints, leads: Floats) -> Floats:
        """How far towards these leads an arm must go to be epsilon ahead. The loss goes with its square."""
        gaps = means[self._leader] - means[arms]
        shares: Floats = np.maximum(gaps + self._epsilon + _ROUNDING, 0) / np.maximum(gaps + leads, _ROUNDING)
        return shares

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
