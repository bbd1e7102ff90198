"""Plots of a benchmark's results: a panel per environment, and a colour per agent."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

_Z = 1.96


def regret_figure(curves: pd.DataFrame, bounds: Mapping[str, Any] | None = None) -> Figure:
    """Mean cumulative pseudo-regret with a pointwise 95% band. With `bounds`, in log time beside their slopes."""
    figure = Figure(layout="constrained")
    for axes, env, lines in panels(figure, curves):
        for style, curve in lines:
            axes.plot(curve["round"], curve["regret_mean"], **style)
            low, high = (curve["regret_mean"] + sign * _Z * curve["regret_se"] for sign in (-1, 1))
            axes.fill_between(curve["round"], low, high, color=style["color"], alpha=0.2, linewidth=0)
        axes.set(xlabel="round", ylabel="mean regret, with 95% band")
        if bounds is not None:
            axes.set_xscale("log")
            _draw_slopes(axes, bounds.get(env, {}), curves["round"].max())
        axes.set_ylim(bottom=0)
    return figure


def optimal_figure(curves: pd.DataFrame) -> Figure:
    figure = Figure(layout="constrained")
    for axes, _, lines in panels(figure, curves):
        for style, curve in lines:
            axes.plot(curve["round"], curve["optimal_share"], **style)
        axes.set(xlabel="round", ylabel="share of pulls so far on a best arm", ylim=(0, 1.02))
    return figure


def _draw_slopes(axes: Any, constants: Mapping[str, Any], horizon: int) -> None:
    # A small gap makes a constant huge, and it must not squash the curves.
    top = axes.get_ylim()[1]
    for key, label, dashes in (("lower_bound", "lower bound", "--"), ("lai_robbins", "Lai-Robbins", ":")):
        if constants.get(key) is not None:
            ends = [0, constants[key] * math.log(horizon)]
            axes.plot([1, horizon], ends, dashes, color="black", linewidth=1, label=f"slope of {label}")
    axes.set_ylim(top=top)
    if constants.get("note"):
        note = textwrap.fill(f"No lower bound: {constants['note']}", 48, max_lines=3)
        axes.text(0.03, 0.97, note, transform=axes.transAxes, va="top", fontsize=7, parse_math=False)


def cost_figure(runs: pd.DataFrame, envs: Sequence[Mapping[str, Any]]) -> Figure:
    """Median cost against the number of designs. Environments that differ only in `paths` share a panel."""
    counts = runs["env"].map({env["label"]: env["arms"] for env in envs})
    table = runs.assign(designs=counts, env=runs["env"].str.replace(r":paths=\d+", "", regex=True))
    figure = Figure(layout="constrained")
    for axes, _, lines in panels(figure, table):
        for position, (style, own) in enumerate(lines):
            low, middle, high = (own.groupby("designs")["cost"].quantile(q) for q in (0.1, 0.5, 0.9))
            across = middle.index * (1 + 0.015 * (position - (len(lines) - 1) / 2))
            axes.plot(across, middle, marker="o", **style)
            axes.vlines(across, low, high, color=style["color"], alpha=0.6)
        axes.set_yscale("log" if (runs["cost"] > 0).all() else "linear")
        axes.set(xscale="log", xlabel="designs", ylabel="cost paid: median, 10% to 90%")
        axes.set_xticks(sorted(set(counts)), map(str, sorted(set(counts))))
        axes.set_xticks([], minor=True)
    return figure


def interval_figure(curves: pd.DataFrame) -> Figure:
    """The first run's intervals as it spends, for the best few designs of the first few environments."""
    shown = curves[curves["env"].isin(curves["env"].unique()[:4]) & (curves["true_rank"] < 6)]
    ranks = shown["true_rank"].map(lambda rank: f"true rank {rank + 1}")
    one_env = shown["env"].nunique() == 1
    table = shown.assign(env=shown["agent"] + " on " + shown["env"], agent=shown["design"] if one_env else ranks)
    figure = Figure(layout="constrained")
    for axes, _, lines in panels(figure, table.sort_values("true_rank", kind="stable")):
        for style, own in lines:
            axes.plot(own["cost"], own["estimate"], marker=".", markersize=3, **style)
            axes.fill_between(own["cost"], own["lower"], own["upper"], color=style["color"], alpha=0.15, linewidth=0)
            axes.axhline(own["truth"].iloc[0], color=style["color"], linestyle=":", linewidth=1)
        axes.set(xlabel="cost paid in the first run", ylabel="cost times variance (dotted: truth)")
        axes.set_ylim(0, 1.6 * max(own["truth"].iloc[0] for _, own in lines))
        axes.locator_params(axis="x", nbins=4)
    return figure


def panels(figure: Figure, table: pd.DataFrame) -> Iterator[tuple[Any, str, list[tuple[dict[str, Any], Any]]]]:
    """For each environment: its axes, its label, and each agent's line style and rows. Adds the legend last."""
    envs, styles = list(table["env"].unique()), agent_styles(table)
    columns = 2 if len(envs) == 4 else min(len(envs), 3 if len(envs) < 10 else 4)
    rows = math.ceil(len(envs) / columns)
    figure.set_size_inches(max(4.2 * columns, 6.4), 3.4 * rows + 0.6)
    for position, env in enumerate(envs, 1):
        axes = figure.add_subplot(rows, columns, position)
        axes.set_title(textwrap.fill(env, 44, max_lines=3), fontsize=10, parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        by_agent = table[table["env"] == env].groupby("agent", sort=False)
        yield axes, env, [(styles[agent], rows_of_agent) for agent, rows_of_agent in by_agent]
    add_legend(figure)


def agent_styles(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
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
    legend = figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=across, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
