"""Graphs from other tools: networkx's objects, GML, Graphviz's DOT, and bnlearn's model strings."""

import contextlib
import io
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import networkx as nx

from causal_gym.errors import GraphError, LimitError, blaming
from causal_gym.graphs.formats.marks import variable_roles
from causal_gym.graphs.formats.parsing import GraphText
from causal_gym.graphs.formats.tokens import Attribute, unquoted

MAX_DOT_CHARACTERS = 100_000

GML = re.compile(r"\s*+(?:(?:Creator|Version|#)[^\n]*+\s*+)*+graph\s*+\[(?s:.*?)\bnode\s*+\[[^][=]*?\bid\s")
MODEL_STRING = re.compile(r'\s*+(?:\[1\] (?="))?"?(?:\[[^][\n]++\]\s*+)++"?\s*+\Z')

_VISIBILITY = {"observed": False, "measured": False, "latent": True, "unobserved": True, "hidden": True}
_ANSWERS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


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


def from_gml(text: str) -> GraphText:
    try:
        read = nx.parse_gml(text, label="id")
    except (nx.NetworkXError, RecursionError, AttributeError, TypeError) as error:
        raise GraphError(f"it is not valid GML: {str(error)[:200]}") from None
    return from_networkx(read, {node: marks.get("label", node) for node, marks in read.nodes.items()})


def from_dot(text: str) -> GraphText | None:
    """None if it is not DOT. Nodes that are all numbered and labelled go by their labels."""
    import pydot  # slow to import

    bare = re.sub(r'"(?:\\.|[^"\\])*+"', "", text)
    depth = deepest = 0
    for brace in re.findall("[{}]", bare):
        depth += 1 if brace == "{" else -1
        deepest = max(deepest, depth)
    if len(text) > MAX_DOT_CHARACTERS >> max(deepest - 1, 0):  # pydot's time doubles with each level
        raise LimitError(
            f"DOT with more than plain edges may have {MAX_DOT_CHARACTERS:,} characters, halved for each of its inner "
            "levels of braces. Write the edges as 'A -> B' and 'A <-> B'"
        )
    # pydot prints its syntax errors, and uses names that its parser has deprecated.
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        graphs = pydot.graph_from_dot_data(text)
    if not graphs or len(graphs) > 1:
        return None
    read = nx.MultiDiGraph()
    _add_dot(graphs[0].obj_dict, read, {}, {})
    labels = dict(read.nodes(data="label"))
    is_numbered = all(node.isdecimal() and label not in (None, "", "\\N") for node, label in labels.items())
    return from_networkx(read, labels if is_numbered else {})


def from_networkx(source: Any, labels: Mapping[Any, Any] | None = None) -> GraphText:
    """Attributes say what is hidden and what is confounded, and any others are left alone."""
    if not source.is_directed():
        raise GraphError("its edges have no direction. Use a DiGraph, or in GML write 'directed 1'")
    names = {node: str((labels or {}).get(node, node)) for node in source}
    if not names or len(set(names.values())) < len(names):
        raise GraphError("two of its nodes have the same name" if names else "the graph has no variables")
    graph = GraphText(variables=list(names.values()))
    for node, marks in source.nodes.items():
        with blaming(names[node]):
            if _is_hidden(marks) or node in getattr(source, "latents", ()):  # pgmpy keeps them there
                graph.latent.append(names[node])
            elif _is_dashed(marks):
                raise GraphError("its dashes may mean that it is unobserved: give it latent=true, or drop the style")
            kept = [Attribute(key, str(marks[key])) for key in ("adjusted", "selected") if _says_yes(marks, key)]
            graph.adjusted += [names[node]] * len(variable_roles(kept))
    for tail, head, marks in source.edges(data=True):
        tail, head = names[tail], names[head]
        with blaming(f"{tail} -> {head}"):
            at_tail, at_head = _arrowheads(marks)
            if _is_dashed(marks) and not (at_tail and at_head) and (head if at_tail else tail) not in graph.latent:
                raise GraphError("its dashes may mean a hidden cause: give it dir=both, or drop the style")
        edges = graph.bidirected if at_tail and at_head else graph.directed
        edges.append((tail, head) if at_head else (head, tail))
    return graph


def _says_yes(marks: Mapping[str, Any], key: str) -> bool | None:
    if key not in marks:
        return None
    if (answer := _ANSWERS.get(str(marks[key]).strip().lower())) is None:
        raise GraphError(f"{key}={str(marks[key])[:40]} must be yes or no")
    return answer


def _is_hidden(marks: Mapping[str, Any]) -> bool:
    return any(_says_yes(marks, key) is hiding for key, hiding in _VISIBILITY.items())


def _is_dashed(marks: Mapping[str, Any]) -> bool:
    return bool(re.search("dashed|dotted|invis", str(marks.get("style", ""))))


def _arrowheads(marks: Mapping[str, Any]) -> tuple[bool, bool]:
    """Whether the edge points at its tail, and at its head, as Graphviz would draw it."""
    direction = "both" if _says_yes(marks, "bidirected") else marks.get("dir", "forward")
    tail = marks.get("arrowtail", "normal") if direction in ("both", "back") else "none"
    head = marks.get("arrowhead", "normal") if direction in ("both", "forward") else "none"
    if tail == head == "none" or "dot" in f"{tail} {head}":
        raise GraphError("its direction is unknown: point it one way, or give it dir=both for a hidden cause")
    return tail != "none", head != "none"


def _add_dot(group: Any, read: Any, node_marks: dict[str, str], edge_marks: dict[str, str]) -> list[str]:
    """Add a graph or a subgraph of pydot's, and return its nodes. Defaults hold from where they are set."""
    defaults, members = {"node": dict(node_marks), "edge": dict(edge_marks), "graph": {}}, []

    def nodes_of(end: Any) -> list[str]:
        if not isinstance(end, str):
            return _add_dot(end, read, defaults["node"], defaults["edge"])
        name = unquoted(re.findall(r'"(?:\\.|[^"\\])*+"|[^:]++', end)[0], True)  # without its port
        if name not in read:
            read.add_nodes_from([(name, dict(defaults["node"]))])
        return [name]

    for statement in sorted(_statements(group), key=lambda each: each.get("sequence") or 0):
        marks = {key: unquoted(str(value or "true"), True) for key, value in statement["attributes"].items()}
        if statement["type"] == "edge":
            tails, heads = map(nodes_of, statement["points"])
            read.add_edges_from((tail, head, defaults["edge"] | marks) for tail in tails for head in heads)
            members += tails + heads
        elif statement["type"] != "node":
            members += nodes_of(statement)
        elif statement["name"] in defaults:
            defaults[statement["name"]] |= marks
        else:
            members += nodes_of(statement["name"])
            read.nodes[members[-1]].update(marks)
    return list(dict.fromkeys(members))


def _statements(group: Any) -> Iterator[Any]:
    for kind in ("nodes", "edges", "subgraphs"):
        for statements in group[kind].values():
            yield from statements
