"""An experiment log as the truth: an intervention's outcomes are the rows that it was logged with."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causal_gym._common import Floats, Ints, Outcomes, distinct_rows
from causal_gym.errors import DataError, ModelError
from causal_gym.graphs import CausalGraph
from causal_gym.models.discrete.mechanisms import Span, in_units
from causal_gym.models.discrete.posing import context_names, make_problem
from causal_gym.models.discrete.problem import Arms, Intervention, Problem, State, arm_label
from causal_gym.models.frozen import FrozenDict


class ReplayModel:
    """It has no true graph, only the one that its user drew.

    Args:
        log: for each set of variables that was intervened on, rows of positions in `domains`.
        outcomes: for a numeric reward, what those rows paid. Rows that set it are left out.

    Attributes:
        rows: by intervention, ordered as named choices of arms are. Each one's rows are sorted. With a numeric
            reward they are floats, and hold it in its column.
        span: of a numeric reward's values, or else None.
    """

    def __init__(
        self,
        log: Mapping[tuple[str, ...], Any],
        drawn: CausalGraph,
        domains: Mapping[str, tuple[State, ...]],
        reward: str,
        reward_values: Sequence[float],
        spellings: Mapping[str, tuple[State, ...]] | None = None,
        outcomes: Outcomes | None = None,
    ) -> None:
        self._spellings = spellings or domains
        self.domains, self.variables = dict(domains), tuple(domains)
        self.reward, self.reward_values = reward, reward_values
        self._drawn = drawn
        self.rows: dict[Intervention, Any] = {}
        self.span: Span | None = None
        if outcomes and not domains[reward]:
            is_reward = np.array(self.variables) == reward
            log = {each: np.where(is_reward, outcomes[each][:, None], log[each]) for each in log if reward not in each}
            self.span = Span.of(np.concatenate(list(outcomes.values())))
        columns = {targets: sorted(map(self.variables.index, targets)) for targets in log}
        for targets in sorted(log, key=lambda targets: (len(targets), columns[targets])):
            values = log[targets][np.lexsort(log[targets].T[::-1])]
            kinds = distinct_rows(values[:, columns[targets]].astype(np.int64))[1]
            for rows in np.split(values[kinds.argsort(kind="stable")], np.bincount(kinds).cumsum()[:-1]):
                names = {self.variables[column]: int(rows[0, column]) for column in columns[targets]}
                self.rows[FrozenDict({name: domains[name][state] for name, state in names.items()})] = rows

    def without_effect_on(self, context: Iterable[str]) -> "ReplayModel":
        """Without the interventions that could affect the context, by the drawn graph."""
        earlier, kept = self._drawn.ancestors(context_names(self._drawn, context)), copy.copy(self)
        kept.rows = {arm: rows for arm, rows in self.rows.items() if earlier.isdisjoint(arm)}
        if self.rows and not kept.rows:
            raise DataError("every row of the log set the context or one of its causes. Choose one that no arm affects")
        return kept

    def reordered(self, variables: Sequence[str]) -> "ReplayModel":
        """A copy whose variables come in this order."""
        columns, twin = list(map(self.variables.index, variables)), copy.copy(self)
        twin.domains, twin.variables = {name: self.domains[name] for name in variables}, tuple(variables)
        twin.rows = {arm: rows[:, columns] for arm, rows in self.rows.items()}
        return twin

    def as_stored(self, arm: Intervention) -> Intervention:
        """The arm with the `spellings` that identify stored benchmarks, in which the state 0.5 is text."""
        return {name: self._spellings[name][self.domains[name].index(state)] for name, state in arm.items()}

    def row_counts(self) -> dict[Intervention, int]:
        """By intervention, except those that set the reward."""
        return {arm: len(rows) for arm, rows in self.rows.items() if self.reward not in arm}

    def arms_with(self, min_rows: int) -> list[Intervention]:
        """Those of `row_counts` that have that many rows."""
        sizes = self.row_counts()
        if not sizes:
            raise DataError(f"the log has no rows that leave the reward {self.reward} free, so there is no arm")
        fullest = max(sizes, key=sizes.__getitem__)
        if sizes[fullest] < min_rows:
            raise DataError(
                f"no intervention has min_rows={min_rows:,} rows, so there is no arm. The most is {sizes[fullest]:,}, "
                f"for {arm_label(fullest)}: lower min_rows"
            )
        return [arm for arm, size in sizes.items() if size >= min_rows]

    def problem(self, arms: Arms, context: Iterable[str] | None = None) -> Problem:
        return make_problem(
            self._drawn,
            self.reward,
            domains=self.domains,
            reward_values=self.reward_values,
            arms=arms,
            variables=self.variables,
            context=() if context is None else context,
            numeric=self.span is not None,
        )

    def means(self, interventions: Sequence[Intervention]) -> Floats:
        """The mean reward of each one's rows."""
        values = self.reward_values if self.span is None else (0.0, 1.0)
        return in_units(self.distributions(interventions, (self.reward,)) @ values, self.span)

    def distributions(self, interventions: Sequence[Intervention], names: Sequence[str]) -> Floats:
        """The frequencies of `names` in each intervention's rows, which is the first axis.

        A numeric reward, which must come last, stands for its coin: see `Span`.
        """
        span = self.span if names[-1] == self.reward else None
        names = names if span is None else names[:-1]
        columns, shape = list(map(self.variables.index, names)), [len(self.domains[name]) for name in names]
        frequencies = []
        for rows in map(self._rows_of, interventions):
            cells = np.zeros(len(rows), np.int64) + np.ravel_multi_index(tuple(rows[:, columns].T.astype(int)), shape)
            weights = [None] if span is None else span.coins(rows[:, self.variables.index(self.reward)]).T
            counts = [np.bincount(cells, each, math.prod(shape)).reshape(shape) for each in weights]
            frequencies.append((counts[0] if span is None else np.stack(counts, axis=-1)) / len(rows))
        return np.array(frequencies)

    def sampler(self, menu: Sequence[Intervention]) -> "RowSampler":
        """In a log with no plain observation, `{}` draws any row."""
        has_plain = FrozenDict({}) in self.rows
        plain = self._rows_of({}) if has_plain else np.concatenate(list(self.rows.values()))
        return RowSampler([self._rows_of(arm) if arm else plain for arm in menu])

    def sampler_by_context(self, problem: Problem) -> "RowSampler":
        """Its menu has each arm in each context."""
        by_arm = [
            (rows, problem.context_numbers(rows[:, problem.context_columns]))
            for rows in map(self._rows_of, problem.arms)
        ]
        return RowSampler([rows[shown == number] for number in range(len(problem.contexts)) for rows, shown in by_arm])

    def _rows_of(self, intervention: Intervention) -> Any:
        rows = self.rows.get(FrozenDict(intervention))
        if rows is None:
            raise ModelError(f"the log has no row of {arm_label(intervention)}")
        return rows


class RowSampler:
    """Draws one of an arm's rows, with replacement."""

    def __init__(self, rows_by_arm: Sequence[Any]) -> None:
        self._rows = np.concatenate(rows_by_arm)
        self._sizes = np.array(list(map(len, rows_by_arm)))
        self._starts = self._sizes.cumsum() - self._sizes

    def draw(self, arms: Ints, rng: np.random.Generator) -> NDArray[Any]:
        picks = (rng.random(len(arms)) * self._sizes[arms]).astype(np.int64)
        rows: NDArray[Any] = self._rows[self._starts[arms] + picks]
        return rows if rows.dtype == float else rows.astype(np.int64)
