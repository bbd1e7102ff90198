"""What a row of each design costs."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from causal_gym.errors import DataError, UsageError, nearest
from causal_gym.graphs.designs import Design
from causal_gym.tables.pilot import read_costs
from causal_gym.tables.table import alike


class Prices:
    """What a row costs. The variables in `always` are in every row, and are free unless they are listed."""

    def __init__(self, source: Any, row_cost: float, always: Sequence[str], variables: Sequence[str]) -> None:
        self._where, self._given = read_costs(source, variables)
        self._cost = functools.cache(self._look_up)
        self._base = row_cost + sum(self._cost(name) or 0 for name in always)

    def has(self, name: str) -> bool:
        return self._cost(name) is not None

    def of(self, names: Iterable[str]) -> float:
        return self._base + sum(self._cost(name) or 0 for name in names)

    def of_designs(self, designs: Sequence[Design]) -> list[float]:
        used = dict.fromkeys(name for design in designs for name in design.covariates)
        if unpriced := [name for name in used if not self.has(name)]:
            name = unpriced[0]
            hint = f" (the nearest is {close!r})" if (close := nearest(name, self._given.keys() - used)) else ""
            raise DataError(
                f"{self._where}, column variable: {name} has no cost{hint}. "
                f"Add one, or mark it '{name} [latent]' in the graph if you will not measure it"
            )
        prices = [self.of(design.covariates) for design in designs]
        if 0 in prices:
            raise UsageError(
                f"the design '{designs[prices.index(0)]}' would cost nothing, so it would win whatever its variance. "
                "Give the cost of one row with --row-cost (row_cost= in Python)"
            )
        return prices

    def _look_up(self, name: str) -> float | None:
        matches = alike(name, self._given)
        if len(matches) > 1:
            raise DataError(f"{self._where}, column variable: {name} is listed twice")
        return self._given[matches[0]] if matches else None
