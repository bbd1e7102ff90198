"""The interventions that `suggest` weighs: those on offer, and those that the log has tried."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Bools, Floats, Ints, distinct_rows
from causal_gym.errors import LimitError, UsageError
from causal_gym.graphs.interventions import iter_mis, iter_pomis
from causal_gym.models import Problem, make_problem
from causal_gym.models.discrete.posing import arms_on, target_sets
from causal_gym.models.discrete.problem import FREE, MAX_ARMS, Intervention, State
from causal_gym.models.frozen import FrozenDict
from causal_gym.studies.suggesting.request import Request
from causal_gym.studies.suggesting.runs import Targets, arms_of, settings_of
from causal_gym.tables.rows import Trial
from causal_gym.tables.states import find_state
from causal_gym.tables.table import alike

MAX_CANDIDATES = 1000
_MAX_RULED_OUT = 50


class Menu(NamedTuple):
    """What is on offer, before any list is made: the `sets` of variables to set, and how many arms that gives."""

    sets: Sequence[Targets]
    size: int
    listed: Sequence[Intervention] | None  # by the user


class Candidates(NamedTuple):
    """`problem` has the arms on offer first, and then the other tried ones. The arrays are by arm."""

    problem: Problem
    encoded: Ints  # positions among the trial's states. One that no row shows is past them
    offered: int
    eligible: Bools  # may be advised: it sets nothing non-manipulable, and is in the user's list if there is one
    trials: Floats
    observed: Floats  # the mean reward of its own trials, or NaN
    pending: Floats
    left_out: int  # tried arms past the limit
    size: float = 0  # of the space, if the arms on offer are only a shortlist from it

    @property
    def sets(self) -> list[Targets]:
        return list(dict.fromkeys(map(tuple, self.problem.arms[: self.offered])))

    @property
    def unused(self) -> Bools:
        return np.asarray(self.trials + self.pending == 0)

    def among(self, arms: Iterable[int]) -> Problem:
        return replace(self.problem, arms=tuple(self.problem.arms[arm] for arm in arms))

    def experiments(self, trusts_graph: bool) -> Any:
        """The arms to choose among. By a true graph none beats those on offer, though observing may teach cheaply."""
        is_worthwhile = [number < self.offered or not arm for number, arm in enumerate(self.problem.arms)]
        return np.flatnonzero(self.eligible & (np.array(is_worthwhile) | (not trusts_graph)))


def menu_of(trial: Trial, request: Request) -> Menu:
    if not isinstance(request.arms, str):
        if trial.ranges:
            raise UsageError("give either a list of arms or ranges, but not both")
        listed = _problem(trial, request, request.arms, trial.domains).arms
        return Menu(list(dict.fromkeys(map(tuple, listed))), len(listed), listed)
    found = target_sets(request.arms, trial.graph, trial.reward, request.fixed)
    sets = list(map(trial.graph.ordered, itertools.islice(found, MAX_CANDIDATES + 1)))
    if len(sets) > MAX_CANDIDATES:
        raise LimitError(
            f'arms="{request.arms}" gives more than the limit of {MAX_CANDIDATES:,} sets of variables. '
            'Use arms="atomic", list the arms, or mark variables as non-manipulable'
        )
    for name in trial.ranges.keys() - set(itertools.chain(*sets)):
        later = trial.graph.ordered(trial.graph.descendants([name]).intersection(itertools.chain(*sets)))
        cure = (
            f", since they set its effect {later[0]}. If you cannot set that, give --non-manipulable {later[0]} and no "
            "range for it. If you can, --arms atomic weighs setting each"
            if later
            else ""
        )
        raise UsageError(f"{name} has a range, but by this graph and these settings no candidate sets it{cure}")
    return Menu(sets, sum(math.prod(len(trial.domains[name]) for name in each) for each in sets), None)


def pose(trial: Trial, request: Request) -> Candidates:
    """Every arm on offer. The problem's reward values are placeholders."""
    is_widened = request.doubt > 0 and request.arms == "pomis"
    menu = _problem(trial, request, _widened(trial, request) if is_widened else request.arms, trial.domains)
    if len(menu.arms) > MAX_CANDIDATES:
        raise LimitError(
            f"there are {len(menu.arms):,} candidates, and the limit is {MAX_CANDIDATES:,}. "
            "Give --fit regression, mark variables as non-manipulable, merge states, or choose other arms"
        )
    others, left_out = _tried_off_menu(trial, menu)
    may_advise = [isinstance(request.arms, str) and set(request.fixed).isdisjoint(arm) for arm in others]
    return _tallied(trial, menu, others, may_advise, left_out)


def _widened(trial: Trial, request: Request) -> list[Intervention]:
    """Any intervention may be best, so: the graph's own candidates, and all up to the largest size that fits."""
    domains, drawn = trial.domains, menu_of(trial, request)
    free = [name for name in domains if name not in (trial.reward, *request.fixed) and len(domains[name]) > 1]
    sets = set(drawn.sets if drawn.size <= MAX_CANDIDATES and request.doubt < 1 else ())
    if always := tuple(name for name in request.every_row_set or () if name in free):
        trial.notes.append(f"the candidates set {' and '.join(always)}, as every row did. For others, give --arms")
        sets.add(always)
    for size in range(0 if always else len(free) + 1):
        wider = sets.union(itertools.islice(itertools.combinations(free, size), MAX_CANDIDATES + 1))
        if size > 1 and sum(math.prod(len(domains[name]) for name in each) for each in wider) > MAX_CANDIDATES:
            trial.notes.append(
                f"the candidates are the interventions on up to {size - 1} of the {len(free)} variables, and any that "
                "the graph or the log adds. To weigh larger ones, mark variables as --non-manipulable, or list --arms"
            )
            break
        sets = wider
    if sum(math.prod(len(domains[name]) for name in each) for each in sets) > MAX_ARMS:
        raise LimitError(
            f"there are over {MAX_CANDIDATES:,} candidates. Merge states, or give a --graph and no --doubt"
        )
    return list(arms_on(sets, domains.keys(), domains))


def from_list(
    trial: Trial,
    request: Request,
    offered: Sequence[Intervention],
    others: Sequence[Intervention],
    left_out: int,
    size: float,
) -> Candidates:
    """A shortlist from a space of this size, and the tried arms outside it."""
    arms = [*offered, *others]
    shown = {name: sorted({arm[name] for arm in arms if name in arm}, key=float) for name in trial.ranges}
    menu = replace(_problem(trial, request, [{}], trial.domains | shown), arms=tuple(offered))
    return _tallied(trial, menu, others, [False] * len(others), left_out)._replace(size=size)


def _problem(trial: Trial, request: Request, arms: Any, domains: Mapping[str, Sequence[State]]) -> Problem:
    return make_problem(
        trial.graph,
        trial.reward,
        domains=domains,
        reward_values=[0.0] * len(trial.domains[trial.reward]),
        variables=trial.graph.variables,
        arms=_respelt(arms, domains),
        non_manipulable=request.fixed,
        costs=request.prices,
    )


def _tallied(
    trial: Trial, menu: Problem, others: Sequence[Intervention], may_advise: Sequence[bool], left_out: int
) -> Candidates:
    problem = replace(menu, arms=(*menu.arms, *others))
    encoded = np.full((len(problem.arms), len(trial.domains)), FREE)
    for column, (name, states) in enumerate(trial.domains.items()):
        places = {state: place for place, state in enumerate(states)}
        for row, arm in enumerate(problem.arms):
            if name in arm:
                encoded[row, column] = places.setdefault(arm[name], len(places))
    rows, waiting = trial.results, trial.pending
    own, awaited = (arms_of(encoded, settings_of(trial, each)) + 1 for each in (rows, waiting))
    trials, sums, pending = (
        np.bincount(arms, amounts, len(encoded) + 1)[1:].astype(float)
        for arms, amounts in ((own, rows.weights), (own, rows.weights * rows.paid), (awaited, waiting.weights))
    )
    eligible, observed = np.array([*[True] * len(menu.arms), *may_advise]), sums / np.where(trials > 0, trials, np.nan)
    return Candidates(problem, encoded, len(menu.arms), eligible, trials, observed, pending, left_out)


def _tried_off_menu(trial: Trial, menu: Problem) -> tuple[list[Intervention], int]:
    """The most tried that fit the limit, and how many others there may be."""
    offered, rows_of, unlisted = set(menu.arms), dict[Intervention, int](), 0
    for targets, members in trial.results.regimes.groups():
        settings = trial.results.values[members][:, list(map(menu.variables.index, targets))]
        first, kinds = distinct_rows(settings)
        rows = np.bincount(kinds, trial.results.weights[members])
        unlisted += max(len(rows) - 2 * MAX_CANDIDATES, 0)
        for kind in np.argsort(-rows, kind="stable")[: 2 * MAX_CANDIDATES]:
            arm = FrozenDict({name: menu.domains[name][i] for name, i in zip(targets, settings[first[kind]])})
            if arm not in offered:
                rows_of[arm] = rows[kind]
    ranked = sorted(rows_of, key=lambda arm: (-rows_of[arm], len(arm), str(arm)))
    room = MAX_CANDIDATES - len(offered)
    return ranked[:room], unlisted + len(ranked[room:])


def _respelt(arms: Any, domains: Mapping[str, Sequence[State]]) -> Any:
    """Listed arms, spelt as the domains are. What cannot be matched is left for `make_problem` to refuse."""
    if isinstance(arms, str) or not isinstance(arms, Iterable):
        return arms

    def setting(name: object, state: object) -> tuple[str, object]:
        known = next(iter(alike(str(name), domains)), str(name))
        states = domains.get(known, ())
        position = find_state(state, states)
        return known, state if position is None else states[position]

    return (dict(itertools.starmap(setting, arm.items())) if isinstance(arm, Mapping) else arm for arm in arms)


def ruled_out(
    problem: Problem, tried: Iterable[tuple[str, ...]]
) -> tuple[tuple[tuple[str, ...], ...], tuple[str, ...]]:
    """Sets of variables that are no POMIS, and variables that are in none."""
    search = problem.known_graph, problem.reward, problem.non_manipulable
    possible = set(itertools.islice(iter_pomis(*search), MAX_ARMS + 1))
    if len(possible) > MAX_ARMS:
        return (), ()
    minimal = map(problem.known_graph.ordered, itertools.islice(iter_mis(*search), len(possible) + _MAX_RULED_OUT))
    settable = [targets for targets in tried if not set(targets) & set(problem.non_manipulable)]
    others = [
        names for names in dict.fromkeys([*settable, *sorted(minimal, key=len)]) if frozenset(names) not in possible
    ]
    useful = {problem.reward, *problem.non_manipulable}.union(*possible)
    return tuple(others[:_MAX_RULED_OUT]), tuple(name for name in problem.variables if name not in useful)
