"""A benchmark's folder: one SQLite file, to which each finished run is committed. See docs/formats.md."""

import io
import json
import platform
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from causal_gym import __version__
from causal_gym.bench.outcome import Outcome
from causal_gym.errors import DataError, UsageError

FORMAT = 1
FILE_NAME = "runs.sqlite"

_PACKAGES = ("casadi", "gymnasium", "numba", "numpy", "scikit-learn", "scipy", "stable-baselines3", "torch")
_SCHEMA = (
    "CREATE TABLE benchmark (settings TEXT NOT NULL)",
    "CREATE TABLE agents (label TEXT PRIMARY KEY)",
    "CREATE TABLE bounds (env TEXT PRIMARY KEY, constants TEXT)",
    "CREATE TABLE software (versions TEXT PRIMARY KEY)",
    """CREATE TABLE runs (env TEXT, agent TEXT, run INTEGER, env_seed INTEGER, agent_seed INTEGER, seconds REAL,
       software INTEGER, error TEXT, arrays BLOB, PRIMARY KEY (env, agent, run))""",
    f"PRAGMA user_version = {FORMAT}",
)


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._software = 0

    @property
    def settings(self) -> dict[str, Any]:
        return dict(json.loads(self._connection.execute("SELECT settings FROM benchmark").fetchone()[0]))

    def agents(self) -> list[str]:
        return [label for (label,) in self._connection.execute("SELECT label FROM agents ORDER BY rowid")]

    def software(self) -> list[dict[str, str]]:
        """Each distinct set of package versions that produced stored runs."""
        query = "SELECT versions FROM software WHERE rowid IN (SELECT software FROM runs) ORDER BY rowid"
        return [json.loads(versions) for (versions,) in self._connection.execute(query)]

    def releases(self, agent: str) -> set[str]:
        """The versions of this package that made an agent's finished runs."""
        query = """SELECT versions FROM software
                   WHERE rowid IN (SELECT software FROM runs WHERE agent = ? AND error = '')"""
        return {json.loads(versions)["causal-bandit-gym"] for (versions,) in self._connection.execute(query, (agent,))}

    def bounds(self) -> dict[str, dict[str, Any]]:
        return {env: json.loads(constants) for env, constants in self._connection.execute("SELECT * FROM bounds")}

    def add_bounds(self, env: str, constants: dict[str, Any]) -> None:
        self._connection.execute("INSERT OR IGNORE INTO bounds VALUES (?, ?)", (env, json.dumps(constants)))

    def finished(self, env: str, agent: str) -> set[int]:
        query = "SELECT run FROM runs WHERE env = ? AND agent = ? AND error = ''"
        return {run for (run,) in self._connection.execute(query, (env, agent))}

    def outcomes(self, env: str, agent: str) -> Iterator[Outcome]:
        query = """SELECT run, env_seed, agent_seed, seconds, arrays, error FROM runs
                   WHERE env = ? AND agent = ? ORDER BY run"""
        for run, env_seed, agent_seed, seconds, blob, error in self._connection.execute(query, (env, agent)):
            yield Outcome(env, agent, run, env_seed, agent_seed, seconds, dict(np.load(io.BytesIO(blob))), error)

    def begin(self, agents: list[str]) -> None:
        """Note the agents and the software of the runs that follow."""
        versions = json.dumps(_versions())
        self._connection.executemany("INSERT OR IGNORE INTO agents VALUES (?)", [(label,) for label in agents])
        self._connection.execute("INSERT OR IGNORE INTO software VALUES (?)", (versions,))
        query = "SELECT rowid FROM software WHERE versions = ?"
        self._software = self._connection.execute(query, (versions,)).fetchone()[0]

    def add(self, outcome: Outcome) -> None:
        """Commit one run. It can take the place of a failure, but never of a finished run."""
        blob = io.BytesIO()
        np.savez_compressed(blob, **outcome.arrays)
        identity = (outcome.env, outcome.agent, outcome.run, outcome.env_seed, outcome.agent_seed)
        self._connection.execute(
            """INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (env, agent, run) DO UPDATE
               SET seconds = excluded.seconds, software = excluded.software, error = excluded.error,
               arrays = excluded.arrays WHERE runs.error != ''""",
            (*identity, outcome.seconds, self._software, outcome.error, blob.getvalue()),
        )


@contextmanager
def open_store(folder: Path, settings: dict[str, Any] | None = None) -> Iterator[Store]:
    """Open a stored benchmark. With `settings`, create it if the folder is free, and refuse any other."""
    path = folder / FILE_NAME
    if settings is not None:
        _claim(folder)
    elif not path.is_file():
        raise UsageError(f"{folder} holds no benchmark: {FILE_NAME} is missing")
    try:
        with closing(sqlite3.connect(path, isolation_level=None, timeout=30)) as connection:
            if settings is not None:
                _create_once(connection, settings)
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version != FORMAT:
                advice = "upgrade causal-bandit-gym to open it" if version > FORMAT else "it is not a benchmark"
                raise DataError(f"{path} has format {version}, and this release reads format {FORMAT}: {advice}")
            store = Store(connection)
            if settings is not None and (difference := _difference(store.settings, settings)):
                raise UsageError(f"{folder} holds a benchmark with {difference}. Choose another folder with --out")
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


def _create_once(connection: sqlite3.Connection, settings: dict[str, Any]) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if connection.execute("SELECT name FROM sqlite_master").fetchone() is None:
            for statement in _SCHEMA:
                connection.execute(statement)
            connection.execute("INSERT INTO benchmark VALUES (?)", (json.dumps(settings),))


def _difference(stored: dict[str, Any], wanted: dict[str, Any]) -> str:
    for key in ("horizon", "seed"):
        if stored[key] != wanted[key]:
            return f"{key} {stored[key]}, not {wanted[key]}"
    old, new = ({env["label"]: env["fingerprint"] for env in side["envs"]} for side in (stored, wanted))
    if old.keys() != new.keys():
        return f"other environments ({', '.join(old)})"
    return next((f"another model behind {label}" for label in old if old[label] != new[label]), "")


def _versions() -> dict[str, str]:
    versions = {"causal-bandit-gym": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
