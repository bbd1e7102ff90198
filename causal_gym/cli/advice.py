"""A suggestion on the terminal."""

import collections
import math
from typing import Any

import pandas as pd

from causal_gym._terminal import print_table, show
from causal_gym.cli.display import WIDTH, common_style, show_wrapped
from causal_gym.models.discrete.problem import arm_label
from causal_gym.studies import Suggestion
from causal_gym.studies.suggesting.showing import WORTH_SHOWING, clearest

_SHOWN = 20  # lines of a table that a regression fills, or that the user did not ask for


def show_suggestion(suggestion: Suggestion) -> None:
    pays = ", ".join(f"{value:g} for {suggestion.reward}={state}" for state, value in suggestion.pays.items())
    reward = pays or f"{suggestion.reward}, in its own units"
    if not suggestion.rows and suggestion.reward in suggestion.assumed:
        reward = f"taken to be {reward}, until the log shows other values"
    rows = f"{suggestion.rows:,} row{'' if suggestion.rows == 1 else 's'}"
    rows += f", and {suggestion.pending:,} pending" if suggestion.pending else ""
    show_wrapped(f"{rows}. The reward is {reward}.{' Lower is better.' if suggestion.minimise else ''}")
    if suggestion.adjusted_for:
        show_wrapped(f"Adjusted for: {', '.join(suggestion.adjusted_for)}.")
    if suggestion.assumed:
        where = "a graph with --doubt" if suggestion.doubt == 1 else "the graph"
        show(f"States assumed (declare them in {where}, as in 'dose: low, high', if there are others):")
        for name in suggestion.assumed:
            show_wrapped(f"  {name}: {', '.join(map(str, suggestion.states[name]))}")
    if not suggestion.segments:
        return _show_advice(suggestion)
    for note in suggestion.notes:
        show_wrapped(f"Note: {note}.")
    for segment in suggestion.segments:
        show()
        show_wrapped(f"== {segment.segment}: {segment.rows:,} rows")
        _show_advice(segment)
    show()
    show_wrapped(f"== One choice for all: {'unknown' if suggestion.best is None else arm_label(suggestion.best)}")
    if suggestion.gain is None:
        show("What acting by segment gains over it is not known yet.")
    elif all(segment.best == suggestion.best for segment in suggestion.segments):
        show("It is also the best so far in every segment, so acting by segment gains nothing yet.")
    else:
        gain, low, high = (f"{suggestion.gain[key]:.3g}" for key in ("estimate", "low", "high"))
        show_wrapped(f"Acting by segment gains {gain} a row ({100 * suggestion.level:g}% interval: {low} to {high}).")


def _show_advice(suggestion: Suggestion) -> None:
    for note in suggestion.notes:
        show_wrapped(f"Note: {note}.")
    if suggestion.fit == "regression" and suggestion.rows:
        show_wrapped(
            "The estimates are by a regression, which shares between the combinations and shrinks doubtful effects "
            "towards 0. --fit cells gives least squares for the combinations that have rows."
        )
    if suggestion.doubt and suggestion.rows:
        show_wrapped(
            "The estimates average over the graphs that fit the log. Whatever differs between the trials of two "
            "candidates is read as their effect, unless a graph marks it as a covariate."
        )
    show()
    _show_candidates(suggestion)
    _show_differences(suggestion)
    _show_effects(suggestion)
    _show_edges(suggestion)
    show()
    if suggestion.ruled_out:
        sets = ["{" + ", ".join(names) + "}" if names else "no variable" for names in suggestion.ruled_out]
        more = ", and more" if len(sets) > 12 else ""
        show_wrapped(f"Never better than the best choice, by the graph alone: setting {', '.join(sets[:12])}{more}")
    if suggestion.never_set:
        show_wrapped(f"Never worth setting: {', '.join(suggestion.never_set)}")
    show_wrapped(f"Best so far: {'unknown' if suggestion.best is None else arm_label(suggestion.best)}")
    if suggestion.goal == "find":
        show_wrapped(_verdict(suggestion))
    for arm, times in collections.Counter(() if suggestion.stop else suggestion.next).items():
        observing = "" if arm else ", which is to only observe"
        show_wrapped(f"Next: {arm_label(arm)}{observing}{f', {times} times' if times > 1 else ''}")


def _show_candidates(suggestion: Suggestion) -> None:
    table = suggestion._worth_showing()
    known = table[table["identified"]]
    style = common_style(known["estimate"], (known["high"] - known["low"]) / 2)

    def number(value: float) -> str:
        return "" if math.isnan(value) else format(value, f"z{style}")

    def estimate(row: Any) -> str:
        is_silent = not row.trials and math.isnan(row.estimate) and math.isnan(row.model)
        return number(row.estimate) if row.identified else "no data" if is_silent else "not identified"

    is_cut = suggestion.fit == "regression" or suggestion.doubt > 0
    rows = [
        row for row in table.itertuples() if not is_cut or row.Index < _SHOWN or row.intervention in suggestion.next
    ]
    columns = {
        "candidate": [arm_label(row.intervention) + ("" if row.eligible else " *") for row in rows],
        "trials": [f"{row.trials:,}" for row in rows],
        "observed": [number(row.observed) for row in rows],
        **({} if suggestion.trusts_graph else {"by the graph": [number(row.model) for row in rows]}),
        "estimate": list(map(estimate, rows)),
        f"{100 * suggestion.level:g}% interval": [
            f"{number(row.low)} to {number(row.high)}" if math.isfinite(row.high) else "unbounded" for row in rows
        ],
    }
    if not suggestion.rows:
        columns.popitem()
    print_table(list(columns), list(zip(*columns.values())), width=WIDTH)
    if len(rows) < len(suggestion.candidates):
        show(f"Those are the best and the next, of {len(suggestion.candidates):,}. --json lists them all.")
    if not all(row.eligible for row in rows):
        show("* was tried, but --arms, --range or --non-manipulable excludes it from the advice")


def _show_differences(suggestion: Suggestion) -> None:
    base, table = suggestion.best if suggestion.control is None else suggestion.control, suggestion._worth_showing()
    table = table[table["difference"].notna() & table["intervention"].map(lambda arm: arm != base)]
    if base is not None and len(table):
        is_whole = suggestion.control is not None and suggestion.fit == "cells"
        shown = table if is_whole else table.head(_SHOWN // 2)
        labels = list(map(arm_label, shown["intervention"]))
        show()
        show_wrapped(
            f"Differences from {arm_label(base)}{f', for the first {len(shown)}' * (len(shown) < len(table))}:"
        )
        _show_intervals(
            "candidate", labels, shown[["difference", "difference_low", "difference_high"]], suggestion.level
        )


def _show_effects(suggestion: Suggestion) -> None:
    effects = suggestion.effects
    if len(effects) and effects["factors"].nunique() > 1:  # those of one factor are its differences
        shown = clearest(effects, _SHOWN)
        part = f"The clearest {len(shown)} of {len(effects):,} effects" if len(shown) < len(effects) else "Effects"
        show()
        show_wrapped(f"{part}, averaged over the other factors. An interaction (x) is a difference of differences:")
        _show_intervals("effect", list(shown["effect"]), shown[["estimate", "low", "high"]], suggestion.level)


def _show_edges(suggestion: Suggestion) -> None:
    if not (suggestion.doubt and suggestion.rows):
        return
    edges = suggestion.edges[suggestion.edges["probability"] > WORTH_SHOWING]
    show()
    show(f"Edges with a probability over {WORTH_SHOWING:.0%}:{'' if len(edges) else ' none'}")
    if len(edges):
        rows = [[f"{row.cause} -> {row.effect}", f"{row.probability:.0%}"] for row in edges.itertuples()]
        print_table(["edge", "probability"], rows, width=WIDTH)
    if suggestion.confounded:
        show_wrapped(
            f"More likely than not to share a hidden cause: {'; '.join(map(' and '.join, suggestion.confounded))}"
        )


def _show_intervals(kind: str, labels: list[str], numbers: pd.DataFrame, level: float) -> None:
    estimates, lows, highs = numbers.to_numpy(float).T
    style = f"z{common_style(estimates, (highs - lows) / 2)}"
    rows = [
        [label, format(estimate, style), f"{low:{style}} to {high:{style}}" if math.isfinite(high) else "unbounded"]
        for label, estimate, low, high in zip(labels, estimates, lows, highs)
    ]
    print_table([kind, "difference", f"{100 * level:g}% interval"], rows, width=WIDTH)


def _verdict(suggestion: Suggestion) -> str:
    claim = f"within {suggestion.epsilon:.3g} of the best candidate"
    if suggestion.stop and suggestion.best is not None and suggestion.delta is not None:
        sure = f"{100 * (1 - suggestion.delta):.4g}%"
        grounds = f" That rests on the {' and the '.join(suggestion.rests_on)}." if suggestion.rests_on else ""
        return f"Stop, and use {arm_label(suggestion.best)}: it is {claim}, with {sure} confidence.{grounds}"
    if suggestion.rows_to_go is None:
        return "Go on. It cannot yet say for how long."
    rows = f"{suggestion.rows_to_go:,} more row{'s' if suggestion.rows_to_go > 1 else ''}"
    cost = f", at a cost of {suggestion.cost_to_go:,.0f}," if suggestion.cost_to_go != suggestion.rows_to_go else ""
    return f"Go on: roughly {rows}{cost} should show which is {claim}."
