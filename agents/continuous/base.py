"""What the agents that regress on continuous interventions share: checked rows, and the search for the best values."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from causal_gym._common import FilePath, Floats
from causal_gym._luck import LUCK
from causal_gym.agents.base import Agent, State
from causal_gym.errors import UsageError
from causal_gym.inference.process.kernel import Factor
from causal_gym.inference.stages.inputs import LEVELS
from causal_gym.inference.stages.rows import Rows
from causal_gym.inference.stages.search import Search
from causal_gym.inference.stages.terms import Regime, Targets
from causal_gym.models import ContinuousProblem
from causal_gym.models.continuous.problem import ends_of

Score: TypeAlias = Callable[[Targets, Floats], Floats]  # from an arm, and rows of its values, to a number for each
CAREFUL = 4  # how many times a round's work goes into a recommendation
_FINALISTS = 2  # arms whose search goes on past its first rows
_STARTS = 16  # rows of an arm that its search begins from: so many of the latest, and of the best paid


class RangeAgent(Agent):
    """A subclass writes `act`, `recommend`, and how it learns from a pull and from a log.

    `update` takes any action, whether or not `act` chose it, and several `act` calls may precede their results.
    """

    problem: ContinuousProblem

    def __init__(self, problem: ContinuousProblem, *, seed: int | None = None) -> None:
        if not isinstance(problem, ContinuousProblem):
            raise UsageError(
                f"{type(self).__name__} is for continuous interventions: give it `env.unwrapped.problem` of an id such "
                "as CausalBandit-Toy-v0. For discrete variables, use SCMHedge"
            )
        super().__init__(problem, seed=seed)
        self._sign = -1.0 if problem.minimise else 1.0
        self._regimes = [Regime(arm, problem.samples) for arm in problem.arms]
        self.rows = Rows.none(problem.variables, self._regimes)
        self._factors = {
            name: Factor(np.linspace(*ends, LEVELS), is_number=True) for name, ends in problem.ranges.items()
        }

    @abstractmethod
    def recommend(self) -> Any:
        """The action that it would name now. Asking changes nothing."""

    @abstractmethod
    def _learn(self) -> None:
        """The last of `rows` is a new pull."""

    @abstractmethod
    def _learn_log(self, regimes: Sequence[Regime]) -> None:
        """`rows` has gained some of these regimes."""

    def update(self, action: Any, observation: Any, reward: float) -> None:
        values = self.problem.checked(action, observation, reward)
        self.rows = self.rows.plus(self._regimes[self.problem.arm_of(action)], values[None])
        self._learn()

    def observe(self, data: FilePath | Any) -> None:
        """Learn from earlier single draws, on the menu or not. A bad cell changes nothing.

        `data` is a data frame or a file, with a column of numbers for each variable. A column `do` names the variables
        that were set in each row, as in `A+B`, and is blank for a plain observation.
        """
        from causal_gym.tables.logs import read_numbers  # pandas is slow to import

        log = read_numbers(data, self.problem.variables, self.problem.reward)
        regimes = [Regime(self.problem.graph.ordered(targets)) for targets in log]
        for regime, values in zip(regimes, log.values()):
            self.rows = self.rows.plus(regime, values)
        self._learn_log(regimes)

    def saved_state(self) -> State:
        regimes = [[list(targets), samples] for targets, samples in self.rows.regimes]
        return super().saved_state() | {"values": self.rows.values, "regimes": regimes, "codes": self.rows.codes}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        values, codes, variables = state["values"], state["codes"], self.problem.variables
        if values.shape != (len(codes), len(variables)) or not np.isfinite(values).all():
            raise ValueError("its rows do not fit the agent")
        regimes = [Regime(tuple(targets), samples) for targets, samples in state["regimes"]]
        self.rows = Rows(variables, values, regimes, codes)

    def _searches(
        self, score: Score, arms: Iterable[Targets], rng: np.random.Generator, effort: int
    ) -> dict[Targets, Search]:
        """Those of the arms that lead, best first."""
        searches = {arm: Search(functools.partial(score, arm), self._ends(arm), self._starts(arm), rng) for arm in arms}
        finalists = sorted(searches, key=lambda arm: -searches[arm].score)[: _FINALISTS * effort]
        return {arm: searches[arm] for arm in sorted(finalists, key=lambda arm: -searches[arm].refined(effort).score)}

    def _best_action(self, score: Score, arms: Iterable[Targets]) -> Any:
        arm, search = next(iter(self._searches(score, arms, self.rng, 1).items()))
        return self._action(arm, search.best)

    def _recommended(self, means: Score, errors: Score, arms: Sequence[Targets], rng: np.random.Generator) -> Any:
        """Of each arm's best point and those that it has tried, the best mean less an allowance for luck."""
        if not arms:
            return self._random_action(self.problem.arms[-1], rng)
        found = []
        for arm, search in self._searches(means, arms, rng, CAREFUL).items():
            settings = np.vstack([search.best, self._starts(arm)]).clip(*self._ends(arm))
            scores = means(arm, settings) - LUCK * errors(arm, settings)
            found.append((scores.max(), self._action(arm, settings[scores.argmax()])))
        return max(found, key=lambda each: each[0])[1]

    def _action(self, arm: Targets, values: Iterable[float]) -> Any:
        return self.problem.encode(dict(zip(arm, values)))

    def _random_action(self, arm: Targets, rng: np.random.Generator) -> Any:
        return self._action(arm, [rng.uniform(*self.problem.ranges[name]) for name in arm])

    def _ends(self, arm: Targets) -> Floats:
        return ends_of(arm, self.problem.ranges)

    def _rows_of(self, arm: Targets, among_first: int | None = None) -> Rows:
        rows = self.rows.take(slice(among_first))
        return rows.under([each for each in rows.regimes if each.targets == arm], ())

    def _starts(self, arm: Targets) -> Floats:
        rows = self._rows_of(arm).take(slice(None if arm else 0))
        best_paid = np.argsort(-self.problem.rewards(rows.values), kind="stable")[:_STARTS]
        return np.vstack([rows.columns(arm)[-_STARTS:], rows.columns(arm)[best_paid]])
