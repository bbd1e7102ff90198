"""The main effects of the factors, and the interactions of pairs of them."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from causal_gym.models.discrete.problem import Intervention, State
from causal_gym.models.frozen import FrozenDict
from causal_gym.studies.suggesting.analysis import Analysis

MAX_INTERACTIONS = 250
COLUMNS = ("effect", "factors", "levels", "base", "estimate", "low", "high")


class _Effect(NamedTuple):
    """What moving from `base` to `levels` adds. For two factors, it is what both moves add beyond their sum."""

    factors: tuple[str, ...]
    levels: tuple[State, ...]
    base: tuple[State, ...]

    @property
    def words(self) -> str:
        return " x ".join(f"{name}: {to} vs {base}" for name, to, base in zip(*self))

    def corners(self) -> Iterator[tuple[Intervention, int]]:
        for moved in itertools.product((0, 1), repeat=len(self.factors)):
            states = [to if is_moved else base for to, base, is_moved in zip(self.levels, self.base, moved)]
            yield FrozenDict(zip(self.factors, states)), (-1) ** (len(moved) - sum(moved))


def effects_table(analysis: Analysis) -> tuple[pd.DataFrame, list[str]]:
    """Those that the log can tell, each averaged evenly over the other factors' levels. Also any notes."""
    levels = analysis.factors() if analysis.estimates.identified.any() else {}
    effects, left_out = _effects(levels, analysis.request.control or {}, analysis.trial.graph.variables)
    if not effects:
        return pd.DataFrame(columns=COLUMNS), []
    margins = dict.fromkeys(margin for effect in effects for margin, _ in effect.corners())
    places = {margin: place for place, margin in enumerate(margins)}
    weights = np.zeros((len(effects), len(places)))
    for row, effect in zip(weights, effects):
        for margin, sign in effect.corners():
            row[places[margin]] = sign
    found, factor = analysis.margin_contrasts(list(places), weights), analysis.units.factor
    low, high = np.sort(factor * np.array([found.low, found.high]), axis=0)
    columns = [[effect.words for effect in effects], *zip(*effects), factor * found.means, low, high]
    table = pd.DataFrame(dict(zip(COLUMNS, map(list, columns))))[found.identified].reset_index(drop=True)
    note = f"left out: the interactions of {left_out:,} pairs of factors, past the limit of {MAX_INTERACTIONS} rows"
    return table, [note] if left_out else []


def _effects(
    levels: Mapping[str, Sequence[State]], control: Intervention, order: Sequence[str]
) -> tuple[list[_Effect], int]:
    """Also how many pairs are left out. Earlier factors in `levels` have the first claim on the room."""
    base = {name: control.get(name, states[0]) for name, states in levels.items()}
    moves = {name: [state for state in states if state != base[name]] for name, states in levels.items()}
    groups, room, left_out = [(name,) for name in order if name in levels], MAX_INTERACTIONS, 0
    pairs = []
    for position, second in enumerate(levels):
        for first in itertools.islice(levels, position):
            if (rows := len(moves[first]) * len(moves[second])) > room:
                left_out += 1
            else:
                room -= rows
                pairs.append(sorted(map(order.index, (first, second))))
    everything = [*groups, *(tuple(order[place] for place in pair) for pair in sorted(pairs))]
    return [
        _Effect(names, states, tuple(base[name] for name in names))
        for names in everything
        for states in itertools.product(*(moves[name] for name in names))
    ], left_out
