"""A study's graph, from a file, from text or from an object."""

import os
from collections.abc import Mapping
from typing import Any

from causal_gym._common import read_text
from causal_gym.errors import GraphError, UsageError, blaming, unknown
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.parsing import MAX_CHARACTERS, parse_graph_text
from causal_gym.tables.table import fold


def load_graph(source: Any) -> tuple[CausalGraph, Mapping[str, tuple[str, ...]]]:
    """The graph over the observed variables, and the states that it declares. Text is told by its arrows."""
    if isinstance(source, CausalGraph):
        return source, {}
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"a graph must be a path, text or a CausalGraph, not {type(source).__name__}")
    is_text = isinstance(source, str) and ("->" in source or "<-" in source)
    text = str(source) if is_text else read_text(source, MAX_CHARACTERS)
    with blaming("the graph" if is_text else str(source)):
        parsed = parse_graph_text(text)
        return CausalGraph(parsed.variables, parsed.directed, parsed.bidirected).project_out(
            parsed.latent
        ), parsed.states


def variable_named(graph: CausalGraph, name: str | int, role: str) -> str:
    """The graph's spelling of a name that a user typed. A data frame's columns may be named by integers."""
    name = str(name)
    matches = [name] if name in graph.variables else [known for known in graph.variables if fold(known) == fold(name)]
    if len(matches) != 1:
        raise GraphError(
            f"the {role} must be an observed variable of the graph: {unknown('name', name, graph.variables)}"
        )
    return matches[0]
