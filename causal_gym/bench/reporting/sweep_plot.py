"""A swept benchmark's score against one setting."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from causal_gym.bench.naming import Naming, spelled
from causal_gym.bench.scoring.base import Score
from causal_gym.bench.scoring.comparison import half_width
from causal_gym.bench.scoring.plots import agent_styles, panels

_LOG_AXIS_RATIO = 20
_MAX_TICKS = 12


def sweep_figure(summary: pd.DataFrame, namings: Mapping[str, Naming], side: str, key: str, score: Score) -> Figure:
    """`namings` are those of the swept `side`, by label. What was not given the setting is a level line."""
    given = {label: naming.settings[key] for label, naming in namings.items() if key in naming.settings}
    names = {label: namings[label].label(without=key) for label in given}
    values = list({spelled(value): value for value in given.values()}.values())
    is_numeric = all(isinstance(value, numbers.Real) and not isinstance(value, bool) for value in values)
    ticks = [spelled(value) for value in values]
    places = dict(zip(ticks, values if is_numeric else range(len(values))))

    table = summary.assign(place=summary[side].map({label: places[spelled(value)] for label, value in given.items()}))
    if side == "env":
        table = table.dropna(subset="place")
    table[side] = table[side].map(lambda label: names.get(label, label))
    # An agent keeps the style of its other figures, and a swept one takes that of its first value.
    styles = agent_styles(summary)
    for label, name in zip(summary["agent"][table.index], table["agent"]):
        styles.setdefault(name, styles[label] | {"label": f" {name}"})
    mean, error = f"{score.measure}_mean", f"{score.measure}_se"
    figure = Figure(layout="constrained")
    for axes, _, lines in panels(figure, table, styles):
        for style, own in lines:
            for level in own[own["place"].isna()][mean]:
                axes.axhline(level, linewidth=1.2, **style)
            if len(swept := own.dropna(subset="place").sort_values("place")):
                widths = half_width(swept[error], swept["runs"]).fillna(0)
                axes.errorbar(swept["place"], swept[mean], widths, capsize=2, **style)
        if is_numeric and min(values) > 0 and max(values) >= _LOG_AXIS_RATIO * min(values):
            axes.set_xscale("log")
        if len(values) <= _MAX_TICKS or not is_numeric:
            slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if sum(map(len, ticks)) > 36 else {}
            axes.set_xticks(
                np.array(list(places.values()), float), [tick[:24] for tick in ticks], parse_math=False, **slant
            )
            axes.set_xticks([], minor=True)
        axes.set(xlabel=key, ylabel=f"mean {score.measure.replace('_', ' ')}, with 95% interval")
        axes.set_ylim(bottom=0)
    return figure
