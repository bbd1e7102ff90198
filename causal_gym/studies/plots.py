"""Estimates with intervals, a line for each design or intervention."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from causal_gym.graphs.designs import Design, short_labels
from causal_gym.models.discrete.problem import arm_label

if TYPE_CHECKING:
    from causal_gym.studies.answer import Suggestion
    from causal_gym.studies.selection import Selection

_SHOWN, _WARNINGS = 40, 6
_WIDE = 30  # values that differ by more than this factor are drawn on a log scale
_BEST, _OPEN, _OUT, _WARNING = "#1b7f5c", "#2b6cb0", "#9aa3ad", "#a33a16"


def selection_figure(selection: Selection) -> Figure:
    shown = selection.designs.head(_SHOWN)
    labels = short_labels(list(map(Design, shown["kind"], shown["covariates"])))
    colours = [_BEST] + [_OUT if out else _OPEN for out in shown["ruled_out"].iloc[1:]]
    key = {"best": _BEST, "not ruled out": _OPEN, "ruled out": _OUT}
    marks = [Line2D([], [], color=colour, marker="o", label=label) for label, colour in key.items()]
    if shown["poor_overlap"].any():
        marks.append(Line2D([], [], color=_OPEN, linestyle=":", label="poor overlap"))
    figure, panels = _forest(labels, len(selection.designs), 2, marks, selection.warnings)
    styles = [":" if poor else "-" for poor in shown["poor_overlap"]]
    for axes, column, title in zip(panels, ("cost_variance", "effect"), ("cost times variance", "effect")):
        _intervals(axes, shown[column], shown[f"{column}_low"], shown[f"{column}_high"], colours, styles)
        axes.set_xlabel(f"{title}, with {100 * selection.level:g}% interval")
    least = shown["cost_variance"].min()
    if shown["cost_variance_high"].max() > _WIDE * least > 0:
        panels[0].set(xscale="log", xlim=(least / 3, None))
    return figure


def suggestion_figure(suggestion: Suggestion) -> Figure:
    parts = suggestion.segments or (suggestion,)
    each = max(_SHOWN // len(parts), 2)
    shown = pd.concat([_lines(part).head(each) for part in parts], ignore_index=True)
    labels, colours, known = list(shown["label"]), list(shown["colour"]), shown[shown["identified"]]
    key = {"use this" if suggestion.stop else "best so far": _BEST, "could be best": _OPEN, "clearly worse": _OUT}
    marks = [Line2D([], [], color=colour, marker="o", label=label) for label, colour in key.items()]
    marks.append(Line2D([], [], color="black", marker="|", linestyle="", label="observed"))
    if len(known) < len(shown):
        marks.append(Line2D([], [], color=_OPEN, linestyle=":", label="not identified"))
    remarks = [*suggestion.all_warnings()]
    remarks = ["the graph is not used for the estimates"] * (not suggestion.trusts_graph) + remarks
    figure, (axes,) = _forest(labels, sum(len(part.candidates) for part in parts), 1, marks, remarks)
    for end in np.cumsum([min(len(part.candidates), each) for part in parts])[:-1]:
        axes.axhline(end - 0.5, color=_OUT, linewidth=0.6)
    left, right = _span(known[["estimate", "low", "high", "observed"]] if len(known) else shown[["low", "high"]])
    styles = ["-" if identified else ":" for identified in shown["identified"]]
    lows, highs = (shown[end].clip(left, right) for end in ("low", "high"))
    _intervals(axes, shown["estimate"].where(shown["identified"]), lows, highs, colours, styles)
    axes.scatter(shown["observed"], range(len(shown)), c="black", marker="|", s=70, linewidths=1, zorder=4)
    name = suggestion.reward if not suggestion.pays else "reward"
    lower = ": lower is better" * suggestion.minimise
    axes.set_xlabel(f"mean {name}, with {100 * suggestion.level:g}% interval{lower}", parse_math=False)
    axes.set(ylabel="intervention [trials]", xlim=(left, right))
    return figure


def _lines(suggestion: Suggestion) -> pd.DataFrame:
    """The candidates, each with its label and colour."""
    table = suggestion.candidates
    arms, known = list(table["intervention"]), table[table["identified"]]
    upcoming, segment = () if suggestion.stop else suggestion.next, f"{suggestion.segment}: " * bool(suggestion.context)
    labels = [
        f"{segment}{'next: ' * (arm in upcoming)}{arm_label(arm)}  [{n:,}]" for arm, n in zip(arms, table["trials"])
    ]
    is_above, is_below = table["low"] > known["high"].min(), table["high"] < known["low"].max()
    is_worse = is_above if suggestion.minimise else is_below
    colours = [_BEST if arm == suggestion.best else _OUT if worse else _OPEN for arm, worse in zip(arms, is_worse)]
    return table.assign(label=labels, colour=colours)


def _span(values: pd.DataFrame) -> tuple[float, float]:
    """A little wider than the finite values."""
    finite = values.to_numpy(float)[np.isfinite(values.to_numpy(float))]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
    margin = 0.04 * (high - low) or abs(low) / 2 or 1
    return low - margin, high + margin


def _forest(
    labels: Sequence[str], total: int, columns: int, marks: Sequence[Line2D], warnings: Sequence[str]
) -> tuple[Figure, Any]:
    labels = [textwrap.shorten(label, 80, placeholder=" ...") for label in labels]
    width = max(0.068 * max(map(len, labels)) + 3.6 * columns + 1.2, 7.2)
    letters = int(15 * width)
    lines = [line for text in warnings[:_WARNINGS] for line in textwrap.wrap(f"Warning: {text}", letters, max_lines=4)]
    lines += [f"Further warnings: {len(warnings) - _WARNINGS}."] * (len(warnings) > _WARNINGS)
    figure = Figure(figsize=(width, 0.27 * len(labels) + 0.15 * len(lines) + 1.6), layout="constrained")
    panels = figure.subplots(1, columns, sharey=True, squeeze=False)[0]
    panels[0].set_yticks(range(len(labels)), labels, fontsize=9, parse_math=False)
    panels[0].set_ylim(len(labels) - 0.4, -0.6)
    if total > len(labels):
        panels[0].set_title(f"the best {len(labels)} of {total:,}", fontsize=10)
    if lines:
        figure.suptitle("\n".join(lines), x=0.01, ha="left", fontsize=8, color=_WARNING, parse_math=False)
    figure.legend(handles=marks, loc="outside lower center", ncols=len(marks), frameon=False, fontsize=9)
    return figure, panels


def _intervals(axes: Any, estimates: Any, lows: Any, highs: Any, colours: Sequence[str], styles: Any = "-") -> None:
    axes.hlines(range(len(colours)), lows, highs, colors=colours, linestyles=styles)
    axes.scatter(estimates, range(len(colours)), c=colours, s=22, zorder=3)
    axes.spines[["top", "right"]].set_visible(False)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x", alpha=0.25)
