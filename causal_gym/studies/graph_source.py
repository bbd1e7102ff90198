"""A study's graph, from a file, from text or from an object."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from causal_gym._common import read_text
from causal_gym.errors import GraphError, UsageError, blaming, unknown
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.parsing import MAX_CHARACTERS, parse_graph_text
from causal_gym.tables.table import fold


class StudyGraph(NamedTuple):
    graph: CausalGraph  # over the observed variables
    states: Mapping[str, tuple[str, ...]]
    adjusted: Sequence[str]


def load_graph(source: Any) -> StudyGraph:
    """Text is told from a path by its arrows."""
    if isinstance(source, CausalGraph):
        return StudyGraph(source, {}, ())
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"a graph must be a path, text or a CausalGraph, not {type(source).__name__}")
    is_text = isinstance(source, str) and ("->" in source or "<-" in source)
    text = str(source) if is_text else read_text(source, MAX_CHARACTERS)
    with blaming("the graph" if is_text else str(source)):
        parsed = parse_graph_text(text)
        whole = CausalGraph(parsed.variables, parsed.directed, parsed.bidirected)
        return StudyGraph(whole.project_out(parsed.latent), parsed.states, parsed.adjusted)


def variable_named(graph: CausalGraph, name: str | int, role: str) -> str:
    """The graph's spelling of a name that a user typed. A data frame's columns may be named by integers."""
    name = str(name)
    matches = [name] if name in graph.variables else [known for known in graph.variables if fold(known) == fold(name)]
    if len(matches) != 1:
        raise GraphError(
            f"the {role} must be an observed variable of the graph: {unknown('name', name, graph.variables)}"
        )
    return matches[0]
