"""The dual solver: the largest probability of an outcome among models that lose at most `slack`.

With a Lagrange multiplier 1/w, that program is the weighted fit with w more observations of the outcome.
As w rises, each of the outcome's terms traces a curve of (loss of log-likelihood, log-probability), and
the curves add up. Every point gives an upper bound by duality, and the chord between two points on either
side of the slack gives a lower bound by convexity. Neither assumes that the fits converged.
"""

import math
from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.inference.jit import inlined, kernel, part
from causal_gym.inference.likelihood.fit import Candidate, block_loss, fit_blocks
from causal_gym.inference.likelihood.mixture import Scratch
from causal_gym.inference.likelihood.terms import Block, Layout

# Curves are shared between outcomes on the grid w = 2 ** ((node - NODE_OF_ONE) / 2).
NODES, NODE_OF_ONE = 100, 36
_OFF_GRID = -1
_MAX_REFINEMENTS = 30


class Curves(NamedTuple):
    block: Ints  # by term
    slot: Ints  # by term: its place in `points`, for terms of blocks with response types
    points: Floats  # by slot and node: the fields of a `Point`. NaN until needed
    node: Ints  # by cell: where its last search ended, which is where the next one starts


class Dual(NamedTuple):
    """The data, their best fit, and working memory."""

    layout: Layout
    counts: Floats
    best: Floats  # the chances of the best fit
    curves: Curves
    weights: Floats  # equal to the counts, except during a fit
    trial: Candidate
    scratch: Scratch


class Point(NamedTuple):
    """The fit with w more observations of an outcome."""

    loss: float
    log_probability: float
    gap: float  # how far that fit may be from its optimum


class End(NamedTuple):
    """One end of the bracket around the slack."""

    log_w: float
    loss: float
    log_probability: float


@kernel
def bound_cells(dual: Dual, cells: Ints, chosen: Ints, slack: float, accuracy: float, bounds: Floats) -> None:
    """Write the lower and upper `bounds` of the chosen cells. A cell is an outcome's terms, padded with -1."""
    for cell in chosen:
        lower, upper = _bound_cell(dual, cell, cells[cell], slack, accuracy)
        bounds[0, cell], bounds[1, cell] = math.exp(lower), math.exp(upper)


@inlined
def _bound_cell(dual: Dual, cell: int, terms: Ints, slack: float, accuracy: float) -> tuple[float, float]:
    """Bounds on the log-probability: walk the grid until the slack is bracketed, then narrow the bracket."""
    lower, upper = -math.inf, 0.0
    within = beyond = End(math.nan, math.nan, math.nan)
    within_pull = beyond_pull = 1.0
    node, bracketed, last_side, refinements = dual.curves.node[cell], False, 0, 0
    while refinements < _MAX_REFINEMENTS and (bracketed or 0 <= node < NODES):
        if bracketed:
            log_w = _false_position(within, within_pull, beyond, beyond_pull, slack)
            refinements += 1
        else:
            log_w = (node - NODE_OF_ONE) * 0.5 * math.log(2.0)
            dual.curves.node[cell] = node
        w = math.exp(log_w)
        point = _cell_point(dual, terms, w, _OFF_GRID if bracketed else node)
        if not math.isfinite(point.loss + point.log_probability + point.gap):
            break
        upper = min(upper, point.log_probability + (slack - point.loss + point.gap) / w)

        # The Illinois rule: an end that stays put twice in a row pulls half as hard.
        side = 1 if point.loss <= slack else -1
        damping = 0.5 if side == last_side else 1.0
        if side > 0:
            within = End(log_w, point.loss, point.log_probability)
            within_pull, beyond_pull = 1.0, beyond_pull * damping
            lower = max(lower, point.log_probability)
        else:
            beyond = End(log_w, point.loss, point.log_probability)
            within_pull, beyond_pull = within_pull * damping, 1.0
        node += side
        last_side = side if bracketed else 0

        bracketed = not math.isnan(within.log_w + beyond.log_w)
        if bracketed:
            rise = beyond.log_probability - within.log_probability
            lower = max(lower, within.log_probability + rise * (slack - within.loss) / (beyond.loss - within.loss))
        # The loss can level off below the slack: then there is no bracket, and the bounds meet as w grows.
        if math.exp(upper) - math.exp(lower) <= (accuracy if bracketed else min(accuracy, 1e-4)):
            break
    return lower, upper


@part
def _false_position(within: End, within_pull: float, beyond: End, beyond_pull: float, slack: float) -> float:
    """The next log w, by regula falsi on sqrt(loss), which is nearly linear in w."""
    short = (math.sqrt(slack) - math.sqrt(max(within.loss, 0.0))) * within_pull
    over = (math.sqrt(beyond.loss) - math.sqrt(slack)) * beyond_pull
    return within.log_w + (beyond.log_w - within.log_w) * short / (short + over)


@inlined
def _cell_point(dual: Dual, terms: Ints, w: float, node: int) -> Point:
    loss = log_probability = gap = 0.0
    for term in terms:
        if term >= 0:
            point = _term_point(dual, term, w, node)
            loss += point.loss
            log_probability += point.log_probability
            gap += point.gap
    return Point(loss, log_probability, gap)


@inlined
def _term_point(dual: Dual, term: int, w: float, node: int) -> Point:
    """The fit of a term's block with w more observations of it."""
    number = dual.curves.block[term]
    block = dual.layout.blocks[number]
    if block.is_table:
        return _table_point(block, term, w, dual.counts)
    stored = dual.curves.points[dual.curves.slot[term], node]
    if node != _OFF_GRID and not math.isnan(stored[0]):
        return Point(stored[0], stored[1], stored[2])
    trial = dual.trial
    dual.weights[term] += w
    gap = fit_blocks(dual.layout, number, number + 1, dual.weights, trial, 1e-9 * w, dual.scratch)
    dual.weights[term] = dual.counts[term]
    point = Point(block_loss(block, dual.counts, dual.best, trial.chances), np.log(trial.chances[term]), gap)
    if node != _OFF_GRID:
        stored[0], stored[1], stored[2] = point
    return point


@part
def _table_point(block: Block, term: int, w: float, counts: Floats) -> Point:
    first = term - (term - block.first_term) % block.outcomes
    total = 0.0
    for other in range(first, first + block.outcomes):
        total += counts[other]
    loss = total * math.log1p(w / total) if total > 0 else 0.0
    if counts[term] > 0:
        loss -= counts[term] * math.log1p(w / counts[term])
    return Point(loss, math.log((counts[term] + w) / (total + w)), 0.0)
