"""What the scores' plots share: a panel per environment, and a colour per agent."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from causal_gym.bench.scoring.comparison import half_width

MAX_PANELS = 48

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
    for position, env in enumerate(envs, 1):
        axes = figure.add_subplot(rows, columns, position)
        axes.set_title(textwrap.fill(env, 44, max_lines=4), fontsize=10, parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        by_agent = table[table["env"] == env].groupby("agent", sort=False)
        yield axes, env, [(styles[agent], rows_of_agent) for agent, rows_of_agent in by_agent]
    add_legend(figure)


def with_runs(curves: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    return curves.merge(summary[["env", "agent", "runs"]], how="left")


def draw_band(axes: Axes, curve: pd.DataFrame, across: str, measure: str, style: Style) -> None:
    """A mean, with its pointwise 95% band. The curve comes from `with_runs`."""
    mean, width = curve[f"{measure}_mean"], half_width(curve[f"{measure}_se"], curve["runs"])
    axes.plot(curve[across], mean, **style)
    axes.fill_between(curve[across], mean - width, mean + width, color=style["color"], alpha=0.2, linewidth=0)


def agent_styles(table: pd.DataFrame) -> dict[str, Style]:
    return {
        agent: {
            "label": f" {agent}",
            "color": colormaps["tab10"](i % 10),
            "linestyle": ("-", "--", ":")[i // 10 % 3],
        }
        for i, agent in enumerate(table["agent"].unique())
    }


def add_legend(figure: Figure) -> None:
    lines = {label: line for axes in figure.axes for line, label in zip(*axes.get_legend_handles_labels())}
    across = max(1, int(figure.get_figwidth() / (0.75 + 0.08 * max(map(len, lines)))))
    figure.set_figheight(figure.get_figheight() + 0.2 * (math.ceil(len(lines) / across) - 1))
    legend = figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=across, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
