"""What the fits that adjust for covariates share: their means are a `Joint`, on which the agents' rules are played."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from causal_gym._common import Floats, Ints
from causal_gym.agents.causal.indices import radius
from causal_gym.inference.beliefs.base import Estimates
from causal_gym.inference.contests.by_differences import JointContest
from causal_gym.inference.joint import Joint
from causal_gym.inference.least_squares import Adjusted, adjusted_means
from causal_gym.inference.spreads import WELL_FILLED, Sample
from causal_gym.studies.suggesting.analysis import Analysis, Basis, Search
from causal_gym.studies.suggesting.request import Request
from causal_gym.studies.suggesting.runs import (
    Targets,
    arms_of,
    counted_as,
    runs_of,
    settings_of,
    tested_given_covariates,
)
from causal_gym.studies.suggesting.units import Units
from causal_gym.tables.rows import Trial

_PLANNED_STEPS, _PLANNED_GROWTH = 200, 0.05  # of the rows, in each step of the guess of the rows to go


class ByFit(Analysis):
    """A subclass sets `candidates`, and then calls `_settle`. `sets` are those of the variables that arms set."""

    joint: Joint

    def __init__(self, trial: Trial, request: Request, sets: Sequence[Targets]) -> None:
        super().__init__(trial, request)
        self.contradictions = tested_given_covariates(trial)
        self.trusts_graph = not any(found.bears_on_reward for found in self.contradictions)
        self._counted = counted_as(trial, sets)
        self._sample = sample = Sample(np.concatenate([np.zeros(0), *trial.outcomes.values()]))
        unit = sample.scale or (float(np.ptp(trial.pay.values)) if trial.pay else 0) or sample.unit
        self.units = Units(sample.centre, -unit if request.minimise else unit, float(sample.scale > 0))
        self._runs = runs_of(trial, (trial.results.paid - self.units.offset) / self.units.factor)

    def earn(self) -> list[int]:
        arms, rng = self.candidates.experiments(self.trusts_graph), np.random.default_rng(self.request.seed)
        joint = self.joint.of(arms)
        joint.has_blocks = False  # an arm's bound is for the usual block

        def scores(awaited: Floats) -> Floats:
            if self.request.agent == "scm-ts":
                return joint.draw(rng)
            rounds = self.trial.rows + awaited.sum() + 1
            return joint.bounds(radius(joint.rows + awaited, rounds, self._size), awaited)

        return self._batch(arms, scores)

    def find(self, epsilon: float) -> Search:
        arms = self.candidates.experiments(self.trusts_graph)
        contest, costs = self._contest(self.joint, epsilon, arms), self.candidates.problem.arm_costs[arms]
        winner = int(arms[contest.leader]) if self._has_won(contest) else None
        return Search(self._batch(arms, lambda awaited: contest.gains(awaited) / costs), winner)

    def rows_to_go(self, best: int, epsilon: float) -> Floats | None:
        """It follows its own advice, as if every row turned out as expected."""
        arms = self.candidates.experiments(self.trusts_graph)
        contest, costs = self._contest(self.joint, epsilon, arms), self.candidates.problem.arm_costs[arms]
        added, plan = np.zeros(len(arms)), np.zeros(len(self.joint.means))
        if np.isnan(self.joint.means[arms]).any():
            return None
        for _ in range(_PLANNED_STEPS):
            if contest.would_win(added):
                least = WELL_FILLED / max(self._sample.unusual.mean(), 1e-6) - self.trial.rows
                plan[arms] = added + max(least - added.sum(), 0) / len(arms)
                return plan
            added[np.argmax(contest.gains(added) / costs)] += max(_PLANNED_GROWTH * (self.trial.rows + added.sum()), 1)
        return None

    def basis(self, epsilon: float) -> Basis:
        arms = self.candidates.experiments(trusts_graph=False)
        own = self._contest(self._own.joint, epsilon, arms)
        leader = None if np.isnan(self._own.joint.means[arms]).all() else int(arms[own.leader])
        return Basis(() if self._has_won(own) else ("graph",), leader)

    def contrasts(self, weights: Floats) -> Estimates:
        return self._intervals(*self.joint.contrasts(weights, self.request.level))

    def luck(self) -> Floats:
        return self.joint.luck

    def worth(self) -> Floats:
        return self.joint.rows

    def notes(self) -> Iterator[str]:
        if self.request.goal == "earn" and self.request.agent == "scm-aam":
            yield "scm-aam cannot use covariates or a regression, so the advice is scm-ucb's"

    @property
    def _size(self) -> float:
        """How many arms there are to choose from."""
        return self.candidates.offered

    @cached_property
    def _own(self) -> Adjusted:
        """By each candidate's own trials."""
        return self._by_cells(None)

    @property
    def _borrows_rows(self) -> bool:
        return self._counted != self.trial.results.regimes.targets

    def _by_cells(self, counted: Sequence[Targets] | None) -> Adjusted:
        trial, encoded = self.trial, self.candidates.encoded
        cells = arms_of(encoded, settings_of(trial, trial.results, counted))
        pays = set(trial.pay.values if trial.pay else ())
        step = (max(pays) - min(pays)) / abs(self.units.factor) if len(pays) == 2 else 0.0
        return adjusted_means(self._runs.take(cells >= 0), cells[cells >= 0], len(encoded), step)

    def _settle(self, by_graph: Joint, trusted: Joint) -> None:
        self.joint, self.by_graph, self.estimates = trusted, self._estimates_of(by_graph), self._estimates_of(trusted)

    def _with_own(self, joint: Joint) -> Joint:
        """A tried arm whose rows were counted for others still has its own estimate."""
        return joint if self._own.confounded.any() else joint.filled(self._own.joint)

    def _estimates_of(self, joint: Joint) -> Estimates:
        widths = np.sqrt(np.diag(joint.covariance).clip(0)) * stdtrit(joint.freedom, (1 + self.request.level) / 2)
        found = self._intervals(joint.means, widths)
        if self.trial.pay is None:
            return found
        ends = (np.array(self.trial.pay.values) - self.units.offset) / self.units.factor
        means, low, high = np.clip(found[:3], ends.min(), ends.max())
        return Estimates(means, low, high, found.identified)

    def _intervals(self, means: Floats, widths: Floats) -> Estimates:
        """Rows that never varied say nothing of the spread."""
        is_known, middles = ~np.isnan(means), np.nan_to_num(means)
        widths = np.where(is_known & bool(self.units.spread), widths, np.inf)
        return Estimates(means, middles - widths, middles + widths, is_known)

    def _contest(self, joint: Joint, epsilon: float, arms: Ints) -> JointContest:
        return JointContest(self.question(epsilon, arms), joint.of(arms))

    def _has_won(self, contest: JointContest) -> bool:
        return bool(self.units.spread and self._sample.unusual.sum() >= WELL_FILLED and contest.is_won)

    def _batch(self, arms: Ints, scores: Callable[[Floats], Floats]) -> list[int]:
        """Each choice counts those before it, and the pending rows, as awaited."""
        rng, awaited = np.random.default_rng(self.request.seed), self.candidates.pending[arms]
        is_allowed = self.candidates.unused[arms] | self.request.repeats
        chosen: list[int] = []
        while len(chosen) < self.request.batch and is_allowed.any():
            values = np.where(is_allowed, scores(awaited), -np.inf)
            if not self.request.repeats and not values[is_allowed].any():  # the rule wants only repeats
                values = np.where(is_allowed, self.estimates.high[arms], -np.inf)
            arm = int(rng.choice(np.flatnonzero(values == values.max())))
            awaited[arm] += 1
            is_allowed[arm] = self.request.repeats
            chosen.append(int(arms[arm]))
        return chosen
