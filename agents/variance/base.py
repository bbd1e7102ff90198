"""What all agents for variance bandits share: an interval for each design, and rounds of purchases."""

import dataclasses
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from causal_gym._common import Floats, real_number
from causal_gym._signatures import settings_of
from causal_gym.agents.base import Agent, State
from causal_gym.errors import UsageError, unknown
from causal_gym.estimators.intervals import AsymptoticSequence, Interval, SplitSampleBound
from causal_gym.estimators.learners import Learners
from causal_gym.estimators.portfolio import Portfolio
from causal_gym.models.variance.problem import VarianceProblem


class VarianceAgent(Agent):
    """Buys batches round by round, until it can name a design within `epsilon` of the best.

    If the budget cannot cover its next purchase, it names its leader and is not `certified`.

    Args:
        delta: the allowed chance of a wrong answer.
        epsilon: how far above the least cost times variance an answer may be. Tied designs need it above 0.
        share: buy one batch of the union of a round's designs. It needs an environment with `unions=True`.
        learner: `"auto"`, `"linear"`, `"products"`, `"spline"`, `"boosting"`, or your own `Learners`.
        interval: `"sequence"`, an `AsymptoticSequence`, a `SplitSampleBound`, or the latter's constants as a dict.

    Attributes:
        active: by design, whether it is still a candidate.
        certified: whether the stopping rule has been met.
    """

    problem: VarianceProblem
    _rebuilt = ("portfolio", "interval", "_replay_log", "_batches", "_boundary")

    def __init__(
        self,
        problem: VarianceProblem,
        *,
        seed: int | None = None,
        delta: float = 0.05,
        epsilon: float = 0.0,
        share: bool = False,
        learner: str | Learners = "auto",
        interval: str | dict[str, float] | Interval = "sequence",
    ) -> None:
        name = type(self).__name__
        if not isinstance(problem, VarianceProblem):
            raise UsageError(f"{name} is for variance bandits: give it `env.unwrapped.problem` of a VarianceBandit id")
        if not isinstance(share, bool):
            raise UsageError(f"share must be true or false, not {share!r}")
        super().__init__(problem, seed=seed)
        self.delta = real_number("delta", delta, 0, 1, strict=True)
        self.epsilon = real_number("epsilon", epsilon, 0)
        self.share = share or self.always_shares
        if self.share and not problem.unions:
            raise UsageError(f"{name} shares rows between designs: make the environment with unions=True")
        self._learner_setting = learner
        self.interval = _resolve_interval(interval)
        self.portfolio = Portfolio(problem, learner, self.interval, self.delta)
        self.active = np.ones(len(problem.designs), bool)
        self.certified = False
        self._spent = 0.0
        self._round: list[list[int]] = []
        # Each `act` as None, and each batch with its action. Fitted models cannot be saved, but these can be replayed.
        self._replay_log: list[tuple[Any, dict[str, Any]] | None] = []
        # Ties go to the design that comes first in this order.
        self._precedence = self.rng.permutation(len(problem.designs))

    @abstractmethod
    def next_round(self) -> list[int]:
        """The designs to buy for next, once every interval is finite. An empty list means stop."""

    @property
    def leader(self) -> int:
        """The active design with the least estimate: the answer if the agent had to stop now."""
        estimates, lower, upper = self.intervals()
        return self.least(np.where(np.isfinite(upper - lower), estimates, np.inf), self.active)

    def picked_learners(self) -> tuple[str, ...]:
        """By design, the learner in use. `"spline/linear"` is one for the outcome and one for the propensity."""
        return self.portfolio.learners

    def intervals(self) -> tuple[Floats, Floats, Floats]:
        """Each design's estimate of cost times variance, its lower bound and its upper bound."""
        estimates, widths = self.portfolio.estimates, self.portfolio.half_widths
        return estimates, np.maximum(estimates - widths, 0), np.maximum(estimates, 0) + widths

    def least(self, values: Floats, among: Any) -> int:
        candidates = self._precedence[among[self._precedence]]
        return int(candidates[values[candidates].argmin()])

    def challenger(self) -> int | None:
        """The other active design with the least lower bound, or None if the leader is certified against it."""
        _, lower, upper = self.intervals()
        others = self.active & (np.arange(len(lower)) != self.leader)
        if others.any() and upper[self.leader] > lower[others].min() + self.epsilon:
            return self.least(lower, others)
        self.certified = True
        return None

    def act(self) -> Any:
        self._replay_log.append(None)
        if not self._round:
            designs = self.warming_up() or self.next_round()
            self._round = [designs] if self.share and designs else [[design] for design in designs]
        if not self._round or self._spent + self._price(self._round[0]) > self.problem.budget:
            self.on_stopping()
            return self.problem.naming(self.leader)
        return self.problem.buying(self._round[0])

    def update(self, action: Any, observation: Any, reward: float) -> None:
        bought, _ = self.problem.decode(action)
        if not bought or not np.any(observation["observed"]):
            return
        served = bought
        if self.share:
            seen = set(self.problem.union(bought))
            served = [
                k for k in np.flatnonzero(self.active).tolist() if seen.issuperset(self.problem.designs[k].covariates)
            ]
        self.learn(observation, served)
        self._replay_log.append((np.array(action), {name: np.array(values) for name, values in observation.items()}))
        self._spent += self._price(bought)
        if bought in self._round:
            self._round.remove(bought)

    def warming_up(self) -> list[int]:
        return list(np.flatnonzero(self.active & np.isinf(self.portfolio.half_widths)).tolist())

    def learn(self, observation: Any, designs: list[int]) -> None:
        self.portfolio.add(observation, designs)

    def on_stopping(self) -> None:
        """Called before the agent names its leader."""

    def run_diagnostics(self) -> dict[str, Any]:
        return super().run_diagnostics() | {"learner": self.picked_learners()[self.leader]}

    def behaviour_version(self) -> int:
        """In version 1 the default learner was the linear one."""
        return 2 if self._learner_setting == "auto" else 1

    def saved_settings(self) -> dict[str, Any]:
        settings = super().saved_settings()
        if "learner" in settings_of(type(self)).defaults:
            settings.setdefault("learner", self._learner_setting)
        if isinstance(settings.get("interval"), SplitSampleBound):
            settings["interval"] = vars(self.interval)
        elif settings.get("interval") == AsymptoticSequence():
            settings["interval"] = "sequence"
        return settings

    def saved_state(self) -> State:
        return super().saved_state() | {"history": self._replay_log}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        for event in state["history"]:
            if event is None:
                VarianceAgent.act(self)
            else:
                VarianceAgent.update(self, event[0], event[1], 0.0)
        super().restore_state(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Pickles of version 0.1.0 lack these."""
        lacking = {"_learner_setting": "linear", "_replay_log": [], "_learners": [""] * len(state["active"])}
        vars(self).update(state if "_entropy" in state else lacking | state)

    def _price(self, designs: list[int]) -> float:
        return self.problem.batch_size * self.problem.cost_per_row(designs)


def _resolve_interval(interval: Any) -> Interval:
    if interval == "sequence":
        return AsymptoticSequence()
    if isinstance(interval, dict):
        fields = {field.name: field.default for field in dataclasses.fields(SplitSampleBound)}
        for name in interval.keys() - fields.keys():
            raise UsageError(f"interval: {unknown('constant', name, fields)}")
        if missing := [name for name in fields if fields[name] is dataclasses.MISSING and name not in interval]:
            raise UsageError(f"the split-sample bound needs your values for {', '.join(missing)}")
        return SplitSampleBound(**interval)
    if not hasattr(interval, "tracker"):
        raise UsageError(
            f'interval must be "sequence" or the split-sample bound\'s constants, not {interval!r}. For example: '
            '{"sub_gaussian": 12, "effect_bound": 2, "lipschitz": 1, "nuisance_error": 1}'
        )
    return interval  # type: ignore[no-any-return]
