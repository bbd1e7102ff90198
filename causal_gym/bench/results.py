"""Stored runs as tables, and the files that a benchmark writes."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causal_gym._common import FilePath
from causal_gym._output import write_csv, write_figure
from causal_gym.bench.episode import Outcome, checkpoints
from causal_gym.bench.plots import regret_figure
from causal_gym.bench.store import open_store


@dataclass(frozen=True, eq=False)
class Results:
    """A benchmark's results, as pandas data frames.

    Attributes:
        folder: where they are stored.
        settings: the horizon, the seed and the environments.
        software: each set of package versions that produced runs.
        bounds: by environment, `lower_bound` (or None, with a `note`) and `lai_robbins`.
        summary: a row per environment and agent, as in `summary.csv`.
        runs: a row per finished run, with its seeds.
        curves: a row per environment, agent and round.
        failures: a row per run that crashed, with its seeds and its traceback.
    """

    folder: Path
    settings: dict[str, Any]
    software: list[dict[str, str]]
    bounds: dict[str, dict[str, Any]]
    summary: pd.DataFrame
    runs: pd.DataFrame
    curves: pd.DataFrame
    failures: pd.DataFrame

    def write(self) -> None:
        """Write the tables and plots into the folder."""
        if self.failures.empty:
            (self.folder / "failures.csv").unlink(missing_ok=True)
        else:
            write_csv(self.failures, self.folder / "failures.csv")
        if self.summary.empty:
            return
        for name, table in (("summary", self.summary), ("runs", self.runs), ("curves", self.curves)):
            write_csv(table, self.folder / f"{name}.csv")
        write_figure(regret_figure(self.curves), self.folder / "regret.png")
        write_figure(regret_figure(self.curves, self.bounds), self.folder / "regret_log_time.png")


def load_results(folder: FilePath) -> Results:
    """Read everything that a benchmark has stored, finished or not."""
    summary, runs, curves = [], [], []
    failures: list[dict[str, Any]] = []

    def finished(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        for outcome in outcomes:
            if outcome.error:
                failures.append(_identity(outcome) | {"error": outcome.error})
            else:
                yield outcome

    with open_store(Path(folder)) as store:
        settings, software, bounds = store.settings, store.software(), store.bounds()
        for env in settings["envs"]:
            for agent in store.agents():
                outcomes = finished(store.outcomes(env["label"], agent))
                if first := next(outcomes, None):
                    row, its_runs, curve = _causal_tables(itertools.chain([first], outcomes), settings["horizon"])
                    names = {"env": env["label"], "agent": agent}
                    summary.append(names | row)
                    runs.append(its_runs)
                    curves.append(pd.DataFrame(names | curve))
    return Results(
        Path(folder),
        settings,
        software,
        bounds,
        pd.DataFrame(summary),
        _joined(runs),
        _joined(curves),
        pd.DataFrame(failures),
    )


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _identity(outcome: Outcome) -> dict[str, Any]:
    return {name: getattr(outcome, name) for name in ("env", "agent", "run", "env_seed", "agent_seed")}


def _causal_tables(outcomes: Iterable[Outcome], horizon: int) -> tuple[dict[str, Any], pd.DataFrame, dict[str, Any]]:
    """The summary row, the runs and the curves. Curves stream through Welford's sums, to bound memory."""
    rounds = checkpoints(horizon)
    mean, squares, optimal = np.zeros((3, len(rounds)))
    rows = []
    for count, outcome in enumerate(outcomes, 1):
        regret = outcome.arrays["regret"]
        surprise = regret - mean
        mean += surprise / count
        squares += surprise * (regret - mean)
        optimal += outcome.arrays["optimal_pulls"]
        scalars = {name: value.item() for name, value in outcome.arrays.items() if value.ndim == 0}
        rows.append(_identity(outcome) | {"seconds": outcome.seconds, "regret": regret[-1]} | scalars)
    runs = pd.DataFrame(rows)
    error = np.sqrt(squares / (len(runs) - 1) / len(runs)) if len(runs) > 1 else np.full(len(rounds), np.nan)
    summary = {
        "runs": len(runs),
        "seconds_per_run": runs["seconds"].mean(),
        "horizon": horizon,
        "regret_mean": mean[-1],
        "regret_se": error[-1],
        "regret_median": runs["regret"].median(),
        "regret_max": runs["regret"].max(),
    }
    share = optimal / len(runs) / rounds
    return summary, runs, {"round": rounds, "regret_mean": mean, "regret_se": error, "optimal_share": share}
