"""The weighted fit: the model that maximises sum(weights * log(rows)). Every causal agent rests on it."""

from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Floats
from causal_gym.inference.jit import kernel
from causal_gym.inference.likelihood import Layout, Likelihood
from causal_gym.inference.mixture import Scratch, fit_mixture


class Fit(NamedTuple):
    """One model. A refit starts from it, so keeping one per purpose keeps every start warm."""

    types: Floats
    rows: Floats


def make_fit(likelihood: Likelihood) -> Fit:
    return Fit(np.zeros(likelihood.type_count), np.zeros(likelihood.row_count))


@kernel
def fit_all(layout: Layout, weights: Floats, fit: Fit, tolerance: float, scratch: Scratch) -> float:
    """Refit every block to within `tolerance`. Returns a bound on the log-likelihood left to gain."""
    gap = 0.0
    for position in range(len(layout.blocks)):
        gap += fit_block(layout, layout.blocks[position], weights, fit, tolerance, scratch)
    return gap


@kernel
def fit_block(layout: Layout, block: Any, weights: Floats, fit: Fit, tolerance: float, scratch: Scratch) -> float:
    if block.outcomes == 0:
        return fit_mixture(layout, block, weights, fit.types, fit.rows, tolerance, scratch)
    for first in range(block.first_row, block.end_row, block.outcomes):
        total = 0.0
        for row in range(first, first + block.outcomes):
            total += weights[row]
        for row in range(first, first + block.outcomes):
            fit.rows[row] = weights[row] / total if total > 0 else 1 / block.outcomes
    return 0.0


@kernel
def block_loss(block: Any, counts: Floats, best: Floats, rows: Floats) -> float:
    """How much less likely the block's counts are under `rows` than under `best`."""
    loss = 0.0
    for row in range(block.first_row, block.end_row):
        if counts[row] > 0 and rows[row] != best[row]:
            loss += counts[row] * np.log(max(best[row], 1e-300) / max(rows[row], 1e-300))
    return loss
