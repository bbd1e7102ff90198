"""dagitty's grammar, and the marks in square brackets."""

import itertools
import random

import pytest

from causal_gym.errors import GraphError, LimitError
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.formats.parsing import parse_graph_text


@pytest.mark.parametrize(
    ("text", "variables", "directed"),
    [
        ("dag { rain -> { water -> crop } }", "rain water crop", "rain>water rain>crop water>crop"),
        ("dag { {a <- b} -> {c {d}} }", "a b c d", "b>a a>c a>d b>c b>d"),
        ("dag { a\n->\nb\n<-;c\n[beta=-.5] }", "a b c", "a>b c>b"),
        ('strict DAG "my graph" { a->b b->c }', "a b c", "a>b b>c"),
        ("// note\ndigraph g\n{ rankdir = LR; /* a -> c */ a -> b }", "a b", "a>b"),
        ("pdag { a -> b }", "a b", "a>b"),
        ('dag { graph [bb="0,0,1,1"] node [shape=box] edge [color=red] a -> b }', "a b", "a>b"),
        ("dag { a -> subgraph inner { b c } subgraph { d } }", "a b c d", "a>b a>c"),
        ("dag { a -> b\n{ c d } -> b }", "a b c d", "a>b c>b d>b"),
        ('dag { "a\\"b" -> "c" +\n"d" -> "e\\\nf" -> "g\\h" }', 'a"b cd ef g\\h', 'a"b>cd cd>ef ef>g\\h'),
        ("dag { -1 -> x.1 -> {} }", "-1 x.1", "-1>x.1"),
        ("dag { खुराक -> उपज }", "खुराक उपज", "खुराक>उपज"),
        ("खुराक -> उपज", "खुराक उपज", "खुराक>उपज"),
        ('graph [bb="0,0,1,1"]\na -> {b -> c, d}', "a b c d", "a>b a>c a>d b>c"),
        ("graph\n{a, b} -> node", "graph a b node", "a>node b>node"),
        ("dag { X' -> X'' -> 5'UTR -> \"'90s\" }", "X' X'' 5'UTR '90s", "X'>X'' X''>5'UTR 5'UTR>'90s"),
        ("magnesium; {a, b}: low, high", "magnesium a b", ""),
        ('"a\\" -> b', "a\\ b", "a\\>b"),
    ],
)
def test_grammar(text, variables, directed):
    edges = [tuple(edge.split(">")) for edge in directed.split()]
    assert CausalGraph.parse(text) == CausalGraph(variables.split(), edges)


@pytest.mark.parametrize("seed", range(50))
def test_nested_braces_join_every_variable_inside(seed):
    rng, counter, edges, latent = random.Random(seed), itertools.count(), set(), set()

    def statement(depth):
        if depth == 0 or rng.random() < 0.3:
            name = f"v{next(counter)}"
            if rng.random() < 0.8:
                return name, {name}
            latent.add(name)
            return f"{{{name} [l]}}", {name}
        (left, before), (right, after) = statement(depth - 1), statement(depth - 1)
        link = rng.choice(["->", "<-", ";"])
        edges.update({"->": itertools.product(before, after), "<-": itertools.product(after, before), ";": ()}[link])
        return "{" + rng.choice(["", " ", "\n"]).join([left, link, right]) + "}", before | after

    text, names = statement(4)
    parsed = parse_graph_text(f"dag {{ {text} }}")
    assert (set(parsed.variables), set(parsed.directed), set(parsed.latent)) == (names, edges, latent)


@pytest.fixture(params=["{}", "dag {{\n{}\n}}"], ids=["own", "dagitty"])
def form(request):
    return request.param.format


@pytest.mark.parametrize(
    "mark", ["l", "u", "latent", "Unobserved", '"latent"', "latent=true", 'pos="1,2" l', "style=dashed][latent"]
)
def test_latent_marks(form, mark):
    graph = CausalGraph.parse(form(f"U [{mark}]; U -> {{X, Y}} [style=dashed]"))
    assert graph == CausalGraph(["X", "Y"], [], [("X", "Y")])


@pytest.mark.parametrize("mark", ["label=U", 'label="latent]"', "color=#ff0000", "pos=1,2", 'observed="yes"', "k=2.5"])
def test_cosmetic_marks_hide_nothing(form, mark):
    text = form(f"U [{mark}]; U -> X [beta=1, dir=forward]; X <-> Y [style=dashed, dir=both]")
    assert CausalGraph.parse(text) == CausalGraph(["U", "X", "Y"], [("U", "X")], [("X", "Y")])


def test_variable_called_node_takes_marks(form):
    assert str(CausalGraph.parse(form("node [latent]; node -> {X, Y}"))) == "X <-> Y"


def test_roles(form):
    text = form("A [e]; B [source]; C [exposure]; D [o]; E [target]; F [outcome]; G [a]; {H [adjusted]} -> D")
    parsed = parse_graph_text(text)
    assert (parsed.exposures, parsed.outcomes, parsed.adjusted) == (list("ABC"), list("DEF"), list("GH"))
    with pytest.warns(UserWarning, match=r"\[adjusted\] mark on G, H"):
        assert CausalGraph.parse(text).variables == tuple("ABCDEFGH")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("U [s]", r"\[s\] marks a selection"),
        ("U [selected]", "selection"),
        ("U [hidden]", r"\[hidden\] .* write \[latent\]"),
        ('U [observed="no"]', r"\[observed=no\] .* write \[latent\]"),
        ("U [seen=0]", r"\[seen=0\]"),
        ("U [latnet]", r"\[latnet\]"),
        ("U [latent=false]", r"\[latent=false\] is ambiguous"),
        ("U [latent]; U [adjusted]", "both"),
        ("U [style=dashed]; U -> Y", r"\[style=dashed\]"),
        ("Y <- U [latent]", r"\[latent\] would mark the edge"),
        ("A -> B [dir=both]", r"\[dir=both\]"),
        ("A -> B [dir=back]", r"\[dir=back\]"),
        ("A <-> B [dir=forward]", r"\[dir=forward\]"),
        ("A -> B [arrowhead=none]", r"\[arrowhead=none\]"),
        ('A -> B [style="bold,dotted"]', "dotted"),
        ("node [latent]; A -> B", r"\[latent\] .* whole graph"),
        ("edge [dir=back]; A -> B", r"\[dir=back\]"),
        ("edge [style=dashed]; A -> B", r"\[style=dashed\]"),
        ("U: low, high [latent]", "hold an edge or a mark"),
        ("A:port -> B", "hold an edge or a mark"),
        *((f"A {edge} B", f"{edge} is an edge of unknown") for edge in ("--", "@->", "<-@", "@-@", "@--", "--@")),
    ],
)
def test_what_could_change_the_meaning_is_refused_by_name(form, text, cause):
    with pytest.raises(GraphError, match=cause):
        parse_graph_text(form(text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("A o-> B", "o-> is an edge"),
        ("A <-o B", "<-o is an edge"),
        ("A ->\nB -> C", "line 1: expected a variable"),
        ("A\nB [hidden]\nC", "line 2"),
        ("heat ℃ -> Y", "needs quotes"),
        ("mag { A -> B }", "export a dag"),
        ('dag { latent="U" U -> Y }', r"\[latent=U\]"),
        ("dag { A, B -> C }", "found ','"),
        ('$"\\q" -> Y', "JSON"),
    ],
)
def test_faults_of_one_form(text, cause):
    with pytest.raises(GraphError, match=cause):
        parse_graph_text(text)


def test_comment_is_not_part_of_a_state():
    assert parse_graph_text("dose: low, high // mg").states == {"dose": ("low", "high")}


def test_deep_nesting_is_refused_and_long_chains_are_read(form):
    with pytest.raises(LimitError, match="100 levels"):
        parse_graph_text(form("A -> {" * 5000 + "B" + "}" * 5000))
    assert len(parse_graph_text(form(" -> ".join(f"V{i}" for i in range(5000)))).directed) == 4999


@pytest.mark.parametrize("mark", ["U (latent)", "u [latent]"])
def test_a_mark_that_misses_its_variable_is_refused(mark):
    with pytest.raises(GraphError, match=r"write 'U \[latent\]'"):
        CausalGraph.parse(f"{mark}; U -> A; U -> B")


@pytest.mark.parametrize("header", ["{}", "dag {{ {} }}", "digraph {{ {} }}"])
@pytest.mark.parametrize("quotes", ["'{}'", "'{}", "`{}`", "\u2018{}\u2019", "\u201c{}\u201d", '"{}', '{}"', "\"{}'"])
@pytest.mark.parametrize("text", ["{0} -> water", "{0} -> water; {0} -> crop"])
def test_a_stray_quote_never_splits_a_name(header, quotes, text):
    with pytest.raises(GraphError, match="straight double quotes"):
        parse_graph_text(header.format(text.format(quotes.format("soil type"))))


def test_stray_quotes_around_states_are_refused_and_apostrophes_are_kept():
    with pytest.raises(GraphError, match="straight double quotes"):
        parse_graph_text("dose: 'low, slow', 'high'")
    assert parse_graph_text("era: '80s, '90s; size: 5', 6'").states == {"era": ("'80s", "'90s"), "size": ("5'", "6'")}


def test_a_name_may_start_with_a_keyword():
    assert str(CausalGraph.parse("node [shape=box]; node 1 -> edge length")) == '"node 1" -> "edge length"'
