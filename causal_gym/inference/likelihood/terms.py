"""The likelihood's terms, laid out as flat arrays for the kernels. docs/architecture.md has a worked example.

An arm and an outcome select one *term* of each factor, and their probability is the product of those terms'
*chances*. So the data reduce to a count per term, and the log-likelihood is sum(counts * log(chances)).
The terms of a factor that share its given values are a *stratum*, whose chances sum to 1. A *block* is a run of
terms that is fitted on its own: one table, or all the factors of one component with response types.
"""

import functools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from causal_gym._common import Floats, Ints
from causal_gym.errors import LimitError, UsageError
from causal_gym.inference.likelihood.factorisation import Factor, Factorisation, Names
from causal_gym.inference.likelihood.selection import Selector
from causal_gym.models import Problem

MAX_TERMS = 2**21
MAX_WORK = 2**22  # sets of variables that arms set, times the variables that are modelled
_NAMED, _SHOWN = 8, 10**12  # in a message: the most variables, and the largest number
_CHUNK = 2**21  # values widened at once


class Block(Protocol):
    """One record of `Layout.blocks`, as a kernel sees it."""

    first_term: int
    end_term: int
    is_table: bool  # otherwise it has response types
    outcomes: int  # the terms in each stratum of a table
    first_type: int
    types: int
    strata: int
    menu_strata: int  # these come first, and are the ones that the arms need
    first_entry: int  # in `Layout.type_terms`


BLOCK = np.dtype(
    [(name, np.bool_ if kind is bool else np.int64) for name, kind in Block.__annotations__.items()], align=True
)


class Layout(NamedTuple):
    blocks: NDArray[Any]
    # The matrix B: for each block, type and stratum, the one term that the type produces there.
    type_terms: NDArray[np.uint32]
    term_stratum: NDArray[np.uint32]


class Likelihood:
    """Everything about a problem's likelihood that does not depend on data. Get one from `likelihood_of`."""

    def __init__(self, problem: Problem, max_types: int, canonical: bool) -> None:
        self._key = problem, max_types, canonical
        self.problem = problem
        self.factorisation = factorisation = Factorisation(problem, max_types, canonical=canonical)
        self.arm_values, self.arms_by_targets = problem.arm_values, problem.arms_by_targets
        self._check_work()
        self.outcome_factors: dict[Names, list[Factor]] = {}
        self.mean_factors: dict[Names, list[Factor]] = {}
        needed = self._needed_factors()
        groups = self._factors_by_block(needed, canonical)
        self._check_size([factor for group in groups for factor in group])
        self.first_term: dict[Factor, int] = {}
        self.block_of: dict[Factor, int] = {}
        self.term_count = self.type_count = 0
        self.layout = self._laid_out(groups, needed)

        self._number = {factor: number for number, factor in enumerate(self.first_term)}
        self._selector = Selector([(f.scope, first) for f, first in self.first_term.items()], factorisation.sizes)
        numbers = {targets: self._numbers(factors) for targets, factors in self.outcome_factors.items()}
        self._arm_factors = [numbers[tuple(arm)] for arm in problem.arms]
        self.uniform = self._uniform_chances()

    def __reduce__(self) -> tuple[Any, ...]:
        return likelihood_of, self._key

    def largest_table(self) -> tuple[Factor, int]:
        """The factor with the most strata that the arms can show, and their number."""
        strata = np.add.reduceat(self.uniform, list(self.first_term.values()))
        return list(self.first_term)[strata.argmax()], round(strata.max())

    def terms(self, arm: int, values: Ints) -> Ints:
        """For each row of an arm's outcomes, the terms that it selects."""
        return self._selector.terms(self._arm_factors[arm], values)

    def count(self, targets: Names, values: Ints) -> Floats:
        """The counts that these outcomes of do(targets) add, whether or not an arm sets those variables."""
        factors = self._numbers(self.factorisation.outcome_factors(targets))
        counts, rows = np.zeros(self.term_count), _CHUNK // values.shape[1]
        for start in range(0, len(values), rows):
            self._selector.count(factors, np.array(values[start : start + rows], np.int64, order="C"), counts)
        return counts

    def count_pull(self, arm: int, values: Sequence[int], counts: Floats) -> None:
        if counts.shape != self.uniform.shape:
            raise UsageError(f"the counts must be {self.term_count:,} numbers, one for each term")
        self._selector.count(self._arm_factors[arm], np.array([values], np.int64), counts)

    def strides(self, scope: Names, names: Sequence[str]) -> Ints:
        """How far each of `names` moves within a table over `scope`."""
        stride = {name: self.factorisation.entries(scope[axis + 1 :]) for axis, name in enumerate(scope)}
        return np.array([stride.get(name, 0) for name in names], dtype=np.int64)

    def grid(self, scope: Names, names: Sequence[str]) -> Ints:
        """The position within a table over `scope` of each joint value of `names`, the last one fastest."""
        positions = np.zeros(1, np.int64)
        for name, stride in zip(names, self.strides(scope, names)):
            positions = (positions[:, None] + stride * np.arange(self.factorisation.sizes[name])).ravel()
        return positions

    def arm_offsets(self, factor: Factor, arms: Sequence[int]) -> Ints:
        """Each arm's term of `factor` when the variables that it leaves free are 0."""
        columns = [self._selector.column_of[name] for name in factor.scope]
        values = np.maximum(self.arm_values[np.ix_(arms, columns)], 0)
        return self.first_term[factor] + values @ self.strides(factor.scope, factor.scope)

    def log_likelihood(self, counts: Floats, chances: Floats) -> float:
        seen = counts > 0
        return float(counts[seen] @ np.log(np.maximum(chances[: self.term_count][seen], 1e-300)))

    def _needed_factors(self) -> dict[Factor, None]:
        """Those that the arms' outcomes or means involve, in the order that saved counts depend on."""
        needed: dict[Factor, None] = {}
        terms = 0
        for targets in self.arms_by_targets:
            self.outcome_factors[targets] = self.factorisation.outcome_factors(targets)
            new = [factor for factor in self.outcome_factors[targets] if factor not in needed]
            needed |= dict.fromkeys(new)
            terms += sum(self.factorisation.entries(factor.scope) for factor in new)
            if terms > MAX_TERMS:  # refuse now, since wide factors are slow to list
                self._check_size(list(needed))
        for targets in self.arms_by_targets:
            self.mean_factors[targets] = self.factorisation.mean_factors(targets)
            needed |= dict.fromkeys(self.mean_factors[targets])
        return needed

    def _factors_by_block(self, needed: dict[Factor, None], canonical: bool) -> list[list[Factor]]:
        # A divergence covers whole outcomes, so data off the menu need even the table of a variable that all arms set.
        tables = needed | dict.fromkeys(self.factorisation.outcome_factors(()) if canonical else ())
        groups = [[factor] for factor in tables if factor.is_table]
        rank = {factor: position for position, factor in enumerate(needed)}
        for component in self.factorisation.components:
            if component.form == "types":
                joints = list(self.factorisation.every_joint(component.variables))
                needed_first = sorted(filter(rank.__contains__, joints), key=rank.__getitem__) + joints
                groups.append(list(dict.fromkeys(needed_first)))
        return groups

    def _laid_out(self, groups: Sequence[Sequence[Factor]], needed: Collection[Factor]) -> Layout:
        """Give each factor its run of terms, and each block with response types its run of types."""
        entries = self.factorisation.entries
        blocks = np.zeros(len(groups), BLOCK)
        type_terms = [np.zeros(0, np.uint32)]
        for position, (block, group) in enumerate(zip(blocks, groups)):
            block["first_term"] = self.term_count
            for factor in group:
                self.first_term[factor], self.block_of[factor] = self.term_count, position
                self.term_count += entries(factor.scope)
            block["end_term"] = self.term_count
            block["strata"] = sum(entries(factor.given) for factor in group)
            if group[0].is_table:
                block["is_table"], block["outcomes"] = True, entries(group[0].free)
                continue
            matrix = self._type_terms(group)
            block["first_type"], block["types"] = self.type_count, len(matrix)
            block["menu_strata"] = sum(entries(factor.given) for factor in group if factor in needed)
            block["first_entry"] = sum(map(len, type_terms))
            type_terms.append(matrix.ravel())
            self.type_count += len(matrix)
        return Layout(blocks, np.concatenate(type_terms), np.concatenate([*map(self._strata, groups)]))

    def _uniform_chances(self) -> Floats:
        """For each term that some arm can show, its chance when all outcomes are equally likely; else 0."""
        uniform = np.zeros(self.term_count)
        whole: set[Factor] = set()  # an arm leaves all their variables free
        for targets, arms in self.arms_by_targets.items():
            for factor in set(self.outcome_factors[targets]) - whole:
                rest = [name for name in factor.scope if name not in targets]
                offsets = np.unique(self.arm_offsets(factor, arms))
                uniform[offsets[:, None] + self.grid(factor.scope, rest)] = 1 / self.factorisation.entries(factor.free)
                if len(rest) == len(factor.scope):
                    whole.add(factor)
        return uniform

    def _numbers(self, factors: Sequence[Factor]) -> Ints:
        # An intervention off the menu can have a table that no arm shares, which then teaches nothing.
        return np.array([number for number in map(self._number.get, factors) if number is not None], np.int64)

    def _check_work(self) -> None:
        sets = len(self.arms_by_targets)
        modelled = sum(len(part.variables) for part in self.factorisation.components if part.form != "ignored")
        if sets * modelled > MAX_WORK:
            raise LimitError(
                f"the arms set {sets:,} sets of variables, and {modelled:,} variables bear on the reward. Their "
                f"product is past the limit of {MAX_WORK:,}: offer fewer arms, or use scm-hedge"
            )

    def _check_size(self, factors: Sequence[Factor]) -> None:
        entries = {factor: self.factorisation.entries(factor.scope) for factor in factors}
        if sum(entries.values()) > MAX_TERMS:
            largest = max(entries, key=entries.__getitem__)
            raise LimitError(
                f"the likelihood needs too many terms: the limit is {MAX_TERMS:,}. Its largest table, "
                f"{table_name(largest)}, has {'over ' * (entries[largest] > _SHOWN)}{min(entries[largest], _SHOWN):,}. "
                "Merge states, remove edges or confounders, or use scm-hedge, which needs no likelihood"
            )

    def _strata(self, group: Sequence[Factor]) -> NDArray[np.uint32]:
        entries = self.factorisation.entries
        widths = np.concatenate([np.full(entries(factor.given), entries(factor.free)) for factor in group])
        return np.repeat(np.arange(len(widths), dtype=np.uint32), widths)

    def _type_terms(self, group: Sequence[Factor]) -> NDArray[np.uint32]:
        """Run every response type in every stratum. A type's digits are its variables' answers to their parents."""
        graph, sizes = self.problem.known_graph, self.factorisation.sizes
        members = [name for name in graph.topological_order() if any(name in factor.free for factor in group)]
        counts = [sizes[name] ** self.factorisation.entries(graph.parents(name)) for name in members]
        # Not unravel_index: given a column, NumPy 2.4's repeats itself after 8,192 entries.
        responses = dict(zip(members, np.indices(counts).reshape(len(members), -1, 1)))
        columns = []
        for factor in group:
            values = {name: self.grid((name,), factor.given) for name in factor.given}
            for name in filter(factor.free.__contains__, members):
                parents = graph.parents(name)
                digit = sum(values[parent] * step for parent, step in zip(parents, self.strides(parents, parents)))
                values[name] = responses[name] // sizes[name] ** digit % sizes[name]
            strides = self.strides(factor.scope, factor.scope)
            columns.append(self.first_term[factor] + sum(values[v] * step for v, step in zip(factor.scope, strides)))
        return np.hstack(columns).astype(np.uint32)


def table_name(factor: Factor) -> str:
    more = f" and {len(factor.given) - _NAMED} more" if len(factor.given) > _NAMED else ""
    return f"{', '.join(factor.free)} given {', '.join(factor.given[:_NAMED]) or 'nothing'}{more}"


@functools.lru_cache(maxsize=4)
def likelihood_of(problem: Problem, max_types: int, canonical: bool) -> Likelihood:
    """The likelihood of a problem, shared between agents because runs far outnumber problems."""
    return Likelihood(problem, max_types, canonical)
