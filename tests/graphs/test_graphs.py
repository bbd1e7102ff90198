import contextlib
import pickle

import networkx as nx
import pytest
from helpers import random_graph, reference, subsets
from hypothesis import given, settings
from hypothesis import strategies as st

from causal_gym.errors import CausalGymError, GraphError, LimitError
from causal_gym.graphs import CausalGraph, mis, pomis
from causal_gym.graphs.formats.parsing import parse_graph_text


def cut(graph, names, reward):
    causes = nx.DiGraph([edge for edge in graph.directed if edge[1] not in names])
    causes.add_node(reward)
    causes = causes.subgraph(nx.ancestors(causes, reward) | {reward})
    return causes, [edge for edge in graph.bidirected if set(edge) <= set(causes) - names]


def border(graph, names, reward):
    causes, confounding = cut(graph, names, reward)
    spread = nx.DiGraph([*causes.edges, *confounding, *((b, a) for a, b in confounding), (reward, reward)])
    territory = nx.descendants(spread, reward) | {reward}
    return {parent for name in territory for parent in causes.predecessors(name)} - territory


@pytest.mark.parametrize("case", reference("graphs"))
def test_sets_match_lee_and_bareinboim(case):
    graph = CausalGraph.parse(case["graph"])
    assert pomis(graph, case["reward"]) == set(map(frozenset, case["pomis"]))
    assert mis(graph, case["reward"]) == set(map(frozenset, case["mis"]))


@given(st.integers(0, 10**6), st.integers(2, 8))
def test_searches_match_trying_every_subset(seed, size):
    graph, reward = random_graph(seed, size), f"N{size - 1}"
    candidates = subsets([name for name in graph.variables if name != reward])
    assert pomis(graph, reward) == {names for names in candidates if border(graph, names, reward) == names}
    assert mis(graph, reward) == {names for names in candidates if names <= set(cut(graph, names, reward)[0])}


def test_non_manipulable_mediator_moves_the_intervention_upstream():
    front_door = CausalGraph.parse("X -> Z -> Y; X <-> Y")
    assert pomis(front_door, "Y") == {frozenset(), frozenset("Z")}
    assert pomis(front_door, "Y", non_manipulable=["Z"]) == {frozenset(), frozenset("X")}


def test_components_and_intervention():
    graph = CausalGraph.parse("A -> B -> C -> D; A <-> C; C <-> D")
    assert graph.c_components() == (("A", "C", "D"), ("B",))
    assert str(graph.intervene(["C"])) == "A -> B; C -> D"


def test_projection_keeps_causation_and_confounding():
    graph = CausalGraph.parse("A -> H -> G -> B; H -> C; G <-> D; E -> K; F -> K")
    assert str(graph.project_out(["H", "G", "K"])) == "A -> B; A -> C; B <-> C; B <-> D; E; F"


def test_text_as_people_write_it():
    text = "\ufeff# a trial\r\nsoil type -> récolte  # strong\r\n\r\nrécolte <- dose;dose: low , >=7.5\r\n"
    assert CausalGraph.parse(text).directed == (("soil type", "récolte"), ("dose", "récolte"))
    assert parse_graph_text(text).states == {"dose": ("low", ">=7.5")}


def test_dagitty_export():
    text = """dag {
    bb="-3,-0.5,2,1.2"
    "soil type" [pos="0.1,0.2"]
    U [latent,pos="-1.0,0.5"]
    X [exposure,pos="-2,1"]
    "soil type" -> Y [pos="0.3,0.1"]
    U -> { X Y } X -> Y
    }"""
    expected = CausalGraph(["soil type", "X", "Y"], [("soil type", "Y"), ("X", "Y")], [("X", "Y")])
    assert CausalGraph.parse(text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("A -> B; B -> C; C -> A", "cycle: A -> B -> C -> A"),
        ("A -> A", "cycle"),
        ("A <-> A", "itself"),
        ("A -> B\nB ->", "line 2: expected a variable"),
        ("A => B", "found '='"),
        ("A -- B", "-- is an edge of unknown direction"),
        ("A --> B", "found '-'"),
        ("", "no variables"),
        ("pag { A -> B }", "unknown direction"),
        ("dag { A -> B", "closing"),
        ("d: low, LOW", "distinct"),
    ],
)
def test_bad_text_names_its_fault(text, cause):
    with pytest.raises(GraphError, match=cause):
        CausalGraph.parse(text)


def test_unknown_name_suggests_the_nearest():
    with pytest.raises(GraphError, match="did you mean 'Yield'"):
        pomis(CausalGraph.parse("X -> Yield"), "yeild")


def test_size_limits():
    with pytest.raises(LimitError, match="1,000"):
        CausalGraph.parse(";".join(f"V{i}" for i in range(1001)))
    with pytest.raises(LimitError, match="characters"):
        CausalGraph.parse("A -> B;" * 200_000)


@given(st.integers(0, 10**6))
def test_graphs_survive_text_and_pickle(seed):
    graph = random_graph(seed, 6)
    assert CausalGraph.parse(str(graph)) == graph == pickle.loads(pickle.dumps(graph))


ODD_NAMES = ["dag", "graph", "node", "o", "", " a", "a", 'a"b', "a\\", "e\u0301", "é", "\n\u0303", "खुराक", "a·b", "#"]


@settings(max_examples=500, derandomize=True)
@given(st.integers(0, 10**6), st.lists(st.sampled_from(ODD_NAMES) | st.text(), min_size=4, max_size=4, unique=True))
def test_any_names_survive_text(seed, names):
    plain = random_graph(seed, 4)
    renamed = dict(zip(plain.variables, names))
    edges = ([(renamed[a], renamed[b]) for a, b in kind] for kind in (plain.directed, plain.bidirected))
    graph = CausalGraph(names, *edges)
    assert CausalGraph.parse(str(graph)) == graph


def test_text_lists_the_variables_only_when_the_edges_would_reorder_them():
    assert str(CausalGraph(["X", "a b", "Z"], [("X", "a b")])) == 'X -> "a b"; Z'
    assert str(CausalGraph(["Y", "X"], [("X", "Y")])) == "Y; X; X -> Y"


PIECES = ["A", "B c", "é", "->", "<-", "<->", "-", ";", "\n", " ", "{", "}", "dag {", "[", "]", "latent", '"', ":", ","]


@settings(max_examples=1500)
@given(st.one_of(st.text(), st.lists(st.sampled_from([*PIECES, *"#=\0\\+$", "node", "subgraph "])).map("".join)))
def test_parser_raises_only_our_errors(text):
    with contextlib.suppress(CausalGymError):
        graph = CausalGraph.parse(text)
        assert set(graph.topological_order()) == set(graph.variables)
