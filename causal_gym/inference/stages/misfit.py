"""The check of a graph over numbers: do the rows stray from the means that it gives, in a way that noise would not?

It looks at the *misses* of each arm's rewards, from the mean that the graph gives the values that were set. And where
several regimes share an equation, it looks at each one's misses from that. Each look gives a Bayes factor: the misses
if they are noise plus a smooth function, over the same if they are only noise. The means were fitted to those rows, so
the check errs towards trust. How often a true graph is doubted is measured, not proved.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from causal_gym._common import Floats
from causal_gym.inference.process.kernel import Factor, random_effects
from causal_gym.inference.stages.equation import Equation
from causal_gym.inference.stages.inputs import Inputs
from causal_gym.inference.stages.network import Network
from causal_gym.inference.stages.rows import Rows
from causal_gym.inference.stages.terms import Regime, Targets
from causal_gym.models.continuous.problem import set_label

CONVINCING = math.log(100)
_LEAST_ROWS, _MOST_ROWS = 5, 5000
_PARTS, _DRAWS = 4, 32  # worlds that a mean is averaged over, and the draws of the noise in each
_FEATURES, _SHAPE = 64, (1.0, 0.4)  # the smooth function's share of wiggles, and their length
# Standard deviations, over the variable's: of a miss too slight to count, of misses that do, and of the noise.
_SLIGHT, _MISSES, _NOISES = 0.05, (0.2, 0.5, 1.5), np.geomspace(0.05, 5, 25)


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
    return _averaged([_averaged(list(_explained(each, network.factors, rng))) for each in looks] or [Misfit()])


def _averaged(found: Sequence[Misfit]) -> Misfit:
    return max(found)._replace(evidence=float(logsumexp([each.evidence for each in found]) - math.log(len(found))))


def _explained(look: _Misses, factors: Mapping[str, Factor], rng: np.random.Generator) -> Iterator[Misfit]:
    """By all the inputs together, and by each alone, since one missing edge shows far more clearly so."""
    equation, all_names, rows, misses = look
    regime, unit = rows.regimes[rows.codes[0]], equation.units.size
    # A few equal rows, as a coin often gives, are no sign that the noise is far below the equation's.
    noises = _NOISES.clip(math.sqrt(equation.noise / regime.samples) / 2)
    for names in dict.fromkeys([all_names, *((name,) for name in all_names)]):
        inputs = Inputs(names, rows.columns(names), factors)
        features = _features(inputs.factors, inputs.points(rows.columns(names)), rng)
        evidence, miss = _weighed(features, misses / unit, noises)
        words = (
            f"in {len(rows):,} rows of {set_label(regime.targets)}, the mean of {equation.term.name} is about "
            f"{miss * unit:.2g} from what the graph gives"
        )
        yield Misfit(evidence, words + (f", depending on {names[0]}" if names != all_names and names[0] else ""))


def _of_arms(network: Network, rng: np.random.Generator) -> Iterator[_Misses]:
    reward, worlds = network.terms.reward, [network.world(rng, 0, _DRAWS) for _ in range(_PARTS)]
    for arm in filter(network.knows, network.needs):
        rows = _some(network.rows.under([Regime(arm, network.samples)], [reward, *arm]), rng)
        if len(rows) >= _LEAST_ROWS:
            means = np.mean([each.means(arm, rows.columns(arm)) for each in worlds], axis=0)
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


def _features(factors: list[Factor], points: Floats, rng: np.random.Generator) -> Floats:
    """A level and random functions, with a variance of about 1 in all."""
    products = np.ones((len(points), _FEATURES))
    for factor, values in zip(factors, points.T):
        shape = np.array([*_SHAPE, factor.plain_stretch(values)])
        products *= 1 + random_effects(factor, shape, _FEATURES, rng)(values) / math.sqrt(len(factors))
    return products / math.sqrt(2 * _FEATURES)


def _weighed(features: Floats, misses: Floats, noises: Floats) -> tuple[float, float]:
    """The logarithm of the Bayes factor, and the root mean square of the smooth part."""
    directions, strengths, _ = np.linalg.svd(features, full_matrices=False)
    along = directions.T @ misses
    rest, freedom = max(misses @ misses - along @ along, 0), len(misses) - len(along)
    signals = (np.array([_SLIGHT, *_MISSES])[:, None, None] * strengths) ** 2  # by size, noise and direction
    variances = signals + noises[:, None] ** 2
    squares = (along**2 / variances + np.log(variances)).sum(axis=2) + rest / noises**2 + 2 * freedom * np.log(noises)
    by_size = logsumexp(-squares / 2, axis=1)
    smooth = along * (signals / variances).reshape(-1, len(along))[squares.argmin()]
    return float(logsumexp(by_size[1:]) - math.log(len(_MISSES)) - by_size[0]), math.sqrt(smooth @ smooth / len(misses))
