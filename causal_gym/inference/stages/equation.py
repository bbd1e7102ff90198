"""One variable as a smooth function of its inputs, plus noise that is drawn from its residuals."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.inference.process.chain import MOST_WEIGHED, Evidence, smooth_kernels
from causal_gym.inference.process.curve import Curve, Sample
from causal_gym.inference.process.kernel import Factor
from causal_gym.inference.stages.inputs import Inputs
from causal_gym.inference.stages.patterns import pattern_in
from causal_gym.inference.stages.rows import Rows
from causal_gym.inference.stages.terms import Term

_COIN_ROWS = 6  # with fewer, two values may be an accident
_MOST_RESIDUALS = 2000
_NARROWEST = 0.1  # of the usual width, so that no row is taken for exact


class Units(NamedTuple):
    centre: float
    size: float

    @classmethod
    def of(cls, values: Floats) -> "Units":
        return cls(float(values.mean()), float(values.std()) if np.ptp(values) else abs(float(values[0])) or 1.0)


class Equation:
    """A variable that shows just two values is a coin, whose chance is the function.

    Where a stage's residuals are larger at some inputs than at others, a second regression gives their *width*. It is
    on the square roots of their sizes, which are about normal.

    Args:
        rows: those that teach the term.
        units: of the variable, from all rows that did not set it. A term's own first rows say little of them.
        kernels: how many of the plausible ones it keeps.
        starts: the `ends` of the term's previous fit, if there was one.
        is_stage: whether its noise goes on into other equations.
    """

    def __init__(
        self,
        term: Term,
        rows: Rows,
        units: Units,
        factors: Mapping[str, Factor],
        kernels: int,
        starts: Sequence[Floats],
        rng: np.random.Generator,
        *,
        is_stage: bool,
    ) -> None:
        self.term, self.units, self._widths = term, units, list[Curve]()
        self._inputs = Inputs(term.inputs, rows.columns(term.inputs), factors)
        shown, leading = np.unique(rows.columns([term.name])), rows.leading(rng)
        self._sides = shown if len(shown) == 2 and len(rows) >= _COIN_ROWS else None
        some, first = rows.take(rng.permutation(len(rows))[:_MOST_RESIDUALS]), starts[0] if starts else None
        self._curves, end = fitted_curves(self._inputs.factors, self._sample(rows), leading, kernels, first, rng)
        self.ends = [end, *starts[1:]]

        roots = np.sqrt(np.abs(self._standardised(some, rng)))
        if is_stage and term.inputs and self._sides is None and len(rows) >= _COIN_ROWS and np.ptp(roots):
            self._root_units = Units.of(roots)
            scores = (roots - self._root_units.centre) / self._root_units.size
            if pattern_in(scores, some, term.inputs, factors, 0.5, rng).evidence > 0:
                sample = self._sample(some)._replace(values=scores, noises=np.ones(len(some)))
                second = starts[1] if len(starts) > 1 else None
                self._widths, last = fitted_curves(
                    self._inputs.factors, sample, some.leading(rng), kernels, second, rng
                )
                self._curves, end = fitted_curves(self._inputs.factors, self._sample(rows), leading, kernels, end, rng)
                self.ends = [end, last]
        residuals = np.sort(self._standardised(some, rng))
        self._residuals = residuals - residuals.mean()

    @property
    def noise(self) -> float:
        """The variance of a single draw of the usual width, in `units`."""
        return self._curves[-1].noise

    def add(self, row: Rows) -> None:
        sample = self._sample(row)
        for curve in self._curves:
            curve.add(sample)

    def misses(self, rows: Rows, rng: np.random.Generator) -> Floats:
        """How far each of these rows is above the mean that its inputs give."""
        means = self.draw(rng, 0, None)(rows.columns(self.term.inputs)[:, None])
        return np.asarray(rows.columns([self.term.name]) - means)[:, 0]

    def draw(self, rng: np.random.Generator, spread: float, shares: Floats | None) -> Callable[[Floats], Floats]:
        """A function from the inputs' values, by case, draw of the noise and input, to the variable's.

        `shares` are the quantiles of the noise, by draw. With None it gives the mean. `spread` is as for a `Curve`.
        """
        curve, (centre, size) = self._curves[rng.integers(len(self._curves))], self.units
        function = self._by_case(curve.function(rng, spread))
        if shares is None:
            return lambda values: centre + size * function(values)
        if self._sides is not None:
            low, high = self._sides
            return lambda values: np.where(centre + size * function(values) > low + shares * (high - low), high, low)
        # Residuals are too small where the curve has bent towards them, so the kernel gives their size.
        noises = np.quantile(self._residuals, shares)
        noises = (noises - noises.mean()) * np.sqrt(curve.noise) / (self._residuals.std() or 1)
        if not self._widths:
            return lambda values: centre + size * (function(values) + noises)
        width = self._by_case(self._width(self._widths[rng.integers(len(self._widths))], rng, spread))
        return lambda values: centre + size * (function(values) + width(values) * noises)

    def _by_case(self, function: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
        def of_values(values: Floats) -> Floats:
            cases, draws, inputs = values.shape
            return function(self._inputs.points(values.reshape(cases * draws, inputs))).reshape(cases, draws)

        return of_values

    def _width(self, curve: Curve, rng: np.random.Generator, spread: float) -> Callable[[Floats], Floats]:
        """From points to the noise's standard deviation, over the usual one."""
        function, (centre, size) = curve.function(rng, spread), self._root_units
        return lambda points: (1 + function(points) * size / centre).clip(np.sqrt(_NARROWEST)) ** 2

    def _standardised(self, rows: Rows, rng: np.random.Generator) -> Floats:
        """Their residuals, as if each were a single draw of the usual width."""
        points, values, noises, _ = self._sample(rows)
        return np.asarray((values - self._curves[-1].function(rng, 0)(points)) / np.sqrt(noises))

    def _sample(self, rows: Rows) -> Sample:
        values = (rows.columns([self.term.name])[:, 0] - self.units.centre) / self.units.size
        points = self._inputs.points(rows.columns(self.term.inputs))
        widths = [self._width(curve, np.random.default_rng(0), 0)(points) for curve in self._widths]
        noises = np.mean(widths, axis=0) ** 2 if widths else 1 / rows.samples
        return Sample(points, values, noises, np.ones((len(rows), 1)))


def fitted_curves(
    factors: list[Factor], sample: Sample, leading: Ints, count: int, start: Floats | None, rng: np.random.Generator
) -> tuple[list[Curve], Floats]:
    """One for each of so many plausible kernels, which are chosen on the `leading` rows. Also where the chain ended."""
    points, values, noises, nuisance = sample.take(leading[:MOST_WEIGHED])
    evidence = Evidence(points, values, noises, nuisance @ nuisance.T, 0.0, 0.0)
    kernels, end = smooth_kernels(factors, evidence, count, start, rng)
    return [Curve(factors, kernel, sample, leading, rng) for kernel in kernels], end
