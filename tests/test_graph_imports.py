"""Graphs as other tools write them."""

import networkx as nx
import pytest

from causal_gym.errors import GraphError, LimitError
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.sources import load_graph

INSTRUMENT = CausalGraph.parse("Z -> X -> Y; X <-> Y")
EDGES = [("Z", "X"), ("X", "Y"), ("U", "X"), ("U", "Y")]


def edges_of(graph):
    return set(graph.variables), set(graph.directed), set(map(frozenset, graph.bidirected))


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
        nx.nx_pydot.to_pydot(with_hidden(observed=False)).to_string(),
    ],
)
def test_dot_and_gml_as_text_and_as_files(text, tmp_path):
    (tmp_path / "graph").write_text(text)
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
        (nx.Graph(EDGES), "no direction"),
        (nx.DiGraph([(0, 1), (1, 0)]), "cycle"),
    ],
)
def test_what_is_doubtful_is_refused(source, cause, capsys):
    with pytest.raises(GraphError, match=cause):
        load_graph(source)
    assert capsys.readouterr().out == ""


def test_deep_dot_is_refused_before_it_is_parsed():
    with pytest.raises(LimitError, match="levels of braces"):
        load_graph("digraph {" + "{" * 30 + "a -> b [dir=both]" + "}" * 31)
