"""A benchmark's results as one HTML page that needs nothing else. The template escapes every piece of text."""

import base64
import io
from collections.abc import Mapping
from importlib import resources
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from causal_gym._output import rendering
from causal_gym.bench.reporting.cells import BEHIND_THE_BEST, aggregate_cells, cell, difference_cell, last_line
from causal_gym.bench.reporting.marking import footnotes
from causal_gym.bench.result_tables import NO_GRAPH, ResultTables
from causal_gym.bench.scoring import learning
from causal_gym.bench.scoring.base import Column, Facts, Score
from causal_gym.bench.scoring.comparison import bootstrap_interval
from causal_gym.bench.scoring.plots import MAX_UNPOOLED
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.drawing import graph_figure

_MAX_DRAWN_VARIABLES = 100
_MAX_CRASHES = 50


def report_page(
    results: ResultTables, score: Score, aggregate: pd.DataFrame, plots: Mapping[str, bytes], draws_graphs: bool
) -> str:
    """`plots` holds each figure as a PNG, by its caption."""
    settings = results.settings
    horizon = f"{score.horizon_words.format(settings['horizon'])} a run, " if settings["horizon"] else ""
    fixed = "".join(f"{name} {settings[name]:g}, " for name in score.fixed_rules)
    protocol = f"The protocol {settings['protocol']}: " if "protocol" in settings else ""
    template = resources.files("causal_gym.bench.reporting").joinpath("report.html").read_text(encoding="utf-8")
    page: str = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        overview=f"{protocol}{len(results.runs):,} finished runs, {horizon}{fixed}seed {settings['seed']:d}.",
        crash_count=f"{len(results.failures):,}",
        crashes=[_crash(row) for row in results.failures.head(_MAX_CRASHES).to_dict("records")],
        measure=score.shown.title,
        notes=notes_on(results, score, aggregate),
        aggregate=aggregate_cells(aggregate, score),
        leaderboards={
            env: _leaderboard(runs, results.summary, score) for env, runs in results.runs.groupby("env", sort=False)
        },
        plots=[(caption, base64.b64encode(png).decode()) for caption, png in plots.items()],
        graphs=[_graph(env, draws_graphs and len(settings["envs"]) <= MAX_UNPOOLED) for env in settings["envs"]],
        software=[", ".join(map(" ".join, versions.items())) for versions in results.software],
    )
    return page


def notes_on(results: ResultTables, score: Score, aggregate: pd.DataFrame) -> list[str]:
    if not len(results.runs):
        return ["no run has finished"]
    reasons = zip(aggregate["agent"], aggregate.get("unranked", ()))
    unranked = [f"{agent} has no rank, since {reason}" for agent, reason in reasons if reason]
    return [*footnotes(results), *score.notes(results.summary), *unranked]


def _crash(row: Mapping[str, Any]) -> list[object]:
    cause = last_line(row["error"])[:120]
    return [f"{row['agent']} on {row['env']}", row["run"], row["agent_seed"], row["env_seed"], cause]


def _leaderboard(runs: pd.DataFrame, summary: pd.DataFrame, score: Score) -> tuple[list[str], list[list[object]]]:
    style, rows = score.shown.style, []
    by_agent = summary[summary["env"] == runs["env"].iloc[0]].set_index("agent")
    graded = {"epsilon": Column("epsilon", "g")} if score.grades_answers else {}
    graded |= {name: column for name, column in learning.COLUMNS.items() if name in summary}
    for agent, own in sorted(runs.groupby("agent"), key=lambda pair: pair[1][score.measure].mean()):
        values = own[score.measure].to_numpy()
        interval = " to ".join(format(end, style) for end in bootstrap_interval(values)) if len(own) > 1 else ""
        worst = f"{values.max():{style}} (run {own['run'].iloc[values.argmax()]})"
        rows.append([agent, len(own), format(values.mean(), style), interval, format(np.median(values), style), worst])
        rows[-1].append(difference_cell(by_agent.loc[agent], score))
        rows[-1] += [f"{own[name].mean():.1%}" for name in score.shares]
        rows[-1] += [cell(by_agent.loc[agent, name], column.style) for name, column in graded.items()]
        rows[-1].append(cell(own["seconds"].mean(), ".3f"))
    header = ["agent", "runs", "mean", "95% interval", "median", "worst", BEHIND_THE_BEST]
    return [*header, *score.shares.values(), *(column.title for column in graded.values()), "seconds a run"], rows


def _graph(env: Facts, is_drawn: bool) -> tuple[str, str, str]:
    """The label, the graph's text, and its picture if it `is_drawn` and is not too large."""
    graph, picture = CausalGraph(*env["graph"]), io.BytesIO()
    if is_drawn and len(graph.variables) <= _MAX_DRAWN_VARIABLES:
        with rendering():
            graph_figure(graph, env["reward"]).savefig(picture, format="png", dpi=85)
    caption = env["label"] + ", whose graph agents are not told" * (env.get("given_graph") == NO_GRAPH)
    return caption, str(graph), base64.b64encode(picture.getvalue()).decode()
