"""Stored runs as tables, and the files that a benchmark writes."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from causal_gym._common import FilePath
from causal_gym._output import replacing, write_csv, write_figure
from causal_gym.bench.kinds import KINDS
from causal_gym.bench.outcome import Outcome
from causal_gym.bench.report import report_page
from causal_gym.bench.scoring.base import Score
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
        curves: a row per environment, agent and round; for variance bandits, the intervals of each first run.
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

    @property
    def family(self) -> str:
        return str(self.settings["envs"][0]["family"])

    @property
    def score(self) -> Score:
        return _score_of(self.settings)

    def figures(self) -> Iterator[tuple[str, Figure]]:
        """Each plot, with the stem of its file's name."""
        return self.score.figures(self)

    def write(self) -> None:
        """Write the tables, the plots and `report.html` into the folder."""
        if self.failures.empty:
            (self.folder / "failures.csv").unlink(missing_ok=True)
        else:
            write_csv(self.failures, self.folder / "failures.csv")
        if self.summary.empty:
            return
        for name, table in (("summary", self.summary), ("runs", self.runs), ("curves", self.curves)):
            write_csv(table, self.folder / f"{name}.csv")
        plots = {}
        for name, figure in self.figures():
            write_figure(figure, self.folder / f"{name}.png")
            plots[self.score.captions[name]] = (self.folder / f"{name}.png").read_bytes()
        with replacing(self.folder / "report.html") as scratch:
            scratch.write_text(report_page(self, plots), "utf-8")


def load_results(folder: FilePath) -> Results:
    """Read everything that a benchmark has stored, finished or not."""
    summary, runs, curves = [], [], []
    failures: list[dict[str, Any]] = []

    def finished(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        for outcome in outcomes:
            if outcome.error:
                failures.append(outcome.identity() | {"error": outcome.error})
            else:
                yield outcome

    with open_store(Path(folder)) as store:
        settings, software, bounds = store.settings, store.software(), store.bounds()
        for env in settings["envs"]:
            for agent in store.agents():
                outcomes = finished(store.outcomes(env["label"], agent))
                if first := next(outcomes, None):
                    stream = itertools.chain([first], outcomes)
                    row, its_runs, curve = _score_of(settings).summarise(stream, env, settings["horizon"])
                    row = {"runs": len(its_runs), "seconds_per_run": its_runs["seconds"].mean()} | row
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


def _score_of(settings: dict[str, Any]) -> Score:
    return KINDS[settings["envs"][0]["family"]].score(settings.get("score"))


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
