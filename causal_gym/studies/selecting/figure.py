"""The designs' cost times variance and their effects, side by side."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from causal_gym.graphs.designs import Design, short_labels
from causal_gym.studies.drawing import BEST, OPEN, OUT, SHOWN, draw_intervals, forest

_WIDE = 30  # values that differ by more than this factor are drawn on a log scale


def selection_figure(designs: pd.DataFrame, level: float, warnings: Sequence[str]) -> Figure:
    shown = designs.head(SHOWN)
    labels = short_labels(list(map(Design, shown["kind"], shown["covariates"])))
    colours = [BEST] + [OUT if out else OPEN for out in shown["ruled_out"].iloc[1:]]
    key = {"best": BEST, "not ruled out": OPEN, "ruled out": OUT}
    marks = [Line2D([], [], color=colour, marker="o", label=label) for label, colour in key.items()]
    if shown["poor_overlap"].any():
        marks.append(Line2D([], [], color=OPEN, linestyle=":", label="poor overlap"))
    figure, panels = forest(labels, len(designs), 2, marks, warnings)
    for axes, column, title in zip(panels, ("cost_variance", "effect"), ("cost times variance", "effect")):
        draw_intervals(
            axes, shown[column], shown[f"{column}_low"], shown[f"{column}_high"], colours, shown["poor_overlap"]
        )
        axes.set_xlabel(f"{title}, with {100 * level:g}% interval")
    least = shown["cost_variance"].min()
    if shown["cost_variance_high"].max() > _WIDE * least > 0:
        panels[0].set(xscale="log", xlim=(least / 3, None))
    return figure
