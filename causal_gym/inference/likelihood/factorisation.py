"""How the probability of an outcome under an intervention splits into factors, one c-component at a time."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from causal_gym.errors import LimitError
from causal_gym.graphs.districts import district_and_inputs
from causal_gym.graphs.graph import CausalGraph, reachable
from causal_gym.models import Problem

MAX_TYPES = 2**16
DEFAULT_TYPES = 2**10  # for agents that can fall back on tables
MAX_MATRIX_ENTRIES = 2**23
_SHOWN_DIGITS = 15

Names = tuple[str, ...]


class Factor(NamedTuple):
    """The distribution of `free` for each value of `given`. Each joint value is one term of the likelihood.

    `district` tells apart tables of one variable that have the same scope under different interventions.
    """

    given: Names
    free: Names
    district: Names = ()

    @property
    def scope(self) -> Names:
        return self.given + self.free

    @property
    def is_table(self) -> bool:
        """Otherwise it belongs to a component with response types."""
        return bool(self.district)


@dataclass(frozen=True)
class Component:
    """Confounded variables and the form that models them.

    `"types"` is a distribution over joint response types (eq. 5 of Wei et al.), `"table"` the probability
    table of a lone variable, `"tables"` Tian's factorisation into free tables, and `"ignored"` marks
    variables that cannot affect the reward.
    """

    variables: Names
    form: Literal["types", "table", "tables", "ignored"]


def tian_factor(graph: CausalGraph, order: Sequence[str], name: str, targets: Collection[str]) -> Factor:
    """`name` given its c-component among the free variables before it in `order`, and that one's parents."""
    district, given = district_and_inputs(graph, order, name, targets)
    return Factor(given, (name,), district)


class Factorisation:
    """Chooses each component's form, and lists the factors that an intervention or a mean involves.

    With `canonical`, every variable is modelled exactly as in the paper, or the problem is refused.
    """

    def __init__(self, problem: Problem, max_types: int, *, canonical: bool) -> None:
        self._graph = graph = problem.known_graph
        self._reward = problem.reward
        self.sizes = problem.sizes
        self._rank = {name: position for position, name in enumerate(graph.topological_order())}
        relevant = graph.ancestors([problem.reward])
        self.components: list[Component] = []
        for members in graph.c_components():
            excess = self._excess(members, max_types)
            if canonical and excess:
                raise LimitError(
                    f"the confounded component {{{', '.join(members)}}} {excess}. "
                    "SCM-UCB and SCM-TS model it with tables instead, and scm-hedge runs on any graph"
                )
            if canonical or (not excess and relevant.intersection(members)):
                self._add(members, max_types)
                continue
            # With the reward's ancestors first in Tian's order, the tables of the rest bear on no mean.
            for part in graph.subgraph(relevant.intersection(members)).c_components():
                self._add(part, max_types)
            if rest := graph.ordered(set(members) - relevant):
                self.components.append(Component(rest, "ignored"))
        self._component_of = {name: part for part in self.components for name in part.variables}
        self._lone_tables = {
            part.variables[0]: tian_factor(graph, part.variables, part.variables[0], ())
            for part in self.components
            if part.form == "table"
        }
        self._known: dict[tuple[Names, Names], list[Factor]] = {}

    def entries(self, names: Collection[str]) -> int:
        return math.prod(map(self.sizes.__getitem__, names))

    def joint(self, free: Collection[str]) -> Factor:
        """The factor of some members of a `"types"` component, when the others are set or unseen."""
        parents = {parent for name in free for parent in self._graph.parents(name)}
        return Factor(self._graph.ordered(parents.difference(free)), self._graph.ordered(free))

    def every_joint(self, members: Names) -> Iterator[Factor]:
        for size in range(len(members), 0, -1):
            yield from map(self.joint, itertools.combinations(members, size))

    def outcome_factors(self, targets: Collection[str]) -> list[Factor]:
        """The factors whose product is the probability of an outcome under do(targets)."""
        return self._factors(self._rank.keys() - targets, targets)

    def mean_factors(self, targets: Collection[str]) -> list[Factor]:
        """The factors that the reward depends on under do(targets). The others sum to 1."""

        def inputs(name: str) -> list[str]:
            component = self._component_of[name]
            if component.form == "tables":
                given = self._component_factors(component, (name,), targets)[0].given
            else:
                given = self._graph.parents(name)
            return [cause for cause in given if cause not in targets]

        return self._factors(reachable([self._reward], inputs), targets)

    def _factors(self, free: set[str], targets: Collection[str]) -> list[Factor]:
        factors = []
        for component in self.components:
            if component.form == "table":
                if component.variables[0] in free:
                    factors.append(self._lone_tables[component.variables[0]])
            elif component.form != "ignored" and (members := tuple(filter(free.__contains__, component.variables))):
                factors += self._component_factors(component, members, targets)
        return factors

    def _component_factors(self, component: Component, members: Names, targets: Collection[str]) -> list[Factor]:
        """They are remembered, since most interventions leave most components alone."""
        key = members, tuple(name for name in targets if self._component_of[name] is component)
        if key not in self._known and component.form == "types":
            self._known[key] = [self.joint(members)]
        elif key not in self._known:
            order = sorted(component.variables, key=self._rank.__getitem__)
            self._known[key] = [tian_factor(self._graph, order, name, targets) for name in members]
        return self._known[key]

    def _add(self, members: Names, max_types: int) -> None:
        if len(members) == 1:
            self.components.append(Component(members, "table"))
        else:
            self.components.append(Component(members, "tables" if self._excess(members, max_types) else "types"))

    def _excess(self, members: Names, max_types: int) -> str:
        """Why response types cannot model these variables, or nothing if they can."""
        if len(members) == 1:
            return ""
        # The count is doubly exponential, so even the integer can be too large to write down.
        inputs: Sequence[int] = [min(self.entries(self._graph.parents(name)), 10**6) for name in members]
        digits = sum(count * math.log10(self.sizes[name]) for name, count in zip(members, inputs))
        if digits > _SHOWN_DIGITS:
            return f"has more than 10^{_SHOWN_DIGITS} response types, and the limit is {max_types:,}"
        types = math.prod(self.sizes[name] ** count for name, count in zip(members, inputs))
        if types > max_types:
            return f"has {types:,} response types, and the limit is {max_types:,}"
        running = itertools.accumulate(types * self.entries(factor.given) for factor in self.every_joint(members))
        if any(entries > MAX_MATRIX_ENTRIES for entries in running):
            return f"has {types:,} response types, whose matrix passes the limit of {MAX_MATRIX_ENTRIES:,} entries"
        return ""
