"""Which covariates a study should pay for, from a pilot table."""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from causal_gym._common import FilePath, real_number, whole_number
from causal_gym._output import write_figure
from causal_gym.errors import DataError, GraphError, LimitError, UsageError, nearest, unknown
from causal_gym.estimators.choice import check_learner
from causal_gym.estimators.learners import Learners
from causal_gym.graphs.designs import DEFAULT_DESIGNS, Design, DesignList, find_designs
from causal_gym.graphs.sources import load_graph
from causal_gym.models.discrete.problem import split_reward
from causal_gym.studies.plots import selection_figure
from causal_gym.studies.ranking import Pilot, rank_designs
from causal_gym.studies.screening import screened
from causal_gym.tables.experiments import variable_named
from causal_gym.tables.pilot import Variable, read_clusters, read_costs, read_outcome, read_treatment, read_variable
from causal_gym.tables.reader import read_table
from causal_gym.tables.table import Table, alike

MAX_SCORES = 50_000_000  # rows times designs
LEAST_PER_GROUP, LEAST_PER_COLUMN = 20, 3
ESTIMANDS = ("ate", "att")
_RARE = 3
_FAR = 25  # standard deviations of the other rows
_LEAST_CLUSTERS, _ENOUGH_CLUSTERS = 5, 20  # in each group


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
        write_figure(selection_figure(self), path)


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
    estimand: str = "ate",
    cluster: str | int | None = None,
    control: Any = None,
) -> Selection:
    """Rank the designs that the graph makes valid by their cost per row times their variance.

    Args:
        table: the pilot's rows: a text or xlsx file, or a data frame.
        graph: a graph file, its text, a `CausalGraph` or a networkx graph.
        treatment: a variable with two values, unless `control` is given. `"X=drug"` names the treated value.
        outcome: a numeric variable.
        costs: each variable's cost per row: a mapping, or a table with the columns `variable` and `cost`.
        row_cost: what each row costs besides its variables.
        target_se: the standard error that the main study should reach. Default: the outcome's sd / 20.
        level: of the intervals, and of the best design staying among those not ruled out.
        learner: `"auto"`, `"linear"`, `"products"`, `"spline"`, `"boosting"`, or your own `Learners`.
        max_designs: the cap on the number of designs.
        seed: for the cross-fitting folds.
        estimand: `"ate"`, the average effect, or `"att"`, the average effect on the treated.
        cluster: a column that says which rows belong together, such as a school. Otherwise rows are independent.
        control: the value to compare the treated one with. Rows with any other are left out.
    """
    row_cost, level = real_number("row_cost", row_cost, 0), real_number("level", level, 0.5, 1, strict=True)
    if target_se is not None:
        real_number("target_se", target_se, 1e-100, strict=True)
    check_learner(learner)
    seed = whole_number("seed", seed, 0)
    if estimand not in ESTIMANDS:
        raise UsageError(unknown("estimand", estimand, ESTIMANDS))
    drawn = load_graph(graph)
    graph, states = drawn.graph, drawn.states
    treatment, treated = split_reward(str(treatment), graph.variables)
    treatment, outcome = variable_named(graph, treatment, "treatment"), variable_named(graph, outcome, "outcome")
    search = functools.partial(
        find_designs, graph, treatment, outcome, max_designs=max_designs, adjusted=drawn.adjusted
    )
    listed = search()

    data = read_table(table, graph.variables)
    x = read_treatment(data, treatment, states.get(treatment, ()), treated, control)
    is_other = np.isnan(x) & ~data.missing(treatment, states.get(treatment, ()))
    data, x = data.take(~is_other), x[~is_other]
    y, prices = read_outcome(data, outcome), _Prices(costs, row_cost, always=(treatment, outcome))
    read = functools.cache(lambda name: read_variable(data, name, states.get(name, ())))
    mediators = {name for design in listed.designs if design.kind == "front-door" for name in design.covariates}
    if endless := {name for name in mediators if not read(name).is_finite}:
        search = functools.partial(search, finite=mediators - endless)
        listed = search()
    if listed.is_capped:
        offered = _readable(graph.variables, read, prices)
        listed = screened(listed, search(predictors=False), drawn, (treatment, outcome), x, y, offered, prices.of)
    designs, skipped = _for_estimand(listed, estimand)
    variables = {name: read(name) for name in graph.ordered(name for each in designs for name in each.covariates)}
    if len(data) * len(designs) > MAX_SCORES:
        raise LimitError(f"rows times designs may be at most {MAX_SCORES:,}: lower max_designs, or use fewer rows")
    design_costs = prices.of_designs(designs)

    columns = {treatment: x, outcome: y} | {name: variable.values for name, variable in variables.items()}
    groups = None if cluster is None else read_clusters(data, str(cluster))
    complete, warnings = _complete_rows(data, columns if groups is None else {str(cluster): groups} | columns)
    kept = {name: Variable(values[complete], categories) for name, (values, categories) in variables.items()}
    clusters = None if groups is None else np.unique(groups[complete], return_inverse=True)[1]
    pilot = Pilot(x[complete].astype(np.int64), y[complete], kept, data.rows[complete], estimand, clusters)
    _check_enough(data, pilot, designs, (treatment, outcome), warnings)
    warnings += _few_clusters(data, pilot, str(cluster))
    target_se = float(f"{pilot.outcome.std() / 20:.2g}") if target_se is None else target_se
    ranked, doubts = rank_designs(pilot, designs, design_costs, learner, level, target_se, seed)
    treated, control = (re.sub(r"^(\d+)\.0$", r"\1", data.column(treatment).text_at(x == side)) for side in (1, 0))
    among = "the treated" if estimand == "att" else "the rows that had either" if is_other.any() else "all rows"
    return Selection(
        designs=ranked,
        skipped=skipped,
        warnings=(*warnings, *_rare_categories(data, variables), *_far_values(data, variables), *listed.notes, *doubts),
        rows_used=int(complete.sum()),
        rows_missing=int((~complete).sum()),
        level=level,
        target_se=target_se,
        estimand=estimand,
        question=f"the average effect on {outcome} of {treatment}={treated} against {control}, among {among}",
        treated=treated,
        control=control,
        rows_other=int(is_other.sum()),
        clusters=None if clusters is None else int(clusters.max()) + 1,
    )


class _Prices:
    """What a row costs. The variables in `always` are in every row, and are free unless they are listed."""

    def __init__(self, source: Any, row_cost: float, always: Sequence[str]) -> None:
        self._where, self._given = read_costs(source)
        self._cost = functools.cache(self._look_up)
        self._base = row_cost + sum(self._cost(name) or 0 for name in always)

    def has(self, name: str) -> bool:
        return self._cost(name) is not None

    def of(self, names: Iterable[str]) -> float:
        return self._base + sum(self._cost(name) or 0 for name in names)

    def of_designs(self, designs: Sequence[Design]) -> list[float]:
        used = dict.fromkeys(name for design in designs for name in design.covariates)
        for name in itertools.filterfalse(self.has, used):
            hint = f" (the nearest is {close!r})" if (close := nearest(name, self._given.keys() - used)) else ""
            raise DataError(
                f"{self._where}, column variable: {name} has no cost{hint}. "
                f"Add one, or mark it '{name} [latent]' in the graph if you will not measure it"
            )
        prices = [self.of(design.covariates) for design in designs]
        if 0 in prices:
            raise UsageError(
                f"the design '{designs[prices.index(0)]}' would cost nothing, so it would win whatever its variance. "
                "Give the cost of one row with --row-cost (row_cost= in Python)"
            )
        return prices

    def _look_up(self, name: str) -> float | None:
        matches = alike(name, self._given)
        if len(matches) > 1:
            raise DataError(f"{self._where}, column variable: {name} is listed twice")
        return self._given[matches[0]] if matches else None


def _readable(names: Iterable[str], read: Callable[[str], Variable], prices: _Prices) -> dict[str, Variable]:
    """A graph may have variables that no design needs, and that the table or the costs lack."""
    variables = {}
    for name in filter(prices.has, names):
        with contextlib.suppress(DataError):
            variables[name] = read(name)
    return variables


def _for_estimand(listed: DesignList, estimand: str) -> tuple[Sequence[Design], tuple[tuple[Design, str], ...]]:
    if estimand == "ate":
        return listed.designs, listed.skipped
    reason = "the effect on the treated is estimated by adjustment alone"
    designs = [design for design in listed.designs if design.kind == "adjustment"]
    if not designs:
        raise GraphError(f"{reason}, and the graph has no adjustment set. Its front door gives --estimand ate")
    return designs, (*listed.skipped, *((design, reason) for design in listed.designs if design not in designs))


def _few_clusters(data: Table, pilot: Pilot, name: str) -> list[str]:
    if pilot.clusters is None:
        return []
    controls, treated = (len(np.unique(pilot.clusters[pilot.treatment == side])) for side in (0, 1))
    counts = f"the treated rows come from {treated:,} clusters and the controls from {controls:,}"
    if min(controls, treated) < _LEAST_CLUSTERS:
        raise DataError(f"{data.name}, column {name}: {counts}, and each needs at least {_LEAST_CLUSTERS}")
    return [f"{counts}. With so few, the variances are rough"] * (min(controls, treated) < _ENOUGH_CLUSTERS)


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


def _far_values(data: Table, variables: Mapping[str, Variable]) -> Iterator[str]:
    for name, (values, categories) in variables.items():
        distances = np.abs(values - np.nanmedian(values))
        rest = np.delete(values, row := int(np.nanargmax(distances)))
        if not categories and distances[row] > _FAR * np.nanstd(rest) > 0 and len(np.unique(values)) > _RARE:
            complaint = f"{values[row]:,.6g} is an outlier, which can pass for poor overlap. Is it a code or a slip?"
            yield str(data.cell_error(name, np.arange(len(values)) == row, complaint))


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
