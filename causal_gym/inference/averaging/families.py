"""What one variable's distribution may depend on, and how likely each choice is beforehand.

A variable's *family* gives each other variable a role. A *parent* is a direct cause. A *mate* shares a hidden cause
with it, directly or through other mates. A *feeder* is no parent, but causes a mate. In a row, the variable depends on
its parents, on which mates were left alone and their values, and if any was, on the feeders. All three kinds are its
*members*. Every causal model with hidden causes has that form (Tian and Pearl, 2002).
"""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.errors import LimitError
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.graph import reachable

ABSENT, MATE, PARENT, FEEDER = 0, 1, 2, 4  # a mate may be one of the other two as well, and its role is then the sum
ROLES = range(6)
MAX_VARIABLES = 22  # a family is one 64-bit number, with a digit for each role
MAX_CELLS = 2**15  # in one family's table

_PARENTS = 2.0  # over the number of variables: the odds that another one is a parent
_ODD = 0.3  # the further odds of being a mate, of being no parent, and of a change to a member of a told family
_ALL_LISTED = 4  # variables, up to which a search starts from every family
_FIRST_SETS = 250  # of parents, of one size, that it starts from otherwise
_TOLD_ORDERS = 64


class Families(NamedTuple):
    """By family: a number that identifies it, whose it is, the role of each variable, and its prior log weight."""

    keys: Ints
    owners: Ints
    roles: Any
    priors: Floats

    def take(self, some: Any) -> "Families":
        return Families(*(each[some] for each in self))

    def joined(self, others: "Families") -> "Families":
        return Families._make(map(np.concatenate, zip(self, others)))

    def members(self) -> Ints:
        """With a bit for each variable."""
        return np.asarray((self.roles != ABSENT) @ (1 << np.arange(self.roles.shape[1])))


def is_parent(roles: Any) -> Any:
    return roles & PARENT > 0


def is_mate(roles: Any) -> Any:
    return roles & MATE > 0


class FamilyPrior:
    """Each variable's family is as the graph tells, with the chance 1 - `doubt`. Others are less likely with each edit.

    With no graph, or a doubt of 1, the edits start from the empty family, which has no chance of its own.

    Args:
        sizes: each variable's number of states.
        earlier: the positions of variables that are known to depend on no others, except each other.

    Attributes:
        first: the families that a search starts from.
        order: a causal order of the told graph, if there is one.
    """

    def __init__(
        self, sizes: Sequence[int], graph: CausalGraph | None, doubt: float, earlier: Collection[int] = ()
    ) -> None:
        self.sizes, count = np.array(sizes), len(sizes)
        self._places = len(ROLES) ** np.arange(count + 1)
        self._is_earlier = np.isin(range(count), list(earlier))
        self._odds = np.full((len(ROLES), len(ROLES)), _ODD)  # by the told role, and the role
        # A mate that is no parent pays twice. Its block 0 is free, though it should be the average of the others, so it
        # can mimic an effect.
        oddities = [(role & MATE > 0) + (role & PARENT == 0) for role in ROLES]
        self._odds[ABSENT] = _PARENTS / count * _ODD ** np.array(oddities)
        np.fill_diagonal(self._odds, 1)
        self._doubt = 1.0 if graph is None else doubt
        self._told = [np.zeros((1, count), np.int8)] * count
        self.order: list[int] = []
        if graph is not None and doubt < 1:
            self.order = list(map(graph.variables.index, graph.topological_order()))
            self._told = [told_families(graph, name) for name in graph.variables]
        told = [roles @ self._places[:-1] + owner * self._places[-1] for owner, roles in enumerate(self._told)]
        self.first = self._allowed(np.unique(np.concatenate([*told, self._simple_keys()])))
        if len(np.unique(self.first.owners)) < count:
            raise LimitError(f"by this graph a variable's table is past the limit of {MAX_CELLS:,} cells: doubt it")

    def neighbours(self, families: Families, known: Ints) -> Families:
        """Those that differ from one of these in one role, and whose keys are not `known`."""
        changes = (np.arange(len(ROLES)) - families.roles[:, :, None]) * self._places[:-1, None]
        keys, known = np.sort(families.keys[:, None, None] + changes, axis=None), np.sort(known)
        is_known = known.take(known.searchsorted(keys), mode="clip") == keys  # np.setdiff1d takes ten times as long
        return self._allowed(keys[~is_known & (np.diff(keys, prepend=-1) > 0)])

    def widened(self, order: Ints, roles: Any, chance: float, rng: np.random.Generator) -> Any:
        """With that chance, each of these families gains a parent at random, or takes one for a mate as well.

        A posterior drops a weak edge for the size of its table, long before the rows show that it cannot matter.
        """
        places, wider = np.arange(len(order)), roles.copy()
        is_open = (places < places[:, None]) & (roles[:, order] != PARENT + MATE)
        is_open &= self._is_earlier[order] | ~self._is_earlier[order, None]
        others = order[(is_open * rng.random(is_open.shape)).argmax(axis=1)]
        old = roles[places, others]
        wider[places, others] = PARENT + MATE * ((old == PARENT) | is_mate(old))
        is_taken = is_open.any(axis=1) & (rng.random(len(order)) < chance) & self._fits(order, wider)
        return np.where(is_taken[:, None], wider, roles)

    def _fits(self, owners: Ints, roles: Any) -> Any:
        bits = (roles != ABSENT) @ np.log2(self.sizes) + is_mate(roles).sum(axis=1) + np.log2(self.sizes[owners])
        return bits <= math.log2(MAX_CELLS) + 1e-9

    def _simple_keys(self) -> Ints:
        """Those with one member, and the smallest sets of parents, since several may act where none does alone."""
        places, count = self._places[:-1], len(self.sizes)
        if count <= _ALL_LISTED:
            return np.asarray(np.arange(count * self._places[-1]))
        digits = np.outer(ROLES, places).ravel().tolist()
        for size in itertools.takewhile(lambda size: math.comb(count, size) <= _FIRST_SETS, range(2, 5)):
            digits += [PARENT * sum(some) for some in itertools.combinations(places.tolist(), size)]
        return np.ravel(np.add.outer(np.arange(count) * self._places[-1], np.unique(digits)))

    def _allowed(self, keys: Ints) -> Families:
        owners, roles = keys // self._places[-1], (keys[:, None] // self._places[:-1] % len(ROLES)).astype(np.int8)
        is_member, mates = roles != ABSENT, is_mate(roles).sum(axis=1)
        is_valid = ~is_member[np.arange(len(keys)), owners] & self._fits(owners, roles)
        is_valid &= (mates > 0) | (roles != FEEDER).all(axis=1)
        is_valid &= ~(self._is_earlier[owners] & is_member[:, ~self._is_earlier].any(axis=1))
        keys, owners, roles = keys[is_valid], owners[is_valid], roles[is_valid]
        weights = np.zeros(len(keys))
        for owner, told in enumerate(self._told):
            own = slice(*owners.searchsorted([owner, owner + 1]))
            weights[own] = sum(self._weights(owner, each, roles[own]) for each in told)
        kept = weights > 0
        return Families(keys[kept], owners[kept], roles[kept], np.log(weights[kept]))

    def _weights(self, owner: int, told: Any, roles: Any) -> Floats:
        odds: Floats = self._odds[told, roles].prod(axis=1)
        if self._doubt == 1:
            return odds
        others = self._odds[np.delete(told, owner)]
        any_roles, no_mates, only_parents = (
            others[:, some].sum(axis=1).prod() for some in (ROLES, [ABSENT, PARENT, FEEDER], [ABSENT, PARENT])
        )
        edited = any_roles - no_mates + only_parents - 1  # the odds of all valid families but the told one
        return np.where((roles == told).all(axis=1), 1 - self._doubt, self._doubt * odds / (edited or 1))


def told_families(graph: CausalGraph, name: str) -> Any:
    """A row of roles for each family that the graph gives this variable. They differ in which mates come first."""
    pasts = itertools.islice(_pasts(graph, name), _TOLD_ORDERS)
    return np.unique([_roles_in(graph, name, past) for past in pasts], axis=0).astype(np.int8)


def _pasts(graph: CausalGraph, name: str) -> Iterator[frozenset[str]]:
    """Sets that a causal order may begin with, up to and with this variable: the largest, and then the smallest."""
    effects = graph.descendants([name]) - {name}
    yield frozenset(graph.variables) - effects
    mates = graph.ordered(reachable([name], graph.confounded_with) - effects)
    found = [frozenset(graph.ancestors([name]))]
    for past in found:
        yield past
        found += [more for more in dict.fromkeys(past | graph.ancestors([mate]) for mate in mates) if more not in found]


def _roles_in(graph: CausalGraph, name: str, past: frozenset[str]) -> list[int]:
    mates = reachable([name], lambda each: past.intersection(graph.confounded_with(each))) - {name}
    roles = {cause: FEEDER for mate in mates for cause in graph.parents(mate)} | dict.fromkeys(
        graph.parents(name), PARENT
    )
    return [roles.get(each, ABSENT) + MATE * (each in mates) for each in graph.variables]
