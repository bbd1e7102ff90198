"""An arm's largest mean among the models that lose at most `radius` of log-likelihood.

With a Lagrange multiplier this is the weighted fit with w more observations of "the arm paid 1", in which
all else is missing. So EM applies: spread w over the rows in proportion to their part in the mean, refit,
and repeat, while moving w to where the loss equals the radius. The mean is not concave, so the answer is a
local maximum; several starts make it the global one in practice.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.errors import SolverError
from causal_gym.inference.circuit import Circuit, backward, circuit_of, expected_counts, forward, make_tape
from causal_gym.inference.fit import Fit, block_loss, fit_block, make_fit
from causal_gym.inference.fitter import Fitter
from causal_gym.inference.jit import kernel
from causal_gym.inference.likelihood import Layout, Likelihood
from causal_gym.inference.mixture import Scratch, make_scratch

_LEAST_WEIGHT, _MOST_WEIGHT = 1e-6, 1e8
_CAREFUL_STARTS = 6


class Effort(NamedTuple):
    tolerance: float  # stop when a step moves the mean by less than this
    steps: int


QUICK, CAREFUL = Effort(1e-3, 60), Effort(1e-7, 3000)


class Search(NamedTuple):
    """Working memory."""

    tape: Floats
    spread: Floats  # as long as the tape
    weights: Floats
    trial: Fit
    scratch: Scratch


class Optimist:
    """Call `fit` with the counts, then ask for largest means. `reward_values` replaces the problem's."""

    def __init__(self, likelihood: Likelihood, reward_values: Any = None) -> None:
        self._likelihood = likelihood
        self._circuit = circuit_of(likelihood)
        self._fitter = Fitter(likelihood, 1e-5)
        self._counts = np.zeros(likelihood.row_count)
        self._ceiling = float(max(likelihood.problem.reward_values if reward_values is None else reward_values))
        tape = make_tape(likelihood, reward_values)
        trial, scratch = make_fit(likelihood), make_scratch(likelihood.layout)
        self._search = Search(tape, np.zeros_like(tape), np.zeros_like(self._counts), trial, scratch)
        self._multipliers = np.ones(len(likelihood.problem.arms))
        self._noise = self._start_noise(0)

    def fit(self, counts: Floats, awaited: Floats | None = None) -> None:
        """`awaited` adds that many pulls of each arm, with the outcomes that the best fit expects."""
        if awaited is not None:
            counts = counts + expected_counts(self._likelihood, self._fitter.refit(counts), awaited)
        self._counts = counts
        self._fitter.refit(counts)

    def quick(self, arms: Ints, radii: Floats) -> Floats:
        """One start and a loose tolerance: good enough to choose by."""
        return self._maximise(arms, radii, self._noise, 0.1, QUICK, self._multipliers)

    def careful(self, arms: Ints, radii: Floats) -> Floats:
        """The best of several starts, each run to a tight tolerance."""
        results = [
            self._maximise(arms, radii, self._start_noise(start), share, CAREFUL, np.ones_like(self._multipliers))
            for start, share in enumerate(np.linspace(0.1, 1, _CAREFUL_STARTS))
        ]
        return np.asarray(np.max(results, axis=0))

    def _start_noise(self, start: int) -> Floats:
        """Uneven on purpose: where a mean is a parity of unseen rows, the even start is a saddle."""
        return np.random.default_rng(start).uniform(0.05, 1, self._likelihood.row_count)

    def _maximise(
        self, arms: Ints, radii: Floats, noise: Floats, share: float, effort: Effort, multipliers: Floats
    ) -> Floats:
        means = np.empty(len(arms))
        data = self._likelihood.layout, self._circuit, self._counts, self._fitter.fit
        if not _largest_means(
            *data, arms, radii, noise, share, effort, self._ceiling, multipliers, self._search, means
        ):
            raise SolverError("the search for an optimistic model failed: a weighted fit did not converge")
        return means


@kernel
def _largest_means(
    layout: Layout,
    circuit: Circuit,
    counts: Floats,
    best: Fit,
    arms: Ints,
    radii: Floats,
    noise: Floats,
    share: float,
    effort: Effort,
    ceiling: float,
    multipliers: Floats,
    search: Search,
    means: Floats,
) -> bool:
    """EM from the best fit with a `share` of noise mixed in. Returns whether every search succeeded."""
    for position, arm_number in enumerate(arms):
        arm, radius = circuit.arms[arm_number], radii[position]
        blocks = circuit.blocks[arm.first_block : arm.end_block]
        for number in blocks:
            block = layout.blocks[number]
            for row in range(block.first_row, block.end_row):
                search.tape[row] = (1 - share) * best.rows[row] + share * noise[row]
            for k in range(block.first_type, block.first_type + block.types):
                search.trial.types[k] = best.types[k]
        w, mean = multipliers[arm_number], forward(circuit, arm, search.tape)
        estimate, previous = 0.0, -1.0
        for _ in range(effort.steps if mean > 0 else 0):
            _spread(layout, circuit, arm, blocks, mean, search)
            w, loss = _fit_to_radius(layout, blocks, counts, best.rows, radius, w, effort.tolerance, search)
            if math.isnan(loss):
                return False
            mean = forward(circuit, arm, search.tape)
            # d log(mean) / d loss is 1 / w, which corrects to first order for missing the radius.
            estimate = min(mean * math.exp((radius - loss) / w), ceiling)
            if abs(estimate - previous) < effort.tolerance or ceiling - mean < effort.tolerance:
                break
            previous = estimate
            w = min(max(w * math.sqrt(radius / max(loss, 0.25 * radius)), _LEAST_WEIGHT), _MOST_WEIGHT)
        means[position], multipliers[arm_number] = estimate, w if w < _MOST_WEIGHT else 1.0
    return True


@kernel
def _spread(layout: Layout, circuit: Circuit, arm: Any, blocks: Ints, mean: float, search: Search) -> None:
    """The E step: each row's chance of having been used, given that the arm paid."""
    for number in blocks:
        for row in range(layout.blocks[number].first_row, layout.blocks[number].end_row):
            search.spread[row] = 0.0
    backward(circuit, arm, search.tape, search.spread)
    for number in blocks:
        for row in range(layout.blocks[number].first_row, layout.blocks[number].end_row):
            search.spread[row] *= search.tape[row] / mean


@kernel
def _fit_to_radius(
    layout: Layout,
    blocks: Ints,
    counts: Floats,
    best: Floats,
    radius: float,
    w: float,
    tolerance: float,
    search: Search,
) -> tuple[float, float]:
    """The M step: refit onto the tape, at a w whose loss is near the radius. The loss is NaN on failure."""
    low, high = 0.0, math.inf
    loss, power, last_w, last_loss = 0.0, 2.0, 0.0, 0.0
    for _ in range(60):
        loss = 0.0
        for number in blocks:
            block = layout.blocks[number]
            total = 0.0
            for row in range(block.first_row, block.end_row):
                search.weights[row] = counts[row] + w * search.spread[row]
                total += search.weights[row]
            # A gap of g in the fit costs at most g / w in log(mean).
            allowed = max(tolerance * w, 1e-10 * total)
            if not fit_block(layout, block, search.weights, search.trial, allowed, search.scratch) <= allowed:
                for k in range(block.first_type, block.first_type + block.types):
                    search.trial.types[k] = 0.0
                if not fit_block(layout, block, search.weights, search.trial, allowed, search.scratch) <= 10 * allowed:
                    return w, math.nan
            loss += block_loss(block, counts, best, search.trial.rows)
        if 0.8 * radius <= loss <= 1.25 * radius or w == (_MOST_WEIGHT if loss < radius else _LEAST_WEIGHT):
            break
        low, high = (w, high) if loss < radius else (low, w)
        if high < 1.01 * low:
            break
        # The loss is locally a power of w: about w^2 near the best fit, and flatter far from it.
        if loss > 0 and last_loss > 0:
            power = min(max(math.log(loss / last_loss) / math.log(w / last_w), 0.1), 2.0)
        last_w, last_loss = w, loss
        w *= min(max((radius / max(loss, 1e-12)) ** (1 / power), 1e-3), 1e3)
        w = min(max(w if low < w < high else math.sqrt(low * high), _LEAST_WEIGHT), _MOST_WEIGHT)
    for number in blocks:
        for row in range(layout.blocks[number].first_row, layout.blocks[number].end_row):
            search.tape[row] = search.trial.rows[row]
    return w, loss
