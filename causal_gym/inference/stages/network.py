"""The equations that some arms need, kept up with the rows, and the worlds that can be drawn from them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Floats
from causal_gym.inference.process.kernel import Factor
from causal_gym.inference.stages.equation import Equation, Units
from causal_gym.inference.stages.rows import Rows
from causal_gym.inference.stages.terms import ARM, OwnTerms, Regime, Targets, Term

_LEAST_ROWS = 2
_STALE = 0.2  # a term's kernel is chosen again once its pulls, or all pulls, have grown by this share


class _Fitting(NamedTuple):
    """All that a term's latest fit depended on, so that it can be repeated."""

    rows: int  # of any regime
    pulls: int  # of those that teach it
    starts: Sequence[Floats]


class World(NamedTuple):
    """One function for each equation, and one sample of the noise, of so many `draws`."""

    needs: Mapping[Targets, Sequence[Term]]
    functions: Mapping[Term, Callable[[Floats], Floats]]
    background: Mapping[str, Floats]
    draws: int

    def means(self, arm: Targets, settings: Floats) -> Floats:
        """The reward variable's mean, for values by case and variable of the arm, or by case, draw and variable."""
        by_variable = np.moveaxis(settings if settings.ndim == 3 else settings[:, None], -1, 0)
        values = {**self.background, **dict(zip(arm, by_variable))}
        values[ARM] = np.full((1, 1), float(list(self.needs).index(arm)))
        unset = dict(self.background)  # what each variable would be if it were left alone
        for term in self.needs[arm]:
            inputs = [(unset if name in term.district else values)[name] for name in term.inputs]
            unset[term.name] = self.functions[term](_stacked(inputs))
            values.setdefault(term.name, unset[term.name])
        return np.broadcast_to(values[term.name].mean(axis=1), len(settings))


class Network:
    """Between choices of a term's kernel, a row takes the same time however many there are.

    Args:
        arms: the regimes whose means are wanted. All average as many draws.
        factors: for the variables that have ranges or categories.
        kernels: how many plausible ones each equation keeps.
    """

    def __init__(
        self, terms: OwnTerms, arms: Sequence[Regime], factors: Mapping[str, Factor], kernels: int = 1
    ) -> None:
        self.terms, self.rows, self._kernels = terms, Rows.none((), arms), kernels
        self.factors = {**factors, ARM: Factor(np.arange(float(len(arms))), is_number=False)}
        self.needs = {arm.targets: terms.needed_by(arm) for arm in arms}
        self.samples = arms[0].samples
        self._pulls = {term: 0 for needed in self.needs.values() for term in needed}
        self._all_pulls = 0
        self.equations: dict[Term, Equation] = {}
        self._fittings: dict[Term, _Fitting] = {}
        self._taught: dict[Regime, list[Term]] = {}

    def take_pull(self, rows: Rows) -> None:
        """`rows` are all that there are, and the last is new.

        A term that gains no rows still gets new kernels, or one that is too sure could keep its arm unplayed for ever.
        """
        self.rows, taught = rows, self._taught_by(rows.regimes[rows.codes[-1]])
        self._all_pulls += 1
        is_due = self.is_due
        for term in self._pulls:
            self._pulls[term] += term in taught
            equation = self.equations.get(term)
            if not equation or is_due or self._pulls[term] > (1 + _STALE) * self._fittings[term].pulls:
                self._fit(term, _Fitting(len(rows), self._pulls[term], equation.ends if equation else []))
            elif term in taught:
                equation.add(rows.take(slice(-1, None)))

    def take_log(self, rows: Rows, regimes: Iterable[Regime]) -> None:
        """The same, where any number are new, all of these regimes."""
        self.rows = rows
        for term in dict.fromkeys(term for regime in regimes for term in self._taught_by(regime)):
            self._fit(term, _Fitting(len(rows), self._pulls[term], []))

    @property
    def is_due(self) -> bool:
        """Whether the latest pull took the count of all pulls past a power of 1 + `_STALE`."""
        before, now = (math.floor(math.log(max(self._all_pulls - back, 0.5), 1 + _STALE)) for back in (1, 0))
        return now > before

    def knows(self, arm: Targets) -> bool:
        """Whether every equation that it needs has some rows."""
        inputs = {name for term in self.needs[arm] for name in term.inputs}
        is_fitted = all(term in self.equations for term in self.needs[arm])
        return is_fitted and (inputs.isdisjoint(self.terms.background) or len(self._background()) > 0)

    def world(self, rng: np.random.Generator, spread: float, draws: int, noise_seed: int | None = None) -> World:
        """`spread` is 1 for a draw from the posterior, and 0 for its mean. Worlds with one seed share their noise."""
        noise = rng if noise_seed is None else np.random.default_rng(noise_seed)
        # Every variable's draws are spread evenly over its noise, and paired at random with the others'.
        shares = {name: (noise.permutation(draws) + 0.5) / draws for name in self.rows.variables}
        functions = {}
        for term in filter(self.equations.__contains__, self._pulls):
            functions[term] = self.equations[term].draw(
                rng, spread, shares[term.name] if self._is_stage(term) else None
            )
        known = self._background()
        chosen = known[np.resize(noise.permutation(len(known)), draws)] if len(known) else known
        return World(self.needs, functions, dict(zip(self.terms.background, chosen.T[:, None])), draws)

    def saved(self) -> list[Any]:
        """What `restore` needs, beside the rows."""
        return [self._all_pulls, *([pulls, *self._fittings.get(term, ())] for term, pulls in self._pulls.items())]

    def restore(self, rows: Rows, saved: Sequence[Any]) -> None:
        self.rows, self._all_pulls = rows, saved[0]
        for term, (pulls, *fitting) in zip(list(self._pulls), saved[1:], strict=True):
            self._pulls[term] = pulls
            if fitting:
                self._fit(term, _Fitting(*fitting))
                later = self.rows_of(term, rows.take(slice(fitting[0], None)))
                for row in range(len(later)):
                    self.equations[term].add(later.take(slice(row, row + 1)))

    def _is_stage(self, term: Term) -> bool:
        """Whether its noise bears on the reward's mean. An average has next to none."""
        return term.name != self.terms.reward and self.samples == 1

    def _taught_by(self, regime: Regime) -> list[Term]:
        if regime not in self._taught:
            self._taught[regime] = [term for term in self.terms.taught_by(regime) if term in self._pulls]
        return self._taught[regime]

    def rows_of(self, term: Term, rows: Rows) -> Rows:
        return rows.under([each for each in rows.regimes if term in self._taught_by(each)], [term.name, *term.inputs])

    def _background(self) -> Floats:
        names = self.terms.background
        regimes = [each for each in self.rows.regimes if each.samples == 1 and set(names).isdisjoint(each.targets)]
        return self.rows.under(regimes, names).columns(names) if names else np.zeros((0, 0))

    def _fit(self, term: Term, fitting: _Fitting) -> None:
        rows = self.rows.take(slice(fitting.rows))
        if len(own := self.rows_of(term, rows)) >= _LEAST_ROWS:
            unset = rows.under([each for each in rows.regimes if term.name not in each.targets], [term.name])
            units, rng = Units.of(unset.columns([term.name])[:, 0]), np.random.default_rng(fitting.rows)
            self.equations[term] = Equation(
                term, own, units, self.factors, self._kernels, fitting.starts, rng, is_stage=self._is_stage(term)
            )
            self._fittings[term] = fitting


def _stacked(inputs: Sequence[Floats]) -> Floats:
    """By case, draw and input. Either of the first two axes has one entry if no input varies along it."""
    return np.stack(np.broadcast_arrays(*inputs), axis=-1) if inputs else np.zeros((1, 1, 0))
