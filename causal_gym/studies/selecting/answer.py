"""What `select` returns."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from causal_gym._common import FilePath
from causal_gym._output import write_figure
from causal_gym.graphs.designs import Design


@dataclass(frozen=True, eq=False)
class Selection:
    """The designs for one study, best first.

    Attributes:
        designs: a row each: `kind`, `covariates`, `cost` per row; `effect`, `variance` and `cost_variance`, each
            with `_low` and `_high`; `ruled_out`; `rows_needed`, with its `_low` and `_high`, and `cost_needed` for
            `target_se`; `poor_overlap`; `outlier`, if one row's outcome dominates the variance; and `learner`, where
            `spline/linear` is one for the outcome and one for the propensity.
        skipped: valid designs that could not be estimated, each with its reason.
        warnings: what to check before trusting the ranking.
        rows_used: the complete rows that every design was judged on.
        rows_missing: the rows left out because a needed cell was missing.
        estimand: `"ate"` or `"att"`. `question` says it in words, with the `treated` and `control` values.
        rows_other: the rows left out because their treatment was neither of those.
        clusters: how many there are, if the rows come in clusters.
    """

    designs: pd.DataFrame
    skipped: tuple[tuple[Design, str], ...]
    warnings: tuple[str, ...]
    rows_used: int
    rows_missing: int
    level: float
    target_se: float
    estimand: str = "ate"
    question: str = ""
    treated: str = ""
    control: str = ""
    rows_other: int = 0
    clusters: int | None = None

    @property
    def best(self) -> Design:
        return Design(self.designs["kind"].iloc[0], self.designs["covariates"].iloc[0])

    def to_dict(self) -> dict[str, Any]:
        """What `causal-gym select --json` prints."""
        designs = [row | {"covariates": list(row["covariates"])} for row in self.designs.to_dict("records")]
        skipped = [{"kind": d.kind, "covariates": list(d.covariates), "reason": why} for d, why in self.skipped]
        return vars(self) | {"designs": designs, "best": designs[0], "skipped": skipped, "warnings": [*self.warnings]}

    def plot(self, path: FilePath) -> None:
        from causal_gym.studies.selecting.figure import selection_figure  # Matplotlib is slow to import

        write_figure(selection_figure(self.designs, self.level, self.warnings), path)
