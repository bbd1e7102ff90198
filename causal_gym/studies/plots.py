"""Estimates with intervals, a line for each design or intervention."""

import textwrap
from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from causal_gym.graphs.designs import Design
from causal_gym.models.discrete.problem import Intervention, arm_label

_SHOWN = 40
_BEST, _OPEN, _OUT = "#1b7f5c", "#2b6cb0", "#9aa3ad"


def selection_figure(designs: pd.DataFrame, level: float) -> Figure:
    shown = designs.head(_SHOWN)
    labels = [str(Design(kind, names)) for kind, names in zip(shown["kind"], shown["covariates"])]
    colours = [_BEST] + [_OUT if out else _OPEN for out in shown["ruled_out"].iloc[1:]]
    figure, panels = _forest(labels, len(designs), 2, {"best": _BEST, "not ruled out": _OPEN, "ruled out": _OUT})
    for axes, column, title in zip(panels, ("cost_variance", "effect"), ("cost times variance", "effect")):
        _intervals(axes, shown[column], shown[f"{column}_low"], shown[f"{column}_high"], colours)
        axes.set_xlabel(f"{title}, with {level:.0%} interval")
    panels[0].set_xlim(left=0)
    return figure


def suggestion_figure(
    candidates: pd.DataFrame, best: Intervention | None, upcoming: Sequence[Intervention], level: float
) -> Figure:
    shown = candidates.head(_SHOWN)
    arms = list(shown["intervention"])
    labels = [
        f"{'next: ' * (arm in upcoming)}{arm_label(arm)}  [{trials:,}]" for arm, trials in zip(arms, shown["trials"])
    ]
    key = {"best so far": _BEST, "could be best": _OPEN, "clearly worse": _OUT}
    floor = candidates["low"].max()
    colours = [_BEST if arm == best else _OUT if high < floor else _OPEN for arm, high in zip(arms, shown["high"])]
    figure, (axes,) = _forest(labels, len(candidates), 1, key)
    _intervals(axes, shown["estimate"], shown["low"], shown["high"], colours)
    axes.set(xlabel=f"mean reward, with {level:.0%} interval", ylabel="intervention [trials]", xlim=(-0.02, 1.02))
    return figure


def _forest(labels: Sequence[str], total: int, columns: int, key: dict[str, str]) -> tuple[Figure, Any]:
    labels = [textwrap.shorten(label, 80, placeholder=" ...") for label in labels]
    width = 0.068 * max(map(len, labels)) + 3.6 * columns + 1.2
    figure = Figure(figsize=(width, 0.27 * len(labels) + 1.5), layout="constrained")
    panels = figure.subplots(1, columns, sharey=True, squeeze=False)[0]
    panels[0].set_yticks(range(len(labels)), labels, fontsize=9, parse_math=False)
    panels[0].set_ylim(len(labels) - 0.4, -0.6)
    if total > len(labels):
        figure.suptitle(f"the best {len(labels)} of {total:,}", fontsize=10)
    marks = [Line2D([], [], color=colour, marker="o") for colour in key.values()]
    figure.legend(marks, key, loc="outside lower center", ncols=len(key), frameon=False)
    return figure, panels


def _intervals(axes: Any, estimates: Any, lows: Any, highs: Any, colours: Sequence[str]) -> None:
    axes.hlines(range(len(colours)), lows, highs, colors=colours)
    axes.scatter(estimates, range(len(colours)), c=colours, s=22, zorder=3)
    axes.spines[["top", "right"]].set_visible(False)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x", alpha=0.25)
