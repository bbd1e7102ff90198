"""How often an agent that reports `trusts_graph` ended a run without that trust."""

import pandas as pd


def distrust_summary(runs: pd.DataFrame) -> dict[str, float]:
    """Earlier releases stored any value under that name, and only true and false count."""
    flags = [bool(flag) for flag in runs.get("trusts_graph", ()) if flag in (False, True)]
    return {"distrust_rate": 1 - sum(flags) / len(flags)} if flags else {}


def distrust_notes(summary: pd.DataFrame) -> list[str]:
    if "distrust_rate" not in summary:
        return []
    notes = []
    for agent, rows in summary[summary["distrust_rate"] > 0].groupby("agent", sort=False):
        runs, all_runs = (rows["distrust_rate"] * rows["runs"]).sum(), summary["runs"][summary["agent"] == agent].sum()
        notes.append(
            f"{agent} had stopped trusting the graph in {runs:,.0f} of its {all_runs:,} runs. "
            "The column distrust_reason of runs.csv says why"
        )
    return notes
