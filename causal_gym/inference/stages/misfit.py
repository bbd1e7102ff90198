"""The check of a graph over numbers: do the rows stray from the means that it gives, in a way that noise would not?

It looks at the *misses* of each arm's rewards, from the mean that the graph gives the values that were set. And where
several regimes share an equation, it looks at each one's misses from that. Each look gives a Bayes factor: the misses
if they are noise plus a smooth function, over the same if they are only noise. The means were fitted to those rows, so
the check errs towards trust. How often a true graph is doubted is measured, not proved.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats
from causal_gym.inference.process.kernel import Factor
from causal_gym.inference.stages.equation import Equation
from causal_gym.inference.stages.network import Network
from causal_gym.inference.stages.patterns import mean_evidence, pattern_in
from causal_gym.inference.stages.rows import Rows
from causal_gym.inference.stages.terms import ARM, Regime, Targets
from causal_gym.models.continuous.problem import set_label

CONVINCING = math.log(100)
_LEAST_ROWS, _MOST_ROWS = 5, 5000
_PARTS, _DRAWS = 4, 32  # worlds that a mean is averaged over, and the draws of the noise in each


class Misfit(NamedTuple):
    """The logarithm of the Bayes factor against the graph, and what adds most to it."""

    evidence: float = 0.0
    words: str = ""

    @property
    def is_convincing(self) -> bool:
        return self.evidence > CONVINCING


class _Misses(NamedTuple):
    """Those of an equation's variable in the rows of one regime, to be explained by some `inputs`."""

    equation: Equation
    inputs: Targets
    rows: Rows
    misses: Floats


def misfit_of(network: Network) -> Misfit:
    """Always the same for the same rows."""
    rng = np.random.default_rng(0)
    looks = [*_of_arms(network, rng), *_of_equations(network, rng)]
    found = [_explained(each, network.factors, rng) for each in looks] or [Misfit()]
    return max(found)._replace(evidence=mean_evidence([each.evidence for each in found]))


def _explained(look: _Misses, factors: Mapping[str, Factor], rng: np.random.Generator) -> Misfit:
    equation, names, rows, misses = look
    regime, unit = rows.regimes[rows.codes[0]], equation.units.size
    # A few equal rows, as a coin often gives, are no sign that the noise is far below the equation's.
    least_noise = math.sqrt(equation.noise / regime.samples) / 2
    evidence, size, telling = pattern_in(misses / unit, rows, names, factors, least_noise, rng)
    words = (
        f"in {len(rows):,} rows of {set_label(regime.targets)}, the mean of {equation.term.name} is about "
        f"{size * unit:.2g} from what the graph gives"
    )
    return Misfit(evidence, words + (f", depending on {telling[0]}" if telling not in (names, (ARM,)) else ""))


def _of_arms(network: Network, rng: np.random.Generator) -> Iterator[_Misses]:
    """Each row keeps its own background, since what was set may depend on that."""
    reward, background = network.terms.reward, network.terms.background
    worlds = [network.world(rng, 0, _DRAWS) for _ in range(_PARTS)]
    for arm in filter(network.knows, network.needs):
        rows = _some(network.rows.under([Regime(arm, network.samples)], [reward, *arm, *background]), rng)
        if len(rows) >= _LEAST_ROWS:
            own = dict(zip(background, rows.columns(background).T[:, :, None]))
            means = np.mean([each._replace(background=own).means(arm, rows.columns(arm)) for each in worlds], axis=0)
            yield _Misses(network.equations[network.needs[arm][-1]], arm, rows, rows.columns([reward])[:, 0] - means)


def _of_equations(network: Network, rng: np.random.Generator) -> Iterator[_Misses]:
    for term in sorted(network.equations):
        equation, shared = network.equations[term], network.rows_of(term, network.rows)
        for regime in shared.regimes:
            if _LEAST_ROWS <= len(rows := shared.under([regime], ())) < len(shared):
                rows = _some(rows, rng)
                yield _Misses(equation, term.inputs, rows, equation.misses(rows, rng))


def _some(rows: Rows, rng: np.random.Generator) -> Rows:
    return rows.take(rows.leading(rng)[:_MOST_ROWS])
