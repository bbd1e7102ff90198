"""A user's graph, from a file, from text or from an object."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from causal_gym._common import FilePath, read_text
from causal_gym.errors import UsageError, blaming
from causal_gym.graphs.graph import CausalGraph
from causal_gym.graphs.parsing import MAX_CHARACTERS, parse_graph_text

GraphSource: TypeAlias = CausalGraph | FilePath


class DrawnGraph(NamedTuple):
    graph: CausalGraph  # over the observed variables
    states: Mapping[str, tuple[str, ...]]
    adjusted: Sequence[str]


def load_graph(source: GraphSource) -> DrawnGraph:
    """Text is told from a path by its arrows, or by the separators of a graph that has no edges."""
    if isinstance(source, CausalGraph):
        return DrawnGraph(source, {}, ())
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"a graph must be a path, text or a CausalGraph, not {type(source).__name__}")
    has_arrows = isinstance(source, str) and ("->" in source or "<-" in source)
    has_separators = isinstance(source, str) and (";" in source or "\n" in source)
    is_text = has_arrows or source == "" or (has_separators and not os.path.isfile(source))
    text = str(source) if is_text else read_text(source, MAX_CHARACTERS)
    with blaming("the graph" if is_text else str(source)):
        parsed = parse_graph_text(text)
        whole = CausalGraph(parsed.variables, parsed.directed, parsed.bidirected)
        return DrawnGraph(whole.project_out(parsed.latent), parsed.states, parsed.adjusted)
