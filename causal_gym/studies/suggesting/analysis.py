"""A trial in the hands of the agents: their beliefs give the estimates, and their rules the advice."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import ndtri

from causal_gym._common import Bools, Floats, Ints
from causal_gym._luck import LUCK
from causal_gym.agents import SCMAAM, SCMTS, SCMUCB, SCMHedge, SCMTopTwo
from causal_gym.agents.causal.checking import CheckingAgent
from causal_gym.agents.causal.observing import ObservingAgent
from causal_gym.errors import GraphWarning
from causal_gym.inference.beliefs.base import Beliefs, Estimates
from causal_gym.inference.beliefs.forms import graph_beliefs
from causal_gym.inference.beliefs.numeric import Numeric
from causal_gym.inference.beliefs.own import PRIOR
from causal_gym.inference.check import CONVINCING, told_apart
from causal_gym.inference.contests.by_student import least_rows
from causal_gym.inference.contradictions import Contradiction
from causal_gym.inference.knowledge import Knowledge
from causal_gym.inference.likelihood.factorisation import DEFAULT_TYPES
from causal_gym.inference.spreads import ENOUGH_ROWS, WELL_FILLED
from causal_gym.models.discrete.problem import arm_label
from causal_gym.studies.suggesting.candidates import Candidates
from causal_gym.studies.suggesting.units import scaled
from causal_gym.tables.trials import Trial

AGENTS: dict[str, type[ObservingAgent]] = {"scm-hedge": SCMHedge, "scm-ucb": SCMUCB, "scm-ts": SCMTS, "scm-aam": SCMAAM}
_TIE = 1e-6

Learner = TypeVar("Learner", bound=ObservingAgent)


class Search(NamedTuple):
    """Where the search for the best arm stands."""

    next: list[int]
    winner: int | None


class Precision(NamedTuple):
    """By arm, the variance of one row and how many rows of its own its estimate is worth. Then what a verdict needs."""

    variances: Floats
    worth: Floats
    least_worth: Floats
    least_rows: float


class Analysis:
    """All is in the units of `scaled`.

    Attributes:
        by_graph: estimates from all rows, if the graph is right.
        estimates: those, or if the graph is not trusted, estimates from each candidate's own trials.
    """

    def __init__(self, trial: Trial, candidates: Candidates, minimise: bool, level: float) -> None:
        self.scaled, self._level = scaled(trial, candidates.problem, minimise), level
        self._candidates, self._is_measurement = candidates._replace(problem=self.scaled.problem), trial.pay is None
        # The other tried arms get a likelihood of their own, so that they change nothing of the offered arms' answers.
        count = len(candidates.problem.arms)
        first = count if self.scaled.problem.is_numeric else candidates.offered
        self._parts = [self._knowledge_of(arms) for arms in (range(first), range(first, count)) if arms]
        self.trusts_graph = all(part.check.trusts_graph for part in self._parts)
        self.by_graph = self._estimates([part.fullest for part in self._parts])
        self.estimates = self.by_graph if self.trusts_graph else self._estimates([part.own for part in self._parts])

    @property
    def contradictions(self) -> list[Contradiction]:
        """Where the rows speak against the graph, nearest the reward first."""
        return [*self._differing_means(), *self._parts[0].check.failed]

    def earn(self, agent: str, batch: int, seed: int) -> list[int]:
        if not self.trusts_graph:
            arms, agent = self._candidates.experiments(trusts_graph=False), "scm-hedge"
        else:
            arms = np.arange(self._candidates.offered)
        agent = "scm-ucb" if agent == "scm-aam" and self.scaled.problem.is_numeric else agent
        chooser = self._taught(AGENTS[agent](self._candidates.among(arms), seed=seed))
        return self._advice(chooser, arms, batch)

    def find(self, epsilon: float, delta: float, batch: int, seed: int) -> Search:
        arms = self._candidates.experiments(self.trusts_graph)
        problem = self._candidates.among(arms)
        with warnings.catch_warnings(action="ignore", category=GraphWarning):  # the answer's own warnings say it
            agent = SCMTopTwo(
                problem, seed=seed, epsilon=epsilon if problem.is_numeric else min(epsilon, 1), delta=delta
            )
        has_won = self._taught(agent).has_winner and not self._unbounded_among(arms)
        winner = int(arms[agent.recommend()]) if has_won else None
        return Search(self._advice(agent, arms, batch), winner)

    def precision(self) -> Precision:
        is_known = self.estimates.identified
        if numeric := self._numeric():
            found, in_all = numeric.found, WELL_FILLED / max(numeric.sample.unusual.mean(), _TIE)
            variances = np.where(is_known, found.errors(found.loadings)[0] ** 2 * found.support, 1.0)
            return Precision(variances, found.support * is_known, least_rows(found), in_all)
        values = self.scaled.problem.reward_values
        low, high = np.clip([self.estimates.low, self.estimates.high], min(values), max(values))
        variances = np.maximum(((low + high) / 2 - min(values)) * (max(values) - (low + high) / 2), 1e-12)
        if len(set(values)) > 2:  # the ends then overstate it
            variances = np.minimum(variances, self.scaled.spread**2)
        errors = np.maximum(high - low, 1e-12) / 2 / ndtri((1 + self._level) / 2)
        return Precision(variances, is_known * variances / errors**2, np.zeros(len(low)), 0.0)

    def warnings(self) -> Iterator[str]:
        if numeric := self._numeric():
            found, is_known = numeric.found, self.estimates.identified
            is_short = is_known & ((found.support < ENOUGH_ROWS - 0.5) | (found.unusual < WELL_FILLED - 0.5))
            if is_short.any():
                yield (
                    f"{is_short.sum():,} of {is_known.sum():,} intervals rest on under {ENOUGH_ROWS} rows, or on under "
                    f"{WELL_FILLED} that differ from the usual value. They hold less often than stated if the reward "
                    "is skewed, or if its spread differs between candidates"
                )

    def _numeric(self) -> Numeric | None:
        trusted = self._parts[0].trusted
        return trusted if isinstance(trusted, Numeric) else None

    def _knowledge_of(self, arms: range) -> Knowledge:
        knowledge = Knowledge(graph_beliefs(self._candidates.among(arms), PRIOR, DEFAULT_TYPES))
        knowledge.add_log(self.scaled.log, self.scaled.outcomes, tested=arms.start == 0)
        return knowledge

    def _estimates(self, beliefs: list[Beliefs]) -> Estimates:
        parts = [each.estimates(self._level, part.own.counts() > 0) for each, part in zip(beliefs, self._parts)]
        means, low, high, known = estimates = Estimates(*map(np.concatenate, zip(*parts)))
        if not self._is_measurement:
            return estimates
        # Values that were only seen bound nothing.
        return Estimates(
            np.where(known, means, np.nan), np.where(known, low, -np.inf), np.where(known, high, np.inf), known
        )

    def _unbounded_among(self, arms: Ints) -> list[int]:
        """Arms that may pay anything, though the agents take the two values that were seen for the only ones."""
        is_two_valued = self._is_measurement and not self.scaled.problem.is_numeric
        return [arm for arm in arms.tolist() if is_two_valued and not self.estimates.identified[arm]]

    def _taught(self, agent: Learner) -> Learner:
        if isinstance(agent, CheckingAgent):
            agent.knowledge.check.settle(self.trusts_graph)
        agent.learn_log(self.scaled.log, self.scaled.outcomes)
        return agent

    def _advice(self, agent: ObservingAgent, arms: Ints, batch: int) -> list[int]:
        return [*self._unbounded_among(arms), *(int(arms[agent.act()]) for _ in range(batch))][:batch]

    def _differing_means(self) -> Iterator[Contradiction]:
        part = max(self._parts, key=lambda part: part.check.doubt.evidence)
        evidence, arm, trials, *means = part.check.doubt
        if evidence >= CONVINCING:
            problem, (paid, fitted) = part.own.problem, told_apart(*self.scaled.in_own_units(np.array(means)))
            tried = f"the {trials:,.0f} trials of {arm_label(problem.arms[arm])}"
            yield Contradiction(0, f"{problem.reward} averaged {paid} in {tried}, where the graph gives {fitted}")


def best_estimate(estimates: Estimates, eligible: Bools, level: float) -> int | None:
    """The best identified mean, less an allowance for luck. Ties go to the arms on offer, which come first."""
    (arms,) = np.nonzero(eligible & estimates.identified)
    if not len(arms):
        return None
    means = estimates.means[arms]
    scores = means - LUCK * (means - estimates.low[arms]) / ndtri((1 + level) / 2)
    scores = scores if np.isfinite(scores).any() else means
    return int(arms[np.argmax(scores >= scores.max() - _TIE)])
