"""A user's graph, from a file, from text or from an object."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import networkx as nx

from causal_gym._common import FilePath, read_text
from causal_gym.errors import GraphError, LimitError, UsageError, blaming
from causal_gym.graphs.formats.imports import GML, MODEL_STRING, from_dot, from_gml, from_model_string, from_networkx
from causal_gym.graphs.formats.parsing import MAX_CHARACTERS, GraphText, parse_graph_text
from causal_gym.graphs.formats.tokens import tokenise
from causal_gym.graphs.graph import CausalGraph

GraphSource: TypeAlias = CausalGraph | FilePath  # or a networkx graph


class DrawnGraph(NamedTuple):
    graph: CausalGraph  # over the observed variables
    states: Mapping[str, tuple[str, ...]]
    adjusted: Sequence[str]


def load_graph(source: GraphSource) -> DrawnGraph:
    if isinstance(source, CausalGraph):
        return DrawnGraph(source, {}, ())
    if isinstance(source, nx.Graph):
        with blaming("the graph"):
            return _drawn(from_networkx(source))
    if not isinstance(source, str | os.PathLike):
        raise UsageError(
            f"a graph must be a path, text, a CausalGraph or a networkx graph, not {type(source).__name__}"
        )
    is_text = isinstance(source, str) and _is_text(source)
    text = str(source) if is_text else read_text(source, MAX_CHARACTERS)
    with blaming("the graph" if is_text else str(source)):
        return _drawn(_parsed(text))


def _is_text(source: str) -> bool:
    """Text is told from a path by its arrows, or by what a graph without arrows has."""
    if "->" in source or "<-" in source or source == "":
        return True
    is_like_text = ";" in source or "\n" in source or source.rstrip('" ').endswith(("]", "}"))
    return is_like_text and not os.path.isfile(source)


def _parsed(text: str) -> GraphText:
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"the graph's text is longer than the limit of {MAX_CHARACTERS:,} characters")
    if MODEL_STRING.match(text):
        return from_model_string(text)
    if GML.match(text):
        return from_gml(text)
    try:
        return parse_graph_text(text)
    except GraphError:
        # dagitty's grammar reads plain DOT, and has `<->` and marks that DOT lacks. So it goes first.
        if tokenise(text)[0] != "digraph" or "<-" in text or (read := from_dot(text)) is None:
            raise
        return read


def _drawn(parsed: GraphText) -> DrawnGraph:
    whole = CausalGraph(parsed.variables, parsed.directed, parsed.bidirected)
    return DrawnGraph(whole.project_out(parsed.latent), parsed.states, parsed.adjusted)
