"""The weighted fit: the model that maximises sum(weights * log(chances)). Every causal agent rests on it."""

from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats
from causal_gym.inference.jit import kernel, part
from causal_gym.inference.likelihood.mixture import Scratch, fit_mixture
from causal_gym.inference.likelihood.terms import Block, Layout, Likelihood


class Candidate(NamedTuple):
    """One model. A refit starts from it, so keeping one per purpose keeps every start warm."""

    types: Floats
    chances: Floats


def make_candidate(likelihood: Likelihood) -> Candidate:
    return Candidate(np.zeros(likelihood.type_count), np.zeros(likelihood.term_count))


@kernel
def fit_blocks(
    layout: Layout, first: int, end: int, weights: Floats, model: Candidate, tolerance: float, scratch: Scratch
) -> float:
    """Refit these blocks, each to within `tolerance`. Returns a bound on the log-likelihood left to gain."""
    gap = 0.0
    for number in range(first, end):
        block = layout.blocks[number]
        if block.is_table:
            _fit_table(block, weights, model.chances)
        else:
            gap += fit_mixture(layout, block, weights, model.types, model.chances, tolerance, scratch)
    return gap


@part
def _fit_table(block: Block, weights: Floats, chances: Floats) -> None:
    for first in range(block.first_term, block.end_term, block.outcomes):
        total = 0.0
        for term in range(first, first + block.outcomes):
            total += weights[term]
        for term in range(first, first + block.outcomes):
            chances[term] = weights[term] / total if total > 0 else 1 / block.outcomes


@part
def block_loss(block: Block, counts: Floats, best: Floats, chances: Floats) -> float:
    """How much less likely the block's counts are under `chances` than under `best`."""
    loss = 0.0
    for term in range(block.first_term, block.end_term):
        if counts[term] > 0 and chances[term] != best[term]:
            loss += counts[term] * np.log(max(best[term], 1e-300) / max(chances[term], 1e-300))
    return loss
