"""One regression for all the combinations, so that a row tells of those that it resembles."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from causal_gym._common import Floats
from causal_gym.inference.beliefs.base import Estimates
from causal_gym.inference.joint import Joint
from causal_gym.inference.least_squares import adjusted_means
from causal_gym.inference.process.fit import Process, point_kinds
from causal_gym.models.discrete.problem import Intervention, State
from causal_gym.models.frozen import FrozenDict
from causal_gym.studies.suggesting.analysis import Basis
from causal_gym.studies.suggesting.by_blocks import confounding
from causal_gym.studies.suggesting.by_fit import ByFit
from causal_gym.studies.suggesting.candidates import MAX_CANDIDATES, Candidates, Menu, from_list, pose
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
        if self._borrows_rows and not self.trusts_graph:
            self._process = self._fitted(regimes)
        is_large = bool(trial.ranges) or space.size > MAX_CANDIDATES
        self.candidates = self._shortlisted() if is_large else pose(trial, request)
        shared = self._joint_of(by_graph)
        self._settle(shared, shared if self._process is by_graph else self._joint_of(self._process))

    def basis(self, epsilon: float) -> Basis:
        own, arms = super().basis(epsilon), self.candidates.experiments(self.trusts_graph)
        uses_graph = self._borrows_rows and self.trusts_graph
        cells = self._by_cells(self._counted) if uses_graph else self._own
        cells_suffice = self._size <= len(arms) and self._has_won(self._contest(cells.joint, epsilon, arms))
        rests_on = (*(own.rests_on if uses_graph else ()), *(() if cells_suffice else ("regression",)))
        return own._replace(rests_on=rests_on)

    def warnings(self) -> Iterator[str]:
        points, labels = self._process.points, []
        for name, factor, values in zip(self._space.names, self._space.factors, points.T):
            if self.trial.covariates and not factor.is_number and len(points):
                _, first, cells = np.unique(values, return_index=True, return_inverse=True)
                apart = self._space.arms(points[first[adjusted_means(self._runs, cells, len(first)).confounded]])
                labels += [f"{name}={arm[name]}" for arm in apart if name in arm]
        if labels:
            yield confounding(labels, " and ".join(self.adjusted_for()))

    def factors(self) -> Mapping[str, Sequence[State]]:
        """Those that matter most come first."""
        levels, relevance = self._space.levels(), dict(zip(self._space.names, self._process.relevance))
        return {name: levels[name] for name in sorted(levels, key=lambda name: -relevance[name])}

    def margin_contrasts(self, margins: Sequence[Intervention], weights: Floats) -> Estimates:
        joint = self._process.joint(self._space.margins(margins))
        return self._intervals(*joint.contrasts(weights, self.request.level))

    def surface(self, best: int) -> Surface | None:
        arm = self.candidates.problem.arms[best]
        chosen = [name for name in self.factors() if name in self.trial.ranges and name in arm][:2]
        if not chosen:
            return None
        stretches = dict(zip(self._space.names, self._process.stretches))
        knees = {name: self.trial.ranges[name][1] / stretches[name] for name in chosen if stretches[name] > _LOGGED}
        grids = {name: _grid(*self.trial.ranges[name], knees.get(name)) for name in self.trial.graph.ordered(chosen)}
        points = np.repeat(self._space.points([arm]), _DRAWN ** len(grids), axis=0)
        points[:, list(map(self._space.names.index, grids))] = list(itertools.product(*grids.values()))
        means, errors = (each.reshape([_DRAWN] * len(grids)) for each in self._process.marginals(points))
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

    def _joint_of(self, process: Process) -> Joint:
        joint = process.joint(self._space.points(self.candidates.problem.arms))
        is_known = (self.candidates.trials == 0) | (joint.rows > 0)  # or else its rows were counted for other arms
        if not is_known.all():
            means, covariance = np.where(is_known, joint.means, np.nan), joint.covariance * np.outer(is_known, is_known)
            joint = self._with_own(replace(joint, means=means, covariance=covariance))
        return joint

    def _estimates_of(self, joint: Joint) -> Estimates:
        """With no rows, the means are only the prior's."""
        return super()._estimates_of(joint if self.trial.rows else replace(joint, means=joint.means * np.nan))

    def _shortlisted(self) -> Candidates:
        trial, request, space, process = self.trial, self.request, self._space, self._process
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


def _grid(low: float, high: float, knee: float | None) -> Floats:
    if knee is None:
        return np.linspace(low, high, _DRAWN)
    return knee * np.sinh(np.linspace(np.arcsinh(low / knee), np.arcsinh(high / knee), _DRAWN))
