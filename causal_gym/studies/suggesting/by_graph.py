"""A trial in the hands of the agents: their beliefs give the estimates, and their rules the advice."""

import warnings
from collections.abc import Iterator
from typing import TypeVar

import numpy as np
from scipy.special import ndtri, stdtrit

from causal_gym._common import Floats, Ints
from causal_gym.agents import SCMAAM, SCMTS, SCMUCB, SCMHedge, SCMTopTwo
from causal_gym.agents.causal.checking import CheckingAgent
from causal_gym.agents.causal.observing import ObservingAgent
from causal_gym.errors import GraphWarning
from causal_gym.inference.beliefs.base import Beliefs, Estimates
from causal_gym.inference.beliefs.forms import graph_beliefs
from causal_gym.inference.beliefs.numeric import Numeric
from causal_gym.inference.beliefs.own import PRIOR
from causal_gym.inference.beliefs.pooled import Pooled
from causal_gym.inference.check import CONVINCING, told_apart
from causal_gym.inference.contests.by_student import least_rows
from causal_gym.inference.contradictions import Contradiction
from causal_gym.inference.delta import held_sparsely
from causal_gym.inference.jit import compiling
from causal_gym.inference.kl import interval_radius
from causal_gym.inference.knowledge import Knowledge
from causal_gym.inference.likelihood.factorisation import DEFAULT_TYPES
from causal_gym.inference.spreads import ENOUGH_ROWS, WELL_FILLED
from causal_gym.models import Problem
from causal_gym.models.discrete.problem import arm_label
from causal_gym.studies.suggesting.analysis import (
    Analysis,
    Basis,
    Search,
    common_errors,
    independent_contrasts,
    own_basis,
)
from causal_gym.studies.suggesting.candidates import Candidates
from causal_gym.studies.suggesting.plan import Precision, rows_to_settle
from causal_gym.studies.suggesting.request import Request
from causal_gym.studies.suggesting.runs import has_mediators
from causal_gym.studies.suggesting.units import scaled
from causal_gym.tables.rows import Trial

AGENTS: dict[str, type[ObservingAgent]] = {"scm-hedge": SCMHedge, "scm-ucb": SCMUCB, "scm-ts": SCMTS, "scm-aam": SCMAAM}

_MOST_UNCOMPILED = 10_000  # arms times the batch: about a second of plain Python

Learner = TypeVar("Learner", bound=ObservingAgent)


class _Tallying(CheckingAgent):
    prior: float

    def make_beliefs(self, problem: Problem) -> Beliefs:
        return Pooled(problem, self.prior)


class _TallyingHedge(_Tallying, SCMHedge):
    pass


class _TallyingTopTwo(_Tallying, SCMTopTwo):
    pass


class ByGraph(Analysis):
    """By the graph's tables, for an experiment with no covariates, or for observations."""

    def __init__(self, trial: Trial, request: Request, candidates: Candidates) -> None:
        super().__init__(trial, request)
        self._scaled = scaled(trial, candidates.problem, request.minimise)
        self.candidates, self.units = candidates._replace(problem=self._scaled.problem), self._scaled.units
        self._is_tallied = _tallies_say_all(trial, self.candidates)
        # The other tried arms get a likelihood of their own, so that they change nothing of the offered arms' answers.
        count = len(candidates.problem.arms)
        first = count if self._scaled.problem.is_numeric else candidates.offered
        self._parts = [self._knowledge_of(arms) for arms in (range(first), range(first, count)) if arms]
        self.trusts_graph = all(part.check.trusts_graph for part in self._parts)
        self.by_graph = self._estimates([part.fullest for part in self._parts])
        self.estimates = self.by_graph if self.trusts_graph else self._estimates([part.own for part in self._parts])
        self.contradictions = [*self._differing_means(), *self._parts[0].check.failed]

    def earn(self) -> list[int]:
        if not self.trusts_graph:
            arms, agent = self.candidates.experiments(trusts_graph=False), "scm-hedge"
        else:
            arms, agent = np.arange(self.candidates.offered), self.request.agent
        agent = "scm-ucb" if agent == "scm-aam" and self._scaled.problem.is_numeric else agent
        agent_class = _TallyingHedge if self._is_tallied and agent == "scm-hedge" else AGENTS[agent]
        chooser = self._taught(agent_class(self.candidates.among(arms), seed=self.request.seed))
        return self._advice(chooser, arms)

    def find(self, epsilon: float) -> Search:
        arms, request = self.candidates.experiments(self.trusts_graph), self.request
        if not self.trial.rows and not request.prices:  # the first rows may yet show that the reward is numeric
            return Search(self._evenly(), None)
        problem = self.candidates.among(arms)
        epsilon = epsilon if problem.is_numeric else min(epsilon, 1)
        with warnings.catch_warnings(action="ignore", category=GraphWarning):  # the answer's own warnings say it
            agent_class = _TallyingTopTwo if self._is_tallied else SCMTopTwo
            agent = agent_class(problem, seed=request.seed, epsilon=epsilon, delta=request.delta)
        has_won = self._taught(agent).has_winner and not self._unbounded_among(arms)
        winner = int(arms[agent.recommend()]) if has_won else None
        return Search(self._advice(agent, arms), winner)

    def rows_to_go(self, best: int, epsilon: float) -> Floats | None:
        return rows_to_settle(self, self._precision(), best, epsilon)

    def basis(self, epsilon: float) -> Basis:
        basis, sets = own_basis(self, self._scaled, epsilon), self.candidates.sets
        is_plain = list(self.trial.log) == sets and len(sets) == 1 and not has_mediators(self.trial, sets)
        return basis._replace(rests_on=()) if is_plain or not self.trusts_graph else basis

    def contrasts(self, weights: Floats) -> Estimates:
        found, numeric = independent_contrasts(self._less_margin(), weights), self._numeric()
        if numeric is None or not numeric.sample.scale:
            return found
        errors, freedom = numeric.found.errors(held_sparsely(weights) @ numeric.found.loadings)
        widths = numeric.sample.unit * errors * stdtrit(freedom, (1 + self.request.level) / 2)
        widths, middles = np.where(found.identified, widths, np.inf), np.nan_to_num(found.means)
        return found._replace(low=middles - widths, high=middles + widths)

    def luck(self) -> Floats:
        errors: Floats = (self.estimates.means - self.estimates.low) / ndtri((1 + self.request.level) / 2)
        numeric = self._numeric()
        if numeric is None or not numeric.sample.scale:
            return errors
        return common_errors(numeric.found.errors(numeric.found.loadings)[0], self.worth())

    def worth(self) -> Floats:
        return self._precision().worth

    def adjusted_for(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.trial.covariates if not (each.is_hidden and self.trial.rows))

    def notes(self) -> Iterator[str]:
        trial, problem = self.trial, self._scaled.problem
        if trial.rows and (hidden := [each.name for each in trial.covariates if each.is_hidden]):
            yield f"not adjusted for, since the log holds no experiment: {', '.join(hidden)}"
        if problem.is_numeric and problem.known_graph.bidirected and not self.by_graph.identified.all():
            yield (
                f"{problem.reward} is read as a measurement, for which a front door is not used. If it has only a few "
                "values, declare them in the graph, and more candidates may be identified"
            )
        if self.request.goal == "earn" and problem.is_numeric and self.request.agent == "scm-aam":
            yield "scm-aam needs a discrete reward, so the advice is scm-ucb's"

    def _less_margin(self) -> Estimates:
        """A likelihood's intervals have a margin for short logs, which here fades as the rows grow."""
        if self._numeric():
            return self.estimates
        (means, low, high, is_known), level, worth = self.estimates, self.request.level, self.worth()
        margin = 1 - ndtri((1 + level) / 2) / np.sqrt(2 * interval_radius(level))
        kept = 1 - margin * worth / (worth + ENOUGH_ROWS)
        return Estimates(means, means - kept * (means - low), means + kept * (high - means), is_known)

    def _precision(self) -> Precision:
        is_known = self.estimates.identified
        if numeric := self._numeric():
            found, in_all = numeric.found, WELL_FILLED / max(numeric.sample.unusual.mean(), 1e-6)
            variances = np.where(is_known, found.errors(found.loadings)[0] ** 2 * found.support, 1.0)
            return Precision(variances, found.support * is_known, least_rows(found), in_all)
        values = self._scaled.problem.reward_values
        low, high = np.clip([self.estimates.low, self.estimates.high], min(values), max(values))
        variances = np.maximum(((low + high) / 2 - min(values)) * (max(values) - (low + high) / 2), 1e-12)
        if len(set(values)) > 2:  # the ends then overstate it
            variances = np.minimum(variances, self.units.spread**2)
        errors = np.maximum(high - low, 1e-12) / 2 / ndtri((1 + self.request.level) / 2)
        return Precision(variances, is_known * variances / errors**2, np.zeros(len(low)), 0.0)

    def _numeric(self) -> Numeric | None:
        trusted = self._parts[0].trusted
        return trusted if isinstance(trusted, Numeric) else None

    def _knowledge_of(self, arms: range) -> Knowledge:
        problem = self.candidates.among(arms)
        knowledge = Knowledge(Pooled(problem) if self._is_tallied else graph_beliefs(problem, PRIOR, DEFAULT_TYPES))
        knowledge.add_log(self._scaled.log, self._scaled.outcomes, tested=arms.start == 0)
        return knowledge

    def _estimates(self, beliefs: list[Beliefs]) -> Estimates:
        parts = [each.estimates(self.request.level, part.own.counts() > 0) for each, part in zip(beliefs, self._parts)]
        means, low, high, known = estimates = Estimates(*map(np.concatenate, zip(*parts)))
        if self.trial.pay is not None:
            return estimates
        # Values that were only seen bound nothing.
        return Estimates(
            np.where(known, means, np.nan), np.where(known, low, -np.inf), np.where(known, high, np.inf), known
        )

    def _unbounded_among(self, arms: Ints) -> list[int]:
        """Arms that may pay anything, though the agents take the two values that were seen for the only ones."""
        is_two_valued = self.trial.pay is None and not self._scaled.problem.is_numeric
        return [arm for arm in arms.tolist() if is_two_valued and not self.estimates.identified[arm]]

    def _taught(self, agent: Learner) -> Learner:
        if isinstance(agent, CheckingAgent):
            agent.knowledge.check.settle(self.trusts_graph)
        agent.learn_log(self._scaled.log, self._scaled.outcomes)
        return agent

    def _advice(self, agent: ObservingAgent, arms: Ints) -> list[int]:
        candidates, batch = self.candidates, self.request.batch
        if not self.request.repeats:
            return self.most_promising(arms)
        agent.expect(candidates.pending[arms])
        unbounded = [arm for arm in self._unbounded_among(arms) if not candidates.pending[arm]]
        with compiling(not self._is_tallied or len(arms) * batch > _MOST_UNCOMPILED):
            return [*unbounded, *(int(arms[agent.act()]) for _ in range(batch))][:batch]

    def _evenly(self) -> list[int]:
        """The arms on offer in turn, counting the pending rows."""
        order = np.random.default_rng(self.request.seed).permutation(self.candidates.offered)
        rows, chosen = self.candidates.pending[order], list[int]()
        while len(chosen) < self.request.batch and (self.request.repeats or not rows.all()):
            chosen.append(int(order[rows.argmin()]))
            rows[rows.argmin()] += 1
        return chosen

    def _differing_means(self) -> Iterator[Contradiction]:
        part = max(self._parts, key=lambda part: part.check.doubt.evidence)
        evidence, arm, trials, *means = part.check.doubt
        if evidence >= CONVINCING:
            problem, (paid, fitted) = part.own.problem, told_apart(*self.units.in_own_units(np.array(means)))
            tried = f"the {trials:,.0f} trials of {arm_label(problem.arms[arm])}"
            yield Contradiction(0, f"{problem.reward} averaged {paid} in {tried}, where the graph gives {fitted}")


def _tallies_say_all(trial: Trial, candidates: Candidates) -> bool:
    """If every row and arm sets all the causes of a reward of 0 or 1, its likelihood is that of each arm's tally."""
    problem, (targets, *others) = candidates.problem, {*candidates.sets, *trial.log}
    sets_all_causes = not others and set(problem.known_graph.parents(problem.reward)) <= set(targets)
    return sets_all_causes and set(problem.reward_values) == {0, 1}
