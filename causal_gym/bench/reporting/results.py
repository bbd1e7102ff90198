"""Stored runs as tables, and the files that a benchmark writes."""

import io
import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from causal_gym._common import FilePath, Ints
from causal_gym._output import FIGURE_DPI, PICTURE_TYPES, rendering, replacing, write_csv, write_figure
from causal_gym._terminal import tell
from causal_gym.agents.bandit import DELTA
from causal_gym.bench.kinds import KINDS
from causal_gym.bench.naming import Naming, spelled
from causal_gym.bench.outcome import Outcome
from causal_gym.bench.reporting.cells import last_line
from causal_gym.bench.reporting.labels import relabelled
from causal_gym.bench.reporting.latex import summary_table
from causal_gym.bench.reporting.marking import footnotes, given_graphs, marked_results, marked_table
from causal_gym.bench.reporting.report import notes_on, report_page
from causal_gym.bench.reporting.sweep_plot import sweep_figure
from causal_gym.bench.result_tables import ResultTables
from causal_gym.bench.scoring.base import Facts, Score
from causal_gym.bench.scoring.comparison import RATIO_COLUMNS, differences_from_best, ratios_to_baseline
from causal_gym.bench.scoring.learning import learning_summary
from causal_gym.bench.scoring.ranking import ranked
from causal_gym.bench.store import open_store
from causal_gym.errors import DataError, UsageError, unknown

_IDENTITY, _DIFFERENCES = "env agent run env_seed agent_seed", "difference difference_low difference_high"
_MOST_STORED_DRAWN = 5


class Results(ResultTables):
    """A benchmark's results, as pandas data frames.

    Both `summary` and `runs` have the labels `env` and `agent`, the number of `arms`, and `env.KEY` or `agent.KEY` for
    each setting that was given. Where not all agents took the true graph as told, `given_graph` is `true graph`,
    `other graph` or `no graph`. For variance bandits, `learner` is that of the design that was named (in the summary,
    the commonest). In the CSV files, text that starts like a spreadsheet formula gets a leading apostrophe.

    The other columns of `summary` are:
    - `runs`, `seconds_per_run`: the number of finished runs, and their mean CPU time without compilation.
    - `horizon`, `epsilon`, `delta`: the rules that the runs were held to.
    - `regret_*`, `simple_regret_*`, `cost_*`: the score's `mean` and standard error `se`, and for some scores its
      `median` and `max`.
    - `best_rate`, `certified_rate`, `wrong_rate`: the shares of all runs that named a best arm, were certified, and
      were wrong.
    - `distrust_rate`: the share of runs that ended with the agent not trusting its graph.
    - `edge_errors`, `parents_right`: their means over the runs.
    - `rows_median`: the median number of rows that a variance agent bought.
    - `difference`, `difference_low`, `difference_high`: how far the mean score is behind the best agent's, with a 95%
      interval.
    - `stored`, `behaviour_version`: under a protocol, whether the runs are those that the package ships, and the
      version of the agent that made them. `runs` has both too. Stored runs have no seconds, pulls or own curves.

    Those of `runs` are:
    - `run`, `env_seed`, `agent_seed`, `seconds`: the run's number, seeds and CPU time.
    - `regret`, `optimal_share`: the regret at the horizon, and the share of pulls that went to a best arm.
    - `ends_on_best`: whether the arm played most in the last tenth of the run is a best one.
    - `recommended`, `names_best`: the action named at the end, and whether it is a best one.
    - `simple_regret` or `gap`: the gap of that action. For a variance bandit it is `excess`.
    - `rounds` or `rows`, and `cost`: what the agent bought, and what it paid.
    - `certified`: whether the agent met its stopping rule.
    - `wrong`: whether the answer missed by more than `epsilon`. A variance run that was cut short is wrong too.
    - `trusts_graph`, `distrust_reason`: whether the agent still trusted its graph at the end, and if not, why.
    - `edge_errors`, `parents_right`: for an agent with a `learned_graph()`, the pairs of variables whose directed edge
      is missing, extra or reversed, and whether the reward's parents are exact.
    - The numbers, flags and text of the agent's `run_diagnostics()`, except under names that the benchmark uses.

    Attributes:
        folder: where they are stored.
        settings: the score, the horizon, the seed, the environments, the agents, what any of those was `told`, and the
            versions of those that are `stored`.
        software: each set of package versions that produced runs.
        bounds: by environment, `lower_bound` (or None, with a `note`) and `lai_robbins`.
        summary: a row per environment and agent, as in `summary.csv`.
        runs: a row per finished run, with its seeds.
        curves: a row per environment, agent and round; for variance bandits, the intervals of each first run.
        failures: a row per run that crashed, with its seeds and its traceback.
        pulls: a row per run and arm. Runs that version 0.1.0 stored have none.
    """

    @property
    def family(self) -> str:
        return str(self.settings["envs"][0]["family"])

    @property
    def score(self) -> Score:
        return _score_of(self.settings)

    @property
    def baseline(self) -> str | None:
        """The agent that the aggregate divides by, unless another is named."""
        usual: str | None = self.settings.get("baseline", self.score.baseline)
        return usual

    def run_curves(self, env: str | None = None, agent: str | None = None) -> pd.DataFrame:
        """Each run's own curve, a row per run and round, for one label of each or for all. It reads the folder."""
        pairs = self.summary[["env", "agent"]]
        for column, label in (("env", env), ("agent", agent)):
            if label is not None and label not in set(pairs[column]):
                raise UsageError(unknown(column, label, pairs[column].unique()))
            pairs = pairs if label is None else pairs[pairs[column] == label]
        curves = []
        with open_store(self.folder) as store:
            for pair in pairs.to_dict("records"):
                for outcome in store.outcomes(**pair):
                    if not outcome.error and (curve := self.score.run_curve(outcome, self.settings["horizon"])):
                        curves.append(pd.DataFrame(pair | {"run": outcome.run} | curve))
        return _joined(curves, f"env agent run {self.score.headings['run_curves']}")

    def aggregate(self, baseline: str | None = None) -> pd.DataFrame:
        """A row per agent: the geometric mean over environments of its mean over the baseline's, with a 95% interval.

        The default baseline is the score's (`ts` for regret), or else the first agent. With only one environment or
        one agent it is empty.

        Under a protocol it is a ranking, best first. `rank_low` and `rank_high` are the ranks that the intervals allow.
        An agent with missing runs, or with too many wrong answers, has no `rank`, and `unranked` says why.
        """
        self._check_baseline(baseline)
        agents = list(self.summary["agent"].unique())
        if len(agents) < 2 or self.summary["env"].nunique() < 2:
            return pd.DataFrame(columns=RATIO_COLUMNS)
        baseline = baseline or (self.baseline if self.baseline in agents else agents[0])
        ratios = ratios_to_baseline(self.runs, self.score.measure, str(baseline))
        if "protocol" not in self.settings:
            return ratios
        due = self.settings["runs"] * len(self.settings["envs"])
        return ranked(ratios, self.runs, self.score, due, self.settings.get("delta", DELTA))

    def figures(self) -> Iterator[tuple[str, Figure]]:
        """Each plot, with the stem of its file's name. Of a protocol's stored agents, it shows only a few."""
        drawn = self._with_few_stored() if self.settings.get("stored") else self
        for stem, figure in marked_results(drawn)._figures() if len(self.summary) else ():
            if notes := footnotes(drawn):
                figure.legends[0].set_title("\n".join(notes))
            yield stem, figure

    def write(
        self,
        figure_format: str = "png",
        baseline: str | None = None,
        figures: bool = True,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        """Write the tables, the plots and `report.html` into the folder. Plots there in other formats are renewed.

        Args:
            figures: if false, it draws nothing, and leaves any plots there as they are.
            labels: what to call agents and environments in these files, by their stored labels. The store keeps those.
        """
        check_figure_format(figure_format)
        if labels:
            self._check_baseline(baseline)
            return relabelled(self, labels, baseline or self.baseline).write(figure_format, None, figures)
        aggregate = self.aggregate(baseline)
        tables = {"summary": self.summary, "runs": self.runs, "curves": self.curves, "pulls": self.pulls}
        for name, table in (tables | {"aggregate": aggregate, "failures": self.failures}).items():
            if len(table) or name in tables:
                write_csv(table, self.folder / f"{name}.csv")
            else:
                (self.folder / f"{name}.csv").unlink(missing_ok=True)
        if crashes := len(self.failures):
            cause = last_line(self.failures["error"].iloc[0])
            played = crashes + (~self.runs["agent"].isin(list(self.settings.get("stored", ())))).sum()
            tell(f"note: {crashes:,} of {played:,} runs crashed and are left out. The first: {cause}")
        for note in notes_on(self, self.score, aggregate):
            tell(f"note: {note}")
        captions = self.score.captions | {stem: f"The sweep over {column}" for stem, column in self._sweeps().items()}
        drawn = self.figures() if figures else ()
        plots = {captions[stem]: self._write_figure(stem, figure, figure_format) for stem, figure in drawn}
        if not figures and any((self.folder / f"{stem}{end}").exists() for stem in captions for end in PICTURE_TYPES):
            tell("note: the plots in the folder are from before, and were not renewed")
        marked, aggregate = marked_results(self), marked_table(aggregate, self)
        pages = {
            "summary.tex": summary_table(marked.summary, aggregate, self.score, footnotes(self)),
            "report.html": report_page(marked, self.score, aggregate, plots, draws_graphs=figures),
        }
        for name, text in pages.items():
            with replacing(self.folder / name) as scratch:
                scratch.write_text(text, "utf-8")

    def _check_baseline(self, baseline: str | None) -> None:
        if baseline is not None and baseline not in self.settings["agents"]:
            raise UsageError(unknown("baseline", baseline, list(self.summary["agent"].unique())))

    def _with_few_stored(self) -> "Results":
        """The baseline, and the best of those that were not told part of the truth."""
        stored, told = self.settings["stored"], self.settings["told"]
        in_order = [agent for agent in self.aggregate()["agent"] if agent in stored and agent not in told]
        hidden = stored.keys() - {self.baseline, *in_order[:_MOST_STORED_DRAWN]}
        tables = {name: getattr(self, name) for name in ("summary", "runs", "curves")}
        kept = {name: table[~table["agent"].isin(hidden)] for name, table in tables.items()}
        settings = self.settings | {"told": {agent: truths for agent, truths in told.items() if agent not in hidden}}
        return replace(self, settings=settings, **kept)

    def _figures(self) -> Iterator[tuple[str, Figure]]:
        namings = _namings(self.settings)
        for stem, column in self._sweeps().items():
            side, _, key = column.partition(".")
            yield stem, sweep_figure(self.summary, namings[side], side, key, self.score)
        yield from self.score.figures(self)

    def _sweeps(self) -> dict[str, str]:
        """The swept columns that have results, by the stem of their plot's file."""
        columns = [column for column in self.settings["swept"] if column in self.summary]
        keys = [column.partition(".")[2] for column in columns]
        return {f"sweep_{key if keys.count(key) == 1 else column}": column for key, column in zip(keys, columns)}

    def _write_figure(self, stem: str, figure: Figure, figure_format: str) -> bytes:
        """Returns it as a PNG, for the report."""
        paths = {suffix: self.folder / f"{stem}{suffix}" for suffix in PICTURE_TYPES}
        for suffix, path in paths.items():
            if suffix == f".{figure_format}" or path.exists():
                write_figure(figure, path)
        if paths[".png"].exists():
            return paths[".png"].read_bytes()
        with rendering():
            figure.savefig(picture := io.BytesIO(), format="png", dpi=FIGURE_DPI)
        return picture.getvalue()


def check_figure_format(figure_format: str) -> None:
    if f".{figure_format}" not in PICTURE_TYPES:
        raise UsageError(unknown("figure format", figure_format, [suffix[1:] for suffix in PICTURE_TYPES]))


def load_results(folder: FilePath) -> Results:
    """Read everything that a benchmark has stored, finished or not."""
    summary, runs, curves, pulls = [], [], [], []
    failures: list[dict[str, Any]] = []

    def finished(outcomes: Iterable[Outcome], pulls_by_run: dict[int, Ints]) -> Iterator[Outcome]:
        for outcome in outcomes:
            if outcome.error:
                failures.append(outcome.identity() | {"error": outcome.error})
                continue
            if "pulls" in outcome.arrays:
                pulls_by_run[outcome.run] = outcome.arrays["pulls"]
            yield outcome

    with open_store(Path(folder)) as store:
        ran = {entrant.label for entrant in store.entrants(finished_only=True)}
        stored = {agent.entrant.label: agent for agent in store.stored_agents() if agent.entrant.label not in ran}
        entrants = {
            entrant.label: entrant for entrant in [*store.entrants(), *(each.entrant for each in stored.values())]
        }
        settings: dict[str, Any] = store.settings | {
            "agents": {label: entrant.naming.as_data() for label, entrant in entrants.items()},
            "told": {label: each.told for label, each in entrants.items() if each.told and label in {*ran, *stored}},
            "stored": {label: agent.entrant.version for label, agent in stored.items()},
        }
        software, bounds = store.software(), store.bounds()
        score = _score_of(settings)
        for env, agent in itertools.product(settings["envs"], settings["agents"]):
            pulls_by_run: dict[int, Ints] = {}
            outcomes = finished(store.outcomes(env["label"], agent), pulls_by_run)
            if first := next(outcomes, None):
                tables = score.summarise(itertools.chain([first], outcomes), env, settings["horizon"])
            elif agent in stored:
                tables = stored[agent].on(env["label"])
            else:
                continue
            names = {"env": env["label"], "agent": agent}
            source = {"stored": first is None, "behaviour_version": entrants[agent].version}
            source = source if "protocol" in settings else {}
            effort = {"runs": len(tables.runs), "seconds_per_run": tables.runs["seconds"].mean()}
            summary.append(names | effort | tables.summary | learning_summary(tables.runs) | source)
            runs.append(tables.runs.assign(**source))
            curves.append(pd.DataFrame(names | tables.curves))
            pulls += [_pulls_table(names, env, pulls_by_run)] if pulls_by_run else []
    own, summarised = score.headings, pd.DataFrame(summary)
    settings["given_graphs"] = given_graphs(settings, has_learners="edge_errors" in summarised)
    compared = [summarised.join(differences_from_best(summarised, score.measure))] if summary else []
    return Results(
        Path(folder),
        settings,
        software,
        bounds,
        _with_settings(_joined(compared, f"env agent runs seconds_per_run {own['summary']} {_DIFFERENCES}"), settings),
        _with_settings(_joined(runs, f"{_IDENTITY} seconds {own['runs']}"), settings),
        _joined(curves, f"env agent {own['curves']}"),
        pd.DataFrame(failures, columns=f"{_IDENTITY} error".split()),
        _joined(pulls, "env agent run arm pulls"),
    )


def _score_of(settings: Mapping[str, Any]) -> Score:
    kind, score = settings["envs"][0]["family"], settings.get("score")
    if kind not in KINDS or score not in (None, *(known.name for known in KINDS[kind].scores)):
        raise DataError(f"this release cannot read the score {score} of {kind} bandits: upgrade causal-bandit-gym")
    return KINDS[kind].score(score)


def _namings(settings: Mapping[str, Any]) -> dict[str, dict[str, Naming]]:
    """By side and label."""
    return {
        "env": {env["label"]: Naming(**env["naming"]) for env in settings["envs"]},
        "agent": {label: Naming(**naming) for label, naming in settings["agents"].items()},
    }


def _with_settings(table: pd.DataFrame, settings: Mapping[str, Any]) -> pd.DataFrame:
    """With the number of arms, what any agent was told, and a column for each setting that something was given."""
    columns: dict[str, Any] = {"arms": table["env"].map({env["label"]: env["arms"] for env in settings["envs"]})}
    if settings["told"]:
        columns["told"] = table["agent"].map(lambda label: " ".join(settings["told"].get(label, ())))
    if given := settings["given_graphs"]:
        columns["given_graph"] = [given[agent][env] for env, agent in zip(table["env"], table["agent"])]
    for side, namings in _namings(settings).items():
        for key in sorted(
            {key for label in table[side].unique().tolist() or namings for key in namings[label].settings}
        ):
            given = {label: naming.settings[key] for label, naming in namings.items() if key in naming.settings}
            cells = {
                label: value if isinstance(value, int | float) else spelled(value) for label, value in given.items()
            }
            columns[f"{side}.{key}"] = table[side].map(cells)
    return table.assign(**columns)


def _pulls_table(names: dict[str, str], env: Facts, pulls_by_run: dict[int, Ints]) -> pd.DataFrame:
    columns = {
        "run": np.repeat(list(pulls_by_run), env["arms"]),
        "arm": env["arm_labels"] * len(pulls_by_run),
        "pulls": np.concatenate(list(pulls_by_run.values())),
    }
    return pd.DataFrame(names | columns)


def _joined(tables: list[pd.DataFrame], headings: str) -> pd.DataFrame:
    """With no rows, it still has these headings."""
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=headings.split())
