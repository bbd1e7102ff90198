"""What is wrong with a pilot table: too little of it, blanks, and cells that look like slips."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from causal_gym._common import Bools, Floats
from causal_gym.errors import DataError
from causal_gym.graphs.designs import Design
from causal_gym.studies.selecting.pilot import Pilot
from causal_gym.tables.pilot import MAX_CATEGORIES, Variable
from causal_gym.tables.table import Table

LEAST_PER_GROUP, LEAST_PER_COLUMN = 20, 3
_RARE = 3
_FAR = 25  # standard deviations of the other rows
_LEAST_CLUSTERS, _ENOUGH_CLUSTERS = 5, 20  # in each group


def few_clusters(data: Table, pilot: Pilot, name: str) -> list[str]:
    if pilot.clusters is None:
        return []
    controls, treated = (len(np.unique(pilot.clusters[pilot.treatment == side])) for side in (0, 1))
    counts = f"the treated rows come from {treated:,} clusters and the controls from {controls:,}"
    if min(controls, treated) < _LEAST_CLUSTERS:
        raise DataError(f"{data.name}, column {name}: {counts}, and each needs at least {_LEAST_CLUSTERS}")
    return [f"{counts}. With so few, the variances are rough"] if min(controls, treated) < _ENOUGH_CLUSTERS else []


def as_labels(data: Table, name: str, variable: Variable) -> Variable:
    """The cluster's column as a covariate. Its numbers only name the clusters, so no slope can adjust for them."""
    if variable.categories:
        return variable
    is_missing = np.isnan(variable.values)
    labels = np.unique(variable.values[~is_missing])
    if len(labels) > MAX_CATEGORIES:
        raise DataError(
            f"{data.name}, column {name}: it is both the cluster and a covariate, so its {len(labels):,} values are "
            f"categories, and the limit is {MAX_CATEGORIES}. Adjust for what differs between the clusters instead"
        )
    positions = np.where(is_missing, np.nan, np.searchsorted(labels, variable.values))
    return Variable(positions, tuple(f"{label:.15g}" for label in labels))


def complete_rows(data: Table, columns: Mapping[str, Floats]) -> tuple[Bools, list[str]]:
    gaps = {name: np.isnan(values) for name, values in columns.items()}
    incomplete = np.any(list(gaps.values()), axis=0)
    if not incomplete.any():
        return ~incomplete, []
    counts = ", ".join(f"{gap.sum():,} in {name}" for name, gap in gaps.items() if gap.any())
    return ~incomplete, [
        f"{incomplete.sum():,} of {len(data):,} rows have missing values and were left out ({counts}; the first is "
        f"row {data.rows[int(incomplete.argmax())]}). That biases the results unless they are missing by pure chance"
        + data.advice_on_marks(gaps)
    ]


def rare_categories(data: Table, variables: Mapping[str, Variable]) -> Iterator[str]:
    for name, (values, categories) in variables.items():
        counts = {category: int((values == position).sum()) for position, category in enumerate(categories)}
        if rare := [category for category, count in counts.items() if 0 < count < _RARE]:
            complaint = f"the category {rare[0]!r} is rare, with {counts[rare[0]]} of the rows. Is it misspelt?"
            yield str(data.column(name).error(values == categories.index(rare[0]), complaint))


def numbered_groups(pilot: Pilot) -> Iterator[str]:
    """Covariates that count the clusters, or groups of them, from one number to the next."""
    if (clusters := pilot.clusters) is None:
        return
    for name, (values, categories) in pilot.variables.items():
        numbers, pairs = np.unique(values), np.unique(np.column_stack([clusters, values]), axis=0)
        is_count = len(numbers) > _RARE and np.array_equal(numbers, np.round(numbers[0]) + np.arange(len(numbers)))
        if is_count and not categories and len(pairs) == len(pilot.by_unit(values)):
            yield (
                f"{name} is read as an amount, but looks like the number of a group. If it is one, the adjustment is "
                f"incomplete: declare its values in the graph, as in '{name}: {numbers[0]:g}, {numbers[1]:g}, ...'"
            )


def far_values(data: Table, variables: Mapping[str, Variable]) -> Iterator[str]:
    for name, (values, categories) in variables.items():
        distances = np.abs(values - np.nanmedian(values))
        rest = np.delete(values, row := int(np.nanargmax(distances)))
        if not categories and distances[row] > _FAR * np.nanstd(rest) > 0 and len(np.unique(values)) > _RARE:
            complaint = f"{values[row]:,.6g} is an outlier, which can pass for poor overlap. Is it a code or a slip?"
            yield str(data.column(name).error(np.arange(len(values)) == row, complaint))


def check_enough(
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
