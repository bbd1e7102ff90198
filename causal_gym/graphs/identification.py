"""Sets of variables that identify the effect of a treatment on an outcome.

Adjustment follows the complete criterion of Shpitser, VanderWeele and Robins (2010), and the front door
follows Pearl (1995).
"""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import networkx as nx

from causal_gym.errors import GraphError, LimitError
from causal_gym.graphs.graph import CausalGraph, Edge, reachable, require_graph

MAX_FRONT_DOOR_TRIALS = 2**14


def is_adjustment_set(graph: CausalGraph, treatment: str, outcome: str, covariates: Iterable[str]) -> bool:
    require_graph(graph)
    back_door, forbidden = _back_door_graph(graph, treatment, outcome)
    names = set(graph.ordered(covariates))
    return not names & forbidden and bool(nx.is_d_separator(back_door, treatment, outcome, names))


def is_front_door_set(graph: CausalGraph, treatment: str, outcome: str, mediators: Iterable[str]) -> bool:
    require_graph(graph)
    names = set(graph.ordered(mediators))
    if not names or names & {treatment, outcome} or treatment in graph.ancestors([outcome], cut=names):
        return False
    into_treatment = _with_confounders(graph, [edge for edge in graph.directed if edge[0] == treatment])
    into_mediators = _with_confounders(graph, [edge for edge in graph.directed if edge[0] in names])
    return bool(
        nx.is_d_separator(into_treatment, treatment, names, set())
        and nx.is_d_separator(into_mediators, names, outcome, treatment)
    )


def forbidden_covariates(graph: CausalGraph, treatment: str, outcome: str) -> set[str]:
    """What no adjustment set may hold: the variables on causal paths, and the effects of those after the treatment."""
    return _back_door_graph(graph, treatment, outcome)[1]


def minimal_adjustment_sets(
    graph: CausalGraph, treatment: str, outcome: str, adjusted: Collection[str] = ()
) -> Iterator[frozenset[str]]:
    """Each adjustment set that holds `adjusted` and no other variable that it can spare.

    They are the minimal separators of a moral graph.
    """
    back_door, forbidden = _back_door_graph(graph, treatment, outcome)
    if forbidden.intersection(adjusted):
        return
    ends = {treatment, outcome}
    moral = nx.moral_graph(back_door.subgraph(reachable(ends.union(adjusted), back_door.predecessors)))
    moral.remove_nodes_from(adjusted)
    for node in [node for node in moral if node not in ends and (node in forbidden or not isinstance(node, str))]:
        moral.add_edges_from(itertools.combinations(list(moral[node]), 2))
        moral.remove_node(node)
    if moral.has_edge(treatment, outcome):
        return

    def nearest_separator(blocked: Collection[str]) -> frozenset[str]:
        outcome_side = reachable([outcome], lambda name: set(moral[name]).difference(blocked))
        return frozenset(nx.node_boundary(moral, outcome_side))

    # Start beside the treatment, and push the separator towards the outcome one variable at a time.
    found = [nearest_separator(moral[treatment])]
    known = set(found)
    for separator in found:
        yield separator.union(adjusted)
        for name in graph.ordered(separator.difference(moral[outcome])):
            if (pushed := nearest_separator(separator.union(moral[name]))) not in known:
                known.add(pushed)
                found.append(pushed)


def usefulness(graph: CausalGraph, treatment: str, outcome: str, adjusted: Collection[str] = ()) -> Callable[..., bool]:
    """A test that a set of allowed covariates is valid and has no idle member. Any that follow it are tried first."""
    back_door, full = _back_door_graph(graph, treatment, outcome)[0], _with_confounders(graph)

    def useful(names: frozenset[str], *newest: str) -> bool:
        optional = (*newest, *names.difference(adjusted))
        idle = (nx.is_d_separator(full, name, outcome, names - {name} | {treatment}) for name in optional)
        return not any(idle) and bool(nx.is_d_separator(back_door, treatment, outcome, names))

    return useful


def sets_with_predictors(
    graph: CausalGraph, treatment: str, outcome: str, minimal: Iterable[frozenset[str]], adjusted: Collection[str] = ()
) -> Iterator[frozenset[str]]:
    """Valid sets that add predictors of the outcome to minimal ones: the fullest first, then by few additions.

    Every member outside `adjusted` must predict the outcome given the treatment and the others. A set with an
    idle member costs more than the set without it, and never has less variance.
    """
    forbidden, useful = forbidden_covariates(graph, treatment, outcome), usefulness(graph, treatment, outcome, adjusted)
    candidates = [name for name in reversed(graph.topological_order()) if name not in forbidden]
    found = list(minimal)
    tried, fullest = set(found), set(found)
    for names in found:
        for name in candidates:
            if name not in names and useful(names | {name}, name):
                names = names | {name}
        if names not in fullest:
            fullest.add(names)
            yield names
    for names in found:
        for name in candidates:
            if (larger := names | {name}) not in tried:
                tried.add(larger)
                if useful(larger, name):
                    found.append(larger)
                    yield from {larger} - fullest


def minimal_front_door_sets(graph: CausalGraph, treatment: str, outcome: str) -> Iterator[frozenset[str]]:
    """Each front-door set with no valid subset, smallest first."""
    into_treatment = _with_confounders(graph, [edge for edge in graph.directed if edge[0] == treatment])
    upstream = graph.ancestors([outcome]) - {treatment, outcome}
    candidates = {name for name in upstream if nx.is_d_separator(into_treatment, treatment, name, set())}
    # A variable with an open back door to the outcome even beside all other candidates is in no valid set.
    while candidates:
        into = _with_confounders(graph, [edge for edge in graph.directed if edge[0] in candidates])
        blocked = {name for name in candidates if nx.is_d_separator(into, name, outcome, treatment)}
        if blocked == candidates:
            break
        candidates = blocked
    if not is_front_door_set(graph, treatment, outcome, candidates):
        return
    found: list[frozenset[str]] = []
    trials, level = 0, [frozenset[str]()]
    # Besides mediators, a minimal set holds only variables that block some member's back door.
    full = _with_confounders(graph)
    order = graph.ordered(
        reachable(
            candidates & _causal_path_nodes(graph, treatment, outcome),
            lambda name: [
                other for other in candidates - {name} if not nx.is_d_separator(full, name, other, treatment)
            ],
        )
    )
    while level:
        invalid = []
        for names in level:
            for name in order[max(map(order.index, names), default=-1) + 1 :]:
                if (trials := trials + 1) > MAX_FRONT_DOOR_TRIALS:
                    raise LimitError(f"the search for front-door sets passed {MAX_FRONT_DOOR_TRIALS:,} trials")
                larger = names | {name}
                if any(valid <= larger for valid in found):
                    continue
                if is_front_door_set(graph, treatment, outcome, larger):
                    found.append(larger)
                    yield larger
                else:
                    invalid.append(larger)
        level = invalid


def _with_confounders(graph: CausalGraph, without: Iterable[Edge] = ()) -> Any:
    """A DAG in which each bidirected edge is a node, named by the edge."""
    dag = nx.DiGraph(graph.directed)
    dag.add_nodes_from(graph.variables)
    dag.add_edges_from((pair, name) for pair in graph.bidirected for name in pair)
    dag.remove_edges_from(without)
    return dag


def _causal_path_nodes(graph: CausalGraph, treatment: str, outcome: str) -> set[str]:
    if len(graph.ordered([treatment, outcome])) < 2:
        raise GraphError("the treatment and the outcome must be different variables")
    return (graph.descendants([treatment]) & graph.ancestors([outcome])) - {treatment}


def _back_door_graph(graph: CausalGraph, treatment: str, outcome: str) -> tuple[Any, set[str]]:
    """The graph without the first edge of each causal path, and what no adjustment set may hold."""
    on_paths = _causal_path_nodes(graph, treatment, outcome)
    forbidden = graph.descendants(on_paths) | {treatment, outcome}
    return _with_confounders(graph, [(treatment, name) for name in on_paths]), forbidden
