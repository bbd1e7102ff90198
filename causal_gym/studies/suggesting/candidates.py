"""The interventions that `suggest` weighs: those on offer, and those that the log has tried."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Bools, Floats, distinct_rows, tally
from causal_gym.errors import LimitError
from causal_gym.graphs.interventions import iter_mis, iter_pomis
from causal_gym.models import Problem, make_problem
from causal_gym.models.discrete.problem import MAX_ARMS, Intervention, State
from causal_gym.models.frozen import FrozenDict
from causal_gym.tables.states import find_state
from causal_gym.tables.table import alike
from causal_gym.tables.trials import Trial

MAX_CANDIDATES = 1000
_MAX_RULED_OUT = 50


class Candidates(NamedTuple):
    """`problem` has the arms on offer first, and then the other tried ones. The arrays are by arm."""

    problem: Problem
    offered: int
    eligible: Bools  # may be advised: it sets nothing non-manipulable, and is in the user's list if there is one
    trials: Floats
    observed: Floats  # the mean reward of its own trials, or NaN
    left_out: int  # tried arms past the limit

    def among(self, arms: Iterable[int]) -> Problem:
        return replace(self.problem, arms=tuple(self.problem.arms[arm] for arm in arms))

    def experiments(self, trusts_graph: bool) -> Any:
        """The arms to choose among. By a true graph none beats those on offer, though observing may teach cheaply."""
        is_worthwhile = [number < self.offered or not arm for number, arm in enumerate(self.problem.arms)]
        return np.flatnonzero(self.eligible & (np.array(is_worthwhile) | (not trusts_graph)))


def pose(trial: Trial, arms: Any, fixed: Sequence[str], costs: Mapping[str, float]) -> Candidates:
    """The problem's reward values are placeholders."""
    menu = make_problem(
        trial.graph,
        trial.reward,
        domains=trial.domains,
        reward_values=[0.0] * len(trial.domains[trial.reward]),
        variables=trial.graph.variables,
        arms=_respelt(arms, trial.domains),
        non_manipulable=fixed,
        costs=costs,
    )
    if len(menu.arms) > MAX_CANDIDATES:
        raise LimitError(
            f"there are {len(menu.arms):,} candidates, and the limit is {MAX_CANDIDATES:,}. "
            "Mark variables as non-manipulable, merge states, or choose other arms"
        )
    others, left_out = _tried_off_menu(trial, menu)
    problem = replace(menu, arms=(*menu.arms, *others))
    eligible = [True] * len(menu.arms) + [isinstance(arms, str) and set(fixed).isdisjoint(arm) for arm in others]
    trials, sums = np.zeros((2, len(problem.arms)))
    for targets, members in problem.arms_by_targets.items():
        if targets in trial.log:
            columns = list(map(problem.variables.index, targets))
            settings, values = problem.arm_values[members][:, columns], trial.log[targets][:, columns]
            trials[members], sums[members] = tally(settings, values, trial.outcomes[targets])
    observed = sums / np.where(trials > 0, trials, np.nan)
    return Candidates(problem, len(menu.arms), np.array(eligible), trials, observed, left_out)


def _tried_off_menu(trial: Trial, menu: Problem) -> tuple[list[Intervention], int]:
    """The most tried that fit the limit, and how many others there may be."""
    offered, rows_of, unlisted = set(menu.arms), dict[Intervention, int](), 0
    for targets, values in trial.log.items():
        settings = values[:, list(map(menu.variables.index, targets))]
        first, kinds = distinct_rows(settings)
        rows = np.bincount(kinds)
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
    search = problem.graph, problem.reward, problem.non_manipulable
    possible = set(itertools.islice(iter_pomis(*search), MAX_ARMS + 1))
    if len(possible) > MAX_ARMS:
        return (), ()
    minimal = map(problem.graph.ordered, itertools.islice(iter_mis(*search), len(possible) + _MAX_RULED_OUT))
    settable = [targets for targets in tried if not set(targets) & set(problem.non_manipulable)]
    others = [
        names for names in dict.fromkeys([*settable, *sorted(minimal, key=len)]) if frozenset(names) not in possible
    ]
    useful = {problem.reward, *problem.non_manipulable}.union(*possible)
    return tuple(others[:_MAX_RULED_OUT]), tuple(name for name in problem.variables if name not in useful)
