"""How far each arm can be ahead of a leader, among the models that lose at most `radius` of log-likelihood.

It is the search of optimism.py with a difference of two means in place of one mean. The chances of a stratum sum to 1,
so its slopes may be shifted until all are positive, and EM applies again. The answer is a local maximum.
"""

import math
from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.inference.jit import inlined, kernel, part
from causal_gym.inference.likelihood.circuit import backward, forward
from causal_gym.inference.likelihood.fitter import Fitter
from causal_gym.inference.likelihood.optimism import (
    Effort,
    Search,
    Start,
    begin_search,
    first_weight,
    fit_to_radius,
    make_search,
    next_weight,
)
from causal_gym.inference.likelihood.terms import Likelihood

_QUICK, _CAREFUL = Effort(1e-3, 12), Effort(1e-4, 200)
_CAREFUL_SHARES = (0.1, 0.5, 1.0)
_DAMPING = 0.25  # a stratum's least slope after the shift, as a share of their range


class Leads(NamedTuple):
    """For some arms: the largest lead over the leader, and the model that gives it."""

    sizes: Floats
    chances: Floats  # by arm and term


class Contrast:
    """Call `refit` with the counts, then ask for leads."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.fitter = Fitter(likelihood, 1e-5)
        self.multipliers = np.ones(len(likelihood.problem.arms))
        self._search = make_search(likelihood, self.fitter.best)
        self._blocks = np.arange(len(likelihood.layout.blocks))
        self._bounds = _stratum_bounds(likelihood)
        self._noises = [self._noise(seed) for seed in range(len(_CAREFUL_SHARES))]

    def refit(self, counts: Floats) -> Floats:
        """The chances of the best model. They change with the next call."""
        self._search.counts[:] = counts
        return self.fitter.refit(counts)

    def quick(self, leader: int, arms: Ints, radii: Floats) -> Leads:
        """One start and a loose tolerance: good enough to plan by."""
        return self._leads(leader, arms, radii, Start(self._noises[0], 0.1, self.multipliers), _QUICK)

    def careful(self, leader: int, arm: int, radius: float) -> Leads:
        """The best of several starts, each run to a tight tolerance."""
        starts = [Start(noise, share, self.multipliers.copy()) for noise, share in zip(self._noises, _CAREFUL_SHARES)]
        found = [self._leads(leader, np.array([arm]), np.array([radius]), start, _CAREFUL) for start in starts]
        return max(found, key=lambda leads: leads.sizes[0])

    def _leads(self, leader: int, arms: Ints, radii: Floats, start: Start, effort: Effort) -> Leads:
        leads = Leads(np.empty(len(arms)), np.empty((len(arms), len(self._search.counts))))
        _largest_leads(self._search, self._blocks, self._bounds, leader, arms, radii, start, effort, leads)
        return leads

    def _noise(self, seed: int) -> Floats:
        noise: Floats = np.random.default_rng(seed).uniform(0.05, 1, self._bounds[-1])
        noise /= np.repeat(np.add.reduceat(noise, self._bounds[:-1]), np.diff(self._bounds))
        return noise


def _stratum_bounds(likelihood: Likelihood) -> Ints:
    """The first term of each stratum, and then the number of terms."""
    is_first = np.append(np.diff(likelihood.layout.term_stratum.astype(np.int64), prepend=-1) != 0, True)
    is_first[likelihood.layout.blocks["first_term"]] = True
    return np.flatnonzero(is_first)


@kernel
def _largest_leads(
    search: Search,
    blocks: Ints,
    bounds: Ints,
    leader: int,
    arms: Ints,
    radii: Floats,
    start: Start,
    effort: Effort,
    leads: Leads,
) -> None:
    for position, arm in enumerate(arms):
        leads.sizes[position] = _largest_lead(search, blocks, bounds, leader, arm, radii[position], start, effort)
        for term in range(len(search.counts)):
            leads.chances[position, term] = search.tape[term]


@inlined
def _largest_lead(
    search: Search, blocks: Ints, bounds: Ints, leader: int, arm: int, radius: float, start: Start, effort: Effort
) -> float:
    """EM for one arm, whose model it leaves on the tape. If a fit fails, nothing is ruled out."""
    begin_search(search, blocks, start)
    lead = _lead_and_slopes(search, leader, arm)
    w, damping, loss, estimate = start.multipliers[arm], _DAMPING, math.inf, -2.0
    for _ in range(effort.steps):
        last_lead, last_loss, last_estimate = lead, loss, estimate
        _shift_slopes(search, bounds, damping)
        w, loss = fit_to_radius(search, blocks, radius, w, effort.tolerance)
        if math.isnan(loss):
            return 1.0
        lead = _lead_and_slopes(search, leader, arm)
        # d lead / d loss is 1 / w, which corrects to first order for missing the radius.
        estimate = min(lead + (radius - loss) / w, 1.0)
        if abs(estimate - last_estimate) < effort.tolerance and abs(estimate - lead) < 10 * effort.tolerance:
            break
        if lead - loss / w < last_lead - last_loss / w - effort.tolerance:
            damping *= 2  # all blocks move at once, so they can overshoot together
        w = next_weight(w, loss, radius)
    start.multipliers[arm] = first_weight(w)
    return estimate


@part
def _lead_and_slopes(search: Search, leader: int, arm: int) -> float:
    """The arm's mean less the leader's, under the chances on the tape. Its slopes go to `spread`."""
    circuit, slopes = search.circuit, search.spread
    for term in range(len(search.counts)):
        slopes[term] = 0.0
    leaders_mean = forward(circuit, circuit.arms[leader], search.tape)
    backward(circuit, circuit.arms[leader], search.tape, slopes)
    for term in range(len(search.counts)):
        slopes[term] = -slopes[term]
    mean = forward(circuit, circuit.arms[arm], search.tape)
    backward(circuit, circuit.arms[arm], search.tape, slopes)
    return mean - leaders_mean


@part
def _shift_slopes(search: Search, bounds: Ints, damping: float) -> None:
    """The E step: turn slopes into imagined counts."""
    slopes = search.spread
    for stratum in range(len(bounds) - 1):
        least, greatest = math.inf, -math.inf
        for term in range(bounds[stratum], bounds[stratum + 1]):
            least, greatest = min(least, slopes[term]), max(greatest, slopes[term])
        for term in range(bounds[stratum], bounds[stratum + 1]):
            slopes[term] = (slopes[term] - least + damping * (greatest - least)) * search.tape[term]
