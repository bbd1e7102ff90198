"""The weighted fit: the model that maximises sum(weights * log(chances)). Every causal agent rests on it."""

from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats
from causal_gym.inference.jit import inlined, kernel, part
from causal_gym.inference.likelihood.mixture import Scratch, fit_mixture
from causal_gym.inference.likelihood.terms import Block, Layout, Likelihood


class Candidate(NamedTuple):
    """One model. A refit starts from it, so keeping one per purpose keeps every start warm."""

    types: Floats
    chances: Floats


def make_candidate(likelihood: Likelihood) -> Candidate:
    return Candidate(np.zeros(likelihood.type_count), np.zeros(likelihood.term_count))


@kernel
def fit_all(layout: Layout, weights: Floats, model: Candidate, tolerance: float, scratch: Scratch) -> float:
    """Refit every block to within `tolerance`. Returns a bound on the log-likelihood left to gain."""
    gap = 0.0
    for position in range(len(layout.blocks)):
        gap += fit_block(layout, layout.blocks[position], weights, model, tolerance, scratch)
    return gap


@inlined
def fit_block(
    layout: Layout, block: Block, weights: Floats, model: Candidate, tolerance: float, scratch: Scratch
) -> float:
    if not block.is_table:
        return fit_mixture(layout, block, weights, model.types, model.chances, tolerance, scratch)
    for first in range(block.first_term, block.end_term, block.outcomes):
        total = 0.0
        for term in range(first, first + block.outcomes):
            total += weights[term]
        for term in range(first, first + block.outcomes):
            model.chances[term] = weights[term] / total if total > 0 else 1 / block.outcomes
    return 0.0


@part
def block_loss(block: Block, counts: Floats, best: Floats, chances: Floats) -> float:
    """How much less likely the block's counts are under `chances` than under `best`."""
    loss = 0.0
    for term in range(block.first_term, block.end_term):
        if counts[term] > 0 and chances[term] != best[term]:
            loss += counts[term] * np.log(max(best[term], 1e-300) / max(chances[term], 1e-300))
    return loss
