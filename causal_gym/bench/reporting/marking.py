"""An agent that was told part of the truth carries a star wherever people read results. Data files have a column."""

from dataclasses import replace
from typing import TypeVar

import pandas as pd

from causal_gym.bench.result_tables import ResultTables

_Results = TypeVar("_Results", bound=ResultTables)


def marked_results(results: _Results) -> _Results:
    """A copy for people to read."""
    if not (told := results.settings.get("told")):
        return results
    agents = dict(results.settings["agents"])
    agents |= {f"{label}*": agents[label] | {"name": f"{agents[label]['name']}*"} for label in told}
    tables = {name: marked_table(getattr(results, name), results) for name in ("summary", "runs", "curves")}
    return replace(results, settings=results.settings | {"agents": agents}, **tables)


def marked_table(table: pd.DataFrame, results: ResultTables) -> pd.DataFrame:
    stars = {label: f"{label}*" for label in results.settings.get("told", ())}
    return table.assign(**{name: table[name].replace(stars) for name in ("agent", "baseline") if name in table})


def footnotes(results: ResultTables) -> list[str]:
    truths = sorted(set().union(*results.settings.get("told", {}).values()))
    return [f"* was told part of the truth: {', '.join(truths)}"] if truths else []
