"""The data of a benchmark's results, which scores draw and reports show."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

TRUE_GRAPH, OTHER_GRAPH, NO_GRAPH = "true graph", "other graph", "no graph"  # in the column given_graph


@dataclass(frozen=True, eq=False)
class ResultTables:
    """The fields of `Results`, whose docstring describes them."""

    folder: Path
    settings: dict[str, Any]
    software: list[dict[str, str]]
    bounds: dict[str, dict[str, Any]]
    summary: pd.DataFrame
    runs: pd.DataFrame
    curves: pd.DataFrame
    failures: pd.DataFrame
    pulls: pd.DataFrame = field(default_factory=pd.DataFrame)
