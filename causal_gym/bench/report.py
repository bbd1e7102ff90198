"""A benchmark's results as one HTML page that needs nothing else."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from causal_gym._output import rendering
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.drawing import graph_figure

_RESAMPLES = 2000
_MAX_DRAWN_VARIABLES = 100
_CAPTIONS = {
    "regret": "Regret",
    "regret_log_time": "Regret in log time",
    "optimal_pulls": "Share of optimal pulls",
    "cost": "Cost against the number of designs",
    "intervals": "Intervals over time",
}
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Benchmark report</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1d2733; background: #fff; max-width: 76rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere }
h2 { border-bottom: 1px solid #d5dbe3; margin-top: 2.2rem }
div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .8rem; text-align: right; border-bottom: 1px solid #e6eaf0; white-space: nowrap }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
img { max-width: 100% }
figure { display: inline-block; margin: 0 1rem 1rem 0; vertical-align: top }
figcaption { width: 0; min-width: 100% }
</style>"""


def report_page(
    settings: Mapping[str, Any],
    software: Sequence[Mapping[str, str]],
    runs: pd.DataFrame,
    failures: pd.DataFrame,
    plots: Mapping[str, bytes],
) -> str:
    """Every piece of text passes through `escape`, here or in `_table` and `_image`."""
    is_causal = settings["envs"][0]["family"] == "causal"
    horizon = f"{settings['horizon']:,} rounds a run, " if is_causal else ""
    parts = [
        _HEAD,
        "<h1>Benchmark report</h1>",
        f"<p>{len(runs):,} finished runs, {horizon}seed {settings['seed']:d}.</p>",
    ]
    if len(failures):
        rows = [
            [
                f"{row.agent} on {row.env}",
                row.run,
                row.agent_seed,
                row.env_seed,
                row.error.strip().splitlines()[-1][:120],
            ]
            for row in failures.head(50).itertuples()
        ]
        parts.append(f"<h2>Crashed runs: {len(failures):,}</h2><p>They are left out of every figure below.</p>")
        parts.append(_table(["agent", "run", "agent seed", "environment seed", "error"], rows))
    measure = "Cumulative pseudo-regret" if is_causal else "Cost paid"
    parts.append(
        f"<h2>Leaderboard</h2><p>{measure}: lower is better. Intervals are 95% percentile bootstraps over runs.</p>"
    )
    for env, own in runs.groupby("env", sort=False):
        parts += [f"<h3>{escape(env)}</h3>", _leaderboard(own, is_causal)]
    for name, picture in plots.items():
        parts += [f"<h2>{_CAPTIONS[name]}</h2>", _image(picture, _CAPTIONS[name])]
    parts.append("<h2>Graphs</h2><p>The reward or outcome is yellow. Red dashes mark hidden confounders.</p>")
    for env in settings["envs"]:
        parts.append(f"<figure><figcaption>{escape(env['label'])}</figcaption>{_graph(env)}</figure>")
    parts.append("<h2>Software</h2>")
    parts += [f"<p>{escape(', '.join(map(' '.join, versions.items())))}</p>" for versions in software]
    return "\n".join(parts) + "</html>\n"


def bootstrap_interval(values: Any) -> tuple[float, float]:
    """For the mean. Seeded, so that a rebuilt report is the same."""
    rng, per_draw = np.random.default_rng(0), max(1, min(_RESAMPLES, 2_000_000 // len(values)))
    means = [rng.choice(values, (per_draw, len(values))).mean(axis=1) for _ in range(_RESAMPLES // per_draw)]
    low, high = np.quantile(np.concatenate(means), [0.025, 0.975])
    return float(low), float(high)


def _leaderboard(runs: pd.DataFrame, is_causal: bool) -> str:
    column, style = ("regret", ",.1f") if is_causal else ("cost", ",.0f")
    shares = {"optimal_share": "optimal pulls"} if is_causal else {"wrong": "wrong", "certified": "certified"}
    rows = []
    for agent, own in sorted(runs.groupby("agent"), key=lambda pair: pair[1][column].mean()):
        values = own[column].to_numpy()
        interval = " to ".join(format(end, style) for end in bootstrap_interval(values)) if len(own) > 1 else ""
        worst = f"{values.max():{style}} (run {own['run'].iloc[values.argmax()]})"
        rows.append(
            [agent, len(own), format(values.mean(), style), interval, format(np.median(values), style), worst]
            + [f"{own[name].mean():.1%}" for name in shares]
            + [f"{own['seconds'].mean():.3f}"]
        )
    return _table(["agent", "runs", "mean", "95% interval", "median", "worst", *shares.values(), "seconds a run"], rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    return "\n".join(["<div><table>", line("th", header), *(line("td", row) for row in rows), "</table></div>"])


def _image(png: bytes, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'


def _graph(env: Mapping[str, Any]) -> str:
    graph, picture = CausalGraph(*env["graph"]), io.BytesIO()
    if len(graph.variables) > _MAX_DRAWN_VARIABLES:
        return f"<p>{escape(str(graph))}</p>"
    with rendering():
        graph_figure(graph, env["reward"]).savefig(picture, format="png", dpi=85)
    return _image(picture.getvalue(), str(graph))
