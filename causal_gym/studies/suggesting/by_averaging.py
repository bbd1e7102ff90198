"""A trial whose graph is in doubt, or unknown: the estimates and the advice average over graphs."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from causal_gym._common import Bools, Floats, Ints
from causal_gym._luck import LUCK
from causal_gym.agents import SCMLearn
from causal_gym.inference.averaging.links import LIKELY, Links
from causal_gym.inference.beliefs.averaged import Averaged
from causal_gym.inference.beliefs.base import Estimates
from causal_gym.inference.check import told_apart
from causal_gym.inference.contests.by_draws import SIMPLER
from causal_gym.models.discrete.problem import State, arm_label
from causal_gym.models.frozen import FrozenDict
from causal_gym.studies.suggesting.analysis import Analysis, Basis, Search, own_basis
from causal_gym.studies.suggesting.candidates import Candidates
from causal_gym.studies.suggesting.learning import RESAMPLES, averaged
from causal_gym.studies.suggesting.request import Request
from causal_gym.studies.suggesting.units import scaled
from causal_gym.tables.rows import Trial

_DRAWS, _ROOM = 1000, 128


class ByAveraging(Analysis):
    """An untried arm is identified if some row has set each of its variables, and its 95% interval spans under half
    of the reward's range. With the graph in doubt, no amount of observing shows what setting a variable does.
    """

    links: Links

    def __init__(self, trial: Trial, request: Request, candidates: Candidates) -> None:
        super().__init__(trial, request)
        self._scaled = scaled(trial, candidates.problem, request.minimise)
        self.candidates, self.units = candidates._replace(problem=self._scaled.problem), self._scaled.units
        self.trusts_graph, self.contradictions = True, []
        beliefs = self._beliefs(np.arange(len(candidates.problem.arms)), is_cautious=True)
        self._draws, self._set_counts = beliefs.sample(_DRAWS, _ROOM), beliefs.set_counts
        self.links, self._misfits = beliefs.links(RESAMPLES), beliefs.misfits(_ROOM)
        spans = np.ptp(np.quantile(self._draws, [0.025, 0.975], axis=0), axis=0)
        self._was_set = set(itertools.chain(*trial.log))
        is_informed = np.array(list(map(self._was_set.issuperset, candidates.problem.arms)))
        is_informed &= spans < np.ptp(self._scaled.problem.reward_values) / 2
        self._is_known = (is_informed & (not self._misfits)) | (candidates.trials > 0)
        self.by_graph = self.estimates = self.contrasts(np.eye(len(spans)))

    def earn(self) -> list[int]:
        arms = self.candidates.experiments(trusts_graph=False)
        if not self.request.repeats:
            return self.most_promising(arms)
        # With one seed for every call, each would make the same choice of whether to explore.
        agent = SCMLearn(self.candidates.among(arms), seed=self.request.seed + self.trial.rows * 2**32, doubt=1)
        agent.beliefs = self._beliefs(arms, is_cautious=False)
        agent.expect(self.candidates.pending[arms])
        return [int(arms[agent.act()]) for _ in range(self.request.batch)]

    def find(self, epsilon: float) -> Search:
        arms, chosen = self.candidates.experiments(trusts_graph=False), []
        awaited, costs = self.candidates.pending[arms], self.candidates.problem.arm_costs[arms]
        contest = self._beliefs(arms, is_cautious=True).contest(self.question(epsilon, arms), awaited)
        for _ in range(self.request.batch):
            chosen.append(arm := int((contest.gains(awaited) / costs).argmax()))
            awaited[arm] += 1
        advised = arms[chosen].tolist() if self.request.repeats else self.most_promising(arms)
        return Search(advised, int(arms[contest.leader]) if contest.is_won else None)

    def rows_to_go(self, best: int, epsilon: float) -> Floats | None:
        return None

    def basis(self, epsilon: float) -> Basis:
        return own_basis(self, self._scaled, epsilon)

    def contrasts(self, weights: Floats) -> Estimates:
        sums, level = self._draws @ weights.T, self.request.level
        low, high = np.quantile(sums, [(1 - level) / 2, (1 + level) / 2], axis=0)
        return Estimates(sums.mean(axis=0), low, high, np.abs(weights) @ ~self._is_known == 0)

    def luck(self) -> Floats:
        return np.asarray(self._draws.std(axis=0) + SIMPLER / LUCK * self._set_counts)

    def worth(self) -> Floats:
        return np.asarray(self.units.spread**2 / np.maximum(self._draws.var(axis=0), 1e-12))

    def needless(self) -> Bools:
        arms, found = self.candidates.problem.arms, np.zeros(len(self._is_known), bool)
        numbers = {arm: number for number, arm in enumerate(arms)}
        for number in np.flatnonzero(self.candidates.trials == 0):
            smaller = (
                FrozenDict(each) for each in itertools.combinations(arms[number].items(), max(len(arms[number]) - 1, 0))
            )
            twins = [numbers[each] for each in smaller if numbers.get(each, number) != number]
            twins = [
                twin
                for twin in twins
                if self.candidates.eligible[twin] and self._is_known[twin] >= self._is_known[number]
            ]
            found[number] = (np.isclose(self._draws[:, twins], self._draws[:, [number]]).mean(axis=0) > LIKELY).any()
        return found

    def factors(self) -> Mapping[str, Sequence[State]]:
        return super().factors() if len(self.candidates.sets) == 1 else {}

    def adjusted_for(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.trial.covariates if not each.is_hidden)

    def notes(self) -> Iterator[str]:
        yield from (words for name, words in self._mediators() if name not in self.request.fixed)
        if self.request.goal == "earn" and self.request.agent not in ("scm-hedge", "scm-learn"):
            yield f"{self.request.agent} takes a graph as drawn, so the advice is scm-learn's"

    def warnings(self) -> Iterator[str]:
        trial, candidates = self.trial, self.candidates
        for arm, mean in itertools.islice(self._misfits.items(), 1):
            paid, fitted = told_apart(candidates.observed[arm], float(self.units.in_own_units(np.array(mean))))
            tried = f"the {candidates.trials[arm]:,.0f} trials of {arm_label(candidates.problem.arms[arm])}"
            yield (
                f"no likely graph fits {len(self._misfits):,} of the tried candidates: {trial.reward} averaged {paid} "
                f"in {tried}, where the graphs give {fitted}. Those go by their own trials, and no untried one counts "
                "as identified. Feedback, drift, or an experiment that changes more than it sets can do this, and can "
                "make the edges wrong too"
            )
        if hidden := [each.name for each in trial.covariates if each.is_hidden]:
            yield (
                f"under --doubt the estimates are not adjusted for {', '.join(hidden)}. Group a measurement into a few "
                "states, declare a block's states in the graph, or leave out --doubt"
            )
        yield from (words for name, words in self._mediators() if name in self.request.fixed)

    def _mediators(self) -> Iterator[tuple[str, str]]:
        """With no graph, a block that the treatments were not balanced over looks like one of their effects."""
        if self.request.doubt < 1:
            return
        was_set, reward, likely = self._was_set, self.trial.reward, self.links.graph()
        for name in likely.ordered(likely.ancestors([reward]) - was_set - {reward}):
            for cause in likely.ordered(was_set.intersection(likely.parents(name)))[:1]:
                words = (
                    f"{name} differs with what {cause} was set to, which is read as its effect. If {name} was fixed "
                    "beforehand, as a block or a day is, the estimates are biased: give --doubt, "
                    f"--non-manipulable {name}, and a graph with {name} -> {reward}"
                )
                yield name, words

    def _beliefs(self, arms: Ints, *, is_cautious: bool) -> Averaged:
        problem, request = self.candidates.among(arms), self.request
        return averaged(self.trial, problem, request.doubt, request.seed, is_cautious=is_cautious)
