"""A log as it was published: what of it `suggest` can use, and what must be left out."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Bools, Floats
from causal_gym.errors import DataError, UsageError
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.sources import DrawnGraph
from causal_gym.models.discrete.problem import State
from causal_gym.tables.counts import check_total, read_counts, read_successes
from causal_gym.tables.covariates import (
    Covariate,
    as_covariate,
    check_blocks,
    covariate_values,
    earlier_causes,
    is_measurement,
    is_whole,
)
from causal_gym.tables.experiments import OneOrMore, as_names, name_reward, read_domains, variable_named
from causal_gym.tables.logs import Domains
from causal_gym.tables.marks import NO_DOSE
from causal_gym.tables.mediators import HIDDEN, may_be_stage, read_mediators
from causal_gym.tables.reader import TableSource, read_table
from causal_gym.tables.regimes import DO, NO_DO, Regimes, check_no_variable_is, read_regimes
from causal_gym.tables.rewards import Pay, Reward, RewardValues, reward_pay
from causal_gym.tables.rows import Rows, Trial
from causal_gym.tables.states import encode_states, of_one_kind, plain_number
from causal_gym.tables.summaries import lone_at_edges
from causal_gym.tables.table import Table, alike
from causal_gym.tables.typos import is_typo, misspelt_rows
from causal_gym.tables.words import fold

MANY_BLANKS = 0.1  # of the rows
_NAMED = 12
_PLACEHOLDER = Pay((0, 1), (), declared=True)  # for a numeric reward
_SUCCESSES = Pay((0, 1), (0.0, 1.0), declared=True)


class Layout(NamedTuple):
    """What the user says of the log's columns."""

    do: OneOrMore | None = None
    do_column: str | int | None = None
    ignore: OneOrMore = ()
    counts: str | int | None = None
    out_of: str | int | None = None

    @property
    def regime_column(self) -> str:
        return DO if self.do_column is None else str(self.do_column)

    @property
    def counting(self) -> list[str]:
        return [str(name) for name in (self.counts, self.out_of) if name is not None]


class Roles(NamedTuple):
    """What the user says of the variables: those that are non-manipulable, seen before acting, or given ranges.

    `listed` are those that a list of arms sets, or None if there is no list.
    """

    fixed: Collection[str]
    context: Collection[str]
    ranges: Mapping[str, tuple[float, float]]
    listed: Collection[str] | None


def read_trial(
    source: TableSource,
    drawn: DrawnGraph,
    reward: str | int,
    reward_values: RewardValues | None,
    layout: Layout,
    roles: Roles,
) -> Trial:
    """A variable that the user does not mean to set is hidden if it is a measurement, and may then be a covariate or
    a mediator.

    That is so if it shows over 50 distinct numbers, or over 5 with under three rows for each, and its states are not
    declared. It is so too for any numbers that a range affects. Binning it instead would break the graph's
    independences. If over 10% of the rows have a blank, a warning says that leaving them out may bias the estimates.
    """
    asked = name_reward(drawn, reward, reward_values)
    reward, do_column = asked.name, layout.regime_column
    _check_counting(layout, drawn.graph, asked)
    table = read_table(source, [*drawn.graph.variables, do_column, *layout.counting], drawn.states)
    _note_spare_columns(table, drawn.graph.variables, [do_column, *layout.counting, *as_names(layout.ignore)])
    regimes = regimes_of(table, drawn.graph, reward, layout)

    place_of_note = len(table.notes)
    hidden, covariates = _hidden_and_covariates(table, drawn, reward, regimes, roles)
    whole_graph = drawn.graph.project_out(hidden) if hidden else drawn.graph
    unlisted = [each.name for each in covariates if each.is_hidden]
    graph = whole_graph.project_out(unlisted) if unlisted else whole_graph
    labelled = [name for name in graph.variables if name not in roles.ranges]
    named = {*drawn.states, reward} if isinstance(reward_values, Mapping) else drawn.states
    usable, slips = _usable_rows(table, regimes, reward, [name for name in labelled if name not in named])
    table, regimes = table.take(usable), regimes.take(usable)

    paid = table.column_so_far(reward)
    is_numeric = layout.out_of is None and asked.is_measured(paid)
    pay = _PLACEHOLDER if is_numeric else _SUCCESSES
    if not is_numeric and layout.out_of is None:
        pay = reward_pay(paid, asked, own_units=True)
    found = read_domains(table, drawn, labelled, reward, pay)
    domains = {
        name: of_one_kind(found[name].states) if name in found else _numbers_shown(table, name, roles.ranges[name])
        for name in graph.variables
    }
    assumed = tuple(name for name, domain in found.items() if not domain.declared)
    gaps = {name: table.column_so_far(name).missing(states) for name, states in domains.items()}
    gaps |= {each.name: table.column_so_far(each.name).missing(NO_DOSE) for each in covariates if each.is_hidden}
    complete, is_pending = ~np.logical_or.reduce(list(gaps.values())), _pending_rows(gaps, regimes, reward)
    is_planned = any(name not in assumed for targets in regimes.targets for name in targets)
    warnings = _note_blanks(table, gaps, may_all_lack=is_planned and bool(is_pending.all()))
    warnings += _marked_treatments(table, regimes, domains)
    if table.doubts:
        warnings.append(f"check the notes on rows that may or may not be a candidate's: {'; '.join(table.doubts)}")
    warnings += [*pay.warnings, *_lone_treatments(table.take(complete), regimes.take(complete), assumed)]

    kept = complete | is_pending
    mediators = read_mediators(table.take(kept), drawn.graph, hidden, reward, complete[kept])
    if unused := [name for name in hidden if name not in mediators]:
        table.notes.insert(place_of_note, HIDDEN.format(_listed(unused)))
    rows = _encoded(table.take(kept), regimes.take(kept), domains, covariates, mediators, reward, pay, layout, roles)
    return Trial(
        graph=graph,
        whole_graph=whole_graph,
        measured_graph=drawn.graph.project_out(unused) if mediators else whole_graph,
        domains=domains,
        assumed=assumed,
        ranges=roles.ranges,
        covariates=covariates,
        mediators=tuple(mediators),
        reward=reward,
        pay=None if is_numeric else pay._replace(states=domains[reward]),
        results=rows.take(~np.isnan(rows.paid) & (rows.weights > 0)),
        pending=rows.take(np.isnan(rows.paid)),
        notes=table.notes,
        warnings=slips + warnings,
        has_slips=bool(slips),
    )


def _check_counting(layout: Layout, graph: CausalGraph, reward: Reward) -> None:
    for name in layout.counting:
        if alike(name, graph.variables):
            raise UsageError(f"{name} is a variable of the graph, so it cannot hold the counts. Remove it from there")
    if len(set(map(fold, layout.counting))) < len(layout.counting):
        raise UsageError("--count and --out-of name the same column. Give just one of them")
    if layout.out_of is not None and reward.is_priced:
        raise UsageError(f"with --out-of the reward counts successes, so give just {reward.name}, with no values")


def _hidden_and_covariates(
    table: Table, drawn: DrawnGraph, reward: str, regimes: Regimes, roles: Roles
) -> tuple[list[str], tuple[Covariate, ...]]:
    """The measurements that are no covariates, and the covariates."""
    names, column = drawn.graph.variables, table.column_so_far
    meant = {*roles.ranges, *(roles.listed or ())}.union(*regimes.targets)
    kept = {reward, *meant, *roles.context, *drawn.states}
    moved = drawn.graph.descendants(roles.ranges)
    measured = [
        name
        for name in names
        if name not in kept and (is_measurement(column(name)) or (name in moved and may_be_stage(column(name))))
    ]
    unset = {*roles.fixed, *measured}
    settable = meant.union(set(names) - unset - {*roles.context} if roles.listed is None else ())
    covariates = tuple(
        as_covariate(column(name), is_declared=name in drawn.states, was_hidden=name not in roles.fixed)
        for name in earlier_causes(drawn.graph, reward, settable)
        if name in unset and name not in roles.context
    )
    hidden = [name for name in measured if name not in (each.name for each in covariates)]
    blocks = [each.name for each in covariates if each.is_block and each.name not in drawn.states]
    if numbered := [name for name in blocks if column(name).kind == "numbers" and not column(name).categorical]:
        table.notes.append(f"read as categories, since their numbers repeat: {_listed(numbered)}")
    if whole := [each.name for each in covariates if not each.is_block and is_whole(column(each.name))]:
        cure = "If the numbers are labels, declare them as states"
        table.notes.append(f"read as measurements, whose effects are straight lines: {_listed(whole)}. {cure}")
    return hidden, covariates


def _usable_rows(table: Table, regimes: Regimes, reward: str, labelled: Sequence[str]) -> tuple[Bools, list[str]]:
    """Also a complaint for each label that looks misspelt."""
    usable, slips = ~regimes.rows_that_set(reward), []
    if not usable.all():
        table.notes.append(f"left out: {_rows(~usable)} that set the reward {reward}")
    for name in labelled:
        for rows, complaint in misspelt_rows(table.column_so_far(name)):
            usable &= ~rows
            slips.append(complaint)
            table.notes.append(f"left out: {_rows(rows)} whose {name} looks misspelt")
    return usable, slips


def _numbers_shown(table: Table, name: str, ends: tuple[float, float]) -> tuple[State, ...]:
    numbers = table.column_so_far(name).numbers()
    return tuple(map(plain_number, np.unique([*numbers[~np.isnan(numbers)], *ends]).tolist()))


def _pending_rows(gaps: Mapping[str, Bools], regimes: Regimes, reward: str) -> Bools:
    """Those that say what they set, and have no reward."""
    is_unclear = np.logical_or.reduce([gap & regimes.rows_that_set(name) for name, gap in gaps.items()])
    return np.asarray(gaps[reward] & ~is_unclear)


def _encoded(
    table: Table,
    regimes: Regimes,
    domains: Domains,
    covariates: Sequence[Covariate],
    mediators: Mapping[str, Floats],
    reward: str,
    pay: Pay,
    layout: Layout,
    roles: Roles,
) -> Rows:
    names, column = list(domains), table.column_so_far
    values: Any = np.zeros((len(table), len(names)), np.int32 if roles.ranges else np.int16)
    has_states = bool(pay.values) and layout.out_of is None
    for position, (name, states) in enumerate(domains.items() if len(table) else ()):
        if name in roles.ranges:
            values[:, position] = np.searchsorted(np.array(states, float), column(name).numbers()) % len(states)
        elif name != reward or has_states:
            values[:, position] = encode_states(column(name), states, ~column(name).missing(states)).clip(0)
    shown = np.zeros((len(table), len(covariates)))
    for position, each in enumerate(covariates if len(table) else ()):
        is_state = not each.is_hidden
        shown[:, position] = (
            values[:, names.index(each.name)] if is_state else covariate_values(column(each.name), each)
        )
    check_blocks(covariates, shown)

    has_result, place = ~column(reward).missing(domains[reward]), names.index(reward)
    paid: Floats = np.take(pay.values, values[:, place]) if has_states else column(reward).numbers()
    weights = np.ones(len(table)) if layout.counts is None else read_counts(column(str(layout.counts)), has_result)
    measured = np.array(list(mediators.values())).reshape(len(mediators), len(table)).T
    rows = Rows(regimes, values, np.where(has_result, paid, np.nan), weights, shown, measured, np.asarray(table.rows))
    if layout.out_of is not None:
        rows = _by_outcome(rows, *read_successes(column(reward), column(str(layout.out_of))), place)
    check_total(rows.weights, table.name)
    return rows


def _by_outcome(rows: Rows, successes: Floats, totals: Floats, place: int) -> Rows:
    """Each row as two: its failures, and its successes. `place` is the reward's column."""
    twice, won = rows.take(np.repeat(np.arange(len(totals)), 2)), np.nan_to_num(successes)
    twice.values[:, place] = np.arange(len(twice.paid)) % 2
    paid = np.where(np.isnan(twice.paid), np.nan, twice.values[:, place])
    return twice._replace(paid=paid, weights=twice.weights * np.column_stack([totals - won, won]).ravel())


def _marked_treatments(table: Table, regimes: Regimes, domains: Domains) -> Iterator[str]:
    """A mark such as NA or a dash, for a variable that was set, may be the name of a candidate."""
    for name, states in domains.items():
        column = table.column_so_far(name)
        rows = column.missing(states) & regimes.rows_that_set(name)
        if advice := column.advice_on_marks(rows):
            yield f"left out: {_rows(rows)} that set {name}, and may be a candidate's{advice}"


def _lone_treatments(table: Table, regimes: Regimes, names: Sequence[str]) -> Iterator[str]:
    """A total has no value for a second factor, so a row that set several is data."""
    for name in names:
        is_alone = np.array([targets == (name,) for targets in regimes.targets], bool)[regimes.codes]
        rows = lone_at_edges(table.column_so_far(name)) & is_alone
        for row in np.flatnonzero(rows)[:_NAMED]:
            yield (
                f"{table.quote(np.arange(len(table)) == row)} is the only one with its {name}, and is read as data. "
                "If it is a total or another summary, remove it"
            )


def _note_spare_columns(table: Table, variables: Sequence[str], others: Sequence[str]) -> None:
    spare = table.spare_titles([*variables, *others])
    for title, name in itertools.product(spare, variables):
        if is_typo(title, name) and table.positions(name):  # a column that is missing has its own error
            advice = "Rename it, remove it, or name it in ignore= (--ignore for suggest)"
            raise table.origin.header_error(f"unknown column {title!r} (did you mean {name!r}?). {advice}")
    if len(table) or spare:
        for name in variables:
            table.column(name)  # refuses one that is missing
    if spare:
        table.notes.append(f"left out: {_counted(len(spare), 'column')} that the graph lacks ({_listed(spare)})")


def regimes_of(table: Table, graph: CausalGraph, reward: str, layout: Layout) -> Regimes:
    do_column = layout.regime_column
    if layout.do is not None and layout.do_column is not None:
        raise UsageError("give either --do, for what every row set, or --do-column, but not both")
    if layout.do is not None:
        if table.positions(DO) and DO not in map(fold, [*graph.variables, *as_names(layout.ignore)]):
            raise table.origin.header_error(
                f"--do is for a log with no column {DO}. Leave it out, or give --ignore {DO}"
            )
        parts = [
            [text] if text in graph.variables else text.replace(",", "+").split("+") for text in as_names(layout.do)
        ]
        names = [
            variable_named(graph, part.strip(), "variable set") for part in itertools.chain(*parts) if part.strip()
        ]
        if reward in names:
            raise UsageError(f"the reward {reward} cannot be set in every row")
        return Regimes([graph.ordered(names)], np.zeros(len(table), np.int64))
    check_no_variable_is(table, graph.variables, do_column)
    if not len(table):
        return Regimes([], np.zeros(0, np.int64))
    if layout.do_column is None and not table.positions(DO):
        advice = "If every row set the same ones, give --do A+B, or if the column has another name, --do-column"
        raise table.origin.header_error(f"{NO_DO}. {advice}")
    regimes, numbered = read_regimes(table, table.column(do_column), graph.variables)
    if numbered:
        meanings = [f"{number} is {name}" for number, name in sorted(numbered.items())]
        table.notes.append(f"{do_column} is read as the number of the column that was set: {_listed(meanings)}")
    return regimes


def _note_blanks(table: Table, gaps: Mapping[str, Bools], *, may_all_lack: bool) -> list[str]:
    """Notes the rows with blanks, and gives a warning if they are many."""
    incomplete = np.logical_or.reduce(list(gaps.values()))
    if not incomplete.any():
        return []
    counts = _listed([f"{gap.sum():,} in {name}" for name, gap in gaps.items() if gap.any()])
    advice = table.advice_on_marks(gaps) or _advice_on_dittos(gaps)
    if incomplete.all() and not may_all_lack:
        raise DataError(
            f"{table.name}: every row has a blank ({counts}). Fill them in, or mark a variable [latent]. If the first "
            f"results are still to come, declare the states of what you set{advice}"
        )
    first = table.rows[int(incomplete.argmax())]
    table.notes.append(f"left out: {_rows(incomplete)} with blanks ({counts}; the first is row {first}){advice}")
    warning = (
        f"{math.floor(100 * incomplete.mean())}% of the rows have blanks. Leaving them out biases the estimates, "
        "unless they are blank by pure chance or their results are still to come. To keep those with a reward, mark "
        f"the blank variable [latent] in the graph{advice}"
    )
    return [warning] if incomplete.mean() > MANY_BLANKS else []


def _advice_on_dittos(gaps: Mapping[str, Bools]) -> str:
    for name, gap in gaps.items():
        if not gap[0] and gap[-1] and (~gap).sum() > 1 and (gap[:-1] | gap[1:]).all():
            return (
                f". If {name} is written only on the first row of each group, as merged cells are saved, fill it down"
            )
    return ""


def _rows(mask: Bools) -> str:
    return _counted(int(mask.sum()), "row")


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
