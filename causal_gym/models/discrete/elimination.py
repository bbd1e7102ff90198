"""Variable elimination, planned as a list of pairwise products."""

import heapq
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
    entries: int  # of the product, before the sum


def plan_elimination(scopes: Sequence[Scope], sizes: Mapping[str, int], keep: Scope = ()) -> list[Step]:
    """Steps that leave one factor over `keep`.

    The variable with the smallest table goes first. Where that leads to large tables, the one that links
    the fewest new pairs of variables is tried too, which is slower to find and usually much better.
    """

    def tables(steps: list[Step]) -> list[int]:
        return [step.entries for step in steps]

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
        return math.prod(map(sizes.__getitem__, names))

    def multiply(left: int, right: int | None) -> int:
        result = len(scopes) + len(steps)
        names = dict.fromkeys(live.pop(left) + (() if right is None else live.pop(right)))
        kept, summed = [], []
        for name in names:
            holders[name].difference_update((left, right))
            if holders[name] or name in keep:
                holders[name].add(result)
                kept.append(name)
            else:
                del holders[name]
                summed.append(name)
        live[result] = tuple(kept)
        steps.append(Step(left, right, live[result], tuple(summed), entries(names)))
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
    rank = {name: position for position, name in enumerate(costs)}  # breaks ties
    queue = sorted((costs[name], rank[name], name) for name in costs)
    while queue:
        queued_cost, _, name = heapq.heappop(queue)
        if name not in holders or queued_cost != costs[name]:
            continue
        near, done = neighbours(name), len(steps)
        merge(holders[name])
        if any(step.entries > MAX_TABLE_ENTRIES for step in steps[done:]):
            return steps
        changed = near.union(*(neighbours(other) for other in near if other in holders)) if least_fill else near
        for other in changed:
            if other in holders and other in costs:
                costs[other] = cost(other)
                heapq.heappush(queue, (costs[other], rank[other], other))
    if len(live) > 1 or not steps:
        merge(list(live))
    return steps


def contract(factors: Sequence[tuple[Scope, Floats]], steps: Sequence[Step], keep: Scope) -> Floats:
    """Carry out a plan on arrays whose axes follow their scopes."""
    live = dict(enumerate(factors))
    for result, step in enumerate(steps, len(factors)):
        live[result] = step.kept, _summed_product([live.pop(each) for each in _operands(step)], step, step.kept)
    ((scope, table),) = live.values()
    return np.transpose(table, [scope.index(name) for name in keep])


def slopes_of(factors: Sequence[tuple[Scope, Floats]], steps: Sequence[Step]) -> list[Floats]:
    """For a plan that leaves one number: its derivative in every entry of each factor, by one backward pass."""
    tables = list(factors)
    for step in steps:
        tables.append((step.kept, _summed_product([tables[each] for each in _operands(step)], step, step.kept)))
    slopes = {len(tables) - 1: np.ones(())}
    for result, step in reversed(list(enumerate(steps, len(factors)))):
        above = step.kept, slopes.pop(result)
        for operand in _operands(step):
            scope, table = tables[operand]
            others = [tables[each] for each in _operands(step) if each != operand]
            slopes[operand] = _summed_product([above, *others, (scope, np.ones(table.shape))], step, scope)
    return [slopes[position] for position in range(len(factors))]


def conditionals_of(factors: Sequence[tuple[Scope, Floats]], steps: Sequence[Step]) -> list[tuple[Scope, Floats]]:
    """Tables to draw the summed variables from, in order, given the kept ones. Each weighs its scope's last."""
    tables, conditionals = list(factors), []
    for step in steps:
        scope = step.kept + step.summed
        product = _summed_product([tables[each] for each in _operands(step)], step, scope)
        for _ in step.summed:
            conditionals.append((scope, product))
            scope, product = scope[:-1], product.sum(axis=-1)
        tables.append((scope, product))
    return conditionals[::-1]


def _operands(step: Step) -> list[int]:
    return [step.left] if step.right is None else [step.left, step.right]


def _summed_product(factors: Sequence[tuple[Scope, Floats]], step: Step, kept: Scope) -> Floats:
    axis = {name: position for position, name in enumerate(step.kept + step.summed)}
    operands = [part for scope, table in factors for part in (table, [axis[name] for name in scope])]
    product: Floats = np.einsum(*operands, [axis[name] for name in kept])  # type: ignore[arg-type]
    return product
