"""The parallel bandit algorithm: Algorithm 1 of Lattimore, Lattimore and Reid (2016)."""

import warnings

import numpy as np

from causal_gym._common import Bools, whole_number
from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.spreads import means_or_least
from causal_gym.envs_registry import HORIZON
from causal_gym.errors import GraphWarning, UsageError
from causal_gym.models import Problem


class Lattimore(BanditAgent):
    """Observes for half of the budget, and shares the rest among the arms that came up too rarely by themselves.

    An arm's estimate is the mean reward of the observations that match it, or of its own pulls if it is rare. The
    rare arms are the m rarest, where m is the least number such that the next one's frequency is at least 1 / (m + 1),
    as in the authors' code.

    It needs atomic arms. Matching estimates an effect only if the variable has no cause and no confounder, so on any
    other graph it gives a `GraphWarning`.

    Args:
        horizon: the budget.
    """

    state_names = ("_matches", "_matched_sums")
    signed_names = ("matched_sums",)

    def __init__(self, problem: Problem, *, seed: int | None = None, horizon: int = HORIZON) -> None:
        super().__init__(problem, seed=seed)
        self._refuse_context()
        self.horizon = whole_number("horizon", horizon, 1)
        if () not in problem.arms_by_targets or max(map(len, problem.arms)) != 1:
            raise UsageError("lattimore needs do() and arms that set one variable each: give arms=atomic")
        self._plain = problem.arms_by_targets[()][0]
        self._columns, self._settings = problem.arm_values.argmax(axis=1), problem.arm_values.max(axis=1)
        self._matches, self._matched_sums = np.zeros((2, len(problem.arms)))
        graph = problem.known_graph
        caused = {effect for _, effect in graph.directed}.union(*graph.bidirected)
        if misread := problem.ordered(caused.intersection(set().union(*problem.arms))):
            warnings.warn(
                f"lattimore takes seeing a value for setting it, but {misread[0]} has a cause or a confounder, so it "
                "may name a wrong arm however long it runs: use scm-top-two",
                GraphWarning,
                stacklevel=2,
            )

    def choose(self) -> int:
        asked = self.pulls + self.pending
        if asked[self._plain] < max(self.horizon // 2, 1):
            return self._plain
        return self.best_of(np.where(self._rare_arms(), -asked, -np.inf))

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        if arm == self._plain:
            matching = np.array(values)[self._columns] == self._settings
            matching[self._plain] = True
            self._matches += matching
            self._matched_sums += matching * reward

    def _favourite(self) -> int:
        observed = means_or_least(self._matched_sums, self._matches, self.problem)
        own = means_or_least(self.reward_sums, self.pulls, self.problem)
        return self.named_by(np.where(self._rare_arms() & (self.pulls > 0), own, observed))

    def behaviour_version(self) -> int:
        """Version 1 could take one arm too many for rare."""
        return 2

    def _rare_arms(self) -> Bools:
        order = np.argsort(self._matches + self.tie_order() / 2)
        is_common = self._matches[order] * np.arange(1, len(order) + 1) >= self._matches[self._plain]
        rare = np.zeros(len(order), bool)
        rare[order[: max(is_common.argmax(), 1)]] = True
        return rare
