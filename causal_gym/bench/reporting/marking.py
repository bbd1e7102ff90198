"""An agent that was told part of the truth carries a star wherever people read results. Data files have a column."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from causal_gym.bench.reporting.results import Results


def marked_results(results: Results) -> Results:
    """A copy for people to read."""
    if not (told := results.settings.get("told")):
        return results
    agents = dict(results.settings["agents"])
    agents |= {f"{label}*": agents[label] | {"name": f"{agents[label]['name']}*"} for label in told}
    tables = {name: marked_table(getattr(results, name), results) for name in ("summary", "runs", "curves")}
    return replace(results, settings=results.settings | {"agents": agents}, **tables)


def marked_table(table: pd.DataFrame, results: Results) -> pd.DataFrame:
    stars = {label: f"{label}*" for label in results.settings.get("told", ())}
    return table.assign(**{name: table[name].replace(stars) for name in ("agent", "baseline") if name in table})


def footnotes(results: Results) -> list[str]:
    truths = sorted(set().union(*results.settings.get("told", {}).values()))
    return [f"* was told part of the truth: {', '.join(truths)}"] if truths else []
