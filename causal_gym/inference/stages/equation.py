"""One variable as a smooth function of its inputs, plus noise that is drawn from its residuals."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.inference.process.chain import MOST_WEIGHED, Evidence, smooth_kernels
from causal_gym.inference.process.curve import Curve, Sample
from causal_gym.inference.process.kernel import Factor
from causal_gym.inference.stages.inputs import Inputs
from causal_gym.inference.stages.rows import Rows
from causal_gym.inference.stages.terms import Term

_COIN_ROWS = 6  # with fewer, two values may be an accident
_MOST_RESIDUALS = 2000


class Units(NamedTuple):
    centre: float
    size: float

    @classmethod
    def of(cls, values: Floats) -> "Units":
        return cls(float(values.mean()), float(values.std()) if np.ptp(values) else abs(float(values[0])) or 1.0)


class Equation:
    """A variable that shows just two values is a coin, whose chance is the function.

    Args:
        rows: those that teach the term.
        units: of the variable, from all rows that did not set it. A term's own first rows say little of them.
        kernels: how many of the plausible ones it keeps.
        start: the `end` of the term's previous fit, if there was one.
    """

    def __init__(
        self,
        term: Term,
        rows: Rows,
        units: Units,
        factors: Mapping[str, Factor],
        kernels: int,
        start: Floats | None,
        rng: np.random.Generator,
    ) -> None:
        self.term, self.units = term, units
        self._inputs = Inputs(term.inputs, rows.columns(term.inputs), factors)
        sample, leading = self._sample(rows), rows.leading(rng)
        self._curves, self.end = fitted_curves(self._inputs.factors, sample, leading, kernels, start, rng)
        some = sample.take(rng.permutation(len(rows))[:_MOST_RESIDUALS])
        residuals = np.sort((some.values - self._curves[-1].function(rng, 0)(some.points)) / np.sqrt(some.noises))
        self._residuals = residuals - residuals.mean()
        shown = np.unique(rows.columns([term.name]))
        self._sides = shown if len(shown) == 2 and len(rows) >= _COIN_ROWS else None

    @property
    def noise(self) -> float:
        """The variance of a single draw, in `units`."""
        return self._curves[-1].noise

    def add(self, row: Rows) -> None:
        for curve in self._curves:
            curve.add(self._sample(row))

    def misses(self, rows: Rows, rng: np.random.Generator) -> Floats:
        """How far each of these rows is above the mean that its inputs give."""
        means = self.draw(rng, 0, None)(rows.columns(self.term.inputs)[:, None])
        return np.asarray(rows.columns([self.term.name]) - means)[:, 0]

    def draw(self, rng: np.random.Generator, spread: float, shares: Floats | None) -> Callable[[Floats], Floats]:
        """A function from the inputs' values, by case, draw of the noise and input, to the variable's.

        `shares` are the quantiles of the noise, by draw. With None it gives the mean. `spread` is as for a `Curve`.
        """
        curve = self._curves[rng.integers(len(self._curves))]
        function, (centre, size) = curve.function(rng, spread), self.units

        def means(values: Floats) -> Floats:
            cases, draws, inputs = values.shape
            found = function(self._inputs.points(values.reshape(cases * draws, inputs)))
            return centre + size * found.reshape(cases, draws)

        if shares is None:
            return means
        if self._sides is not None:
            low, high = self._sides
            return lambda values: np.where(means(values) > low + shares * (high - low), high, low)
        # Residuals are too small where the curve has bent towards them, so the kernel gives their size.
        noises = np.quantile(self._residuals, shares)
        noises = (noises - noises.mean()) * size * np.sqrt(curve.noise) / (self._residuals.std() or 1)
        return lambda values: means(values) + noises

    def _sample(self, rows: Rows) -> Sample:
        values = (rows.columns([self.term.name])[:, 0] - self.units.centre) / self.units.size
        points = self._inputs.points(rows.columns(self.term.inputs))
        return Sample(points, values, 1 / rows.samples, np.ones((len(rows), 1)))


def fitted_curves(
    factors: list[Factor], sample: Sample, leading: Ints, count: int, start: Floats | None, rng: np.random.Generator
) -> tuple[list[Curve], Floats]:
    """One for each of so many plausible kernels, which are chosen on the `leading` rows. Also where the chain ended."""
    points, values, noises, nuisance = sample.take(leading[:MOST_WEIGHED])
    evidence = Evidence(points, values, noises, nuisance @ nuisance.T, 0.0, 0.0)
    kernels, end = smooth_kernels(factors, evidence, count, start, rng)
    return [Curve(factors, kernel, sample, leading, rng) for kernel in kernels], end
