"""Discrete Bayesian networks as causal models, through pgmpy. Every edge is read as causal."""

import gzip
import math
import re
import warnings
from typing import Any

import numpy as np

from causal_gym._common import FilePath, read_text
from causal_gym.errors import LimitError, ModelError, UsageError, blaming
from causal_gym.graphs.graph import MAX_VARIABLES
from causal_gym.models.files import MAX_CHARACTERS, MAX_MODEL_ENTRIES, normalised
from causal_gym.models.model import CausalModel, Mechanism


def load_network(path: FilePath, reward: str | None) -> CausalModel:
    """Read a BIF file, which may be gzipped."""
    text = read_text(path, MAX_CHARACTERS, gzip.open if str(path).lower().endswith(".gz") else open)
    with blaming(str(path)):
        _check_size(text)
        try:
            with warnings.catch_warnings(action="ignore"):
                from pgmpy.readwrite import BIFReader
        except ImportError:
            raise UsageError('BIF files need pgmpy: in the checkout, run pip install ".[networks]"') from None
        try:
            network = BIFReader(string="".join(f"{line.strip()}\n" for line in text.splitlines())).get_model()
        except Exception as error:  # the reader raises whatever its parsing trips over
            raise ModelError(f"not a valid BIF file ({type(error).__name__}: {str(error)[:200]})") from None
        return from_network(network, reward)


def from_network(network: Any, reward: str | None) -> CausalModel:
    """From a pgmpy `DiscreteBayesianNetwork`. Its latent variables are hidden."""
    tables = {table.variable: table for table in network.get_cpds()}
    if not tables or not all(hasattr(table, "state_names") for table in tables.values()):
        raise ModelError("the network has no discrete probability tables")
    if reward is None:
        raise ModelError("a network has no reward of its own: name one, as in reward='Akt=HIGH' or --reward Akt=HIGH")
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
    return CausalModel(mechanisms, reward, hidden=tuple(map(str, network.latents)))


def _check_size(text: str) -> None:
    """pgmpy allocates each table from its heading, however short the file is."""
    declared = re.findall(r"variable\s++([^{}]{1,200})\{[^{}]{0,1000}\{([^{}]*+)\}", text)
    sizes = {name.strip(' "\n').lower(): len(re.findall(r"[^,\s]+", states)) for name, states in declared}
    headings = re.findall(r"probability\s*+\(([^()]*+)\)", text)
    scopes = (re.split(r"[|,]" if "|" in heading else r"\s+", heading.lower()) for heading in headings)
    entries = sum(math.prod(sizes.get(name.strip(' "'), 1) for name in scope[:64]) for scope in scopes)
    if len(declared) > MAX_VARIABLES or entries > MAX_MODEL_ENTRIES:
        raise LimitError(
            f"the network is past the limit of {MAX_VARIABLES:,} variables or {MAX_MODEL_ENTRIES:,} entries"
        )
