"""The analysis of a reward with a few states: the agents' own likelihood, and the agents."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.special import ndtri

from causal_gym._common import Floats, Ints, tally
from causal_gym.agents import SCMAAM, SCMTS, SCMUCB, BlindUCB, SCMHedge, SCMTopTwo
from causal_gym.agents.causal.base import CausalAgent
from causal_gym.agents.causal.contest import TallyContest, threshold
from causal_gym.agents.causal.observing import ObservingAgent
from causal_gym.errors import GraphWarning
from causal_gym.inference import Inference
from causal_gym.inference.contradictions import contradictions
from causal_gym.inference.doubt import CONVINCING, Doubt, doubt_of
from causal_gym.inference.kl import interval_radius, kl_bounds
from causal_gym.inference.pooling import Pool
from causal_gym.models import Problem
from causal_gym.studies.analysis import Analysis, Estimates, Search, own_mean_differs
from causal_gym.studies.candidates import Candidates
from causal_gym.tables.trials import Trial

AGENTS: dict[str, type[SCMHedge | CausalAgent]] = {
    "scm-hedge": SCMHedge,
    "scm-ucb": SCMUCB,
    "scm-ts": SCMTS,
    "scm-aam": SCMAAM,
}
_FLAT = 0.005  # of log-likelihood: models this near the best explain the data equally well
_OPEN_SHARE = 0.25  # of an interval. A mean that ranges over more among those models is not identified
_FAINT_PRIOR = 0.01
_NARROW = 0.1  # rewards that span less of [0, 1] are stretched, since the solvers' tolerances are absolute

Learner = TypeVar("Learner", bound=ObservingAgent)


class _TrustingTopTwo(SCMTopTwo):
    """With no tests of its own: the analysis has judged the graph, for the table and the verdict alike."""

    def observe_rows(self, targets: tuple[str, ...], values: Ints) -> None:
        self._sample = None
        super().observe_rows(targets, values)

    def _doubt_of(self, graph_means: Floats) -> Doubt:
        return Doubt()


class DiscreteAnalysis(Analysis):
    """Its units are [0, 1]."""

    def __init__(self, trial: Trial, candidates: Candidates, minimise: bool, level: float, agent: str, seed: int):
        assert trial.pay is not None
        pays = np.array(trial.pay.values, float)
        is_stretched = np.ptp(pays) > 0 and (pays.min() < 0 or pays.max() > 1 or np.ptp(pays) < _NARROW)
        self.offset, self.factor = (float(pays.min()), float(np.ptp(pays))) if is_stretched else (0.0, 1.0)
        if minimise:
            self.offset, self.factor = self.offset + self.factor, -self.factor
        self._values = ((pays - self.offset) / self.factor).clip(0, 1) + 0.0
        problem = replace(candidates.problem, reward_values=tuple(self._values.tolist()))
        self._candidates, self._log, self._level = candidates._replace(problem=problem), trial.log, level
        self._counts = self._reward_counts(problem)
        self._sums = self._counts @ self._values
        rewards = np.concatenate([*map(problem.rewards, trial.log.values()), [self._values.min(), self._values.max()]])
        self.spread = float(rewards.std())  # with a row at each end, so that it is not 0

        # The other tried arms have a fit of their own, so that they change nothing of the offered arms' answers.
        self._chooser = self._taught(AGENTS[agent](self._candidates.among(range(candidates.offered)), seed=seed))
        learners: list[SCMHedge | CausalAgent] = [self._chooser]
        if others := range(candidates.offered, len(problem.arms)):
            learners.append(self._taught(SCMHedge(self._candidates.among(others), seed=seed)))
        self.by_graph = Estimates(*map(np.concatenate, zip(*map(self._estimates, learners))))
        likelihood = self._chooser.inference.likelihood if self._chooser.inference else None
        self.contradictions = contradictions(problem, trial.log, likelihood, thorough=True)
        self._add_doubt(learners)

    def by_own_trials(self) -> Estimates:
        trials = self._candidates.trials
        radii = np.full(len(trials), interval_radius(self._level))
        ends = self._values.min(), self._values.max()
        low, high = (kl_bounds(self._sums, trials, side * radii).clip(*ends) for side in (-1, 1))
        return Estimates(self._sums / np.where(trials > 0, trials, np.nan), low, high, trials > 0)

    def row_variances(self, estimates: Estimates, level: float) -> tuple[Floats, Floats]:
        middles, errors = (estimates.low + estimates.high) / 2, (estimates.high - estimates.low) / 2
        variances = np.maximum((middles - self._values.min()) * (self._values.max() - middles), 1e-12)
        if len(set(self._values)) > 2:  # the ends then overstate it
            variances = np.minimum(variances, self.spread**2)
        return variances, estimates.identified * variances * (ndtri((1 + level) / 2) / np.maximum(errors, 1e-12)) ** 2

    def earn(self, agent: str, batch: int, seed: int) -> list[int]:
        if self.trusts_graph:
            with warnings.catch_warnings(action="ignore", category=GraphWarning):  # the answer's own warnings say it
                return [self._chooser.act() for _ in range(batch)]
        arms = self._candidates.experiments(trusts_graph=False)
        blind = BlindUCB(self._candidates.among(arms), seed=seed)
        blind.pulls[:], blind.reward_sums[:] = self._candidates.trials[arms], self._sums[arms]
        blind.rounds = int(blind.pulls.sum())
        return [arms[blind.act()] for _ in range(batch)]

    def find(self, epsilon: float, delta: float, batch: int, seed: int) -> Search:
        arms = self._candidates.experiments(self.trusts_graph)
        if self.trusts_graph:
            with warnings.catch_warnings(action="ignore", category=GraphWarning):
                agent = _TrustingTopTwo(self._candidates.among(arms), seed=seed, epsilon=min(epsilon, 1), delta=delta)
            winner = arms[agent.recommend()] if self._taught(agent).certified else None
            return Search([arms[agent.act()] for _ in range(batch)], winner)
        return self._find_by_own_trials(arms, epsilon, delta, batch, np.random.default_rng(seed))

    def _find_by_own_trials(
        self, arms: Ints, epsilon: float, delta: float, batch: int, rng: np.random.Generator
    ) -> Search:
        values, states = np.unique(self._values, return_inverse=True)
        counts = self._counts[arms] @ np.eye(len(values))[states]
        contest, awaited, chosen = TallyContest(counts, values, epsilon), np.zeros(len(arms)), []
        leader, order = int(contest.means.argmax()), rng.permutation(len(arms))
        for _ in range(batch):
            gains = contest.gains(leader, awaited) / self._candidates.problem.arm_costs[arms]
            chosen.append(order[gains[order].argmax()])
            awaited[chosen[-1]] += 1
        has_won = contest.is_won_by(leader, threshold(counts.sum(), delta))
        return Search(arms[chosen].tolist(), arms[leader] if has_won else None)

    def _taught(self, agent: Learner) -> Learner:
        for targets, values in self._log.items():
            agent.observe_rows(targets, values)
        return agent

    def _reward_counts(self, problem: Problem) -> Floats:
        """By arm and state of the reward, in the arm's own trials."""
        counts = np.zeros((len(problem.arms), len(self._values)))
        for targets, arms in problem.arms_by_targets.items():
            if targets in self._log:
                columns = [*map(problem.variables.index, targets), problem.reward_column]
                settings = np.repeat(problem.arm_values[arms][:, columns], len(self._values), axis=0)
                settings[:, -1] = np.arange(len(settings)) % len(self._values)
                values = self._log[targets][:, columns]
                counts[arms] = tally(settings, values, np.zeros(len(values)))[0].reshape(len(arms), -1)
        return counts

    def _estimates(self, learner: SCMHedge | CausalAgent) -> Estimates:
        sharing, is_tried = _sharing_of(learner), learner.pulls > 0
        low, high = sharing.intervals(self._level)
        is_informed = identified = is_tried | (high - low < np.ptp(self._values) - 1e-3)
        if isinstance(sharing, Inference) and (is_informed & ~is_tried).any():
            open_range = sharing.upper_bounds(_FLAT) - sharing.lower_bounds(_FLAT)
            identified = is_tried | (is_informed & (open_range <= _OPEN_SHARE * (high - low)))
        return Estimates(np.where(is_informed, sharing.means().clip(low, high), np.nan), low, high, identified)

    def _add_doubt(self, learners: Iterable[SCMHedge | CausalAgent]) -> None:
        """An arm's own rewards can speak against the graph where no single test does."""
        for learner in learners:
            sharing = _sharing_of(learner)
            means = sharing.means(_FAINT_PRIOR) if isinstance(sharing, Inference) else np.nan_to_num(sharing.means())
            doubt = doubt_of(learner.reward_sums, learner.pulls, means)
            if doubt.evidence >= CONVINCING:
                own, fitted = (self.offset + self.factor * mean for mean in (doubt.own_mean, doubt.graph_mean))
                self.contradictions.insert(0, own_mean_differs(learner.problem, doubt.arm, own, doubt.pulls, fitted))
                return


def _sharing_of(learner: SCMHedge | CausalAgent) -> Inference | Pool:
    sharing = (learner.inference or learner.pool) if isinstance(learner, SCMHedge) else learner.inference
    assert sharing is not None
    return sharing
