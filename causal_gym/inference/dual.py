"""The dual solver: the largest probability of an outcome among models that lose at most `slack`.

With a Lagrange multiplier 1/w, that program is the weighted fit with w more observations of the outcome.
As w rises, each of the outcome's rows traces a curve of (loss of log-likelihood, log-probability), and
the curves add up. Every point gives an upper bound by duality, and the chord between two points on either
side of the slack gives a lower bound by convexity. Neither assumes that the fits converged.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.inference.fit import Fit, block_loss
from causal_gym.inference.jit import kernel
from causal_gym.inference.likelihood import Layout
from causal_gym.inference.mixture import Scratch, fit_mixture

# Curves are shared between outcomes on the grid w = 2 ** ((node - NODE_OF_ONE) / 2).
NODES, NODE_OF_ONE = 100, 36
_MAX_REFINEMENTS = 30


class Curves(NamedTuple):
    block: Ints  # by row
    slot: Ints  # by row: its place in `points`, for rows of blocks with response types
    points: Floats  # by slot and node: loss, log-probability and the fit's gap. NaN until needed
    node: Ints  # by cell: where its last search ended, which is where the next one starts


@kernel
def bound_cells(
    layout: Layout,
    cells: Ints,
    chosen: Ints,
    counts: Floats,
    best: Floats,
    slack: float,
    accuracy: float,
    curves: Curves,
    weights: Floats,
    trial: Fit,
    scratch: Scratch,
    bounds: Floats,
) -> None:
    """Bracket the chosen cells' largest probabilities on the grid, then narrow them to `accuracy`.

    A cell is an outcome's rows, padded with -1. `weights` must equal `counts`, and does again on return.
    """
    for cell in chosen:
        lower, upper = -math.inf, 0.0
        # The nearest points within and beyond the slack, as (log w, loss, log-probability).
        within = beyond = (math.nan, math.nan, math.nan)
        node, last_side, refinements = curves.node[cell], 0, 0
        within_pull = beyond_pull = 1.0
        while refinements < _MAX_REFINEMENTS:
            if math.isnan(within[0]) or math.isnan(beyond[0]):
                if not 0 <= node < NODES:
                    break
                curves.node[cell] = at = node
                log_w = (node - NODE_OF_ONE) * 0.5 * math.log(2.0)
            else:
                # Regula falsi (the Illinois form) on sqrt(loss), which is nearly linear in w.
                short = (math.sqrt(slack) - math.sqrt(max(within[1], 0.0))) * within_pull
                over = (math.sqrt(beyond[1]) - math.sqrt(slack)) * beyond_pull
                log_w, at = within[0] + (beyond[0] - within[0]) * short / (short + over), -1
                refinements += 1
            w = math.exp(log_w)
            loss = log_probability = gap = 0.0
            for row in cells[cell]:
                if row >= 0:
                    point = _curve_point(layout, row, w, at, counts, best, curves, weights, trial, scratch)
                    loss, log_probability, gap = loss + point[0], log_probability + point[1], gap + point[2]
            if not math.isfinite(loss + log_probability + gap):
                break
            upper = min(upper, log_probability + (slack - loss + gap) / w)
            side = 1 if loss <= slack else -1
            if side > 0:
                within, within_pull, lower = (log_w, loss, log_probability), 1.0, max(lower, log_probability)
                beyond_pull *= 0.5 if at < 0 and last_side > 0 else 1.0
            else:
                beyond, beyond_pull = (log_w, loss, log_probability), 1.0
                within_pull *= 0.5 if at < 0 and last_side < 0 else 1.0
            node, last_side = node + side, side if at < 0 else 0
            bracketed = not math.isnan(within[0] + beyond[0])
            if bracketed:
                lower = max(lower, within[2] + (beyond[2] - within[2]) * (slack - within[1]) / (beyond[1] - within[1]))
            # The loss can level off below the slack: then there is no bracket, and the bounds meet as w grows.
            if math.exp(upper) - math.exp(lower) <= (accuracy if bracketed else min(accuracy, 1e-4)):
                break
        bounds[0, cell], bounds[1, cell] = math.exp(lower), math.exp(upper)


@kernel
def _curve_point(
    layout: Layout,
    row: int,
    w: float,
    node: int,
    counts: Floats,
    best: Floats,
    curves: Curves,
    weights: Floats,
    trial: Fit,
    scratch: Scratch,
) -> tuple[float, float, float]:
    """(loss, log-probability, gap) of a row's block with w more observations of it. Off the grid, `node` is -1."""
    block = layout.blocks[curves.block[row]]
    if block.outcomes:
        return _table_point(block, row, w, counts)
    stored = curves.points[curves.slot[row], node]
    if node >= 0 and not math.isnan(stored[0]):
        return stored[0], stored[1], stored[2]
    weights[row] += w
    gap = fit_mixture(layout, block, weights, trial.types, trial.rows, 1e-9 * w, scratch)
    weights[row] = counts[row]
    point = block_loss(block, counts, best, trial.rows), np.log(trial.rows[row]), gap
    if node >= 0:
        stored[0], stored[1], stored[2] = point
    return point


@kernel
def _table_point(block: Any, row: int, w: float, counts: Floats) -> tuple[float, float, float]:
    first = row - (row - block.first_row) % block.outcomes
    total = 0.0
    for other in range(first, first + block.outcomes):
        total += counts[other]
    loss = total * math.log1p(w / total) if total > 0 else 0.0
    if counts[row] > 0:
        loss -= counts[row] * math.log1p(w / counts[row])
    return loss, math.log((counts[row] + w) / (total + w)), 0.0
