import itertools

import networkx as nx
import pytest
from helpers import random_graph, subsets
from hypothesis import given, settings
from hypothesis import strategies as st

from causal_gym.errors import GraphError, LimitError
from causal_gym.graphs import CausalGraph, Design, find_designs, is_adjustment_set, is_front_door_set, mis, pomis
from causal_gym.graphs.identification import minimal_adjustment_sets, minimal_front_door_sets, sets_with_predictors
from causal_gym.models import make_problem


class Paths:
    """d-separation by listing every path, straight from the definitions."""

    def __init__(self, graph):
        self.dag = nx.DiGraph([*graph.directed, *((pair, name) for pair in graph.bidirected for name in pair)])
        self.dag.add_nodes_from(graph.variables)

    def between(self, a, b):
        return list(nx.all_simple_paths(self.dag.to_undirected(), a, b))

    def below(self, name):
        return nx.descendants(self.dag, name) | {name}

    def is_causal(self, path):
        return all(self.dag.has_edge(*edge) for edge in itertools.pairwise(path))

    def is_open(self, path, given):
        return all(
            self.below(b) & given if self.dag.has_edge(a, b) and self.dag.has_edge(c, b) else b not in given
            for a, b, c in zip(path, path[1:], path[2:])
        )

    def back_doors(self, a, b):
        return [path for path in self.between(a, b) if self.dag.has_edge(path[1], a)]

    def adjusts(self, x, y, names):
        paths = self.between(x, y)
        forbidden = {v for path in paths if self.is_causal(path) for node in path[1:] for v in self.below(node)}
        return not names & forbidden and not any(self.is_open(p, names) for p in paths if not self.is_causal(p))

    def is_front_door(self, x, y, names):
        return (
            bool(names)
            and all(names & set(path) for path in self.between(x, y) if self.is_causal(path))
            and not any(self.is_open(path, set()) for name in names for path in self.back_doors(x, name))
            and not any(
                self.is_open(path, {x})
                for name in names
                for path in self.back_doors(name, y)
                if not names & set(path[1:])
            )
        )


def minimal(sets):
    return {names for names in sets if not any(other < names for other in sets)}


@settings(max_examples=250)
@given(st.integers(0, 10**6), st.sampled_from(["N0", "N1", "N2", "N3"]), st.sampled_from(["N4", "N5"]))
def test_sets_match_brute_force(seed, x, y):
    graph = random_graph(seed, 6, density=0.4, confounding=0.12)
    paths, candidates = Paths(graph), subsets([name for name in graph.variables if name not in (x, y)])
    valid = {names for names in candidates if paths.adjusts(x, y, names)}
    assert {names for names in candidates if is_adjustment_set(graph, x, y, names)} == valid
    assert sorted(map(sorted, minimal_adjustment_sets(graph, x, y))) == sorted(map(sorted, minimal(valid)))
    richer = list(sets_with_predictors(graph, x, y, minimal(valid)))
    assert len(set(richer)) == len(richer) and set(richer) <= valid - minimal(valid)
    if y in paths.below(x):
        doors = {names for names in candidates if paths.is_front_door(x, y, names)}
        assert {names for names in candidates if is_front_door_set(graph, x, y, names)} == doors
        assert set(minimal_front_door_sets(graph, x, y)) == minimal(doors)


@settings(max_examples=300, derandomize=True)
@given(st.integers(0, 10**6), st.sets(st.sampled_from(["N0", "N1", "N3", "N4", "N6"]), min_size=1, max_size=2))
def test_adjusted_variables_match_brute_force(seed, adjusted):
    graph, x, y = random_graph(seed, 7, density=0.3, confounding=0.1), "N2", "N5"
    graph = CausalGraph(graph.variables, [*graph.directed, (x, y)], graph.bidirected)
    paths, candidates = Paths(graph), subsets([name for name in graph.variables if name not in (x, y)])
    unconstrained = {names for names in candidates if paths.adjusts(x, y, names)}
    valid = {names for names in unconstrained if adjusted <= names}
    if not valid:
        with pytest.raises(GraphError, match=r"\[adjusted\]" if unconstrained else "not identifiable"):
            find_designs(graph, x, y, adjusted=adjusted)
        return

    def predicts(name, names):
        return any(paths.is_open(path, names - {name} | {x}) for path in paths.between(name, y))

    found = [frozenset(design.covariates) for design in find_designs(graph, x, y, adjusted=adjusted).designs]
    smallest = minimal(valid)
    assert set(found[: len(smallest)]) == smallest and len(set(found)) == len(found)
    useful = {names for names in valid if all(predicts(name, names) for name in names - adjusted)}
    one_more = {names for names in useful if any(names - {name} in smallest for name in names)}
    assert one_more <= set(found[len(smallest) :]) <= useful


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("X -> M -> Y; C", "holds M: .* causal path"),
        ("X -> Y -> M; C", "holds M: .* causal path"),
        ("X -> Y; X <-> M <-> Y; C", "holds M: .* collider"),
    ],
)
def test_adjusted_variable_that_spoils_every_set_is_named(text, cause):
    with pytest.raises(GraphError, match=cause):
        find_designs(CausalGraph.parse(text), "X", "Y", adjusted=["C", "M"])


def test_front_door_stays_when_no_adjustment_was_possible_anyway():
    found = find_designs(CausalGraph.parse("C -> X -> M -> Y; X <-> Y"), "X", "Y", adjusted=["C"])
    assert found.designs == (Design("front-door", ("M",)),) and "do not adjust for C" in found.notes[0]


def test_predictors_are_added_and_instruments_are_not():
    graph = CausalGraph.parse("C -> X; C -> Y; X -> Y; I -> X; P -> Y; Q -> Y; Y -> D")
    covariates = [design.covariates for design in find_designs(graph, "X", "Y").designs]
    assert covariates == [("C",), ("C", "P"), ("C", "Q"), ("C", "P", "Q")]


def test_continuous_mediator_is_skipped_with_its_reason():
    found = find_designs(CausalGraph.parse("X -> M -> Y; C -> X; C -> Y"), "X", "Y", finite=[])
    assert found.designs == (Design("adjustment", ("C",)),)
    assert found.skipped[0][0] == Design("front-door", ("M",)) and "finitely many" in found.skipped[0][1]


def test_caps():
    predictors = CausalGraph(directed=[("X", "Y"), *((f"P{i}", "Y") for i in range(30))])
    found = find_designs(predictors, "X", "Y", max_designs=10)
    assert len(found.designs) == 10 and len(found.designs[-1].covariates) == 30 and "cap of 10" in found.notes[0]
    paths = CausalGraph.parse("X -> Y;" + ";".join(f"X <- V{i} -> Z{i} -> Y" for i in range(30)))
    with pytest.raises(LimitError, match="cap of 64"):
        find_designs(paths, "X", "Y")


@pytest.mark.parametrize(("text", "cause"), [("X -> Y; X <-> Y", "not identifiable"), ("Y -> X", "no causal path")])
def test_effects_that_cannot_be_estimated(text, cause):
    with pytest.raises(GraphError, match=cause):
        find_designs(CausalGraph.parse(text), "X", "Y")


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (mis, ["Y"]),
        (pomis, ["Y"]),
        (make_problem, ["Y"]),
        (find_designs, ["X", "Y"]),
        (is_adjustment_set, ["X", "Y", []]),
        (is_front_door_set, ["X", "Y", []]),
    ],
)
def test_text_in_place_of_a_graph_is_told_how_to_become_one(function, arguments):
    with pytest.raises(GraphError, match=r"CausalGraph\.parse"):
        function("X -> Y", *arguments)
