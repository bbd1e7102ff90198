"""Agents on disk: a NumPy archive of plain arrays and one JSON header, with no pickle. See docs/formats.md.

The `header` holds the format, the class, the settings, the problem and the state that is no array, such as the random
state. The other arrays are the tallies and the solvers' warm starts. An agent that is restored by replay has its
`history` instead, and a user's class has its further `attributes`. In the JSON, `{"$": type, "of": content}` is a value
that JSON lacks, such as a tuple or an array.
"""

import json
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from causal_gym import models
from causal_gym._common import FilePath
from causal_gym._digest import digest
from causal_gym._output import replacing
from causal_gym._state import has_state
from causal_gym.agents.base import Agent
from causal_gym.agents.catalogue import AGENTS, name_of, path_of
from causal_gym.agents.old_files import from_format_1
from causal_gym.agents.plain_data import NotPlainError, decode, encode
from causal_gym.errors import CausalGymError, DataError, LimitError, UsageError
from causal_gym.graphs import CausalGraph

FORMAT = 2
MAX_BYTES = 500_000_000
_MAX_DEFLATION = 1032  # the most that the archive's compression can reach
_RESERVED = {"format", "agent", "seed", "settings", "graph", "problem", "problem_class", "attributes", "header", "file"}


def save_agent(agent: Agent, path: FilePath) -> None:
    """Store any `Agent` with its problem, so that `load_agent` continues where it is.

    The attributes of your own subclass are stored too. One that is not plain data raises `UsageError`, unless the
    class writes `saved_state` and `restore_state`.
    """
    if not isinstance(agent, Agent):
        raise UsageError(f"only an Agent can be saved: let {type(agent).__name__} inherit from Agent or BanditAgent")
    if not hasattr(agent, "_entropy"):
        raise UsageError("this agent was pickled by version 0.1.0, or never called Agent.__init__: pickle it instead")
    graph, state = agent.problem.graph, agent.saved_state()
    if taken := _RESERVED.intersection(state):
        raise UsageError(f"the saved format has its own use for the name {taken.pop()!r} of saved_state()")
    arrays = {name: value for name, value in state.items() if _is_array(value)}
    listed_as = name_of(type(agent))
    header = {
        "format": FORMAT,
        "agent": AGENTS[listed_as].class_name if listed_as else path_of(type(agent)),
        "seed": agent._entropy,
        "graph": graph and [graph.variables, graph.directed, graph.bidirected],
        "problem_class": type(agent.problem).__name__,
        "problem": agent.problem.as_data(),
        "settings": _encoded(agent, "setting", agent.saved_settings(), arrays),
        "attributes": {} if listed_as else _encoded(agent, "attribute", _own_attributes(agent, state), arrays),
    }
    header |= _encoded(agent, "state", {name: value for name, value in state.items() if name not in arrays}, arrays)
    if sum(np.asarray(array).nbytes for array in arrays.values()) > MAX_BYTES:
        raise LimitError(f"the agent holds more than the limit of {MAX_BYTES // 10**6} MB")
    with replacing(path) as scratch, open(scratch, "wb") as file:
        np.savez_compressed(file, header=json.dumps(header, default=lambda number: number.item()), **arrays)


def load_agent(path: FilePath, agent_class: type[Agent] | None = None) -> Any:
    """Restore what `save_agent` stored. Nothing in the file is run or imported.

    Your own class must be imported already. Give it as `agent_class` if it has moved or been renamed.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            if any(member.file_size > _MAX_DEFLATION * member.compress_size for member in archive.infolist()):
                raise ValueError("it claims more content than it can hold")
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise LimitError(f"{path} holds more than the limit of {MAX_BYTES // 10**6} MB")
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(arrays["header"].item())
        if header["format"] not in (1, FORMAT):
            raise DataError(f"{path} has format {header['format']}, not {FORMAT}: upgrade causal-bandit-gym")
        return _restored(agent_class or _class_named(header["agent"]), header, arrays)
    except CausalGymError:
        raise
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror or error}") from None
    except Exception as error:  # one wrong bit can trip any of the readers, each in its own way
        raise DataError(f"{path} is damaged or is not a saved agent: {error}") from None


def _restored(agent_class: type[Agent], header: dict[str, Any], arrays: Mapping[str, Any]) -> Agent:
    problem_class = getattr(models, header.get("problem_class", "Problem"))
    problem = problem_class.from_data(header["graph"] and CausalGraph(*header["graph"]), header["problem"])
    agent = agent_class(problem, seed=header.get("seed"), **decode(header["settings"], arrays))
    state = {**decode({name: header[name] for name in header.keys() - _RESERVED}, arrays), **arrays}
    agent.restore_state(from_format_1(agent, state) if header["format"] == 1 else state)
    for name, value in decode(header.get("attributes", {}), arrays).items():
        if has_state(vars(agent).get(name)):
            vars(agent)[name].restore_state(value)
        else:
            vars(agent)[name] = value
    return agent


def _own_attributes(agent: Agent, state: Mapping[str, Any]) -> dict[str, Any]:
    """What `saved_state` leaves out: the attributes in which a restored twin would differ."""
    twin = type(agent)(agent.problem, seed=agent._entropy, **agent.saved_settings())
    twin.restore_state(state)
    writes_its_state = not type(agent).saved_state.__module__.startswith("causal_gym.")
    differing = {}
    for name, value in vars(agent).items():
        if name in ("problem", "rng", "_contexts", *agent._rebuilt):
            continue
        twins = vars(twin).get(name, NotImplemented)
        if has_state(value) and has_state(twins):
            value, twins = value.saved_state(), twins.saved_state()
        if _is_plain(value):
            if _plain_digest(value) != _plain_digest(twins):
                differing[name] = value
        elif not writes_its_state and digest(value) != digest(twins):
            differing[name] = value
    return differing


def _encoded(agent: Agent, role: str, values: Mapping[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
    encoded = {}
    for name, value in values.items():
        try:
            encoded[name] = encode(value, arrays)
        except NotPlainError:
            cure = "Pickle the agent" if role == "setting" else "Write saved_state and restore_state for it"
            raise UsageError(
                f"{type(agent).__name__} cannot be saved: its {role} {name} is not plain data. {cure}"
            ) from None
    return encoded


def _is_plain(value: Any) -> bool:
    try:
        encode(value, {})
    except NotPlainError:
        return False
    return True


def _plain_digest(value: Any) -> str:
    arrays: dict[str, Any] = {}
    return digest([encode(value, arrays), arrays]) if _is_plain(value) else ""


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not value.dtype.hasobject


def _class_named(name: str) -> Any:
    for listing in AGENTS.values():
        if listing.class_name == name:
            return listing.load()
    matches = {each for each in _subclasses(Agent) if path_of(each) == name}
    if len(matches) != 1:
        raise UsageError(f"the file holds a {name[:200]}: give that class, as in load_agent(path, agent_class=...)")
    return matches.pop()


def _subclasses(base: type[object]) -> Iterator[type]:
    for subclass in base.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
