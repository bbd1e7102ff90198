"""One regression for all the combinations, so that a row tells of those that it resembles."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from causal_gym._common import Floats
from causal_gym.inference.beliefs.base import Estimates
from causal_gym.inference.joint import Joint
from causal_gym.inference.least_squares import Runs, WithinCells, adjusted_means
from causal_gym.inference.process.fit import Process, point_kinds
from causal_gym.inference.process.kernel import LEFT_ALONE
from causal_gym.inference.spreads import LEAST_ROWS
from causal_gym.models.discrete.problem import Intervention, State
from causal_gym.models.frozen import FrozenDict
from causal_gym.studies.suggesting.analysis import Basis
from causal_gym.studies.suggesting.by_blocks import confounding
from causal_gym.studies.suggesting.by_fit import ByFit
from causal_gym.studies.suggesting.candidates import MAX_CANDIDATES, Candidates, Menu, from_list, pose
from causal_gym.studies.suggesting.mediators import Mediated, NotThroughMediatorsError, mediators_of
from causal_gym.studies.suggesting.request import Request
from causal_gym.studies.suggesting.runs import settings_of
from causal_gym.studies.suggesting.space import Space
from causal_gym.studies.suggesting.surface import Surface
from causal_gym.tables.rows import Trial

_SHORTLIST = 200
_SEARCH_KERNELS = 6
_DRAWN = 41  # values of each range, in a figure
_LOGGED = 30  # the stretch past which a figure's axis is logarithmic


class ByRegression(ByFit):
    """In a large space, the candidates are the tried ones and a shortlist of those that may be best."""

    fit = "regression"

    def __init__(self, trial: Trial, request: Request, menu: Menu) -> None:
        super().__init__(trial, request, menu.sets)
        regimes = trial.results.regimes.targets
        self._space = space = Space(trial, menu.sets, menu.listed, [*regimes, *self._counted])
        self._process = by_graph = self._fitted(self._counted)
        self._obstacle, mediators = "", mediators_of(trial, menu.sets)
        mediated = self._mediated_fit(menu) if mediators else None
        self._mediated = mediated if self.trusts_graph else None
        self.through = mediators if self._mediated else ()
        if self._borrows_rows and not self.trusts_graph:
            self._process = self._fitted(regimes)
        is_large = bool(trial.ranges) or space.size > MAX_CANDIDATES
        self.candidates = self._shortlisted() if is_large else pose(trial, request)
        shared = self._joint_of(by_graph, mediated)
        is_same = self._process is by_graph and self._mediated is mediated
        self._settle(shared, shared if is_same else self._joint_of(self._process, None))

    def notes(self) -> Iterator[str]:
        yield from super().notes()
        if self.through:
            yield (
                f"learnt through {', '.join(self.through)}: the estimates hold if these are measured with little "
                f"error, and the graph shows every path to {self.trial.reward} and every cause that they share with it"
            )
        elif self._obstacle:
            yield f"it does not learn through the measurements, since {self._obstacle}"

    def basis(self, epsilon: float) -> Basis:
        own, arms = super().basis(epsilon), self.candidates.experiments(self.trusts_graph)
        uses_graph = self._borrows_rows and self.trusts_graph
        cells = self._by_cells(self._counted) if uses_graph else self._own
        uses_graph |= bool(self.through)
        cells_suffice = self._size <= len(arms) and self._has_won(self._contest(cells.joint, epsilon, arms))
        rests_on = (*(own.rests_on if uses_graph else ()), *(() if cells_suffice else ("regression",)))
        return own._replace(rests_on=rests_on)

    def warnings(self) -> Iterator[str]:
        points = np.full((len(self._confounded), len(self._space.names)), LEFT_ALONE)
        for point, (column, value) in zip(points, self._confounded):
            point[column] = value
        if labels := [f"{name}={state}" for arm in self._space.arms(points) for name, state in arm.items()]:
            yield confounding(labels, " and ".join(self.adjusted_for()))

    def factors(self) -> Mapping[str, Sequence[State]]:
        """Those that matter most come first."""
        levels, relevance = self._space.levels(), dict(zip(self._space.names, self._process.relevance))
        return {name: levels[name] for name in sorted(levels, key=lambda name: -relevance[name])}

    def margin_contrasts(self, margins: Sequence[Intervention], weights: Floats) -> Estimates:
        points = self._space.margins(margins)
        joint = self._process.joint(points)
        if self._mediated and len(self.candidates.sets) == 1:
            is_set = np.isin(self._space.names, self.candidates.sets[0])
            joint = self._mediated.joint(np.where(is_set, points, LEFT_ALONE), joint)
        return self._intervals(*joint.contrasts(weights, self.request.level, self._unknown(points)))

    def surface(self, best: int) -> Surface | None:
        arm = self.candidates.problem.arms[best]
        chosen = [name for name in self.factors() if name in self.trial.ranges and name in arm][:2]
        if not chosen or any(self._space.names[column] in chosen for column, _ in self._confounded):
            return None
        stretches = dict(zip(self._space.names, self._process.stretches))
        knees = {name: self.trial.ranges[name][1] / stretches[name] for name in chosen if stretches[name] > _LOGGED}
        grids = {name: _grid(*self.trial.ranges[name], knees.get(name)) for name in self.trial.graph.ordered(chosen)}
        points = np.repeat(self._space.points([arm]), _DRAWN ** len(grids), axis=0)
        points[:, list(map(self._space.names.index, grids))] = list(itertools.product(*grids.values()))
        if self._mediated and len(grids) == 1:  # a band is drawn, which should be the table's
            joint = self._mediated.joint(points, self.joint)
            means, errors = joint.means, np.sqrt(np.diag(joint.covariance))
        else:
            found = (self._mediated or self._process).marginals(points)
            means, errors = (each.reshape([_DRAWN] * len(grids)) for each in found)
        widths = errors * stdtrit(self.joint.freedom.min(), (1 + self.request.level) / 2)
        low, high = np.sort(self.units.in_own_units(np.array([means - widths, means + widths])), axis=0)
        held = FrozenDict({name: state for name, state in arm.items() if name not in grids})
        return Surface(grids, self.units.in_own_units(means), low, high, held, knees)

    @property
    def _size(self) -> float:
        return self._space.size

    def _fitted(self, counted: Sequence[tuple[str, ...]]) -> Process:
        points = self._space.from_settings(settings_of(self.trial, self.trial.results, counted))
        return Process(self._space.factors, points, self._runs, has_ranges=bool(self.trial.ranges))

    def _mediated_fit(self, menu: Menu) -> Mediated | None:
        """It also tests the graph on the mediators."""
        try:
            mediated = Mediated(self.trial, self._space, menu.sets, self._runs.rewards)
        except NotThroughMediatorsError as obstacle:
            self._obstacle = str(obstacle)
            return None
        if found := mediated.contradictions():
            self.contradictions, self.trusts_graph = [*found, *self.contradictions], False
        return mediated

    def _joint_of(self, process: Process, mediated: Mediated | None) -> Joint:
        points = self._space.points(self.candidates.problem.arms)
        joint = mediated.joint(points, process.joint(points)) if mediated else process.joint(points)
        if self.request.goal == "find" and self.request.repeats and not self.trial.ranges:
            joint.least_rows = self._least_rows(joint.means)
        is_known = (self.candidates.trials == 0) | (joint.rows > 0)  # or else its rows were counted for other arms
        is_known = ~np.isnan(joint.means) if mediated else is_known
        joint = joint if is_known.all() else self._with_own(joint.only(is_known))
        return joint.only(self._unknown(points).sum(axis=1) == 0)

    def _least_rows(self, means: Floats) -> Floats:
        """A verdict must not shrink away a *needle*: a combination that is far better than its factors suggest."""
        could_try_all = self.trial.rows >= self._size  # so that doing so at most doubles the rows
        return np.where(self._own.joint.means > means.max(), LEAST_ROWS, float(could_try_all))

    @cached_property
    def _confounded(self) -> list[tuple[int, float]]:
        """The columns and values of the levels that no row compares with the factor's others."""
        found = []
        for column, values in enumerate(self._process.points.T if self.trial.covariates and self.trial.rows else ()):
            levels, cells = np.unique(values, return_inverse=True)
            is_number = self._space.factors[column].is_number and np.isfinite(levels).all()
            if not is_number or (len(levels) > 1 and _is_explained(values, self._runs)):  # or else a slope links them
                found += [
                    (column, level) for level in levels[adjusted_means(self._runs, cells, len(levels)).confounded]
                ]
        return found

    def _unknown(self, points: Floats) -> Floats:
        """By point, a 1 for each unknown that its mean holds. The prior would only hide that the rows are silent."""
        marks = [points[:, column] == value for column, value in self._confounded]
        for column in {column for column, _ in self._confounded if self._space.factors[column].is_number}:
            marks.append(np.isfinite(points[:, column]) & ~np.isin(points[:, column], self._process.points[:, column]))
        return np.array(marks, float).reshape(len(marks), len(points)).T

    def _estimates_of(self, joint: Joint) -> Estimates:
        """With no rows, the means are only the prior's."""
        return super()._estimates_of(joint if self.trial.rows else replace(joint, means=joint.means * np.nan))

    def _shortlisted(self) -> Candidates:
        trial, request, space, process = self.trial, self.request, self._space, self._mediated or self._process
        used = np.vstack([space.from_settings(settings_of(trial, rows)) for rows in (trial.results, trial.pending)])
        first, kinds = point_kinds(used)
        # Of too many tried arms, it keeps the pending ones and those with the best rows.
        rewards = np.append(self._runs.rewards, np.full(len(trial.pending.paid), 1e9))
        rows = np.bincount(kinds)
        order = np.argsort(1 / np.sqrt(rows) - np.bincount(kinds, rewards) / rows, kind="stable")
        tried = used[first[order[:MAX_CANDIDATES]]]

        def judge(points: Floats) -> tuple[Floats, Floats]:
            means, errors = process.marginals(points, _SEARCH_KERNELS)
            if not request.repeats:  # the tried ones are candidates anyway, and must not crowd out the others
                kinds = point_kinds(np.vstack([points, used[first]]))[1]
                means = np.where(np.isin(kinds[: len(points)], kinds[len(points) :]), -np.inf, means)
            return means, errors

        count, rng = max(_SHORTLIST, 2 * request.batch), np.random.default_rng(request.seed)
        promising = space.shortlist(judge, tried[space.holds(tried)], count, rng)
        control = space.points([request.control] if request.control is not None else [])
        points = np.vstack([tried, promising, control[space.holds(control)]])
        points = points[point_kinds(points)[0]]
        is_held = space.holds(points)
        left_out = max(len(first) - MAX_CANDIDATES, 0)
        return from_list(
            trial, request, space.arms(points[is_held]), space.arms(points[~is_held]), left_out, space.size
        )


def _is_explained(values: Floats, runs: Runs) -> bool:
    """Whether the covariates leave nothing of their spread."""
    scaled = runs._replace(rewards=(values - values.mean()) / values.std())
    return bool(WithinCells.overall(scaled).scatters[0] < 1e-9)


def _grid(low: float, high: float, knee: float | None) -> Floats:
    if knee is None:
        return np.linspace(low, high, _DRAWN)
    return knee * np.sinh(np.linspace(np.arcsinh(low / knee), np.arcsinh(high / knee), _DRAWN))
