"""The lower panels of a suggestion's figure: the effects of the factors, or the mean over the ranges."""

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from causal_gym.graphs.drawing import draw_graph
from causal_gym.inference.averaging.links import Links
from causal_gym.models.discrete.problem import Intervention
from causal_gym.studies.drawing import BEST, OPEN, OUT, draw_intervals
from causal_gym.studies.suggesting.showing import WORTH_SHOWING, clearest
from causal_gym.studies.suggesting.surface import Surface

_NEXT = "#d9480f"


def draw_effects(axes: Axes, effects: pd.DataFrame, label: str) -> None:
    shown = clearest(effects)
    colours = [OUT if low <= 0 <= high else OPEN for low, high in zip(shown["low"], shown["high"])]
    draw_intervals(axes, shown["estimate"], shown["low"], shown["high"], colours, [False] * len(shown))
    axes.axvline(0, color="black", linewidth=0.6)
    labels = [textwrap.shorten(words, 80, placeholder=" ...") for words in shown["effect"]]
    axes.set_yticks(range(len(shown)), labels, fontsize=9, parse_math=False)
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.set_xlabel(f"change in {label}", parse_math=False)
    part = f"the clearest {len(shown)} of {len(effects):,} effects" if len(shown) < len(effects) else "effects"
    axes.set_title(f"{part}: grey if the interval holds 0", fontsize=10)


def draw_surface(
    axes: Axes,
    surface: Surface,
    candidates: pd.DataFrame,
    best: Intervention | None,
    upcoming: Sequence[Intervention],
    label: str,
) -> None:
    """Runs are drawn at their values in these ranges, whatever else they set."""
    names, grids = list(surface.grids), list(surface.grids.values())
    rows = candidates[[set(names) <= set(arm) for arm in candidates["intervention"]]]
    if len(names) == 1:
        axes.fill_between(grids[0], surface.low, surface.high, color=OPEN, alpha=0.15, linewidth=0)
        axes.plot(grids[0], surface.means, color=OPEN)
        axes.set_ylabel(textwrap.fill(label, 40), parse_math=False)
    else:
        filled = axes.contourf(*grids, surface.means.T, levels=12, cmap="Blues", alpha=0.8)
        axes.figure.colorbar(filled, ax=axes).set_label(label.partition(", with")[0], parse_math=False)
        axes.set_ylabel(names[1], parse_math=False)
    axes.set_xlabel(names[0], parse_math=False)
    for name, axis, set_scale in zip(names, (axes.xaxis, axes.yaxis), (axes.set_xscale, axes.set_yscale)):
        if name in surface.knees:
            set_scale("symlog", linthresh=10 ** np.floor(np.log10(surface.knees[name])), linscale=0.5)
            axis.set_major_formatter("{x:g}")

    def mark(is_in: Sequence[bool], height: str, words: str, colour: str, marker: str, size: int) -> None:
        if len(chosen := rows[np.array(is_in, bool)]):
            across, *up = ([arm[name] for arm in chosen["intervention"]] for name in names)
            style = {"s": size, "c": colour, "marker": marker, "edgecolors": "white", "linewidths": 0.6}
            axes.scatter(across, up[0] if up else chosen[height], label=words, zorder=3, clip_on=False, **style)  # type: ignore[arg-type]

    mark(rows["trials"] > 0, "observed", "tried", "black", "o", 24)
    mark([arm == best for arm in rows["intervention"]], "estimate", "best so far", BEST, "*", 220)
    mark([arm in upcoming for arm in rows["intervention"]], "estimate", "next", _NEXT, "D", 22)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize=9)
    if names[0] in surface.knees:
        axes.set_xlim(grids[0][0], grids[0][-1])
    if surface.held:
        held = ", ".join(f"{name}={state}" for name, state in surface.held.items())
        axes.set_title(textwrap.shorten(f"with {held}", 90, placeholder=" ..."), fontsize=10, pad=26, parse_math=False)


def draw_links(axes: Axes, links: Links, reward: str) -> None:
    chances = {(edge[:2], False): edge.chance for edge in links.edges(WORTH_SHOWING)}
    chances |= {(pair[:2], True): pair.chance for pair in links.confounded(WORTH_SHOWING)}
    draw_graph(axes, links.graph(WORTH_SHOWING), reward, chances=chances)
    axes.set_title(
        f"links with a probability over {WORTH_SHOWING:.0%} (no label: over 95%; red dashes: a hidden common cause)",
        fontsize=9,
    )
