"""Results as the text of a table's cells, for the terminal and the report alike."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from causal_gym.bench.scoring.base import Score

BEHIND_THE_BEST = "behind the best (95%)"


class TextTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def cell(value: object, style: str) -> str:
    return "" if pd.isna(value) else format(value, style)


def last_line(traceback: str) -> str:
    return traceback.strip().splitlines()[-1]


def difference_cell(row: Mapping[str, Any], score: Score) -> str:
    if row["difference"] == 0:
        return "best"
    return _with_interval(row, "difference", score.shown.style)


def aggregate_cells(aggregate: pd.DataFrame, score: Score) -> TextTable | None:
    if aggregate.empty:
        return None
    measure = score.measure.replace("_", " ")
    title = f"All environments: the geometric mean of {measure} over that of {aggregate['baseline'].iloc[0]}"
    title += ", where both are above 0"
    rows = [
        [row["agent"], str(row["envs"]), _with_interval(row, "ratio", "#.3g")] for row in aggregate.to_dict("records")
    ]
    table = TextTable(title, ["agent", "environments", "ratio (95%)"], rows)
    return _with_ranks(table, aggregate) if "rank" in aggregate else table


def rank_cell(row: Mapping[str, Any]) -> str:
    return "none" if row["unranked"] else _with_interval(row, "rank", "d")


def _with_ranks(table: TextTable, ranking: pd.DataFrame) -> TextTable:
    rates = [name for name in ("wrong_rate", "certified_rate") if name in ranking]
    rows = [
        [*cells, rank_cell(row), f"{row['runs']:,}", *(cell(row[name], ".1%") for name in rates)]
        for cells, row in zip(table.rows, ranking.to_dict("records"))
    ]
    header = [*table.header, "rank (95%)", "runs", *(name.removesuffix("_rate") for name in rates)]
    return TextTable(table.title, header, rows)


def _with_interval(row: Mapping[str, Any], name: str, style: str) -> str:
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    return f"{row[name]:{style}}" + (f" ({low:{style}} to {high:{style}})" if low < high else "")
