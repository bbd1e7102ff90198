"""Graphs as other tools write them."""

import gymnasium as gym
import networkx as nx
import pandas as pd
import pytest
from helpers import random_graph

from causal_gym.errors import GraphError, LimitError
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.sources import load_graph
from causal_gym.studies import suggest

INSTRUMENT = CausalGraph.parse("Z -> X -> Y; X <-> Y")
EDGES = [("Z", "X"), ("X", "Y"), ("U", "X"), ("U", "Y")]


def edges_of(graph):
    return set(graph.variables), set(graph.directed), set(map(frozenset, graph.bidirected))


def gml_edge(marks):
    return f'graph [ directed 1 node [ id 0 label "X" ] node [ id 1 label "Y" ] edge [ source 0 target 1 {marks} ] ]'


def with_hidden(**marks):
    graph = nx.DiGraph(EDGES)
    graph.nodes["U"].update(marks)
    return graph


@pytest.mark.parametrize(
    "text",
    [
        "digraph { Z -> X -> Y; X -> Y [dir=both, style=dashed] }",
        "digraph { X -> Z [dir=back]; X:e -> Y:w; edge [dir=both]; X -> Y }",
        'digraph G { U [label="Unobserved Confounders", observed="no"]; U -> {X Y} [style=dashed]; Z -> X -> Y }',
        'digraph { subgraph cluster_a { node [latent=true]; U } "Z" [label=<<b>Z</b>>]; Z -> X; {U X} -> Y; U -> X }',
        "digraph { 0 [label=Z]; 1 [label=X]; 2 [label=Y]; 0 -> 1 [dir=both, arrowtail=none, arrowhead=normal];"
        "2 -> 1 [dir=both, arrowtail=normal, arrowhead=none]; 1 -> 2 [dir=both] }",
        'graph[directed 1 node[id "Z" label "Z"] node[id "X" label "X"] node[id "Y"] node[id "U" observed "no"]'
        + "".join(f' edge[source "{a}" target "{b}"]' for a, b in EDGES)
        + "]",
        'Creator "igraph"\nVersion 1\n' + "\n".join(nx.generate_gml(with_hidden(latent=True))),
        "strict digraph {\nZ;\nX;\nY;\nU [observed=False];\nZ -> X;\nX -> Y;\nU -> X;\nU -> Y;\n}\n",
        "digraph { Z -> X -> Y\n X -> Y [dir=both] // that is, X <-> Y\n }",
        'digraph { edge [dir=both]; Z -> X [dir=""]; X -> Y [dir=""]; X -> Y }',
        'digraph { /* 5" */ { Z /* 6" */ } -> X -> Y; X <-> Y }',
        "digraph { Node [shape=box]; Z -> X -> Y; { EDGE [color=red; dir=both] X -> Y } }",
        'digraph { node [latent=true]; Z, X, Y [latent=""]; U, Z -> X; U, X -> Y }',
        'digraph { U [observed="no"]; U -> {X, Y}; Z:a:n -> X:"b c" -> Y:s, Y:n [foo=bar, target=_blank] }',
        'digraph { U [ // it\'s 5" [sic]\n latent /* ] */ = 1, label="a\nb\\\\"]; U -> X; Z -> X -> Y//c\n U -> Y }',
        "digraph { 0 [label=Z]; 1 [label=<<b>X</b>>]; 2 [label='Y']; U [u]; 0 -> 1 -> 2; U -> {1 2} }",
        'digraph { node [label="\\N"]; 0 [name=Z]; 1 [name=X]; 2 [name=Y]; 0 -> 1 -> 2 <-> 1 }',
        '\ufeffgraph [ directed 1 node [ id 0 name "Z" ] node [ id 1 name "X" ] node [ id 2 name "Y" ] '
        "edge [ source 0 target 1 ] edge [ source 1 target 2 ] edge [ source 1 target 2 bidirected 1 ] ]",
        "Graph Nodes:\nZ;X;Y\n\nGraph Edges:\n1. Z --> X\n2. X --> Y\n3. X <-> Y\n",
        "Graph Nodes:\r\nZ,X,Y,(U)\r\n\r\nGraph Edges:\r\n1. Z --> X dd nl\r\n2. Y <-- X [X --> Y]:1.0;\r\n"
        "3. U --> X\r\n4. U --> Y\r\n\r\nGraph Attributes:\r\nScore: -3.5\r\n",
    ],
)
def test_dot_and_gml_as_text_and_as_files(text, tmp_path):
    (tmp_path / "graph").write_text(text, encoding="utf-8")
    assert edges_of(load_graph(text).graph) == edges_of(load_graph(tmp_path / "graph").graph) == edges_of(INSTRUMENT)


def test_networkx_and_pgmpy_objects():
    from pgmpy.base import DAG

    doubled = nx.MultiDiGraph([*EDGES[:2], ("X", "Y", {"bidirected": True})])
    for source in (with_hidden(latent=True, size=3), doubled, DAG(EDGES, latents={"U"})):
        assert edges_of(load_graph(source).graph) == edges_of(INSTRUMENT)
    assert load_graph(with_hidden(adjusted=True)).adjusted == ["U"]
    assert load_graph(nx.DiGraph([(0, 1)])).graph == CausalGraph.parse("0 -> 1")


@pytest.mark.parametrize("form", ["{}", '"{}"\n', '[1] "{}"'])
def test_model_strings(form):
    graph = load_graph(form.format("[A][S.1][T|A][E|T:S.1]")).graph
    assert edges_of(graph) == edges_of(CausalGraph.parse("A -> T -> E; S.1 -> E"))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("[A][B|A:C]", "parent 'C', which has no bracket"),
        ("[A][A|B][B]", "A twice"),
        ("[A|B][B|A]", "cycle"),
        ("digraph { A -> B [dir=none] }", "A -> B: its direction is unknown"),
        ("digraph { A -> B [dir=both, arrowtail=odot] }", "direction is unknown"),
        ("digraph { A -> B [style=dashed] }", "may mean a hidden cause"),
        ("digraph { U [style=dotted]; U -> B }", "U: its dashes"),
        ("digraph { U [observed=perhaps]; U -> B }", "must be yes or no"),
        ("digraph { S [selected=true]; A -> S }", "selection variables"),
        ("digraph { A -> }", "expected a variable's name"),
        ("graph [ node [ id 0 ] node [ id 1 ] edge [ source 0 target 1 ] ]", "directed 1"),
        ("graph [ directed 1 node [ id 0 ] edge [ source 0 target 1 ] ]", "not valid GML"),
        ('graph [ directed 1 node [ id 0 label "a" ] node [ id 1 label "a" ] ]', "same name"),
        ("digraph { U [latnet=true]; U -> B }", "latnet"),
        ("digraph { U -> B [latent] }", "may mean a hidden cause"),
        ("digraph { latent=U; U -> B }", "whole graph"),
        ("digraph { A -> B, C -> D }", "ambiguous"),
        ("digraph { A <- B [dir=back] }", "changes the edge's direction"),
        (gml_edge('graphics [ arrow "none" ]'), "direction is unknown"),
        (gml_edge('graphics [ sourceArrow "transparent_circle" targetArrow "standard" ]'), "direction is unknown"),
        (gml_edge('graphics [ style "dashed" targetArrow "standard" ]'), "may mean a hidden cause"),
        (gml_edge('label "a\n\n'), "not valid GML"),
        (gml_edge("weight +INFe5"), "not valid GML"),
        ('graph [ directed 1 node [ id 0 graphics [ outlineStyle "dotted" ] ] ]', "its dashes"),
        ('graph [ directed 1 node [ id 0 label "a" label "b" ] ]', "one label"),
        ("graph [ directed 1 ]", "no variables"),
        ("Graph Nodes:\nA;B\nGraph Edges:\n1. A o-> B", "o-> is an edge of unknown direction"),
        ("Graph Nodes:\nA;B\nGraph Edges:\n1. A --- B", "--- is an edge of unknown direction"),
        ("Graph Nodes:\nA;B\nGraph Edges:\n1. A --> B pd pl", "may be a hidden cause"),
        ("Graph Nodes:\nA;B\nGraph Edges:\n1. A --> C", "'C' is not among"),
        ("Graph Nodes:\nA;B\nGraph Edges:\n1. A B", "expected an edge"),
        (nx.Graph(EDGES), "no direction"),
        (nx.DiGraph([(0, 1), (1, 0)]), "cycle"),
    ],
)
def test_what_is_doubtful_is_refused(source, cause, capsys):
    with pytest.raises(GraphError, match=cause):
        load_graph(source)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("mark", ["u", "l=1", "Latent=TRUE", "hidden", "unmeasured=yes", 'observed="no"'])
@pytest.mark.parametrize("more", ["W", "W -> Y [dir=both]", "W:n -> Y", "W <-> Y", "W [label=<w>]"])
def test_a_mark_holds_whatever_else_the_dot_has(mark, more):
    graph = CausalGraph.parse(f"digraph {{ U [{mark}]; U -> X -> Y; U -> Y; {more} }}")
    assert graph.subgraph(set(graph.variables) - {"W"}) == CausalGraph.parse("X -> Y; X <-> Y")


def test_dot_tells_states_from_ports():
    drawn = load_graph('digraph { A: very low, high\n B:n; C [states="x, y"]; A:s -> B -> C }')
    assert drawn.states == {"A": ("very low", "high"), "C": ("x", "y")}


@pytest.mark.parametrize("nodes", ["1 [label=a]", "1 [label=a]; 2 [label=a]", "1 [label=a]; 2 [label=b]; C"])
def test_numbers_stay_unless_labels_name_every_node(nodes):
    assert load_graph(f"digraph {{ {nodes}; 1 -> 2 }}").graph.directed == (("1", "2"),)


def test_data_on_networkx_nodes_and_edges_are_no_marks():
    graph = nx.DiGraph([("X", "Y", {"a": 1, "observed": 12, "source": "survey"})])
    graph.nodes["X"].update(u=1, s=1, target="high", states=3)
    assert load_graph(graph) == (CausalGraph.parse("X -> Y"), {}, [])


@pytest.mark.parametrize(
    ("graphics", "meaning"),
    [
        ('fill "#000000"', "X -> Y"),
        ('arrow "last"', "X -> Y"),
        ('arrow "first"', "Y -> X"),
        ('arrow "both"', "X <-> Y"),
        ('targetArrow "standard"', "X -> Y"),
        ('sourceArrow "standard"', "Y -> X"),
        ('style "dashed" sourceArrow "delta" targetArrow "delta"', "X <-> Y"),
        ("source_arrow 0 target_arrow 0", "X -> Y"),
        ("source_arrow 3 target_arrow 3", "X <-> Y"),
    ],
)
def test_gml_arrowheads(graphics, meaning):
    assert edges_of(load_graph(gml_edge(f"graphics [ {graphics} ]")).graph) == edges_of(CausalGraph.parse(meaning))


@pytest.mark.parametrize("seed", range(10))
def test_every_graph_survives_gml(seed):
    plain = random_graph(seed, 8, density=0.6, confounding=0.4)
    names = dict(zip(plain.variables, ["U", 'a "b"', "x\ny", " é&amp; ", "7", "[]", "", "a -> b"]))
    directed, bidirected = ([(names[a], names[b]) for a, b in kind] for kind in (plain.directed, plain.bidirected))
    states = {"7": ("a, b", '5"'), "[]": ("only",)}
    written = nx.MultiDiGraph()
    written.add_nodes_from(names.values())
    written.add_edges_from(directed)
    written.add_edges_from(bidirected, bidirected=True)
    written.nodes["U"]["latent"] = True
    nx.set_node_attributes(written, {name: list(each) for name, each in states.items()}, "states")
    expected = CausalGraph(names.values(), directed, bidirected).project_out(["U"])
    assert load_graph("\n".join(nx.generate_gml(written))) == (expected, states, [])


def test_dot_has_the_limits_of_every_text():
    assert str(load_graph("digraph {" + "{" * 99 + "a -> b [dir=both]" + "}" * 100).graph) == "a <-> b"
    with pytest.raises(LimitError, match="100 levels"):
        load_graph("digraph {" + "{" * 100 + "a -> b [dir=both]" + "}" * 101)


@pytest.mark.parametrize(
    "source",
    [
        "digraph { U [type=latent]; Z -> X -> Y; U -> {X Y} }",
        'digraph { node [class="Unobserved"]; U; node [class=observed]; Z [label=latent]; Z -> X -> Y; U -> {X Y} }',
        "digraph { Z -> X -> Y; X -> Y [type=bidirected] }",
        with_hidden(kind="hidden"),
        nx.MultiDiGraph([("Z", "X", {"directed": True}), ("X", "Y"), ("X", "Y", {"directed": 0, "bidirected": 1})]),
    ],
)
def test_marks_under_other_tools_keys(source):
    assert edges_of(load_graph(source).graph) == edges_of(INSTRUMENT)


@pytest.mark.parametrize("data", [{"directed": False}, {"bidirectd": True}, {"type": "latent"}])
def test_a_refused_edge_is_named(data):
    with pytest.raises(GraphError, match="X -> Y: "):
        load_graph(nx.DiGraph([("X", "Y", data)]))


def test_numbered_nodes_go_by_what_the_user_calls_them():
    numbered = nx.DiGraph([(0, 1)])
    nx.set_node_attributes(numbered, {0: "Dose", 1: "Yield"}, "label")
    log = pd.DataFrame({0: [0, 1] * 3, 1: [0, 1] * 3, "do": "0"})
    for source in (numbered, 'digraph { 0 [label="Dose"]; 1 [label="Yield"]; 0 -> 1 }'):
        assert suggest(log, source, 1).best == {"0": 1}
        assert suggest(log.set_axis(["Dose", "Yield", "do"], axis=1).assign(do="Dose"), source, "Yield").best == {
            "Dose": 1
        }
        env = gym.make("CausalBandit-Replay-v0", log=log, graph=source, reward="1=1", min_rows=1)
        assert env.unwrapped.problem.with_graph(source).graph.directed == (("0", "1"),)
