"""Which covariates a study should pay for, from a pilot table."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from causal_gym._common import real_number, whole_number
from causal_gym.errors import DataError, GraphError, LimitError, UsageError, unknown
from causal_gym.estimators.choice import check_learner
from causal_gym.estimators.learners import Learners
from causal_gym.graphs.designs import DEFAULT_DESIGNS, Design, DesignList, find_designs
from causal_gym.graphs.sources import load_graph
from causal_gym.models.discrete.problem import split_reward
from causal_gym.studies.selecting.answer import Selection
from causal_gym.studies.selecting.checks import (
    as_labels,
    check_enough,
    complete_rows,
    far_values,
    few_clusters,
    numbered_groups,
    rare_categories,
)
from causal_gym.studies.selecting.pilot import Pilot
from causal_gym.studies.selecting.prices import Prices
from causal_gym.studies.selecting.ranking import rank_designs
from causal_gym.studies.selecting.screening import screened
from causal_gym.tables.experiments import variable_named
from causal_gym.tables.pilot import Variable, read_clusters, read_outcome, read_treatment, read_variable
from causal_gym.tables.reader import read_table

MAX_SCORES = 50_000_000  # rows times designs
ESTIMANDS = ("ate", "att")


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
    drawn = load_graph(graph, [treatment, outcome])
    graph, states = drawn.graph, drawn.states
    treatment, treated = split_reward(str(treatment), graph.variables)
    treatment, outcome = variable_named(graph, treatment, "treatment"), variable_named(graph, outcome, "outcome")
    search = functools.partial(
        find_designs, graph, treatment, outcome, max_designs=max_designs, adjusted=drawn.adjusted
    )
    listed = search()

    data = read_table(table, graph.variables, states)
    x = read_treatment(data.column(treatment), states.get(treatment, ()), treated, control)
    is_other = np.isnan(x) & ~data.column(treatment).missing(states.get(treatment, ()))
    data, x = data.take(~is_other), x[~is_other]
    y, prices = read_outcome(data.column(outcome)), Prices(costs, row_cost, (treatment, outcome), graph.variables)
    groups = None if cluster is None else read_clusters(data.column(str(cluster)))

    @functools.cache
    def read(name: str) -> Variable:
        variable = read_variable(data.column(name), states.get(name, ()))
        is_cluster = groups is not None and data.positions(name) == data.positions(str(cluster))
        return as_labels(data, name, variable) if is_cluster else variable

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
    complete, warnings = complete_rows(data, columns if groups is None else {str(cluster): groups} | columns)
    kept = {name: Variable(values[complete], categories) for name, (values, categories) in variables.items()}
    clusters = None if groups is None else np.unique(groups[complete], return_inverse=True)[1]
    pilot = Pilot(x[complete].astype(np.int64), y[complete], kept, data.rows[complete], estimand, clusters)
    check_enough(data, pilot, designs, (treatment, outcome), warnings)
    warnings += [*data.notes, *few_clusters(data, pilot, str(cluster))]
    target_se = float(f"{pilot.outcome.std() / 20:.2g}") if target_se is None else target_se
    ranked, doubts = rank_designs(pilot, designs, design_costs, learner, level, target_se, seed)
    treated, control = (re.sub(r"^(\d+)\.0$", r"\1", data.column(treatment).text_at(x == side)) for side in (1, 0))
    among = "the treated" if estimand == "att" else "the rows that had either" if is_other.any() else "all rows"
    return Selection(
        designs=ranked,
        skipped=skipped,
        warnings=(
            *warnings,
            *numbered_groups(pilot),
            *rare_categories(data, variables),
            *far_values(data, variables),
            *listed.notes,
            *doubts,
        ),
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


def _readable(names: Iterable[str], read: Callable[[str], Variable], prices: Prices) -> dict[str, Variable]:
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
