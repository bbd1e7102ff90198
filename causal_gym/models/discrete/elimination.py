"""Variable elimination, planned as a list of pairwise products."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats
from causal_gym.errors import LimitError

MAX_TABLE_ENTRIES = 2**22
_SMALL_TABLE = 2**10

Scope = tuple[str, ...]


class Step(NamedTuple):
    """Multiply two factors, sum over `summed`, and append the result to the list of factors."""

    left: int
    right: int | None
    kept: Scope
    summed: Scope


def plan_elimination(scopes: Sequence[Scope], sizes: Mapping[str, int], keep: Scope = ()) -> list[Step]:
    """Steps that leave one factor over `keep`.

    The variable with the smallest table goes first. Where that leads to large tables, the one that links
    the fewest new pairs of variables is tried too, which is slower to find and usually much better.
    """

    def tables(steps: list[Step]) -> list[int]:
        return [math.prod(sizes[name] for name in step.kept + step.summed) for step in steps]

    steps = _greedy_plan(scopes, sizes, keep, least_fill=False)
    if max(tables(steps)) > _SMALL_TABLE:
        steps = min(steps, _greedy_plan(scopes, sizes, keep, least_fill=True), key=lambda plan: sum(tables(plan)))
    if (entries := max(tables(steps))) > MAX_TABLE_ENTRIES:
        widest = steps[tables(steps).index(entries)]
        raise LimitError(
            f"the graph is too wide: exact means need a table of {entries:,} entries over "
            f"{', '.join(filter(None, widest.kept + widest.summed))}, and the limit is {MAX_TABLE_ENTRIES:,}. "
            "Remove edges or merge states"
        )
    return steps


def _greedy_plan(scopes: Sequence[Scope], sizes: Mapping[str, int], keep: Scope, *, least_fill: bool) -> list[Step]:
    """It stops at the first table past the limit."""
    live = dict(enumerate(scopes))
    holders: dict[str, set[int]] = {}
    for factor, scope in live.items():
        for name in scope:
            holders.setdefault(name, set()).add(factor)
    steps: list[Step] = []

    def entries(names: Collection[str]) -> int:
        return math.prod(sizes[name] for name in names)

    def multiply(left: int, right: int | None) -> int:
        used, result = {left} if right is None else {left, right}, len(scopes) + len(steps)
        names = tuple(dict.fromkeys(live.pop(left) + (() if right is None else live.pop(right))))
        live[result] = tuple(name for name in names if name in keep or holders[name] - used)
        for name in names:
            holders[name] = holders[name] - used | {result}
            if name not in live[result]:
                del holders[name]
        steps.append(Step(left, right, live[result], tuple(name for name in names if name not in holders)))
        return result

    def merge(factors: Collection[int]) -> None:
        first, *rest = sorted(factors, key=lambda factor: (entries(live[factor]), factor))
        for factor in rest or [None]:  # type: ignore[list-item]
            first = multiply(first, factor)

    def neighbours(name: str) -> set[str]:
        return {other for factor in holders[name] for other in live[factor]}

    def cost(name: str) -> tuple[int, int]:
        near = neighbours(name)
        return sum(len(near - neighbours(other)) for other in near) if least_fill else 0, entries(near)

    costs = {name: cost(name) for name in holders if name not in keep}
    while costs:
        name = min(costs, key=costs.__getitem__)
        near, done = neighbours(name), len(steps)
        merge(holders[name])
        if any(entries(step.kept + step.summed) > MAX_TABLE_ENTRIES for step in steps[done:]):
            return steps
        changed = near.union(*(neighbours(other) for other in near if other in holders)) if least_fill else near
        costs = {other: cost(other) if other in changed else old for other, old in costs.items() if other in holders}
    if len(live) > 1 or not steps:
        merge(list(live))
    return steps


def contract(factors: Sequence[tuple[Scope, Floats]], steps: Sequence[Step], keep: Scope) -> Floats:
    """Carry out a plan on arrays whose axes follow their scopes."""
    live = dict(enumerate(factors))
    for result, step in enumerate(steps, len(factors)):
        axis = {name: position for position, name in enumerate(step.kept + step.summed)}
        operands: list[object] = []
        for factor in (step.left, step.right):
            if factor is not None:
                scope, table = live.pop(factor)
                operands += [table, [axis[name] for name in scope]]
        live[result] = step.kept, np.einsum(*operands, list(range(len(step.kept))))  # type: ignore[call-overload]
    ((scope, table),) = live.values()
    return np.transpose(table, [scope.index(name) for name in keep])
