"""Variables that are seen before acting: what may not be set, and the graph once they are known."""

import itertools
from collections.abc import Collection

from causal_gym.graphs.graph import CausalGraph, reachable


def given_context(graph: CausalGraph, context: Collection[str]) -> CausalGraph:
    """A graph in which setting the context is the same as seeing it in this one.

    Seeing it says something of its ancestors, and of the hidden causes that touch them. So each connected part of
    those ancestors makes its contexts causes of the rest of it and of what is confounded with it, and confounds
    all those. It holds for interventions that leave the context and its ancestors alone.
    """
    earlier = graph.ancestors(context)
    cut = graph.intervene(context)
    directed, bidirected, left = list(cut.directed), list(cut.bidirected), set(earlier)

    def neighbours(name: str) -> set[str]:
        return earlier.intersection(graph.parents(name) + graph.children(name) + graph.confounded_with(name))

    while left:
        part = reachable([min(left)], neighbours)
        left -= part
        touched = part.union(*map(graph.confounded_with, part)).difference(context)
        directed += itertools.product(part.intersection(context), touched)
        bidirected += itertools.combinations(touched, 2)
    return CausalGraph(graph.variables, directed, bidirected)


def within_context(graph: CausalGraph, context: Collection[str]) -> CausalGraph:
    """The graph of the other variables, among the rows that share one value of the context."""
    return given_context(graph, context).subgraph(set(graph.variables).difference(context))
