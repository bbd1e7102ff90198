"""Which covariates a study should pay for, from a pilot table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from causal_gym._common import FilePath, real_number, whole_number
from causal_gym._output import write_figure
from causal_gym.errors import DataError, LimitError, UsageError, nearest
from causal_gym.estimators.choice import check_learner
from causal_gym.estimators.learners import Learners
from causal_gym.graphs.designs import DEFAULT_DESIGNS, Design, find_designs
from causal_gym.graphs.sources import load_graph
from causal_gym.models.discrete.problem import split_reward
from causal_gym.studies.plots import selection_figure
from causal_gym.studies.ranking import Pilot, rank_designs
from causal_gym.tables.experiments import variable_named
from causal_gym.tables.pilot import Variable, read_costs, read_outcome, read_treatment, read_variable
from causal_gym.tables.reader import read_table
from causal_gym.tables.table import Table, fold

MAX_SCORES = 50_000_000  # rows times designs
LEAST_PER_GROUP, LEAST_PER_COLUMN = 20, 3
_RARE = 3


@dataclass(frozen=True, eq=False)
class Selection:
    """The designs for one study, best first.

    Attributes:
        designs: a row each: `kind`, `covariates`, `cost` per row; `effect`, `variance` and `cost_variance`, each
            with `_low` and `_high`; `ruled_out`; `rows_needed` and `cost_needed` for `target_se`; `poor_overlap`;
            and `learner`, where `spline/linear` is one for the outcome and one for the propensity.
        skipped: valid designs that could not be estimated, each with its reason.
        warnings: what to check before trusting the ranking.
        rows_used: the complete rows that every design was judged on.
        rows_missing: the rows left out because a needed cell was missing.
    """

    designs: pd.DataFrame
    skipped: tuple[tuple[Design, str], ...]
    warnings: tuple[str, ...]
    rows_used: int
    rows_missing: int
    level: float
    target_se: float

    @property
    def best(self) -> Design:
        return Design(self.designs["kind"].iloc[0], self.designs["covariates"].iloc[0])

    def to_dict(self) -> dict[str, Any]:
        """What `causal-gym select --json` prints."""
        designs = [row | {"covariates": list(row["covariates"])} for row in self.designs.to_dict("records")]
        skipped = [{"kind": d.kind, "covariates": list(d.covariates), "reason": why} for d, why in self.skipped]
        return vars(self) | {"designs": designs, "best": designs[0], "skipped": skipped, "warnings": [*self.warnings]}

    def plot(self, path: FilePath) -> None:
        write_figure(selection_figure(self.designs, self.level), path)


def select(
    table: Any,
    graph: Any,
    treatment: str | int,
    outcome: str | int,
    costs: Any,
    *,
    row_cost: float = 0.0,
    target_se: float | None = None,
    level: float = 0.95,
    learner: str | Learners = "auto",
    max_designs: int = DEFAULT_DESIGNS,
    seed: int = 0,
) -> Selection:
    """Rank the designs that the graph makes valid by their cost per row times their variance.

    Args:
        table: the pilot's independent rows: a CSV, TSV or xlsx file, or a data frame.
        graph: a graph file, its text, or a `CausalGraph`.
        treatment: a binary variable. `"X=drug"` says which value is the treated one.
        outcome: a numeric variable.
        costs: each variable's cost per row: a mapping, or a table with the columns `variable` and `cost`.
        row_cost: what each row costs besides its variables.
        target_se: the standard error that the main study should reach. Default: the outcome's sd / 20.
        level: of the intervals, and of the best design staying among those not ruled out.
        learner: `"auto"`, `"linear"`, `"products"`, `"spline"`, `"boosting"`, or your own `Learners`.
        max_designs: the cap on the number of designs.
        seed: for the cross-fitting folds.
    """
    row_cost, level = real_number("row_cost", row_cost, 0), real_number("level", level, 0.5, 1, strict=True)
    if target_se is not None:
        real_number("target_se", target_se, 1e-100, strict=True)
    check_learner(learner)
    seed = whole_number("seed", seed, 0)
    graph, states, adjusted = load_graph(graph)
    treatment, treated = split_reward(str(treatment), graph.variables)
    treatment, outcome = variable_named(graph, treatment, "treatment"), variable_named(graph, outcome, "outcome")
    listed = find_designs(graph, treatment, outcome, max_designs=max_designs, adjusted=adjusted)

    data = read_table(table, graph.variables)
    x, y = read_treatment(data, treatment, states.get(treatment, ()), treated), read_outcome(data, outcome)
    needed = graph.ordered(name for design in listed.designs for name in design.covariates)
    variables = {name: read_variable(data, name, states.get(name, ())) for name in needed}
    finite = [name for name, variable in variables.items() if variable.is_finite]
    if any(design.kind == "front-door" and not set(design.covariates) <= set(finite) for design in listed.designs):
        listed = find_designs(graph, treatment, outcome, finite=finite, max_designs=max_designs, adjusted=adjusted)
        needed = graph.ordered(name for design in listed.designs for name in design.covariates)
        variables = {name: variables.get(name) or read_variable(data, name, states.get(name, ())) for name in needed}
    if len(data) * len(listed.designs) > MAX_SCORES:
        raise LimitError(f"rows times designs may be at most {MAX_SCORES:,}: lower max_designs, or use fewer rows")
    prices = _design_costs(listed.designs, costs, row_cost, always=(treatment, outcome))

    columns = {treatment: x, outcome: y} | {name: variable.values for name, variable in variables.items()}
    complete, warnings = _complete_rows(data, columns)
    kept = {name: Variable(values[complete], categories) for name, (values, categories) in variables.items()}
    pilot = Pilot(x[complete].astype(np.int64), y[complete], kept)
    _check_enough(data, pilot, listed.designs, (treatment, outcome), warnings)
    target_se = float(f"{pilot.outcome.std() / 20:.2g}") if target_se is None else target_se
    ranked, doubts = rank_designs(pilot, listed.designs, prices, learner, level, target_se, seed)
    notes = (*warnings, *_rare_categories(data, variables), *listed.notes, *doubts)
    return Selection(ranked, listed.skipped, notes, int(complete.sum()), int((~complete).sum()), level, target_se)


def _design_costs(designs: Sequence[Design], source: Any, row_cost: float, always: Sequence[str]) -> list[float]:
    where, given = read_costs(source)

    def cost(name: str) -> float:
        matches = [name] if name in given else [other for other in given if fold(other) == fold(name)]
        if len(matches) > 1:
            raise DataError(f"{where}, column variable: {name} is listed twice")
        if not matches and name not in always:
            hint = f" (the nearest is {close!r})" if (close := nearest(name, given.keys() - used)) else ""
            raise DataError(
                f"{where}, column variable: {name} has no cost{hint}. "
                f"Add one, or mark it '{name} [latent]' in the graph if you will not measure it"
            )
        return given[matches[0]] if matches else 0.0

    used = {name for design in designs for name in design.covariates}
    prices = [row_cost + sum(map(cost, (*always, *design.covariates))) for design in designs]
    if 0 in prices:
        raise UsageError(
            f"the design '{designs[prices.index(0)]}' would cost nothing, so it would win whatever its variance. "
            "Give the cost of one row with --row-cost (row_cost= in Python)"
        )
    return prices


def _complete_rows(data: Table, columns: Mapping[str, Any]) -> tuple[Any, list[str]]:
    gaps = {name: np.isnan(values) for name, values in columns.items()}
    incomplete = np.any(list(gaps.values()), axis=0)
    if not incomplete.any():
        return ~incomplete, []
    counts = ", ".join(f"{gap.sum():,} in {name}" for name, gap in gaps.items() if gap.any())
    return ~incomplete, [
        f"{incomplete.sum():,} of {len(data):,} rows have missing values and were left out ({counts}; the first is "
        f"row {data.rows[int(incomplete.argmax())]}). That biases the results unless they are missing by pure chance"
    ]


def _rare_categories(data: Table, variables: Mapping[str, Variable]) -> Iterator[str]:
    for name, (values, categories) in variables.items():
        counts = {category: int((values == position).sum()) for position, category in enumerate(categories)}
        if rare := [category for category, count in counts.items() if 0 < count < _RARE]:
            complaint = f"the category {rare[0]!r} is rare, with {counts[rare[0]]} of the rows. Is it misspelt?"
            yield str(data.cell_error(name, values == categories.index(rare[0]), complaint))


def _check_enough(
    data: Table, pilot: Pilot, designs: Sequence[Design], names: tuple[str, str], warnings: Sequence[str]
) -> None:
    controls, treated = np.bincount(pilot.treatment, minlength=2)
    least = LEAST_PER_GROUP
    if min(controls, treated) >= least:
        least = max(least, LEAST_PER_COLUMN * max(map(pilot.width, designs)))
    if min(controls, treated) < least:
        raise DataError(
            f"{data.name}, column {names[0]}: too few rows. There are {treated} treated and {controls} controls, "
            f"and these designs need at least {least} of each" + "".join(f". {warning}" for warning in warnings)
        )
    if np.ptp(pilot.outcome) == 0:
        raise DataError(f"{data.name}, column {names[1]}: the outcome never varies")
