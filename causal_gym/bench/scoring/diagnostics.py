"""What an agent reports of itself. It is checked inside the run, so that a bad value costs only that run.

A `certified` or `trusts_graph` that is neither true nor false counts as a crash. So does a value that cannot be stored,
such as an integer of more than 64 bits.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from causal_gym.agents.base import Playable, ask
from causal_gym.bench.outcome import encodable
from causal_gym.errors import AgentError

_SINGLE_VALUES = (bool, int, float, str, np.number, np.bool_)
# Each value is stored as a file of an .npz, by a function that has two keywords of its own.
_FILE_NAME, _KEYWORDS = re.compile(r"[^\0]{0,1000}(?<!\.npy)"), ("file", "allow_pickle")


def diagnostics_of(agent: Playable) -> Mapping[Any, Any]:
    if not isinstance(reported := ask(agent, "run_diagnostics"), Mapping):
        raise AgentError(f"run_diagnostics() must return a mapping from names to values, not {reported!r:.80}")
    return reported


def with_diagnostics(measured: dict[str, Any], agent: Playable) -> dict[str, Any]:
    """The measurements, then the single values that the agent reports under other names."""
    reported = {}
    for name, value in diagnostics_of(agent).items():
        if name in (*measured, *_KEYWORDS) or not isinstance(value, _SINGLE_VALUES):
            continue
        if not isinstance(name, str) or not _FILE_NAME.fullmatch(name):
            raise AgentError(f"run_diagnostics() must name each value by a short text, not by {name!r:.80}")
        if name == "trusts_graph":
            value = checked_flag(name, value)
        stored = np.asarray(encodable(value) if isinstance(value, str) else value)
        if stored.dtype.hasobject:
            raise AgentError(f"the diagnostic {name} does not fit in 64 bits: report it as a float or as text")
        reported[encodable(name)] = stored
    return measured | reported


def checked_flag(name: str, value: Any) -> bool:
    """Python would take a method, NaN or the word "no" for true."""
    if value not in (False, True):
        raise AgentError(f"`{name}` must be true or false, not {'a method' if callable(value) else repr(value):.80}")
    return bool(value)
