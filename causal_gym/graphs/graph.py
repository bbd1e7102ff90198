"""Acyclic graphs with directed edges for causes and bidirected edges for hidden confounders."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import networkx as nx

from causal_gym.errors import GraphError, LimitError, unknown
from causal_gym.graphs.formats.parsing import parse_graph_text
from causal_gym.graphs.formats.tokens import spelled

MAX_VARIABLES = 1000

Edge = tuple[str, str]


def reachable(start: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    """The start and all that repeated `neighbours` lead to. Searches call this too often for graph views."""
    found = set(start)
    pending = list(found)
    while pending:
        for name in neighbours(pending.pop()):
            if name not in found:
                found.add(name)
                pending.append(name)
    return found


@dataclass(frozen=True, init=False, repr=False)
class CausalGraph:
    """An immutable causal graph over observed variables.

    `A -> B` says that A is a direct cause of B, and `A <-> B` that something unobserved causes both.
    Variables keep the order in which they first appear. A cycle raises `GraphError`.
    """

    variables: tuple[str, ...]
    directed: tuple[Edge, ...]
    bidirected: tuple[Edge, ...]
    _max_variables: ClassVar[int] = MAX_VARIABLES

    def __init__(
        self, variables: Iterable[str] = (), directed: Iterable[Edge] = (), bidirected: Iterable[Edge] = ()
    ) -> None:
        directed, bidirected = list(directed), list(bidirected)
        names = tuple(dict.fromkeys(itertools.chain(variables, *directed, *bidirected)))
        if len(names) > self._max_variables:
            raise LimitError(f"the graph has {len(names):,} variables; the limit is {self._max_variables:,}")
        rank = {name: position for position, name in enumerate(names)}
        for a, b in bidirected:
            if a == b:
                raise GraphError(f"{a} <-> {a}: a variable cannot be confounded with itself")

        def canonical(edges: Iterable[Edge]) -> tuple[Edge, ...]:
            return tuple(sorted({(a, b) for a, b in edges}, key=lambda edge: (rank[edge[0]], rank[edge[1]])))

        bidirected = [(a, b) if rank[a] < rank[b] else (b, a) for a, b in bidirected]
        object.__setattr__(self, "variables", names)
        object.__setattr__(self, "directed", canonical(directed))
        object.__setattr__(self, "bidirected", canonical(bidirected))
        if not nx.is_directed_acyclic_graph(self._causes):
            cycle = [cause for cause, _ in nx.find_cycle(self._causes)]
            raise GraphError(f"the graph has a cycle: {' -> '.join([*cycle, cycle[0]])}")

    @classmethod
    def parse(cls, text: str) -> CausalGraph:
        """Read `"Z -> X; X -> Y; X <-> Y"` or a dagitty export. Latent variables become confounding.

        A graph cannot keep the mark `[adjusted]`, so that gives a warning. `select` honours it.
        """
        parsed = parse_graph_text(text)
        if parsed.adjusted:
            warnings.warn(
                f"a CausalGraph does not keep the [adjusted] mark on {', '.join(parsed.adjusted)}: "
                f"pass adjusted={parsed.adjusted!r} to find_designs, or give select the text",
                stacklevel=2,
            )
        return cls(parsed.variables, parsed.directed, parsed.bidirected).project_out(parsed.latent)

    def __str__(self) -> str:
        """Text that `parse` reads as an equal graph. It lists the variables first if the edges would reorder them."""
        names = {name: spelled(name) for name in self.variables}
        edges = [f"{names[a]} -> {names[b]}" for a, b in self.directed]
        edges += [f"{names[a]} <-> {names[b]}" for a, b in self.bidirected]
        linked = tuple(dict.fromkeys(itertools.chain(*self.directed, *self.bidirected)))
        if linked == self.variables[: len(linked)]:
            return "; ".join([*edges, *(names[name] for name in self.variables[len(linked) :])])
        return "; ".join([*names.values(), *edges])

    def __repr__(self) -> str:
        return f"CausalGraph.parse({str(self)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.variables, self.directed, self.bidirected)

    @cached_property
    def _causes(self) -> Any:
        graph = nx.DiGraph()
        graph.add_nodes_from(self.variables)
        graph.add_edges_from(self.directed)
        return graph

    @cached_property
    def _confounding(self) -> Any:
        graph = nx.Graph()
        graph.add_nodes_from(self.variables)
        graph.add_edges_from(self.bidirected)
        return graph

    @cached_property
    def _rank(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.variables)}

    def ordered(self, names: Iterable[str]) -> tuple[str, ...]:
        """The distinct names in the graph's order. An unknown one raises `GraphError`."""
        distinct = dict.fromkeys([names] if isinstance(names, str) or not isinstance(names, Iterable) else names)
        for name in distinct:
            if name not in self._rank:
                raise GraphError(unknown("variable", name, self.variables))
        return tuple(sorted(distinct, key=self._rank.__getitem__))

    def _adjacent(self, adjacency: Any, name: str) -> tuple[str, ...]:
        if name not in self._rank:
            raise GraphError(unknown("variable", name, self.variables))
        return tuple(adjacency(name))

    def parents(self, name: str) -> tuple[str, ...]:
        return self._adjacent(self._causes.predecessors, name)

    def children(self, name: str) -> tuple[str, ...]:
        return self._adjacent(self._causes.successors, name)

    def confounded_with(self, name: str) -> tuple[str, ...]:
        return self._adjacent(self._confounding.neighbors, name)

    def ancestors(self, names: Iterable[str], cut: Collection[str] = ()) -> set[str]:
        """The variables themselves and their ancestors, once the edges into `cut` are removed."""
        return reachable(self.ordered(names), lambda name: () if name in cut else self.parents(name))

    def descendants(self, names: Iterable[str]) -> set[str]:
        """The variables themselves and their descendants."""
        return reachable(self.ordered(names), self.children)

    def topological_order(self) -> tuple[str, ...]:
        """Causes before effects, and otherwise the graph's order."""
        return tuple(nx.lexicographical_topological_sort(self._causes, key=self._rank.__getitem__))

    def c_components(self) -> tuple[tuple[str, ...], ...]:
        """The largest sets of variables that bidirected edges connect (Tian and Pearl, 2002)."""
        return tuple(self.ordered(members) for members in nx.connected_components(self._confounding))

    def subgraph(self, names: Iterable[str]) -> CausalGraph:
        kept = set(self.ordered(names))
        return CausalGraph(
            self.ordered(kept),
            filter(kept.issuperset, self.directed),
            filter(kept.issuperset, self.bidirected),
        )

    def intervene(self, names: Iterable[str]) -> CausalGraph:
        """The graph under do(names): every edge into them is gone, bidirected ones too."""
        cut = set(self.ordered(names))
        return CausalGraph(
            self.variables,
            [edge for edge in self.directed if edge[1] not in cut],
            filter(cut.isdisjoint, self.bidirected),
        )

    def project_out(self, names: Iterable[str]) -> CausalGraph:
        """The latent projection: drop these variables, and keep the causation and confounding they carry."""
        hidden = set(self.ordered(names))
        kept = [name for name in self.variables if name not in hidden]

        def first_observed(start: Iterable[str]) -> set[str]:
            return reachable(start, lambda name: self.children(name) if name in hidden else ()) - hidden

        effects = {name: first_observed([name]) for name in self.variables}
        directed = [(name, effect) for name in kept for effect in first_observed(self.children(name))]
        common_effects = {frozenset(effects[name]) for name in hidden}
        common_effects |= {frozenset(effects[a] | effects[b]) for a, b in self.bidirected}
        bidirected = {pair for group in common_effects for pair in itertools.combinations(sorted(group), 2)}
        return CausalGraph(kept, directed, bidirected)


def require_graph(graph: object) -> None:
    """Environments take a graph's text too, so users try it on the functions."""
    if isinstance(graph, str):
        raise GraphError("expected a CausalGraph, not text; make one with CausalGraph.parse(text)")
