"""Graphs from other tools: networkx's objects, GML, Tetrad's text, and bnlearn's model strings.

GML and networkx take the marks of `marks.py`, except those of one letter, and `states` may be a list or, in GML, a
repeated key. GML's nodes go by their `label`, or else their `id`, and the arrowheads and dashes of its `graphics` count
as DOT's do. Its strings spell a quote `&quot;` and a line break `&#10;`. A Tetrad edge that is marked `pl`, for
"possibly latent", is refused.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

import networkx as nx

from causal_gym.errors import GraphError, blaming
from causal_gym.graphs.formats.marks import Marks, marks_of
from causal_gym.graphs.formats.sketch import GraphText, Link, Sketch, checked_states, interpret
from causal_gym.graphs.formats.tokens import Attribute

GML = re.compile(
    r"\s*+(?:(?:Creator|Version|#)[^\n]*+\s*+)*+graph\s*+\[(?=(?s:.*?)\b(?:node\s*+\[[^][=]*?\bid\s|directed\s++1\s))"
)
MODEL_STRING = re.compile(r'\s*+(?:\[1\] (?="))?"?(?:\[[^][\n]++\]\s*+)++"?\s*+\Z')
TETRAD = re.compile(r"\s*+Graph Nodes:(?P<nodes>.*?)^[ \t]*+Graph Edges:(?P<edges>.*)", re.DOTALL | re.MULTILINE)

_TETRAD_EDGE = re.compile(r"(?:\d++\.\s++)?(.+?)\s([-<o]-[->o])\s++(.+)")
_TETRAD_ARROWS = {"-->": "->", "<--": "<-", "<->": "<->"}
_GML_DIRECTIONS = {"last": "forward", "first": "back"}
_NO_ARROW = ("none", "0")


def from_model_string(text: str) -> GraphText:
    """`[A][B|A][C|A:B]`: each variable, with its parents."""
    graph = GraphText()
    for family in re.findall(r"\[([^]]+)\]", text.strip().removeprefix('[1] "')):
        name, _, parents = map(str.strip, family.partition("|"))
        if name in graph.variables or not name:
            raise GraphError(f"the model string has {f'{name} twice' if name else 'a bracket with no variable'}")
        graph.variables.append(name)
        graph.directed += [(parent.strip(), name) for parent in parents.split(":") if parents]
    for parent, name in graph.directed:
        if parent not in graph.variables:
            raise GraphError(f"the model string gives {name} the parent {parent!r}, which has no bracket of its own")
    return graph


def from_tetrad(nodes: str, edges: str) -> GraphText:
    """The two sections of Tetrad's text. It puts a latent variable in parentheses."""
    sketch = Sketch()
    for node in filter(None, map(str.strip, re.split("[;\n]" if ";" in nodes else "[,\n]", nodes))):
        is_latent = node.startswith("(") and node.endswith(")")
        sketch.nodes[node[1:-1] if is_latent else node] = {"latent": Attribute("latent", None)} if is_latent else {}
    for line in filter(None, map(str.strip, edges.splitlines())):
        edge = _TETRAD_EDGE.fullmatch(line)
        if not edge and re.fullmatch(r"Graph [\w ]+:|\w+ triples\b.*:", line):  # scores and notes follow
            break
        with blaming(line[:80]):
            if not edge:
                raise GraphError("expected an edge such as '1. A --> B'")
            tail, arrow, head = map(str.strip, edge.groups())
            # After the head may come the shares of a bootstrap, and notes of two letters.
            words = [head] if head in sketch.nodes else head.partition(" [")[0].rstrip().split(" ")
            while len(words) > 1 and words[-1] in ("dd", "pd", "nl", ""):
                words.pop()
            head = " ".join(words)
            if arrow not in _TETRAD_ARROWS:
                raise GraphError(f"{arrow} is an edge of unknown direction: write -->, or <-> for a hidden cause")
            if "pl" in words[1:]:
                raise GraphError("pl says that there may be a hidden cause too: drop it, and add a <-> if there is")
            for name in (tail, head):
                if name not in sketch.nodes:
                    raise GraphError(f"{name[:80]!r} is not among the Graph Nodes")
        sketch.links.append(Link([tail], _TETRAD_ARROWS[arrow], [head], {}))
    return interpret(sketch)


def from_gml(opening: str, rest: str, named: Collection[str] = ()) -> GraphText:
    try:
        # Only in a multigraph does networkx let one pair have a directed and a bidirected edge.
        read = nx.parse_gml(f"{opening} multigraph 1 {rest}", label="id")
    except (nx.NetworkXError, RecursionError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise GraphError(f"it is not valid GML: {str(error)[:200]}") from None
    labels = {}
    for node, data in read.nodes.items():
        labels[node] = data.pop("label", node)
        if labels[node] and isinstance(labels[node], list | dict):
            raise GraphError(f"the node {node} must have one label, in quotes")
    return from_networkx(read, named, labels)


def from_networkx(source: Any, named: Collection[str] = (), labels: Mapping[object, object] | None = None) -> GraphText:
    if not source.is_directed():
        raise GraphError("its edges have no direction. Use a DiGraph, or in GML write 'directed 1'")
    names = {node: str((labels or {}).get(node, node)) for node in source}
    if len(set(names.values())) < len(names):
        raise GraphError("two of its nodes have the same name")
    sketch = Sketch()
    for node, data in source.nodes.items():
        with blaming(names[node]):
            marks = sketch.nodes[names[node]] = _marks(data)
            if node in getattr(source, "latents", ()):  # pgmpy keeps them there
                marks["latent"] = Attribute("latent", None)
            if isinstance(data.get("states"), list | tuple):
                sketch.states[names[node]] = checked_states(map(str, data["states"]))
    for tail, head, data in source.edges(data=True):
        with blaming(f"{names[tail]} -> {names[head]}"):
            sketch.links.append(Link([names[tail]], "->", [names[head]], _marks(data)))
    return interpret(sketch, by_labels=True, named=named)


def _marks(data: Mapping[Any, object]) -> Marks:
    """A program's data are not typed by hand, so a key of one letter is no short form of a mark."""
    graphics = data.get("graphics")
    merged = {**(_as_graphviz(graphics) if isinstance(graphics, dict) else {}), **data}
    if not isinstance(merged.get("states"), str):
        merged.pop("states", None)
    return marks_of(Attribute(str(key), str(value)) for key, value in merged.items() if len(str(key)) > 1)


def _as_graphviz(graphics: Mapping[object, object]) -> dict[str, str]:
    """GML's own `arrow`, yEd's `sourceArrow` and Cytoscape's `source_arrow`, and their dashes, in DOT's words."""
    looks = {str(key).lower().replace("_", ""): str(value).lower() for key, value in graphics.items()}
    drawn = {"style": looks.get("style") or looks.get("outlinestyle", "")}
    tail, head = looks.get("sourcearrow", "none"), looks.get("targetarrow", "none")
    if "circle" in f"{tail} {head}":
        drawn["dir"] = "none"
    elif tail not in _NO_ARROW:
        drawn["dir"] = "back" if head in _NO_ARROW else "both"
    elif "arrow" in looks:
        drawn["dir"] = _GML_DIRECTIONS.get(looks["arrow"], looks["arrow"])
    elif looks.get("targetarrow") == "none":  # Cytoscape's 0 is only its default look
        drawn["dir"] = "none"
    return drawn
