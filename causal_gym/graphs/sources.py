"""A user's graph, from a file, from text or from an object."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import networkx as nx

from causal_gym._common import FilePath, read_text
from causal_gym.errors import LimitError, UsageError, blaming
from causal_gym.graphs.formats import imports
from causal_gym.graphs.formats.parsing import MAX_CHARACTERS, parse_graph_text
from causal_gym.graphs.formats.sketch import GraphText
from causal_gym.graphs.graph import CausalGraph

GraphSource: TypeAlias = CausalGraph | FilePath  # or a networkx graph
UNKNOWN = "unknown"


class DrawnGraph(NamedTuple):
    graph: CausalGraph  # over the observed variables
    states: Mapping[str, tuple[str, ...]]
    adjusted: Sequence[str]


def is_unknown(source: object) -> bool:
    return isinstance(source, str) and source.casefold() == UNKNOWN


def load_graph(source: GraphSource, named: Iterable[object] = ()) -> DrawnGraph:
    """`named` are variables as the user calls them, perhaps with a state. They say if nodes go by number or label."""
    names = [str(name).partition("=")[0].strip() for name in named]
    if isinstance(source, CausalGraph):
        return DrawnGraph(source, {}, ())
    if isinstance(source, nx.Graph):
        with blaming("the graph"):
            return _drawn(imports.from_networkx(source, names))
    if not isinstance(source, str | os.PathLike):
        raise UsageError(
            f"a graph must be a path, text, a CausalGraph or a networkx graph, not {type(source).__name__}"
        )
    is_text = isinstance(source, str) and _is_text(source)
    text = str(source) if is_text else read_text(source, MAX_CHARACTERS)
    with blaming("the graph" if is_text else str(source)):
        return _drawn(_parsed(text, names))


def _is_text(source: str) -> bool:
    """Text is told from a path by its arrows, or by what a graph without arrows has."""
    if "->" in source or "<-" in source or source == "":
        return True
    is_like_text = ";" in source or "\n" in source or source.rstrip('" ').endswith(("]", "}"))
    return is_like_text and not os.path.isfile(source)


def _parsed(text: str, named: Collection[str]) -> GraphText:
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"the graph's text is longer than the limit of {MAX_CHARACTERS:,} characters")
    text = text.removeprefix("\ufeff")
    if imports.MODEL_STRING.match(text):
        return imports.from_model_string(text)
    if opening := imports.GML.match(text):
        return imports.from_gml(opening[0], text[opening.end() :], named)
    if sections := imports.TETRAD.match(text):
        return imports.from_tetrad(sections["nodes"], sections["edges"])
    return parse_graph_text(text, named)


def _drawn(parsed: GraphText) -> DrawnGraph:
    whole = CausalGraph(parsed.variables, parsed.directed, parsed.bidirected)
    return DrawnGraph(whole.project_out(parsed.latent), parsed.states, parsed.adjusted)
