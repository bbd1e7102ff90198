"""What an agent may know of a variance bandit, and how its actions are written."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from causal_gym._common import action_index
from causal_gym.errors import DataError, UsageError
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.designs import Design
from causal_gym.models.frozen import FrozenDict


@dataclass(frozen=True)
class VarianceProblem:
    """The choice among designs that all identify the effect of `treatment` on `outcome`.

    Attributes:
        costs: each covariate's cost per row, in the order of the observation's columns.
        levels: the number of values of each covariate that has finitely many.
        row_cost: what each row costs besides its covariates.
        budget: the most that can be spent.
        unions: whether one action can buy for several designs.
    """

    graph: CausalGraph
    treatment: str
    outcome: str
    costs: Mapping[str, float]
    levels: Mapping[str, int]
    designs: tuple[Design, ...]
    row_cost: float
    batch_size: int
    budget: float
    unions: bool

    @cached_property
    def covariates(self) -> tuple[str, ...]:
        return tuple(self.costs)

    @cached_property
    def design_costs(self) -> tuple[float, ...]:
        """Each design's cost per row."""
        return tuple(self.cost_per_row([design]) for design in range(len(self.designs)))

    def as_data(self) -> dict[str, Any]:
        """All but the graph, for JSON."""
        data = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "graph"}
        return data | {"designs": [(design.kind, design.covariates) for design in self.designs]}

    @classmethod
    def from_data(cls, graph: CausalGraph, data: Mapping[str, Any]) -> "VarianceProblem":
        parts: dict[str, Any] = {name: FrozenDict(data[name]) for name in ("costs", "levels")}
        parts["designs"] = tuple(Design(kind, tuple(covariates)) for kind, covariates in data["designs"])
        return cls(graph, **{**data, **parts})

    def union(self, designs: Iterable[int]) -> tuple[str, ...]:
        """The covariates that these designs need between them."""
        needed = {name for design in designs for name in self.designs[design].covariates}
        return tuple(name for name in self.covariates if name in needed)

    def cost_per_row(self, designs: Iterable[int]) -> float:
        return self.row_cost + sum(self.costs[name] for name in self.union(designs))

    def buying(self, designs: Sequence[int]) -> Any:
        """The action that buys one batch for these designs. Without `unions` there must be just one."""
        if not self.unions:
            (design,) = designs
            return int(design)
        return np.concatenate([[0], np.isin(np.arange(len(self.designs)), designs)]).astype(np.int64)

    def naming(self, design: int) -> Any:
        """The action that stops and names a design."""
        count = len(self.designs)
        return np.array([design + 1] + [0] * count) if self.unions else count + int(design)

    def check_observation(self, observation: Any) -> None:
        """Raises `DataError` unless its parts fit each other and this problem."""
        try:
            rows, width = len(observation["outcome"]), len(self.covariates)
            shapes = {"covariates": (rows, width), "observed": (width,), "outcome": (rows,), "treatment": (rows,)}
            fits = all(np.shape(observation[name]) == shape for name, shape in shapes.items())
        except (LookupError, TypeError, ValueError):
            fits = False
        if not fits or not np.isin(observation["treatment"], (0, 1)).all():
            raise DataError(
                f"an observation must map covariates, outcome and treatment (0 or 1) to the same number of rows, and "
                f"observed to {len(self.covariates)} flags. Give it as it is before any wrapper flattens it"
            )

    def decode(self, action: Any) -> tuple[list[int], int | None]:
        """The designs that an action buys for, and the one that it names."""
        count = len(self.designs)
        if not self.unions:
            index = action_index(action, 2 * count)
            return ([index], None) if index < count else ([], index - count)
        try:
            first, *flags = map(operator.index, action)
        except (TypeError, ValueError):
            first, flags = -1, []
        if not 0 <= first <= count or len(flags) != count or not set(flags) <= {0, 1}:
            raise UsageError(
                f"action {action!r} is outside the action space: use an integer from 0 to {count}, then {count} flags"
            )
        return ([], first - 1) if first else ([design for design, flag in enumerate(flags) if flag], None)
