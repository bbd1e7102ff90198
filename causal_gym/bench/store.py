"""A benchmark's folder: one SQLite file, to which each finished run is committed. See docs/formats.md.

Its tables are:
- `benchmark`: in JSON, the horizon, the seed, the score with any `epsilon` and `delta` that it fixes, the swept
  settings, and each environment's label, settings, graph, arms and fingerprint.
- `runs`: `env`, `agent`, `run`, both seeds, `seconds`, `software`, `error` (empty if it finished), and `arrays`, a
  NumPy `.npz` without pickle.
- `software`: package versions in JSON. `runs.software` is a row id here.
- `agents`: in order, each `label` with JSON `details`: its name, settings, digest of code, behaviour version,
  tolerance, and what it was `told`.
- `bounds`: each environment's regret constants.
- `stored`, only for a protocol: by `label`, the `scores` that the package shipped, as `stored.py` describes them. The
  settings then hold the `protocol`'s name, and its `runs` and `baseline`.

Under `regret`, a run's arrays are cumulative `regret` and `optimal_pulls`. They cover every round up to a horizon of
1,000, and beyond that 500 evenly and 500 geometrically spaced rounds. Under `simple-regret` they are the `gaps` at each
twentieth of the budget. A variance bandit has `spending`, its cost after each round, and for the first run a trace of
its intervals. All have `pulls` by arm, and the single values of `runs.csv`.
"""

import io
import json
import platform
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from causal_gym import __version__
from causal_gym.bench import old_stores
from causal_gym.bench.outcome import Outcome
from causal_gym.bench.request.contract import CODE_KEY
from causal_gym.bench.request.entrants import Entrant
from causal_gym.bench.stored import StoredAgent
from causal_gym.errors import DataError, UsageError

FORMAT = 2
FILE_NAME = "runs.sqlite"

_PACKAGES = ("casadi", "gymnasium", "numba", "numpy", "scikit-learn", "scipy", "stable-baselines3", "torch")
_SCHEMA = (
    "CREATE TABLE benchmark (settings TEXT NOT NULL)",
    "CREATE TABLE agents (label TEXT PRIMARY KEY, details TEXT)",
    "CREATE TABLE bounds (env TEXT PRIMARY KEY, constants TEXT)",
    "CREATE TABLE software (versions TEXT PRIMARY KEY)",
    """CREATE TABLE runs (env TEXT, agent TEXT, run INTEGER, env_seed INTEGER, agent_seed INTEGER, seconds REAL,
       software INTEGER, error TEXT, arrays BLOB, PRIMARY KEY (env, agent, run))""",
    f"PRAGMA user_version = {FORMAT}",
)


class Store:
    """It reads either format as it is. `changing` brings format 1 up to date."""

    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self._connection, self._folder = connection, folder
        self._software = 0
        self._begun: dict[str, str] = {}

    @property
    def format(self) -> int:
        return int(self._connection.execute("PRAGMA user_version").fetchone()[0])

    @property
    def is_new(self) -> bool:
        return self._connection.execute("SELECT name FROM sqlite_master").fetchone() is None

    @property
    def settings(self) -> dict[str, Any]:
        return old_stores.read_settings(self._connection.execute("SELECT settings FROM benchmark").fetchone()[0])

    def entrants(self, *, finished_only: bool = False) -> list[Entrant]:
        condition = "WHERE label IN (SELECT agent FROM runs WHERE error = '')" if finished_only else ""
        rows = self._connection.execute(f"SELECT * FROM agents {condition} ORDER BY rowid")
        return [old_stores.read_entrant(*row) for row in rows]

    def software(self) -> list[dict[str, str]]:
        """Each distinct set of package versions that produced stored runs."""
        query = "SELECT versions FROM software WHERE rowid IN (SELECT software FROM runs) ORDER BY rowid"
        return [json.loads(versions) for (versions,) in self._connection.execute(query)]

    def bounds(self) -> dict[str, dict[str, Any]]:
        return {env: json.loads(constants) for env, constants in self._connection.execute("SELECT * FROM bounds")}

    def add_bounds(self, env: str, constants: dict[str, Any]) -> None:
        self._connection.execute("INSERT OR IGNORE INTO bounds VALUES (?, ?)", (env, json.dumps(constants)))

    def stored_agents(self) -> list[StoredAgent]:
        if "protocol" not in self.settings:
            return []
        rows = self._connection.execute("SELECT scores FROM stored ORDER BY rowid")
        return [StoredAgent.from_data(json.loads(scores)) for (scores,) in rows]

    def add_stored_agents(self, agents: Sequence[StoredAgent]) -> None:
        """Those that it has already stay as they are, so that a later release changes no figure in the folder."""
        self._connection.execute("CREATE TABLE IF NOT EXISTS stored (label TEXT PRIMARY KEY, scores TEXT)")
        rows = [(agent.entrant.label, json.dumps(agent.as_data())) for agent in agents]
        self._connection.executemany("INSERT OR IGNORE INTO stored VALUES (?, ?)", rows)

    def finished(self, env: str, agent: str) -> set[int]:
        query = "SELECT run FROM runs WHERE env = ? AND agent = ? AND error = ''"
        return {run for (run,) in self._connection.execute(query, (env, agent))}

    def outcomes(self, env: str, agent: str) -> Iterator[Outcome]:
        query = """SELECT run, env_seed, agent_seed, seconds, arrays, error FROM runs
                   WHERE env = ? AND agent = ? ORDER BY run"""
        for run, env_seed, agent_seed, seconds, blob, error in self._connection.execute(query, (env, agent)):
            yield Outcome(env, agent, run, env_seed, agent_seed, seconds, old_stores.read_arrays(blob), error)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """One transaction, in which the store is first created or migrated. A refusal or a kill undoes all of it."""
        with self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            if self.is_new:
                for statement in _SCHEMA:
                    self._connection.execute(statement)
            elif self.format == 1:
                old_stores.migrate_format_1(self._connection)
            yield

    def extend(self, settings: Mapping[str, Any], envs: Sequence[dict[str, Any]], swept: Sequence[str]) -> None:
        """Add environments and swept columns, if the rest agrees with what is stored."""
        is_empty = self._connection.execute("SELECT 1 FROM benchmark").fetchone() is None
        stored = {**settings, "envs": [], "swept": []} if is_empty else self.settings
        if difference := _difference(stored, settings, envs):
            raise UsageError(f"{self._folder} holds a benchmark with {difference}. Choose another folder with --out")
        by_label = {env["label"]: env for env in [*stored["envs"], *envs]}
        merged = {**settings, "envs": list(by_label.values()), "swept": list(dict.fromkeys([*stored["swept"], *swept]))}
        self._connection.execute("DELETE FROM benchmark")
        self._connection.execute("INSERT INTO benchmark VALUES (?)", (json.dumps(merged),))

    def begin(self, entrants: Sequence[Entrant]) -> None:
        """Note the agents and the software of the runs that follow."""
        # The crashes of code that has since changed can never be run again.
        names, labels = {each.naming.first_label() for each in entrants}, {each.label for each in entrants}
        outdated = [
            (old.label,) for old in self.entrants() if old.naming.first_label() in names and old.label not in labels
        ]
        self._connection.executemany("DELETE FROM runs WHERE agent = ? AND error != ''", outdated)
        self._connection.executemany(
            "INSERT INTO agents VALUES (?, ?) ON CONFLICT (label) DO UPDATE SET details = excluded.details",
            [(entrant.label, json.dumps(entrant.as_data())) for entrant in entrants],
        )
        self._begun = dict(self._connection.execute("SELECT label, details FROM agents"))
        versions = json.dumps(_versions())
        self._connection.execute("INSERT OR IGNORE INTO software VALUES (?)", (versions,))
        query = "SELECT rowid FROM software WHERE versions = ?"
        self._software = self._connection.execute(query, (versions,)).fetchone()[0]

    def add(self, outcome: Outcome) -> None:
        """Commit one run. It can take the place of a failure, but never of a finished run."""
        # A label that has no finished run yet is free for another command to give to other code.
        (details,) = self._connection.execute("SELECT details FROM agents WHERE label = ?", (outcome.agent,)).fetchone()
        if details != self._begun[outcome.agent]:
            raise UsageError(f"another command is running a changed {outcome.agent} in {self._folder}: repeat this one")
        blob = io.BytesIO()
        np.savez_compressed(blob, **outcome.arrays)
        identity = (outcome.env, outcome.agent, outcome.run, outcome.env_seed, outcome.agent_seed)
        # SQLite before 3.35 needs the conflict's columns to be named.
        self._connection.execute(
            """INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (env, agent, run) DO UPDATE
               SET seconds = excluded.seconds, software = excluded.software, error = excluded.error,
               arrays = excluded.arrays WHERE runs.error != ''""",
            (*identity, outcome.seconds, self._software, outcome.error, blob.getvalue()),
        )


def peek(folder: Path) -> tuple[dict[str, Any], list[Entrant]]:
    """The settings and the agents with finished runs, if the folder holds a benchmark."""
    if not (folder / FILE_NAME).is_file():
        return {}, []
    with open_store(folder, create=True) as store:
        return ({}, []) if store.is_new else (store.settings, store.entrants(finished_only=True))


@contextmanager
def open_store(folder: Path, *, create: bool = False) -> Iterator[Store]:
    """With `create`, a folder that is new or empty will do too."""
    path = folder / FILE_NAME
    if create:
        _claim(folder)
    elif not path.is_file():
        raise UsageError(f"{folder} holds no benchmark: {FILE_NAME} is missing")
    try:
        with closing(sqlite3.connect(path, isolation_level=None, timeout=30)) as connection:
            store = Store(connection, folder)
            if not (create and store.is_new) and not 1 <= store.format <= FORMAT:
                advice = "upgrade causal-bandit-gym to open it" if store.format > FORMAT else "it is not a benchmark"
                raise DataError(f"{path} has format {store.format}, and this release reads up to {FORMAT}: {advice}")
            yield store
    except sqlite3.OperationalError as error:
        raise DataError(f"cannot use {path}: {error}. {_advice(error)}") from None
    except sqlite3.DatabaseError as error:
        raise DataError(f"{path} is damaged or is not a benchmark: {error}") from None


def _advice(error: sqlite3.OperationalError) -> str:
    if error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")):
        return "Finished runs are kept: make room or allow writing there, and repeat the command to resume"
    if error.sqlite_errorname.startswith("SQLITE_BUSY"):
        return "Finished runs are kept: close the other program that has it open, and repeat the command to resume"
    return f"It may be damaged, or need a newer SQLite: this is {sqlite3.sqlite_version}, and 3.24 is the least"


def _claim(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # In this order, because another command may create the store between the two looks.
        occupied = any(folder.iterdir()) and not (folder / FILE_NAME).exists()
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}. Choose another folder with --out") from None
    if occupied:
        raise UsageError(f"{folder} holds other files. Choose a new or empty folder with --out")


def _difference(stored: Mapping[str, Any], wanted: Mapping[str, Any], envs: Sequence[Mapping[str, Any]]) -> str:
    if stored.get("protocol") != wanted.get("protocol"):
        return f"the protocol {stored['protocol']}" if "protocol" in stored else "no protocol"
    if stored["envs"] and stored["envs"][0]["family"] != envs[0]["family"]:
        return f"{stored['envs'][0]['family']} bandits"
    for key, value in wanted.items():
        if stored.get(key, value) != value:
            return f"{key} {stored[key]}, not {value}"
    known = {env["label"]: env for env in stored["envs"]}
    for env in envs:
        old = known.get(env["label"], env)
        keys = ("fingerprint", "behaviour") if old_stores.records_behaviour(old) else ("fingerprint",)
        if any(old.get(key) != env.get(key) for key in keys) or old.get(CODE_KEY) not in (None, env.get(CODE_KEY)):
            return f"another model behind {env['label']}"
    return ""


def _versions() -> dict[str, str]:
    versions = {"causal-bandit-gym": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
