"""What `suggest` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from causal_gym._common import FilePath
from causal_gym._output import write_figure
from causal_gym.inference.averaging.links import Links
from causal_gym.models.discrete.problem import Intervention, State
from causal_gym.studies.suggesting.surface import Surface


@dataclass(frozen=True, eq=False)
class Suggestion:
    """What to try next, and what is known so far. An empty intervention means leaving the system alone.

    Attributes:
        next: the interventions to run now, unless the verdict is to stop.
        best: the candidate to use if you must stop now, or None if no mean is identified yet.
        candidates: a row each, best first: `intervention`, `trials`, `estimate`, `low` and `high`; `observed`, the
            mean of its own trials; `identified`; `model`, the graph's estimate; and `eligible`, false for a tried
            intervention that your settings exclude. An estimate is NaN where the log says nothing, and one that is
            not identified is just a point inside its interval. `difference`, `difference_low` and `difference_high`
            are its mean less that of `control`, or else of `best`. All are in the reward's units. With ranges, or
            over 1,000 combinations, the rows are only the tried, the best and the next ones. With doubt, `needless`
            marks one that probably pays the same with a variable less. The terminal and the plot leave those out.
        ruled_out: sets of variables whose setting can never beat the best POMIS; the first 50, log's sets first.
        never_set: variables that are in no POMIS, so that no best intervention needs them.
        states: each discrete variable's states. Those of the variables in `assumed` were taken from the log.
        pays: the reward of each state of the reward variable. It is empty if the reward is numeric.
        warnings: the first contradictions and their count, then whatever else to check.
        rows: those that were used.
        stop: under the goal `find`, whether `best` is certified to be within `epsilon` of the best.
        notes: what was left out, or taken by default.
        contradictions: all the places where the data contradict the graph, nearest the reward first.
        trusts_graph: false if one of them bears on the reward. Estimates and advice then rest on own trials alone.
        rows_to_go, cost_to_go: under the goal `find`, a rough guess of what it takes to stop, or None.
        segments: with a context, an answer for each of its values, which is that answer's `context`. Then `best` and
            `candidates` are for one choice for all, `stop` is for all segments together, and `next` is empty.
        gain: with a context, the `estimate`, `low` and `high` of what a row gains by its segment's `best` over this
            one's. A segment that cannot yet compare them adds nothing. It is None if those have half the rows.
        fit: `"cells"` if each candidate has a mean of its own, or `"regression"` if they share.
        adjusted_for: the covariates, such as blocks and baseline measurements.
        through: the numeric mediators that the regression has learnt through.
        effects: a row for each main effect and each interaction of two factors: `effect` in words, its `factors`, the
            `levels` and the `base` that it compares, and `estimate`, `low` and `high`. A main effect is a difference,
            averaged evenly over the other factors' levels. An interaction is a difference of two differences.
        pending: how many rows have no reward yet.
        rests_on: those of `"graph"` and `"regression"` without which a verdict to stop would be to go on.
        control: the candidate that differences are from, if you named one.
        doubt: of the graph: 0 if it was taken as drawn, and 1 if there was none.
        edges: with doubt, a row for each possible edge, likeliest first: `cause`, `effect` and `probability`.
        confounded: with doubt, the pairs that more likely than not share a hidden cause, perhaps through a third.
        edits: the changes to a drawn graph that the data want, in words and with their probabilities.
    """

    next: tuple[Intervention, ...]
    best: Intervention | None
    candidates: pd.DataFrame
    ruled_out: tuple[tuple[str, ...], ...]
    never_set: tuple[str, ...]
    states: Mapping[str, tuple[State, ...]]
    assumed: tuple[str, ...]
    reward: str
    pays: Mapping[str, float]
    warnings: tuple[str, ...]
    rows: int
    level: float
    stop: bool = False
    notes: tuple[str, ...] = ()
    contradictions: tuple[str, ...] = ()
    trusts_graph: bool = True
    minimise: bool = False
    goal: str = "earn"
    epsilon: float | None = None
    delta: float | None = None
    rows_to_go: int | None = None
    cost_to_go: float | None = None
    context: Intervention | None = None
    segments: tuple["Suggestion", ...] = ()
    gain: Mapping[str, float] | None = None
    fit: str = "cells"
    adjusted_for: tuple[str, ...] = ()
    effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    pending: int = 0
    rests_on: tuple[str, ...] = ()
    control: Intervention | None = None
    _surface: Surface | None = field(default=None, repr=False)
    doubt: float = 0.0
    edges: pd.DataFrame = field(default_factory=pd.DataFrame)
    confounded: tuple[tuple[str, str], ...] = ()
    edits: tuple[str, ...] = ()
    _links: Links | None = field(default=None, repr=False)
    through: tuple[str, ...] = ()

    @property
    def segment(self) -> str:
        """Its `context` in words."""
        return ", ".join(f"{name}={state}" for name, state in (self.context or {}).items())

    def _worth_showing(self) -> pd.DataFrame:
        table = self.candidates
        return table[~table["needless"]].reset_index(drop=True) if "needless" in table else table

    def all_warnings(self) -> tuple[str, ...]:
        """Its own, and then its segments'."""
        return (*self.warnings, *(f"for {each.segment}, {text}" for each in self.segments for text in each.warnings))

    def to_dict(self) -> dict[str, Any]:
        """What `causal-gym suggest --json` prints, where a number that is not finite is null."""
        content = {key: value for key, value in vars(self).items() if not key.startswith("_")}
        content |= {name: content[name].to_dict("records") for name in ("candidates", "effects", "edges")}
        if self.segments:
            return content | {"segments": [segment.to_dict() for segment in self.segments]}
        unused = ("segments", "gain") if self.context else ("segments", "gain", "context")
        return {key: value for key, value in content.items() if key not in unused}

    def plot(self, path: FilePath) -> None:
        from causal_gym.studies.suggesting.figure import Below, Part, suggestion_figure  # Matplotlib is slow to import

        parts = [
            Part(
                f"{each.segment}: " if each.context else "",
                each._worth_showing(),
                each.best,
                () if each.stop else each.next,
            )
            for each in self.segments or (self,)
        ]
        label = f"mean {'reward' if self.pays else self.reward}, with {100 * self.level:g}% interval"
        remarks = [*([] if self.trusts_graph else ["the graph is not used for the estimates"]), *self.all_warnings()]
        below = Below(self.effects, self._surface, self._links, self.reward)
        write_figure(suggestion_figure(parts, label, remarks, below, stop=self.stop, minimise=self.minimise), path)
