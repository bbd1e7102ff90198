"""Rows of numbers, with what each set."""

from collections.abc import Iterable, Sequence

import numpy as np

from causal_gym._common import Bools, Floats, Ints
from causal_gym.inference.stages.terms import ARM, Regime


class Rows:
    """Adding rows makes a new one.

    Attributes:
        values: by row and variable. A blank is NaN.
        codes: by row, where its regime stands in `regimes`. Those begin with the arms.
    """

    def __init__(self, variables: Sequence[str], values: Floats, regimes: Sequence[Regime], codes: Ints) -> None:
        self.variables, self.values, self.regimes, self.codes = tuple(variables), values, tuple(regimes), codes

    @classmethod
    def none(cls, variables: Sequence[str], arms: Sequence[Regime]) -> "Rows":
        return cls(variables, np.zeros((0, len(variables))), arms, np.zeros(0, np.int64))

    def __len__(self) -> int:
        return len(self.codes)

    def plus(self, regime: Regime, values: Floats) -> "Rows":
        regimes = self.regimes if regime in self.regimes else (*self.regimes, regime)
        codes = np.append(self.codes, np.full(len(values), regimes.index(regime)))
        return Rows(self.variables, np.vstack([self.values, values]), regimes, codes)

    def take(self, rows: Bools | Ints | slice) -> "Rows":
        return Rows(self.variables, self.values[rows], self.regimes, self.codes[rows])

    def columns(self, names: Iterable[str]) -> Floats:
        found = [self.codes if name == ARM else self.values[:, self.variables.index(name)] for name in names]
        return np.array(found, float).reshape(len(found), len(self)).T

    def under(self, regimes: Iterable[Regime], showing: Iterable[str]) -> "Rows":
        """Those of these regimes that have no blank in these variables."""
        wanted = set(regimes)
        is_wanted = np.array([each in wanted for each in self.regimes], bool)[self.codes]
        return self.take(is_wanted & ~np.isnan(self.columns(showing)).any(axis=1))

    @property
    def samples(self) -> Floats:
        return np.array([each.samples for each in self.regimes], float)[self.codes]

    def leading(self, rng: np.random.Generator) -> Ints:
        """A random order that favours each regime's first rows. Those are spread out, and later ones crowd together."""
        order, ranks = np.argsort(self.codes, kind="stable"), np.empty(len(self))
        ranks[order] = np.arange(1, len(self) + 1) - np.searchsorted(self.codes[order], self.codes[order])
        return np.argsort(ranks * rng.random(len(self)))
