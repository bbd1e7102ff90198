"""The scores that the package ships for a protocol's built-in agents.

A protocol's file is gzipped JSON: a list with, for each agent, its `entrant`, and by environment the `fingerprints` and
the three `tables` of its score. Times are left out, and curves are thinned. A folder keeps a copy of each entry.
"""

import gzip
import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causal_gym.bench.request.entrants import Entrant
from causal_gym.bench.scoring.base import Tables
from causal_gym.envs_registry.protocols import SCORES

_DIGITS = 6


class StoredAgent(NamedTuple):
    entrant: Entrant
    fingerprints: Mapping[str, str]
    tables: Mapping[str, Any]

    @classmethod
    def of(cls, entrant: Entrant, fingerprints: Mapping[str, str], by_env: Mapping[str, Tables]) -> "StoredAgent":
        tables = {
            env: [_plain(summary), _plain(runs.drop(columns=["env", "agent", "seconds"])), _plain(curves)]
            for env, (summary, runs, curves) in by_env.items()
        }
        return cls(entrant, fingerprints, tables)

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "StoredAgent":
        return cls(Entrant.from_data(data["entrant"]), data["fingerprints"], data["tables"])

    def as_data(self) -> dict[str, Any]:
        return self._asdict() | {"entrant": self.entrant.as_data()}

    def on(self, env: str) -> Tables:
        summary, runs, curves = self.tables[env]
        table = pd.DataFrame({"env": env, "agent": self.entrant.label} | runs)
        table.insert(table.columns.get_loc("agent_seed") + 1, "seconds", np.nan)
        return Tables(summary, table, curves)


def read_scores(protocol: str) -> list[StoredAgent]:
    return list(map(StoredAgent.from_data, json.loads(gzip.decompress((SCORES / f"{protocol}.json.gz").read_bytes()))))


def write_scores(protocol: str, agents: Iterable[StoredAgent]) -> None:
    text = json.dumps([agent.as_data() for agent in agents], separators=(",", ":"))
    (SCORES / f"{protocol}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def _plain(columns: Any) -> dict[str, Any]:
    return {name: _rounded(np.asarray(values).tolist()) for name, values in columns.items()}


def _rounded(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_rounded, value))
    return float(f"{value:.{_DIGITS}g}") if isinstance(value, float) else value
