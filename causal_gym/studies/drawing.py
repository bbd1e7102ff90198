"""Forest plots: estimates with intervals, a line for each design or intervention."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

SHOWN = 40  # lines in one figure
BEST, OPEN, OUT = "#1b7f5c", "#2b6cb0", "#9aa3ad"
_WARNING = "#a33a16"
_WARNINGS = 6


def forest(
    labels: Sequence[str], total: int, columns: int, marks: Sequence[Line2D], warnings: Sequence[str], below: float = 0
) -> tuple[Figure, list[Axes]]:
    """An empty figure with `columns` panels, the first `labels` of `total`, warnings above and a key of `marks`.

    With `below`, there is one more panel of so many inches under the key.
    """
    labels = [textwrap.shorten(label, 80, placeholder=" ...") for label in labels]
    width = max(0.068 * max(map(len, labels)) + 3.6 * columns + 1.2, 7.2)
    letters = int(15 * width)
    lines = [line for text in warnings[:_WARNINGS] for line in textwrap.wrap(f"Warning: {text}", letters, max_lines=4)]
    if len(warnings) > _WARNINGS:
        lines.append(f"Further warnings: {len(warnings) - _WARNINGS}.")
    height = 0.27 * len(labels) + 1.6
    figure = Figure(figsize=(width, height + 0.15 * len(lines) + below), layout="constrained")
    parts: Any = figure.subfigures(2, height_ratios=[height, below]) if below else [figure]
    upper, *lower = parts
    panels = upper.subplots(1, columns, sharey=True, squeeze=False)[0]
    panels[0].set_yticks(range(len(labels)), labels, fontsize=9, parse_math=False)
    panels[0].set_ylim(len(labels) - 0.4, -0.6)
    if total > len(labels):
        panels[0].set_title(f"{len(labels)} of {total:,}, best first", fontsize=10)
    if lines:
        figure.suptitle("\n".join(lines), x=0.01, ha="left", fontsize=8, color=_WARNING, parse_math=False)
    upper.legend(handles=marks, loc="outside lower center", ncols=len(marks), frameon=False, fontsize=9)
    return figure, [*panels, *(part.subplots() for part in lower)]


def draw_intervals(
    axes: Axes, estimates: ArrayLike, lows: ArrayLike, highs: ArrayLike, colours: Sequence[str], dotted: Iterable[bool]
) -> None:
    styles: list[Literal[":", "-"]] = [":" if is_dotted else "-" for is_dotted in dotted]
    axes.hlines(range(len(colours)), lows, highs, colors=colours).set_linestyle(styles)
    axes.scatter(estimates, range(len(colours)), c=colours, s=22, zorder=3)
    axes.spines[["top", "right"]].set_visible(False)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x", alpha=0.25)
