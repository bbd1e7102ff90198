"""Every reader gives a sketch: nodes and edges with their marks. What they mean is settled here, once."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from causal_gym.errors import GraphError, blaming
from causal_gym.graphs.formats.marks import Marks, dashes, drawn_arrow, hiding, is_number, roles
from causal_gym.graphs.formats.tokens import QUOTES


class Link(NamedTuple):
    """An edge from each tail to each head. Marks may turn a `->` round, or give it two heads."""

    tails: list[str]
    arrow: str
    heads: list[str]
    marks: Marks


@dataclass
class Sketch:
    nodes: dict[str, Marks] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)
    states: dict[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass
class GraphText:
    """What a graph's text declares, before it is checked for cycles. Every adjustment set must hold `adjusted`."""

    variables: list[str] = field(default_factory=list)
    directed: list[tuple[str, str]] = field(default_factory=list)
    bidirected: list[tuple[str, str]] = field(default_factory=list)
    latent: list[str] = field(default_factory=list)
    states: dict[str, tuple[str, ...]] = field(default_factory=dict)
    adjusted: list[str] = field(default_factory=list)
    exposures: list[str] = field(default_factory=list)
    outcomes: list[str] = field(default_factory=list)


def interpret(sketch: Sketch, *, by_labels: bool = False, named: Collection[str] = ()) -> GraphText:
    """With `by_labels`, numbered nodes take their names from their marks, unless the user `named` them by number."""
    if not sketch.nodes:
        raise GraphError("the graph has no variables; write edges such as 'X -> Y'")
    if named and sketch.nodes.keys() >= set(named):
        by_labels = False
    names = {node: node for node in sketch.nodes} | (_labels(sketch.nodes) if by_labels else {})
    graph = GraphText(list(names.values()), states={names[node]: states for node, states in sketch.states.items()})
    for node, marks in sketch.nodes.items():
        if marks:
            with blaming(names[node]):
                _mark_variable(graph, names[node], marks)
    latent = set(graph.latent)
    for tails, arrow, heads, marks in sketch.links:
        pairs = [(names[tail], names[head]) for tail in tails for head in heads]
        if marks and pairs:
            with blaming(f" {arrow} ".join(pairs[0])):
                arrow = drawn_arrow(marks) if arrow == "->" else arrow
                causes = {"->": tails, "<-": heads, "<->": []}[arrow]
                if any(names[cause] not in latent for cause in causes):
                    _check_observed_edge(marks)
        edges = graph.bidirected if arrow == "<->" else graph.directed
        edges += [(head, tail) for tail, head in pairs] if arrow == "<-" else pairs
    return graph


def split_states(text: str) -> tuple[str, ...]:
    pieces = [piece.strip() for piece in re.findall(r'(?:[^,"]|"[^"]*")++', text)]
    stray = tuple(QUOTES.replace('"', ""))
    if any(piece.startswith(stray) for piece in pieces) and any(piece.endswith(stray) for piece in pieces):
        raise GraphError(f'only straight double quotes, as in "low", may enclose a state: {text.strip()[:80]}')
    return checked_states(piece.strip('"') for piece in pieces)


def checked_states(names: Iterable[str]) -> tuple[str, ...]:
    states = tuple(names)
    if not states or not all(states) or len({state.casefold() for state in states}) < len(states):
        raise GraphError("states must be distinct and separated by commas, as in 'dose: low, high'")
    return states


def _labels(nodes: dict[str, Marks]) -> dict[str, str]:
    """Names for the numbered nodes, if that gives one to every observed node and no two are the same."""
    labels = {}
    for node, marks in nodes.items():
        given = [marks[key].value or "" for key in ("label", "name") if key in marks and node.isdecimal()]
        if label := next((text.strip() for text in given if text.strip() not in ("", "\\N", node)), None):
            labels[node] = label
        elif node not in given:
            with blaming(node):
                if "latent" not in roles(marks):
                    return {}
    return labels if len({labels.get(node, node) for node in nodes}) == len(nodes) else {}


def _mark_variable(graph: GraphText, name: str, marks: Marks) -> None:
    held = roles(marks)
    if "selected" in held:
        mark = marks.get("selected") or marks["s"]
        raise GraphError(f"{mark} marks a selection variable, and selection variables are not supported")
    if {"latent", "adjusted"} <= held:
        raise GraphError("it is both [latent] and [adjusted], but adjusting needs it observed")
    if "latent" not in held and (style := dashes(marks)):
        raise GraphError(f"its dashes, {style}, may mean that it is unobserved: mark it as latent, or drop the style")
    holders = {
        "latent": graph.latent,
        "adjusted": graph.adjusted,
        "exposure": graph.exposures,
        "outcome": graph.outcomes,
    }
    for role in held:
        holders[role].append(name)
    if "states" in marks and (text := marks["states"].value) and not is_number(text):  # a count names no states
        graph.states[name] = split_states(text)


def _check_observed_edge(marks: Marks) -> None:
    if mark := dashes(marks) or hiding(marks):
        raise GraphError(
            f"{mark} may mean a hidden cause: write that as 'A <-> B', with dir=both, or as a variable that is "
            "marked as latent, or drop the mark"
        )
