"""An arm's largest mean among the models that lose at most `radius` of log-likelihood.

With a Lagrange multiplier this is the weighted fit with w more observations of "the arm paid 1", in which
all else is missing. So EM applies: spread w over the terms in proportion to their part in the mean, refit,
and repeat, while moving w to where the loss equals the radius. The mean is not concave, so the answer is a
local maximum; several starts make it the global one in practice.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.errors import SolverError
from causal_gym.inference.jit import inlined, kernel, part
from causal_gym.inference.likelihood.circuit import (
    ArmSteps,
    Circuit,
    backward,
    circuit_of,
    expected_counts,
    forward,
    make_tape,
    twins_of,
)
from causal_gym.inference.likelihood.fit import Candidate, block_loss, fit_blocks, make_candidate
from causal_gym.inference.likelihood.fitter import Fitter
from causal_gym.inference.likelihood.mixture import Scratch, make_scratch
from causal_gym.inference.likelihood.terms import Layout, Likelihood

_LEAST_WEIGHT, _MOST_WEIGHT = 1e-6, 1e8
_CAREFUL_STARTS = 6


class Effort(NamedTuple):
    tolerance: float  # stop when a step moves the mean by less than this
    steps: int


QUICK, CAREFUL = Effort(1e-3, 60), Effort(1e-7, 3000)


class Start(NamedTuple):
    """Where EM begins: the best fit with a `share` of `noise` mixed in."""

    noise: Floats  # by term
    share: float
    multipliers: Floats  # by arm: the first w to try, which the search replaces by its last


class Search(NamedTuple):
    """The data, their best fit, and working memory."""

    layout: Layout
    circuit: Circuit
    counts: Floats
    best: Candidate
    ceiling: float  # the largest reward
    tape: Floats
    spread: Floats  # as long as the tape
    weights: Floats
    trial: Candidate
    scratch: Scratch


def make_search(likelihood: Likelihood, best: Candidate, reward_values: Floats | None = None) -> Search:
    tape = make_tape(likelihood, reward_values)
    return Search(
        layout=likelihood.layout,
        circuit=circuit_of(likelihood),
        counts=np.zeros(likelihood.term_count),
        best=best,
        ceiling=float(max(likelihood.problem.reward_values if reward_values is None else reward_values)),
        tape=tape,
        spread=np.zeros_like(tape),
        weights=np.zeros(likelihood.term_count),
        trial=make_candidate(likelihood),
        scratch=make_scratch(likelihood.layout),
    )


class Optimist:
    """Call `refit` with the counts, then ask for largest means. `reward_values` replaces the problem's."""

    def __init__(self, likelihood: Likelihood, reward_values: Floats | None = None) -> None:
        self._likelihood = likelihood
        self.fitter = Fitter(likelihood, 1e-5)
        self.multipliers = np.ones(len(likelihood.problem.arms))
        self._quick_start = Start(self._noise(0), 0.1, self.multipliers)
        self._search = make_search(likelihood, self.fitter.best, reward_values)

    def refit(self, counts: Floats, awaited: Floats | None = None) -> None:
        """`awaited` adds that many pulls of each arm, with the outcomes that the best fit expects."""
        if awaited is not None:
            counts = counts + expected_counts(self._likelihood, self.fitter.refit(counts), awaited)
        self._search.counts[:] = counts
        self.fitter.refit(counts)

    def quick(self, arms: Ints, radii: Floats) -> Floats:
        """One start and a loose tolerance: good enough to choose by."""
        return self._maximise(arms, radii, self._quick_start, QUICK)

    def careful(self, arms: Ints, radii: Floats) -> Floats:
        """The best of several starts, each run to a tight tolerance."""
        means = np.zeros(len(arms))
        for number, share in enumerate(np.linspace(0.1, 1, _CAREFUL_STARTS).tolist()):
            start = Start(self._noise(number), share, np.ones_like(self.multipliers))
            means = np.maximum(means, self._maximise(arms, radii, start, CAREFUL))
        return means

    def _noise(self, seed: int) -> Floats:
        """Uneven on purpose: where a mean is a parity of unseen terms, the even start is a saddle."""
        return np.random.default_rng(seed).uniform(0.05, 1, self._likelihood.term_count)

    def _maximise(self, arms: Ints, radii: Floats, start: Start, effort: Effort) -> Floats:
        """Most of a long menu differs only in what cannot reach the reward, and needs no search of its own."""
        if len(arms) < 2 or (twins := twins_of(self._likelihood)) is None:
            return self._search_each(arms, radii, start, effort)
        searches, seen = zip(twins[arms].tolist(), radii.tolist(), start.multipliers[arms].tolist()), dict[Any, int]()
        places = [seen.setdefault(search, place) for place, search in enumerate(searches)]
        first, kinds = np.unique(places, return_inverse=True)
        means = self._search_each(arms[first], radii[first], start, effort)
        start.multipliers[arms] = start.multipliers[arms[places]]
        return means[kinds]

    def _search_each(self, arms: Ints, radii: Floats, start: Start, effort: Effort) -> Floats:
        means = np.empty(len(arms))
        if not _largest_means(self._search, arms, radii, start, effort, means):
            raise SolverError("the search for an optimistic model failed: a weighted fit did not converge")
        return means


@kernel
def _largest_means(search: Search, arms: Ints, radii: Floats, start: Start, effort: Effort, means: Floats) -> bool:
    """Returns whether every search succeeded."""
    for position, arm in enumerate(arms):
        means[position] = _largest_mean(search, arm, radii[position], start, effort)
        if math.isnan(means[position]):
            return False
    return True


@inlined
def _largest_mean(search: Search, arm_number: int, radius: float, start: Start, effort: Effort) -> float:
    """EM for one arm. NaN if a fit failed."""
    circuit, tape, ceiling = search.circuit, search.tape, search.ceiling
    arm = circuit.arms[arm_number]
    blocks = circuit.blocks[arm.first_block : arm.end_block]
    begin_search(search, blocks, start)
    w, mean = start.multipliers[arm_number], forward(circuit, arm, tape)
    estimate, previous = 0.0, -1.0
    for _ in range(effort.steps if mean > 0 else 0):
        _spread(search, arm, blocks, mean)
        w, loss = fit_to_radius(search, blocks, radius, w, effort.tolerance)
        if math.isnan(loss):
            return math.nan
        mean = forward(circuit, arm, tape)
        # d log(mean) / d loss is 1 / w, which corrects to first order for missing the radius.
        estimate = min(mean * math.exp((radius - loss) / w), ceiling)
        if abs(estimate - previous) < effort.tolerance or ceiling - mean < effort.tolerance:
            break
        previous = estimate
        w = next_weight(w, loss, radius)
    start.multipliers[arm_number] = first_weight(w)
    return estimate


@part
def next_weight(w: float, loss: float, radius: float) -> float:
    return _clipped(w * math.sqrt(radius / max(loss, 0.25 * radius)))


@part
def first_weight(w: float) -> float:
    """For the next search, after one that ended at w."""
    return w if w < _MOST_WEIGHT else 1.0


@part
def begin_search(search: Search, blocks: Ints, start: Start) -> None:
    for number in blocks:
        block = search.layout.blocks[number]
        for term in range(block.first_term, block.end_term):
            search.tape[term] = (1 - start.share) * search.best.chances[term] + start.share * start.noise[term]
        for k in range(block.first_type, block.first_type + block.types):
            search.trial.types[k] = search.best.types[k]


@part
def _spread(search: Search, arm: ArmSteps, blocks: Ints, mean: float) -> None:
    """The E step: each term's chance of having been used, given that the arm paid."""
    for number in blocks:
        block = search.layout.blocks[number]
        for term in range(block.first_term, block.end_term):
            search.spread[term] = 0.0
    backward(search.circuit, arm, search.tape, search.spread)
    for number in blocks:
        block = search.layout.blocks[number]
        for term in range(block.first_term, block.end_term):
            search.spread[term] *= search.tape[term] / mean


@inlined
def fit_to_radius(search: Search, blocks: Ints, radius: float, w: float, tolerance: float) -> tuple[float, float]:
    """The M step: refit onto the tape, at a w whose loss is near the radius. The loss is NaN on failure."""
    low, high = 0.0, math.inf
    loss, power, last_w, last_loss = 0.0, 2.0, 0.0, 0.0
    for _ in range(60):
        loss = 0.0
        for number in blocks:
            loss += _tilt_block(search, number, w, tolerance)
        if math.isnan(loss):
            return w, loss
        is_near = 0.8 * radius <= loss <= 1.25 * radius
        if is_near or w == (_MOST_WEIGHT if loss < radius else _LEAST_WEIGHT):
            break
        low, high = (w, high) if loss < radius else (low, w)
        if high < 1.01 * low:
            break
        # The loss is locally a power of w: about w^2 near the best fit, and flatter far from it.
        if loss > 0 and last_loss > 0:
            power = min(max(math.log(loss / last_loss) / math.log(w / last_w), 0.1), 2.0)
        last_w, last_loss = w, loss
        w *= min(max((radius / max(loss, 1e-12)) ** (1 / power), 1e-3), 1e3)
        w = _clipped(w if low < w < high else math.sqrt(low * high))
    _keep_trial(search.layout, blocks, search.trial.chances, search.tape)
    return w, loss


@part
def _keep_trial(layout: Layout, blocks: Ints, chances: Floats, tape: Floats) -> None:
    for number in blocks:
        block = layout.blocks[number]
        for term in range(block.first_term, block.end_term):
            tape[term] = chances[term]


@inlined
def _tilt_block(search: Search, number: int, w: float, tolerance: float) -> float:
    """Fit one block with w more observations, spread as the E step found. Returns its loss, or NaN."""
    layout, counts, spread, weights, trial = search.layout, search.counts, search.spread, search.weights, search.trial
    block, total = layout.blocks[number], 0.0
    for term in range(block.first_term, block.end_term):
        weights[term] = counts[term] + w * spread[term]
        total += weights[term]
    # A gap of g in the fit costs at most g / w in log(mean).
    allowed = max(tolerance * w, 1e-10 * total)
    for slack in (1, 10):  # the second try starts cold
        if fit_blocks(layout, number, number + 1, weights, trial, allowed, search.scratch) <= slack * allowed:
            return block_loss(block, counts, search.best.chances, trial.chances)
        for k in range(block.first_type, block.first_type + block.types):
            trial.types[k] = 0.0
    return math.nan


@part
def _clipped(w: float) -> float:
    return min(max(w, _LEAST_WEIGHT), _MOST_WEIGHT)
