"""The usable rows of a log, as arrays, and what they are rows of."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Bools, Floats, Ints, Log, Outcomes
from causal_gym.graphs import CausalGraph
from causal_gym.models.discrete.problem import State
from causal_gym.tables.covariates import Covariate
from causal_gym.tables.regimes import Regimes
from causal_gym.tables.rewards import Pay

MAX_EXPANDED = 2_000_000  # rows that counts are written out as


class Rows(NamedTuple):
    """All is by row.

    Attributes:
        values: a position among each variable's states.
        paid: the reward, or NaN if it is still to come.
        weights: how many rows it stands for.
        covariates: each one's number, or the position of its category.
        mediators: each one's number, or NaN.
        numbers: where the user sees it.
    """

    regimes: Regimes
    values: Any
    paid: Floats
    weights: Floats
    covariates: Floats
    mediators: Floats
    numbers: Any

    def take(self, rows: Bools | Ints) -> "Rows":
        return Rows(self.regimes.take(rows), *(by_row[rows] for by_row in self[1:]))


@dataclass(frozen=True, eq=False)
class Trial:
    """A numeric reward has no `pay`, and its states are placeholders.

    Attributes:
        graph: without the variables that were hidden. `whole_graph` keeps the covariates among those, and
            `measured_graph` keeps the mediators too.
        mediators: the hidden measurements that are causes of the reward, and are no covariates.
        domains: each variable's states. Those of one with a range are the numbers that the log shows.
        assumed: the variables whose states were taken from the log.
        pending: the rows that have no reward yet.
        has_slips: whether rows were left out for labels that look misspelt.
    """

    graph: CausalGraph
    whole_graph: CausalGraph
    measured_graph: CausalGraph
    domains: dict[str, tuple[State, ...]]
    assumed: tuple[str, ...]
    ranges: Mapping[str, tuple[float, float]]
    covariates: tuple[Covariate, ...]
    mediators: tuple[str, ...]
    reward: str
    pay: Pay | None
    results: Rows
    pending: Rows
    notes: list[str]
    warnings: list[str]
    has_slips: bool = False

    @property
    def rows(self) -> int:
        return int(self.results.weights.sum())

    @property
    def is_thinned(self) -> bool:
        """Whether `log` holds only a share of the rows that the counts stand for."""
        return self.rows > max(MAX_EXPANDED, len(self.results.weights))

    @cached_property
    def log(self) -> Log:
        """One row for each that is counted."""
        return {targets: self.results.values[rows] for targets, rows in self._expanded.items()}

    @cached_property
    def outcomes(self) -> Outcomes:
        """What each row of `log` paid."""
        return {targets: self.results.paid[rows] for targets, rows in self._expanded.items()}

    @cached_property
    def _expanded(self) -> dict[tuple[str, ...], Ints]:
        step = math.ceil(self.rows / MAX_EXPANDED) if self.is_thinned else 1
        counts = self.results.weights.astype(np.int64)
        return {
            targets: np.repeat(rows, np.diff(-(-np.cumsum(counts[rows]) // step), prepend=0))
            for targets, rows in self.results.regimes.groups()
        }
