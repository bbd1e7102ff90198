"""What the scores' plots share: a panel per environment, and for each agent a line that can be told apart in grey."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from causal_gym.bench.naming import short_labels
from causal_gym.bench.result_tables import ResultTables
from causal_gym.bench.scoring.comparison import half_width

MAX_PANELS = 48
MAX_UNPOOLED = 12  # environments
_DASHES = ("-", (0, (5, 2)), (0, (1, 1.2)), (0, (6, 1.5, 1, 1.5)), (0, (3, 1, 1, 1, 1, 1)))
_MARKERS = "os^DvXP"  # seven, beside five dashes, so that 35 agents all differ without colour
_MARKS = 5  # along a diagonal of the panel

Style = dict[str, Any]


def panels(
    figure: Figure, table: pd.DataFrame, styles: dict[str, Style] | None = None
) -> Iterator[tuple[Axes, str, list[tuple[Style, Any]]]]:
    """For each environment: its axes, its label, and each agent's line style and rows. Adds the legend last."""
    envs, styles = list(table["env"].unique()), styles or agent_styles(table)
    if len(envs) > MAX_PANELS:
        figure.suptitle(f"the first {MAX_PANELS} of {len(envs):,} environments")
        envs = envs[:MAX_PANELS]
    columns = 2 if len(envs) == 4 else min(len(envs), 3 if len(envs) < 10 else 4)
    rows = math.ceil(len(envs) / columns)
    figure.set_size_inches(max(4.2 * columns, 6.4), 3.4 * rows + 0.6)
    titles = short_labels(envs)
    for position, env in enumerate(envs, 1):
        axes = figure.add_subplot(rows, columns, position)
        axes.set_title(
            textwrap.fill(titles[env], 44, max_lines=4, break_on_hyphens=False), fontsize=10, parse_math=False
        )
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        by_agent = table[table["env"] == env].groupby("agent", sort=False)
        yield axes, env, [(styles[agent], rows_of_agent) for agent, rows_of_agent in by_agent]
    add_legend(figure)


def with_runs(results: ResultTables, measure: str, across: str = "round") -> pd.DataFrame:
    """For many environments, each agent gets one curve: its mean over those on which every agent has runs.

    They share their seeds, so the errors are scaled to end at that of each run's mean over them.
    """
    curves = results.curves.merge(results.summary[["env", "agent", "runs"]], how="left")
    shared, title = pooled_envs(results.summary)
    if not shared:
        return curves
    curves, runs = (table[table["env"].isin(shared)] for table in (curves, results.runs))
    error, surprises = f"{measure}_se", runs[measure] - runs.groupby(["agent", "env"])[measure].transform("mean")
    pooled = curves.drop(columns="env").assign(**{error: curves[error] ** 2})
    pooled = pooled.groupby(["agent", across], sort=False).mean().reset_index()
    at_end = pooled["agent"].map(surprises.groupby([runs["agent"], runs["run"]]).mean().groupby("agent").sem())
    shape = (pooled[error] / pooled.groupby("agent")[error].transform("last")) ** 0.5
    # With no spread at the end there is nothing to scale by, and this is the most that the error can be.
    return pooled.assign(env=title, **{error: (at_end * shape).fillna(pooled[error] ** 0.5)})


def pooled_envs(summary: pd.DataFrame) -> tuple[list[str], str]:
    """Those that share one panel, if any do, and its title."""
    agents = summary.groupby("env")["agent"].nunique()
    shared = list(agents.index[agents == summary["agent"].nunique()]) if len(agents) > MAX_UNPOOLED else []
    part = f" of the {len(agents):,}" * (len(shared) < len(agents))
    return shared, f"the mean of {len(shared):,}{part} environments"


def draw_curve(axes: Axes, across: Any, values: Any, style: Style, **settings: Any) -> None:
    """With a few markers, which each agent has at places of its own."""
    start = (_MARKERS.index(style["marker"]) + 1) / (len(_MARKERS) + 1)
    axes.plot(across, values, markevery=(start / _MARKS, 1 / _MARKS), **style, **settings)


def draw_band(axes: Axes, curve: pd.DataFrame, across: str, measure: str, style: Style) -> None:
    """A mean, with its pointwise 95% band. The curve comes from `with_runs`."""
    mean, width = curve[f"{measure}_mean"], half_width(curve[f"{measure}_se"], curve["runs"])
    draw_curve(axes, curve[across], mean, style)
    axes.fill_between(curve[across], mean - width, mean + width, color=style["color"], alpha=0.2, linewidth=0)


def agent_styles(table: pd.DataFrame) -> dict[str, Style]:
    return {
        agent: {
            "label": f" {agent}",
            "color": colormaps["tab10"](i % 10),
            "linestyle": _DASHES[i % len(_DASHES)],
            "marker": _MARKERS[i % len(_MARKERS)],
            "markersize": 4.5,
        }
        for i, agent in enumerate(table["agent"].unique())
    }


def add_legend(figure: Figure) -> None:
    lines = {label: line for axes in figure.axes for line, label in zip(*axes.get_legend_handles_labels())}
    across = max(1, int(figure.get_figwidth() / (0.95 + 0.08 * max(map(len, lines)))))
    figure.set_figheight(figure.get_figheight() + 0.2 * (math.ceil(len(lines) / across) - 1))
    legend = figure.legend(
        lines.values(), lines.keys(), loc="outside lower center", ncols=across, frameon=False, handlelength=3.2
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
