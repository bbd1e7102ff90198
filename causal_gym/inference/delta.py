"""Each arm's mean of a numeric reward, with its error to first order.

An arm's mean is a weighted sum of the reward's means in the strata of its table, and the other tables give the
weights. Each stratum's mean and each chance is a *source* of error, independent of the others, and an arm has a
*loading* on each. Nothing bounds a numeric reward, so a stratum with no rows leaves open any mean that needs it.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from causal_gym._common import Bools, Floats, Log, distinct_rows
from causal_gym.errors import LimitError
from causal_gym.graphs.exchange import Exchange
from causal_gym.inference.likelihood.circuit import exposures, mean_slopes
from causal_gym.inference.likelihood.reach import likelihood_in_reach
from causal_gym.inference.likelihood.terms import Likelihood
from causal_gym.inference.spreads import WELL_FILLED, Sample, Spreads, spreads_of
from causal_gym.models import Problem

_PRIOR = 0.5  # rows in each stratum, for its error alone: three equal rows are no certainty
_THIN_SHARE = 0.1  # of an arm's weight in poorly filled strata, past which its own rows are the safer guide
_COCHRAN = 1 / 25  # squared skewness over rows, up to which Student's interval needs no help
_MARGIN_ROWS, _MOST_MARGIN, _PER_SKEW, _MOST_WIDENING = 2.0, 0.07, 2.0, 0.25
_ROUNDING = 1e-9


class Sources(NamedTuple):
    rows: Floats
    freedom: Floats
    is_borrowed: Bools  # these share one estimate of their variance
    skews: Floats


class Sums:
    """Sums of the sources, with these `loadings`. A batch asks for their errors again after each of its choices."""

    def __init__(self, loadings: Floats) -> None:
        self.squares = held_sparsely(loadings * loadings)
        self._cubes, self._fourths = self.squares * held_sparsely(loadings), self.squares * self.squares

    def errors(self, sources: Sources) -> tuple[Floats, Floats]:
        """Standard errors, and Satterthwaite's degrees of freedom.

        A skewed sample that has missed its tail looks both lower and tighter, so the errors allow for skewness.
        """
        rows, freedom, is_borrowed, skews = sources
        variances = self.squares @ (1 / rows)
        totals = np.maximum(variances, 1e-100)
        inverse = self._fourths @ (~is_borrowed / freedom / rows**2) / totals**2
        widening = np.minimum(_MARGIN_ROWS * inverse, _MOST_MARGIN)
        widening += _PER_SKEW * np.maximum((self._cubes @ (skews / rows**2)) ** 2 / totals**3 - _COCHRAN, 0)
        inverse += (self.squares @ (is_borrowed / rows)) * (self.squares @ (is_borrowed / freedom / rows)) / totals**2
        return np.sqrt(variances) * (1 + np.minimum(widening, _MOST_WIDENING)), 1 / np.maximum(inverse, 1e-9)


def held_sparsely(matrix: Floats) -> Any:
    """The same matrix, in the form that multiplies faster. Where arms share little it is nearly all 0."""
    return sparse.csr_array(matrix) if matrix.size > 10_000 and np.count_nonzero(matrix) < matrix.size / 10 else matrix


class NumericMeans(NamedTuple):
    """By arm, in the units of `Sample.values`.

    Attributes:
        means: NaN where the rows leave it open.
        support: how many rows of its own would give the arm as much. `unusual` likewise counts the unusual ones.
        is_flat: whether it rests on rows that have never varied, and so on a spread that is not its own.
        loadings: by arm and source, the standard error that one row of the source would leave.
        visits: by arm and source, how many rows a pull is expected to add.
    """

    means: Floats
    support: Floats
    unusual: Floats
    is_flat: Bools
    loadings: Floats
    visits: Floats
    sources: Sources

    def errors(self, loadings: Floats) -> tuple[Floats, Floats]:
        return Sums(loadings).errors(self.sources)

    def half_widths(self, level: float) -> Floats:
        errors, freedom = self.errors(self.loadings)
        return np.where(np.isnan(self.means), np.inf, errors * stdtrit(freedom, (1 + level) / 2))

    def after(self, added: Floats) -> "NumericMeans":
        """As if each source had these rows more, which turned out as expected."""
        sources = self.sources
        return self._replace(sources=sources._replace(rows=sources.rows + added, freedom=sources.freedom + added))

    def of(self, arms: slice) -> "NumericMeans":
        return NumericMeans._make([*(by_arm[arms] for by_arm in self[:-1]), self.sources])


class NumericRows:
    """A log with a numeric reward. The problem gives the reward two states, which stand for nothing."""

    def __init__(self, problem: Problem, log: Log, sample: Sample) -> None:
        self._problem, self._log, self._sample = problem, log, sample
        ends = np.cumsum([len(values) for values in log.values()])
        self._rows = {targets: np.arange(end - len(log[targets]), end) for targets, end in zip(log, ends)}

    def own_means(self) -> NumericMeans:
        """From each arm's own trials."""
        sets = list(self._problem.arms_by_targets)
        return self._tallied(sets, {targets: [targets == each for each in sets] for targets in self._log})

    def shared_means(self) -> NumericMeans:
        """By the tables where they serve, and otherwise from the rows that the do-calculus lets count for an arm."""
        problem = self._problem
        exchange = _exchange_of(problem)
        tallied = self._tallied(exchange.essential, {targets: _stand_ins(exchange, targets) for targets in self._log})
        likelihood = None if _arms_are_strata(problem) else likelihood_in_reach(problem, max_types=1, by_arm=True)
        if likelihood is None:
            return tallied
        try:
            modelled, thin = self._modelled(likelihood)
        except LimitError:
            return tallied
        is_safer = (tallied.unusual >= WELL_FILLED) & (thin > _THIN_SHARE)
        return _either(np.isnan(modelled.means) | is_safer, tallied, modelled)

    def _tallied(self, matched: list[tuple[str, ...]], counts_for: dict[tuple[str, ...], list[bool]]) -> NumericMeans:
        """For each set of variables that arms set: what a row must match, and whether a regime's rows count."""
        problem = self._problem
        moments = np.zeros((5, len(problem.arms)))
        for number, arms in enumerate(problem.arms_by_targets.values()):
            columns = list(map(problem.variables.index, matched[number]))
            for targets, values in self._log.items():
                if counts_for[targets][number]:
                    kinds = distinct_rows(np.vstack([problem.arm_values[arms][:, columns], values[:, columns]]))[1]
                    by_kind = self._sample.moments(self._rows[targets], kinds[len(arms) :], kinds.max() + 1)
                    moments[:, arms] += by_kind[:, kinds[: len(arms)]]
        spreads = spreads_of(moments, len(self._sample.values))
        means, each = np.where(spreads.rows > 0, spreads.means, np.nan), np.eye(len(problem.arms))
        loadings = each * np.sqrt(spreads.variances)
        return NumericMeans(means, spreads.rows, spreads.unusual, spreads.is_flat, loadings, each, _sources(spreads))

    def _modelled(self, likelihood: Likelihood) -> tuple[NumericMeans, Floats]:
        """Also each arm's weight in poorly filled strata of the reward."""
        reward, entries = self._problem.reward, likelihood.factorisation.entries
        factors = list(likelihood.first_term)
        sizes = np.concatenate([np.full(entries(factor.given), entries(factor.free)) for factor in factors])
        starts, is_paid = sizes.cumsum() - sizes, np.zeros(likelihood.term_count, bool)
        for factor in factors:
            is_paid[likelihood.first_term[factor] :][: entries(factor.scope)] = factor.free == (reward,)
        paying = np.flatnonzero(is_paid)[1::2]

        def by_stratum(terms: Floats) -> Floats:
            return np.repeat(np.add.reduceat(terms, starts, axis=-1), sizes, axis=-1)

        counts = sum((likelihood.count(*group) for group in self._log.items()), np.zeros(likelihood.term_count))
        rows, even = by_stratum(counts), 1 / np.repeat(sizes, sizes)
        spreads = spreads_of(self._reward_moments(likelihood)[:, paying], len(self._sample.values))
        chances = np.where(rows > 0, counts / np.maximum(rows, 1), even)
        reached = chances * mean_slopes(likelihood, chances, np.ones(2))[1]
        visits = by_stratum(chances * exposures(likelihood, chances))
        # A mean is linear in each table, so any number can stand where the chance of paying 1 would.
        chances[paying] = spreads.means
        means, slopes = mean_slopes(likelihood, chances, np.array([0.0, 1.0]))
        means[reached @ (rows == 0) > _ROUNDING] = np.nan

        tempered = (counts + _PRIOR * even) / (rows + _PRIOR)
        loadings = np.sqrt(tempered) * (slopes - by_stratum(tempered * slopes)) * ~is_paid
        weights = slopes[:, paying]
        loadings[:, paying] = weights * np.sqrt(spreads.variances)
        sources = Sources(np.maximum(rows, 1), np.maximum(rows - 1, 1), np.zeros_like(is_paid), np.zeros_like(rows))
        for by_term, of_reward in zip(sources, _sources(spreads)):
            by_term[paying] = of_reward
        support = 1 / np.maximum(weights**2 @ (1 / np.maximum(spreads.rows, _ROUNDING)), 1e-100)
        unusual = support * (weights @ (spreads.unusual / np.maximum(spreads.rows, 1)))
        used = np.abs(loadings).max(axis=0) > _ROUNDING
        sources = Sources(*(by_term[used] for by_term in sources))
        is_flat = weights @ spreads.is_flat > _THIN_SHARE
        found = NumericMeans(means, support, unusual, is_flat, loadings[:, used], visits[:, used], sources)
        return found, weights @ (spreads.unusual < WELL_FILLED)

    def _reward_moments(self, likelihood: Likelihood) -> Floats:
        """Each stratum's are at the term of the reward's second state."""
        problem, moments = self._problem, np.zeros((5, likelihood.term_count))
        for targets, values in self._log.items():
            for factor in likelihood.factorisation.outcome_factors(targets):
                if factor.free == (problem.reward,) and factor in likelihood.first_term:
                    given = values[:, list(map(problem.variables.index, factor.given))]
                    terms = likelihood.first_term[factor] + 1 + given @ likelihood.strides(factor.scope, factor.given)
                    moments += self._sample.moments(self._rows[targets], terms, likelihood.term_count)
        return moments


def _arms_are_strata(problem: Problem) -> bool:
    """Whether they are just the combinations of the reward's parents, so that its table adds nothing to tallies."""
    parents = problem.known_graph.parents(problem.reward)
    is_whole = len(problem.arms) == math.prod(len(problem.domains[name]) for name in parents)
    return is_whole and all(set(targets) == set(parents) for targets in problem.arms_by_targets)


@functools.lru_cache(maxsize=4)
def _exchange_of(problem: Problem) -> Exchange:
    return Exchange(problem.known_graph, problem.reward, list(problem.arms_by_targets))


_stand_ins = functools.lru_cache(maxsize=1024)(Exchange.stand_ins)


def _sources(spreads: Spreads) -> Sources:
    return Sources(np.maximum(spreads.rows, 1), spreads.freedom, spreads.is_borrowed, spreads.skews)


def _either(takes_first: Bools, first: NumericMeans, second: NumericMeans) -> NumericMeans:
    """An arm of one and an arm of the other are taken as independent, which overstates their difference's error."""
    by_arm = (np.where(takes_first, ours, theirs) for ours, theirs in zip(first[:4], second[:4]))
    loadings = np.hstack([first.loadings * takes_first[:, None], second.loadings * ~takes_first[:, None]])
    sources = Sources._make(map(np.concatenate, zip(first.sources, second.sources)))
    return NumericMeans._make([*by_arm, loadings, np.hstack([first.visits, second.visits]), sources])
