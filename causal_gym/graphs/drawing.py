"""Pictures of causal graphs, with causes to the left of their effects."""

import textwrap
from collections.abc import Collection, Mapping, Sequence

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from causal_gym._common import Floats
from causal_gym.graphs.graph import CausalGraph, Edge

_COLUMN_INCHES, _ROW_INCHES = 1.55, 0.95
_SURE = 0.95  # an edge with this chance is not labelled with it
_PLAIN, _REWARD, _SET, _CONFOUNDING = "#eef2f7", "#ffe08a", "#8fd3b6", "#c0392b"


def graph_figure(
    graph: CausalGraph,
    reward: str,
    *,
    title: str = "",
    marked: Collection[str] = (),
    values: Mapping[str, object] | None = None,
    cuts: bool = True,
) -> Figure:
    """One picture, whose size depends on the graph alone. `marked` variables are drawn as intervened on."""
    width, height = panel_inches(graph)
    figure = Figure(figsize=(width, height + 0.4), dpi=100)
    FigureCanvasAgg(figure)
    draw_graph(
        figure.add_axes((0, 0, 1, height / (height + 0.4))), graph, reward, marked=marked, values=values, cuts=cuts
    )
    figure.suptitle(title, fontsize=10, parse_math=False)
    return figure


def sets_figure(
    graph: CausalGraph, reward: str, sets: Sequence[Collection[str]], kind: str, name: str = "the graph"
) -> Figure:
    """The graph, and a copy for each of the first few `sets` with its variables drawn as intervened on."""
    width, height = panel_inches(graph)
    shown = sets[: max(1, min(11, int(500 / (width * height))))]
    columns = min(len(shown) + 1, max(1, int(16 / width)))
    rows = -(-(len(shown) + 1) // columns)
    total = rows * (height + 0.3) + 0.4
    figure = Figure(figsize=(columns * width, total), dpi=100)
    FigureCanvasAgg(figure)
    titles = [
        f"{kind}: {'{' + ', '.join(graph.ordered(names)) + '}' if names else 'no intervention'}" for names in shown
    ]
    for position, (title, marked) in enumerate(zip([name, *titles], [(), *shown])):
        row, column = divmod(position, columns)
        axes = figure.add_axes((column / columns, 1 - (row + 1) * (height + 0.3) / total, 1 / columns, height / total))
        draw_graph(axes, graph, reward, marked=marked)
        axes.set_title(textwrap.shorten(title, int(11 * width), placeholder=" ..."), fontsize=10, parse_math=False)
    key = (
        f"yellow: reward    green: set    red dashes: hidden confounder    {len(shown)} of {len(sets):,} {kind}s shown"
    )
    figure.text(0.5, 0.15 / total, key, ha="center", fontsize=9)
    return figure


def panel_inches(graph: CausalGraph) -> tuple[float, float]:
    width, height = np.ptp(list(_layout(graph).values()), axis=0)
    return max(float(width) + 1.8, 4.0), float(height) + 1.5


def draw_graph(
    axes: Axes,
    graph: CausalGraph,
    reward: str,
    *,
    marked: Collection[str] = (),
    values: Mapping[str, object] | None = None,
    cuts: bool = True,
    chances: Mapping[tuple[Edge, bool], float] | None = None,
) -> None:
    """Draw into axes of `panel_inches(graph)`. If marking `cuts` the edges into a variable, they are faint.

    `chances` replaces the graph's edges. It is by edge and whether that is bidirected.
    """
    places = _layout(graph)
    width, height = panel_inches(graph)
    axes.set(xlim=(-width / 2, width / 2), ylim=(-height / 2, height / 2), aspect="equal")
    axes.set_axis_off()
    boxes = {}
    for name, (x, y) in places.items():
        label = textwrap.fill(name, 14, max_lines=3, placeholder="...")
        label += f"\n= {values[name]}" if values else ""
        colour = _REWARD if name == reward else _SET if name in marked else _PLAIN
        box = {"boxstyle": "round,pad=0.45", "facecolor": colour, "edgecolor": "#445"}
        # Drawn before the arrows, which are cut at where the boxes then lie.
        text = axes.text(x, y, label, ha="center", va="center", fontsize=9, bbox=box, parse_math=False, zorder=0)
        boxes[name] = text.get_bbox_patch()
    edges = [(edge, False) for edge in graph.directed] + [(edge, True) for edge in graph.bidirected]
    for ((a, b), confounding), chance in (dict.fromkeys(edges, 1.0) if chances is None else chances).items():
        bend = _bend(places, a, b, straight=not confounding)
        if not confounding and ((b, a), False) in (chances or ()):  # the same bend takes each to its own side
            bend = max(abs(bend), 0.15)
        arrow = FancyArrowPatch(
            tuple(places[a]),
            tuple(places[b]),
            patchA=boxes[a],
            patchB=boxes[b],
            arrowstyle="<|-|>" if confounding else "-|>",
            connectionstyle=f"arc3,rad={bend}",
            color=_CONFOUNDING if confounding else "#334",
            linestyle=(0, (3, 2)) if confounding else "solid",
            alpha=0.15 if cuts and (b in marked or (confounding and a in marked)) else 0.9 * chance,
            mutation_scale=11,
        )
        axes.add_patch(arrow)
        if chances is not None and chance < _SURE:
            x, y = _curve(places[a], places[b], bend, np.array(0.5 if confounding else 0.6))
            box = {"boxstyle": "round,pad=0.1", "facecolor": "white", "edgecolor": "none"}
            axes.text(
                x, y, f"{chance:.0%}", ha="center", va="center", fontsize=7, color=arrow.get_edgecolor()[:3], bbox=box
            )


def _layout(graph: CausalGraph) -> dict[str, Floats]:
    """Centred positions in inches: a column per causal depth, sorted to keep neighbours level."""
    order = graph.topological_order()
    causes = nx.DiGraph(graph.directed)
    causes.add_nodes_from(order)
    depth = {name: d for d, generation in enumerate(nx.topological_generations(causes)) for name in generation}
    for name in reversed(order):
        depth[name] = min((depth[child] - 1 for child in graph.children(name)), default=depth[name])
    columns = [[name for name in order if depth[name] == d] for d in range(max(depth.values()) + 1)]
    level = dict.fromkeys(order, 0.0)
    for _ in range(4):
        for column in columns:
            column.sort(key=lambda v: np.mean([level[u] for u in graph.parents(v) + graph.children(v)] or [0]))
            level |= {name: row - (len(column) - 1) / 2 for row, name in enumerate(column)}
    middle = (len(columns) - 1) / 2
    return {v: np.array([(depth[v] - middle) * _COLUMN_INCHES, -level[v] * _ROW_INCHES]) for v in order}


def _curve(start: Floats, end: Floats, bend: float, along: Floats) -> Floats:
    control = (start + end) / 2 + bend * np.array([end[1] - start[1], start[0] - end[0]])
    return np.asarray((1 - along) ** 2 * start + 2 * along * (1 - along) * control + along**2 * end)


def _bend(places: Mapping[str, Floats], a: str, b: str, *, straight: bool) -> float:
    """The gentlest curve that clears the other variables, or else the one that comes closest to it."""
    start, end = places[a], places[b]
    others = np.array([place for name, place in places.items() if name not in (a, b)]).reshape(-1, 1, 2)
    along = np.linspace(0, 1, 40)[:, None]
    scale = min(1.0, 2.6 / float(np.linalg.norm(end - start)))

    def clearance(bend: float) -> float:
        curve = _curve(start, end, bend, along)
        return float(np.abs((others - curve) / (0.55, 0.28)).max(axis=2).min(initial=1.0))

    bends = [0.0, -0.2, 0.2, -0.35, 0.35] if straight else [-0.45, 0.45, -0.55, 0.55]
    # Among equals, bow away from the middle of the picture, where the other edges are.
    outward = 1 if (start + end) @ [end[1] - start[1], start[0] - end[0]] <= 0 else -1
    return max((outward * bend * scale for bend in bends), key=clearance)
