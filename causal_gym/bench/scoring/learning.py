"""How near an agent's `learned_graph()` is to the true one."""

from typing import Any

import pandas as pd

from causal_gym.agents.base import Playable, ask
from causal_gym.bench.scoring.base import Column, Env
from causal_gym.errors import AgentError
from causal_gym.graphs import CausalGraph
from causal_gym.models import CausalModel

COLUMNS = {"edge_errors": Column("edge errors", ".1f"), "parents_right": Column("parents right", ".0%")}


def graph_scores(env: Env, agent: Playable) -> dict[str, Any]:
    """Nothing, unless the agent has learnt a graph and the environment has a true one."""
    model = getattr(env.unwrapped, "model", None)
    if not isinstance(model, CausalModel) or (learned := ask(agent, "learned_graph")) is None:
        return {}
    if not isinstance(learned, CausalGraph) or not set(learned.variables) <= set(model.variables):
        raise AgentError(f"learned_graph() must return a CausalGraph of the problem's variables, not {learned!r:.80}")
    # The graph that agents are told may hold edges that no mechanism reads, as the parallel bandit's does.
    differing = set(learned.directed) ^ set(model.full_graph.project_out(model.hidden).directed)
    return {
        "edge_errors": len(set(map(frozenset, differing))),
        "parents_right": all(effect != model.reward for _, effect in differing),
    }


def learning_summary(runs: pd.DataFrame) -> dict[str, float]:
    """An agent's own diagnostics may have these names too, and only numbers count."""
    return {name: pd.to_numeric(runs[name], errors="coerce").astype(float).mean() for name in COLUMNS if name in runs}
