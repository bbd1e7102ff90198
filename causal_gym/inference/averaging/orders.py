"""Sums over causal orders, which keep the variables' families from forming a cycle.

An order and a family for each variable, whose members all come before it, have the product of those families' weights.
Sets of variables are numbers with a bit for each. A variable's *past* is the set of those before it.
"""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.inference.jit import kernel, part

MOST_SUMMED = 12  # variables
_CHAINS, _SWEEPS = 4, 2
_NEGLIGIBLE = 36.0  # a logarithm so much smaller adds nothing to a sum
_SLIGHT = 10.0  # the same, for sampling
_NO_FAMILY = -1e9  # a log weight that is never drawn, and that can be subtracted


class Orders(Protocol):
    likely: float  # the chance from which a family is worth searching around

    def weigh(self, owners: Ints, members: Ints, logs: Floats) -> Floats:
        """Each family's posterior chance, from its log weight."""

    def draw(self, rng: np.random.Generator) -> Ints:
        """An order, from the posterior of the latest `weigh`."""


class SummedOrders:
    """Exact, by dynamic programming over sets (Koivisto and Sood, 2004)."""

    likely = 0.01

    def __init__(self, count: int) -> None:
        self._fitting, self._starts = np.empty((count, 1 << count)), np.empty(1 << count)

    def weigh(self, owners: Ints, members: Ints, logs: Floats) -> Floats:
        self._fitting[:] = -np.inf
        np.logaddexp.at(self._fitting, (owners, members), logs)
        around = np.full_like(self._fitting, -np.inf)
        _sum_orders(self._fitting, self._starts, np.empty_like(self._starts), around)
        return np.asarray(np.exp(logs + around[owners, members] - self._starts[-1]))

    def draw(self, rng: np.random.Generator) -> Ints:
        order = np.empty(len(self._fitting), np.int64)
        _draw_backwards(self._fitting, self._starts, rng.random(len(order)), order)
        return order


class SampledOrders:
    """A few Markov chains over orders (Friedman and Koller, 2003), which go on from one `weigh` to the next."""

    likely = 0.1

    def __init__(self, count: int, start: Sequence[int], rng: np.random.Generator) -> None:
        """With no `start`, each chain has a random one."""
        self._rng, self._visited = rng, np.array([[start or rng.permutation(count) for _ in range(_CHAINS)]])

    def weigh(self, owners: Ints, members: Ints, logs: Floats) -> Floats:
        orders, count = self._visited[-1].copy(), self._visited.shape[-1]
        keys, kinds = np.unique(owners << count | members, return_inverse=True)
        by_set = np.full(len(keys), -np.inf)
        np.logaddexp.at(by_set, kinds, logs)
        ranked = np.lexsort([-by_set, keys >> count])
        sets = (keys >> count).searchsorted(np.arange(count + 1)), keys[ranked] % (1 << count), by_set[ranked]
        visited, chances = [], np.zeros(len(keys))
        for _ in range(_SWEEPS):
            _sweep(*sets, self._rng.gumbel(size=(_CHAINS, count, count)), orders, chances)
            visited.append(orders.copy())
        self._visited = np.array(visited)
        return np.asarray(chances[ranked.argsort()][kinds] * np.exp(logs - by_set[kinds]) / (_CHAINS * _SWEEPS))

    def draw(self, rng: np.random.Generator) -> Ints:
        return np.asarray(self._visited[rng.integers(_SWEEPS), rng.integers(_CHAINS)])


@part
def _plus(first: float, second: float) -> float:
    """The logarithm of a sum, from those of its two terms."""
    larger, smaller = max(first, second), min(first, second)
    return larger + math.log1p(math.exp(smaller - larger)) if smaller > larger - _NEGLIGIBLE else larger


@kernel
def _sum_orders(fitting: Floats, starts: Floats, ends: Floats, around: Floats) -> None:
    """All are logarithms. `fitting` comes by variable and set of members, and is summed over the subsets of each past.

    By set, `starts` gets the weight of all ways to put it first, and `ends` that of all ways to go on from it. By
    variable and set of members, `around` gets the weight of all else in the orders that such a family fits.
    """
    count, sets = fitting.shape
    for owner in range(count):
        for other in range(count):
            for past in range(sets):
                if past >> other & 1 and not past >> owner & 1:
                    fitting[owner, past] = _plus(fitting[owner, past], fitting[owner, past ^ 1 << other])
    starts[0] = ends[sets - 1] = 0
    for first in range(1, sets):
        rest = sets - 1 - first
        starts[first] = ends[rest] = -math.inf
        for owner in range(count):
            if first >> owner & 1:
                past = first ^ 1 << owner
                starts[first] = _plus(starts[first], starts[past] + fitting[owner, past])
                ends[rest] = _plus(ends[rest], fitting[owner, rest] + ends[rest | 1 << owner])
    for owner in range(count):
        for past in range(sets):
            if not past >> owner & 1:
                around[owner, past] = starts[past] + ends[past | 1 << owner]
        for other in range(count):
            for past in range(sets):
                if past >> other & 1 and not past >> owner & 1:
                    around[owner, past ^ 1 << other] = _plus(around[owner, past ^ 1 << other], around[owner, past])


@kernel
def _draw_backwards(fitting: Floats, starts: Floats, uniforms: Floats, order: Ints) -> None:
    left = len(starts) - 1
    for place in range(len(order) - 1, -1, -1):
        share = 0.0
        for owner in range(len(order)):
            if left >> owner & 1 and share <= uniforms[place]:
                past, order[place] = left ^ 1 << owner, owner
                share += math.exp(starts[past] + fitting[owner, past] - starts[left])
        left ^= 1 << order[place]


@part
def _fitting(firsts: Ints, members: Ints, logs: Floats, owner: int, past: int) -> float:
    """The log weight of the owner's sets of members that lie in its past. They are sorted, heaviest first."""
    heaviest, total = -math.inf, 0.0
    for each in range(firsts[owner], firsts[owner + 1]):
        if not members[each] & ~past:
            heaviest = max(heaviest, logs[each])
            if logs[each] < heaviest - _SLIGHT:
                break
            total += math.exp(logs[each] - heaviest)
    return heaviest + math.log(total) if total else _NO_FAMILY


@kernel
def _sweep(firsts: Ints, members: Ints, logs: Floats, gumbels: Any, orders: Any, chances: Floats) -> None:
    """In each order, takes out each variable and draws its place afresh. Then adds each set's chance in that order."""
    for chain in range(len(orders)):
        order = orders[chain]
        for moved in range(len(order)):
            for place in range(len(order) - 1):
                if order[place] == moved:
                    order[place], order[place + 1] = order[place + 1], moved
            past, passed, best, chosen = 0, 0.0, -math.inf, 0
            for place in range(len(order)):
                drawn = passed + _fitting(firsts, members, logs, moved, past) + gumbels[chain, moved, place]
                if drawn > best:
                    best, chosen = drawn, place
                with_moved = _fitting(firsts, members, logs, order[place], past | 1 << moved)
                passed += _fitting(firsts, members, logs, order[place], past) - with_moved
                past |= 1 << order[place]
            for place in range(len(order) - 1, chosen, -1):
                order[place], order[place - 1] = order[place - 1], moved
        past = 0
        for owner in order:
            total = _fitting(firsts, members, logs, owner, past)
            for each in range(firsts[owner], firsts[owner + 1]):
                if not members[each] & ~past:
                    chances[each] += math.exp(logs[each] - total)
            past |= 1 << owner
