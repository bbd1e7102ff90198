"""Discrete Bayesian networks as causal models, from BIF files or pgmpy. Every edge is read as causal."""

import gzip
from typing import Any

import numpy as np

from causal_gym._common import FilePath, read_text
from causal_gym.errors import ModelError, blaming
from causal_gym.models.discrete.bif import parse_bif
from causal_gym.models.discrete.files import MAX_CHARACTERS, normalised
from causal_gym.models.discrete.mechanisms import Mechanism
from causal_gym.models.discrete.model import CausalModel


def load_network(path: FilePath, reward: str | None) -> CausalModel:
    """Read a BIF file, which may be gzipped."""
    text = read_text(path, MAX_CHARACTERS, gzip.open if str(path).lower().endswith(".gz") else open)
    with blaming(str(path)):
        return CausalModel(parse_bif(text), _required(reward))


def from_network(network: Any, reward: str | None) -> CausalModel:
    """From a pgmpy `DiscreteBayesianNetwork`. Its latent variables are hidden."""
    tables = {table.variable: table for table in network.get_cpds()}
    if not tables or not all(hasattr(table, "state_names") for table in tables.values()):
        raise ModelError("the network has no discrete probability tables")
    for node in network.nodes:
        if node not in tables or set(tables[node].variables[1:]) != set(network.predecessors(node)):
            raise ModelError(f"{node} needs a probability table over exactly its parents")
    mechanisms = {}
    for node in network.nodes:
        table, parents = tables[node], tables[node].variables[1:]
        values = np.moveaxis(np.array(table.values, dtype=float), 0, -1)
        for axis, parent in enumerate(parents):
            own, theirs = tables[parent].state_names[parent], table.state_names[parent]
            if set(own) != set(theirs):
                raise ModelError(f"the tables of {node} and {parent} disagree about the states of {parent}")
            values = values.take([theirs.index(state) for state in own], axis)
        for row in np.ndindex(values.shape[:-1]):
            given = ", ".join(f"{parent}={tables[parent].state_names[parent][i]}" for parent, i in zip(parents, row))
            with blaming(f"{node} given {given or 'nothing'}"):
                values[row] = normalised(values[row])
        states = tuple(state if type(state) is int else str(state) for state in table.state_names[node])
        mechanisms[str(node)] = Mechanism(states, tuple(map(str, parents)), values)
    return CausalModel(mechanisms, _required(reward), hidden=tuple(map(str, network.latents)))


def _required(reward: str | None) -> str:
    if reward is None:
        raise ModelError("a network has no reward of its own: name one, as in reward='Akt=HIGH' or --reward Akt=HIGH")
    return reward
