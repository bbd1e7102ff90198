"""Agents on disk: a NumPy archive of plain arrays and one JSON header, with no pickle. See docs/formats.md."""

import dataclasses
import inspect
import json
import operator
import zipfile
from typing import Any

import numpy as np

from causal_gym._common import FilePath
from causal_gym._output import replacing
from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.causal.base import CausalAgent
from causal_gym.agents.causal.kl_ucb import KLUCB
from causal_gym.agents.causal.random_agent import RandomAgent
from causal_gym.agents.causal.scm_aam import SCMAAM
from causal_gym.agents.causal.scm_ts import SCMTS
from causal_gym.agents.causal.scm_ucb import SCMUCB
from causal_gym.agents.causal.thompson import ThompsonSampling
from causal_gym.agents.causal.ucb import UCB
from causal_gym.errors import CausalGymError, DataError, LimitError, UsageError
from causal_gym.graphs import CausalGraph
from causal_gym.models import make_problem

FORMAT = 1
MAX_BYTES = 500_000_000
_MAX_DEFLATION = 1032  # the most that the archive's compression can reach

# For each class: the name of an array in the file, which is part of the format, and the attribute that holds it.
_TALLIES = {name: name for name in ("pulls", "reward_sums", "pending", "rounds")} | {"awaited": "_awaited"}
_COUNTS = _TALLIES | {"counts": "counts"}
_STATE: dict[type[BanditAgent], dict[str, str]] = {
    RandomAgent: _TALLIES,
    UCB: _TALLIES,
    KLUCB: _TALLIES,
    ThompsonSampling: _TALLIES | {"posterior": "_posterior"},
    SCMTS: _COUNTS | {"types": "inference._sampler.best.types"},
    SCMUCB: _COUNTS
    | {name: f"_{name}" for name in ("indices", "refreshed", "next_sweep")}
    | {"types": "_optimist.fitter.best.types", "multipliers": "_optimist.multipliers"},
    SCMAAM: _COUNTS | {name: f"_{name}" for name in ("explorations", "decisions", "empty_decisions")},
}


def save_agent(agent: BanditAgent, path: FilePath) -> None:
    """Store a built-in causal bandit agent with its problem, so that `load_agent` continues where it is."""
    if type(agent) not in _STATE:
        raise UsageError(f"only {', '.join(kind.__name__ for kind in _STATE)} can be saved, not {type(agent).__name__}")
    problem, settings = agent.problem, set(inspect.signature(type(agent)).parameters) - {"problem", "seed"}
    header = {
        "format": FORMAT,
        "agent": type(agent).__name__,
        "settings": {name: getattr(agent, name) for name in sorted(settings)},
        "graph": [problem.variables, problem.graph.directed, problem.graph.bidirected],
        "problem": {f.name: getattr(problem, f.name) for f in dataclasses.fields(problem)[1:]},
        "factors": _factors(agent),
        "random_state": agent.rng.bit_generator.state,
    }
    arrays = {name: operator.attrgetter(place)(agent) for name, place in _STATE[type(agent)].items()}
    if isinstance(agent, SCMAAM):
        arrays["seen"] = agent._seen_outcomes()
    with replacing(path) as scratch, open(scratch, "wb") as file:
        np.savez_compressed(file, header=json.dumps(header, default=lambda number: number.item()), **arrays)


def load_agent(path: FilePath) -> BanditAgent:
    """Restore what `save_agent` stored. Nothing in the file is run."""
    try:
        with zipfile.ZipFile(path) as archive:
            if any(member.file_size > _MAX_DEFLATION * member.compress_size for member in archive.infolist()):
                raise ValueError("it claims more content than it can hold")
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise LimitError(f"{path} holds more than the limit of {MAX_BYTES // 10**6} MB")
        with np.load(path, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].item())
            if header["format"] != FORMAT:
                raise DataError(f"{path} has format {header['format']}, not {FORMAT}: upgrade causal-bandit-gym")
            return _restored(header, arrays)
    except CausalGymError:
        raise
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror or error}") from None
    except Exception as error:  # one wrong bit can trip any of the readers, each in its own way
        raise DataError(f"{path} is damaged or is not a saved agent: {error}") from None


def _restored(header: dict[str, Any], arrays: Any) -> BanditAgent:
    kind = {kind.__name__: kind for kind in _STATE}[header["agent"]]
    agent = kind(make_problem(CausalGraph(*header["graph"]), **header["problem"]), **header["settings"])
    if header["factors"] != _factors(agent):
        raise ValueError("its counts do not fit its graph")
    agent.rng.bit_generator.state = header["random_state"]
    for name, place in _STATE[kind].items():
        stored, fresh = arrays[name], operator.attrgetter(place)(agent)
        if stored.shape != np.shape(fresh) or not np.all(np.isfinite(stored) & (stored >= 0)):
            raise ValueError(f"its array {name} is wrong")
        if isinstance(fresh, np.ndarray):
            fresh[...] = stored
        else:
            setattr(agent, place, stored.item())
    if isinstance(agent, SCMAAM):
        width = len(agent.problem.variables)
        for row in arrays["seen"].tolist():
            agent._tally(tuple(row[:width]), row[width:-1], row[-1])
    return agent


def _factors(agent: BanditAgent) -> list[list[list[str]]]:
    """What each run of `counts` counts, so that a later layout can be migrated to."""
    factors = agent.inference.likelihood.first_term if isinstance(agent, CausalAgent) else ()
    return [[list(factor.given), list(factor.free), list(factor.district)] for factor in factors]
