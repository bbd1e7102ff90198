"""How one variable is drawn from its inputs, and what a reward then pays on average."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats
from causal_gym.models.discrete.problem import State

TIE = 1e-12  # means of rewards in [0, 1] that are closer than this differ by rounding alone


class Span(NamedTuple):
    """The ends between which a numeric reward's means lie.

    Exact means treat that reward as a coin that pays one end or the other, with the same mean. So they are sums of
    chances, as for any reward, and their rounding does not depend on its units.
    """

    low: float
    high: float

    @classmethod
    def of(cls, numbers: Floats) -> "Span":
        return cls(float(numbers.min()), float(numbers.max()))

    def coins(self, numbers: Floats) -> Floats:
        """Along a new last axis, the chances of the two ends that have each number as their mean."""
        heads = (numbers - self.low) / (self.high - self.low or 1)
        return np.stack([1 - heads, heads], axis=-1)

    @property
    def tie(self) -> float:
        """`TIE` in these units, plus the rounding of numbers that lie far from 0."""
        return TIE * (self.high - self.low) + 1e-15 * max(-self.low, self.high)


@dataclass(frozen=True, eq=False)
class Mechanism:
    """`table[inputs' values]` is the variable's distribution. Equations have 0/1 tables."""

    states: tuple[State, ...]
    inputs: tuple[str, ...]
    table: Floats


@dataclass(frozen=True, eq=False)
class NormalMechanism(Mechanism):
    """A numeric reward, with a mean and an sd for its inputs' values. It has no states, and `table` holds its coins."""

    means: Floats
    sds: Floats


def in_units(means: Floats, span: Span | None) -> Floats:
    """Means as an environment gives them, from those of a reward in [0, 1] or of a numeric reward's coin."""
    if span is not None:
        return span.low + (span.high - span.low) * means
    return np.asarray(np.round(means, 14))  # arms that tie in exact arithmetic should tie here too
