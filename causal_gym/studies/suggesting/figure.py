"""The figure of a suggestion: each candidate's estimate with its interval, and then the edges, effects or surface."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from causal_gym.graphs.drawing import panel_inches
from causal_gym.inference.averaging.links import Links
from causal_gym.models.discrete.problem import Intervention, arm_label
from causal_gym.studies.drawing import BEST, OPEN, OUT, SHOWN, draw_intervals, forest
from causal_gym.studies.suggesting.panels import draw_effects, draw_links, draw_surface
from causal_gym.studies.suggesting.showing import WORTH_SHOWING, clearest
from causal_gym.studies.suggesting.surface import Surface


class Part(NamedTuple):
    """The whole answer, or that of one segment."""

    heading: str
    candidates: pd.DataFrame
    best: Intervention | None
    upcoming: Sequence[Intervention]


class Below(NamedTuple):
    """What may be drawn under the estimates. The likely edges go before the surface, and that before the effects."""

    effects: pd.DataFrame
    surface: Surface | None
    links: Links | None
    reward: str


def suggestion_figure(
    parts: Sequence[Part], label: str, remarks: Sequence[str], more: Below, *, stop: bool, minimise: bool
) -> Figure:
    effects, surface, links, reward = more
    has_effects = len(effects) > 0 and effects["factors"].nunique() > 1
    width, below = 0.0, 4.5 if surface else 0.27 * len(clearest(effects)) + 1.1 if has_effects else 0
    if links:
        width, below = np.add(panel_inches(links.graph(WORTH_SHOWING)), 0.4)
    each = max(SHOWN // (2 if below else len(parts)), 2)
    shown = pd.concat([_first_and_next(_lines(part, minimise), each) for part in parts], ignore_index=True)
    labels, colours, known = list(shown["label"]), list(shown["colour"]), shown[shown["identified"]]
    key = {"use this" if stop else "best so far": BEST, "could be best": OPEN, "clearly worse": OUT}
    marks = [Line2D([], [], color=colour, marker="o", label=label) for label, colour in key.items()]
    marks.append(Line2D([], [], color="black", marker="|", linestyle="", label="observed"))
    if len(known) < len(shown):
        marks.append(Line2D([], [], color=OPEN, linestyle=":", label="not identified"))
    figure, (axes, *lower) = forest(labels, sum(len(part.candidates) for part in parts), 1, marks, remarks, below)
    figure.set_figwidth(max(figure.get_figwidth(), width))
    for end in np.cumsum([min(len(part.candidates), each) for part in parts])[:-1]:
        axes.axhline(end - 0.5, color=OUT, linewidth=0.6)
    left, right = _span(known[["estimate", "low", "high", "observed"]] if len(known) else shown[["low", "high"]])
    lows, highs = (shown[end].clip(left, right) for end in ("low", "high"))
    draw_intervals(axes, shown["estimate"].where(shown["identified"]), lows, highs, colours, ~shown["identified"])
    axes.scatter(shown["observed"], range(len(shown)), c="black", marker="|", s=70, linewidths=1, zorder=4)
    axes.set_xlabel(f"{label}: lower is better" if minimise else label, parse_math=False)
    axes.set(ylabel="intervention [trials]", xlim=(left, right))
    if links:
        draw_links(lower[0], links, reward)
    elif surface:
        draw_surface(lower[0], surface, parts[0].candidates, parts[0].best, parts[0].upcoming, label)
    elif has_effects:
        draw_effects(lower[0], effects, label)
    return figure


def _first_and_next(lines: pd.DataFrame, count: int) -> pd.DataFrame:
    """So many lines: the best quarter, then the advised ones, then the other best."""
    ranks = np.where(np.arange(len(lines)) < max(count // 4, 1), 0, np.where(lines["is_next"], 1, 2))
    return lines.iloc[np.sort(np.argsort(ranks, kind="stable")[:count])]


def _lines(part: Part, minimise: bool) -> pd.DataFrame:
    """The candidates, each with its label and colour."""
    table = part.candidates
    arms, known = list(table["intervention"]), table[table["identified"]]
    marks = ["next: " if arm in part.upcoming else "" for arm in arms]
    labels = [f"{part.heading}{mark}{arm_label(arm)}  [{n:,}]" for mark, arm, n in zip(marks, arms, table["trials"])]
    is_above, is_below = table["low"] > known["high"].min(), table["high"] < known["low"].max()
    is_worse = is_above if minimise else is_below
    if len(known) and table["difference"].iloc[0] == 0:  # they are from the best, and tell more than two intervals do
        is_worse |= table["difference_low"] > 0 if minimise else table["difference_high"] < 0
    colours = [BEST if arm == part.best else OUT if worse else OPEN for arm, worse in zip(arms, is_worse)]
    return table.assign(label=labels, colour=colours, is_next=list(map(bool, marks)))


def _span(values: pd.DataFrame) -> tuple[float, float]:
    """A little wider than the finite values."""
    finite = values.to_numpy(float)[np.isfinite(values.to_numpy(float))]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
    margin = 0.04 * (high - low) or abs(low) / 2 or 1
    return low - margin, high + margin
