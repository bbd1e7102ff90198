"""Where to intervene (Lee and Bareinboim, NeurIPS 2018 and AAAI 2019).

A minimal intervention set (MIS) has no variable that the others cut off from the reward. A possibly-optimal
MIS (POMIS) is one that holds the single best intervention in some model of the graph.
"""

from collections.abc import Iterable, Iterator

from causal_gym.graphs.graph import CausalGraph, reachable, require_graph


def mis(graph: CausalGraph, reward: str, non_manipulable: Iterable[str] = ()) -> set[frozenset[str]]:
    """Every minimal intervention set for `reward`. Their number can be exponential in the graph's size."""
    return set(iter_mis(graph, reward, non_manipulable))


def pomis(graph: CausalGraph, reward: str, non_manipulable: Iterable[str] = ()) -> set[frozenset[str]]:
    """Every possibly-optimal minimal intervention set for `reward` that leaves `non_manipulable` alone."""
    return set(iter_pomis(graph, reward, non_manipulable))


def iter_mis(graph: CausalGraph, reward: str, non_manipulable: Iterable[str] = ()) -> Iterator[frozenset[str]]:
    graph, effects_first = _search_space(graph, reward, non_manipulable)
    # Adding effects before their causes means that a new member never cuts off an earlier one.
    pending = [(frozenset[str](), effects_first)]
    while pending:
        chosen, candidates = pending.pop()
        yield chosen
        connected = graph.ancestors([reward], cut=chosen)
        candidates = [name for name in candidates if name in connected]
        pending += [(chosen | {name}, candidates[i + 1 :]) for i, name in enumerate(candidates)]


def iter_pomis(graph: CausalGraph, reward: str, non_manipulable: Iterable[str] = ()) -> Iterator[frozenset[str]]:
    graph, effects_first = _search_space(graph, reward, non_manipulable)
    pending = [(frozenset[str](), effects_first, frozenset[str]())]
    while pending:
        cut, candidates, passed_over = pending.pop()
        territory, border = _territory_and_border(graph, reward, cut)
        if border & passed_over:
            continue
        yield border
        candidates = [name for name in candidates if name in territory]
        pending += [
            (border | {name}, candidates[i + 1 :], passed_over.union(candidates[:i]))
            for i, name in enumerate(candidates)
        ]


def _search_space(graph: CausalGraph, reward: str, non_manipulable: Iterable[str]) -> tuple[CausalGraph, list[str]]:
    require_graph(graph)
    graph.ordered([reward])
    graph = graph.project_out(set(graph.ordered(non_manipulable)) - {reward})
    graph = graph.subgraph(graph.ancestors([reward]))
    return graph, [name for name in reversed(graph.topological_order()) if name != reward]


def _territory_and_border(graph: CausalGraph, reward: str, cut: frozenset[str]) -> tuple[set[str], frozenset[str]]:
    """The reward's closure under descendants and confounding once `cut` is set, and its outside parents."""
    free = graph.ancestors([reward], cut=cut) - cut
    territory = reachable([reward], lambda name: free.intersection(graph.children(name) + graph.confounded_with(name)))
    return territory, frozenset(parent for name in territory for parent in graph.parents(name)) - territory
