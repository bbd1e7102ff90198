"""Marks on agents wherever people read results. Data files have columns instead.

A star is for an agent that was told part of the truth. A dagger is for one that was given the true graph, in a
benchmark where that is not a matter of course. A ring is for one whose scores were stored with the package.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd

from causal_gym.agents.catalogue import AGENTS
from causal_gym.bench.result_tables import NO_GRAPH, TRUE_GRAPH, ResultTables

_Results = TypeVar("_Results", bound=ResultTables)


def given_graphs(settings: Mapping[str, Any], has_learners: bool) -> dict[str, dict[str, str]]:
    """By agent and environment. It is empty if no agent learns a graph and each environment tells its true one."""
    offered = {env["label"]: env.get("given_graph", "") for env in settings["envs"]}  # older folders do not say
    if set(offered.values()) <= ({""} if has_learners else {"", TRUE_GRAPH}):
        return {}
    blind = [name for name, listing in AGENTS.items() if not listing.reads_graph]
    return {
        label: dict.fromkeys(offered, NO_GRAPH) if naming["name"] in blind else offered
        for label, naming in settings["agents"].items()
    }


def marked_results(results: _Results) -> _Results:
    """A copy for people to read."""
    if not (marks := _marks(results)):
        return results
    agents = dict(results.settings["agents"])
    agents |= {label + mark: agents[label] | {"name": agents[label]["name"] + mark} for label, mark in marks.items()}
    tables = {name: marked_table(getattr(results, name), results) for name in ("summary", "runs", "curves")}
    return replace(results, settings=results.settings | {"agents": agents}, **tables)


def marked_table(table: pd.DataFrame, results: ResultTables) -> pd.DataFrame:
    marked = {label: label + mark for label, mark in _marks(results).items()}
    return table.assign(**{name: table[name].replace(marked) for name in ("agent", "baseline") if name in table})


def footnotes(results: ResultTables) -> list[str]:
    truths, given = sorted(set().union(*results.settings.get("told", {}).values())), _given_the_truth(results)
    notes = [f"* was told part of the truth: {', '.join(truths)}"] if truths else []
    if len(given):
        true, every = given["env"].nunique(), results.summary["env"].nunique()
        notes.append("† was given the true graph" + f", in {true:,} of the {every:,} environments" * (true < every))
    if results.settings.get("stored"):
        notes.append("° has scores that are stored with the package, and was not run here")
    return notes


def _marks(results: ResultTables) -> dict[str, str]:
    told, stored = (results.settings.get(name, ()) for name in ("told", "stored"))
    marks = dict.fromkeys(_given_the_truth(results)["agent"], "†") | dict.fromkeys(told, "*")
    return marks | {label: marks.get(label, "") + "°" for label in stored}


def _given_the_truth(results: ResultTables) -> pd.DataFrame:
    """Rows of the summary. A star says more than a dagger, so it leaves out those with one."""
    summary, told = results.summary, list(results.settings.get("told", ()))
    if "given_graph" not in summary:
        return summary.iloc[:0]
    return summary[(summary["given_graph"] == TRUE_GRAPH) & ~summary["agent"].isin(told)]
