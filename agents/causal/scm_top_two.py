"""SCM-Top-Two: the experiment that best separates the contenders for its cost, until one has won."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from causal_gym._common import FilePath, Floats, Ints, real_number, whole_number
from causal_gym.agents.bandit import DELTA, EPSILON
from causal_gym.agents.base import State
from causal_gym.agents.causal.contest import TallyContest, threshold
from causal_gym.agents.causal.model_contest import ModelContest
from causal_gym.agents.causal.optimistic import cautious_model_means
from causal_gym.agents.causal.sharing import SharingAgent
from causal_gym.errors import GraphWarning, LimitError
from causal_gym.inference import Inference
from causal_gym.inference.contradictions import FALSE_ALARM_RATE, contradictions
from causal_gym.inference.doubt import CONVINCING, Doubt, doubt_of
from causal_gym.inference.likelihood.factorisation import DEFAULT_TYPES, MAX_TYPES
from causal_gym.inference.reach import inference_in_reach
from causal_gym.inference.sample import RowSample
from causal_gym.models import Problem

_USUAL_GROWTH, _LEAST_GROWTH, _WHOLE_GROWTH = 1.1, 1.02, 2.0  # of the rows, between surveys
_TEST_GROWTH = 1.5  # of the rows, before a graph that has passed its tests is tested again
_FEW = 3  # more rows between surveys, which would otherwise come in each of the first rounds
_SLIP = 0.3  # a survey comes early if the least evidence has fallen to about this share
_MOST_ENTRIES = 2**22  # arms times terms
_MOST_TESTED = 64  # variables, since the tests of independence are for every pair
_SETTLED = 10.0  # doubt past which more pulls of the doubted arm would change nothing
_FAINT_PRIOR = 0.01
_SINGLE_VALUES = {
    **dict.fromkeys(("surveyed_at", "whole_at", "tested_at", "leader"), int),
    **dict.fromkeys(("has_won", "has_warned"), bool),
    "least": float,
    "contradiction": str,
}


class SCMTopTwo(SharingAgent):
    """`TopTwo`, with the likelihood of every variable in place of each arm's own rewards.

    The evidence against a challenger is the log-likelihood that it costs to put it `epsilon` ahead of the leader. It
    pulls the arm that best separates the leader from its closest challengers for its cost, which may be none of
    them. Where the likelihood is past its limits, or its tables are too large for the rows so far, each arm has a
    tally of the rows that the do-calculus lets count for it.

    While the data contradict the graph it certifies nothing, and goes by each arm's own rewards. It says so once, with
    a `GraphWarning`. A fault that its own experiments never show can still give a wrong certificate.

    Args:
        epsilon: how far from the best the arm that it names may be.
        delta: the chance that it may certify an arm which is further.
        prior: imagined observations in each stratum, for choosing and naming arms. A certificate rests on none.
        max_types: components with more response types than this are modelled by tables.
    """

    _rebuilt = ("inference", "pool", "_contest", "_sample", "_doubt", "_evidence")

    def __init__(
        self,
        problem: Problem,
        *,
        seed: int | None = None,
        epsilon: float = EPSILON,
        delta: float = DELTA,
        prior: float = 0.5,
        max_types: int = DEFAULT_TYPES,
    ) -> None:
        super().__init__(problem, seed=seed)
        self._refuse_context()
        self.epsilon = real_number("epsilon", epsilon, 0, 1)
        self.delta = real_number("delta", delta, 0, 1, strict=True)
        self.prior = real_number("prior", prior, 0, strict=True)
        self.max_types = whole_number("max_types", max_types, 1, MAX_TYPES)
        inference = inference_in_reach(problem, self.max_types)
        self._contest = _contest_in_reach(inference, self.epsilon, self.prior)
        self.share_by(None if self._contest is None else inference)
        self._sample = RowSample(problem) if len(problem.variables) <= _MOST_TESTED else None
        self._surveyed_at, self._whole_at, self._tested_at, self._least = -1, 0, 0, 0.0
        self._leader, self._has_won, self._has_new_log = 0, False, False
        self._doubt, self._contradiction, self._has_warned = Doubt(), "", False
        self._evidence: Floats | None = None
        causes = problem.graph.ancestors([problem.reward])
        if len(problem.arms) > 1 and all(causes.isdisjoint(arm) for arm in problem.arms):
            message = f"by this graph no arm affects {problem.reward}, so scm-top-two certifies any of them untested"
            warnings.warn(f"{message}. Check the graph, or use top-two", GraphWarning, stacklevel=2)

    @property
    def certified(self) -> bool:
        """Whether the evidence against every challenger of `recommend()` has passed ln((1 + ln t) / delta)."""
        return self.trusts_graph and self._has_won

    @property
    def trusts_graph(self) -> bool:
        """More data can restore the trust, and trust is no proof of the graph."""
        return self.distrust_reason is None

    @property
    def distrust_reason(self) -> str | None:
        """While it does not trust the graph, what contradicts it."""
        self._catch_up()
        return self._doubt.reason(self.problem) if self._doubt.evidence >= CONVINCING else self._contradiction or None

    def _favourite(self) -> int:
        """The leader once it has won. Until then, a mean that the data leave open counts for little."""
        if not self.trusts_graph:
            return self.named_by(self._own_contest().means)
        if self._has_won:
            return self._leader
        if self.inference is not None and self.uses_likelihood:
            return self.named_by(cautious_model_means(self.inference))
        return self.named_by(self._pool_contest().means)

    def choose(self) -> int:
        if not self.trusts_graph:
            return self._without_graph()
        if self._contest is not None and self.uses_likelihood:
            evidence = self._contest.evidence(self.pulls) if self._evidence is None else self._evidence
            gains = self._contest.gains(evidence, self.pulls, self.pending if self._awaited else None)
        else:
            gains = self._pool_gains()
        return self.best_of(gains / self.problem.arm_costs)

    def update(self, action: Any, observation: Any, reward: float) -> None:
        super().update(action, observation, reward)
        if self._is_behind() or self._survey_is_due():
            self._survey()

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        super().learn(arm, values, reward)
        if self._sample is not None:
            self._sample.add(tuple(self.problem.arms[arm]), values)

    def observe(self, data: FilePath | Any) -> None:
        super().observe(data)
        self._catch_up()

    def observe_rows(self, targets: tuple[str, ...], values: Ints) -> None:
        super().observe_rows(targets, values)
        if self._sample is not None:
            self._sample.add_rows(targets, values)
        self._has_new_log = True

    def run_diagnostics(self) -> dict[str, Any]:
        trust = {"trusts_graph": self.trusts_graph, "distrust_reason": self.distrust_reason or ""}
        return super().run_diagnostics() | trust

    def saved_state(self) -> State:
        self._catch_up()
        state = super().saved_state() | {name: getattr(self, f"_{name}") for name in _SINGLE_VALUES}
        for part in self._parts():
            state |= part.saved_state()
        return state | {"doubt": list(self._doubt)}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        for name, kind in _SINGLE_VALUES.items():
            setattr(self, f"_{name}", kind(state[name]))
        self._doubt = Doubt(*state["doubt"])
        for part in self._parts():
            part.restore_state(state)

    def _parts(self) -> list[ModelContest | RowSample]:
        return [part for part in (self._contest, self._sample) if part is not None]

    def _catch_up(self) -> None:
        if self._is_behind():
            self._survey()

    def _is_behind(self) -> bool:
        return self._has_new_log or self._surveyed_at < 0

    def _survey_is_due(self) -> bool:
        self._evidence = None
        usual = _TEST_GROWTH if self._has_won else _USUAL_GROWTH
        if self._rows >= usual * self._surveyed_at + _FEW or self._rows == self._rows_needed:
            return True
        is_settled = bool(self._contradiction) or self._doubt.evidence >= _SETTLED
        if is_settled or self._rows < _LEAST_GROWTH * self._surveyed_at + 1:
            return False
        if self._doubt.evidence >= CONVINCING:
            return True
        if self._contest is None or not self.uses_likelihood:
            return not self._has_won
        self._evidence = self._contest.evidence(self.pulls)
        least = self._evidence.min()
        return bool(least < _SLIP * (self._least - 1) or (least > threshold(self._rows, self.delta)) != self._has_won)

    def _survey(self) -> None:
        """Name the leader, see whether it has won, and test the graph."""
        is_log, self._has_new_log, self._surveyed_at, self._evidence = self._has_new_log, False, self._rows, None
        if self._contest is not None and self.uses_likelihood:
            self._survey_likelihood(self._contest, is_log)
        else:
            assert self.pool is not None
            self._leader = self.named_by((contest := self._pool_contest()).means)
            self._has_won = contest.is_won_by(self._leader, threshold(self._rows, self.delta))
            self._doubt = self._doubt_of(np.nan_to_num(self.pool.means()))
        is_untested = self._has_won and self._rows >= _TEST_GROWTH * self._tested_at
        if self._sample is not None and self._rows and (is_untested or self._contradiction or is_log):
            # The level falls as the rows grow, so that a false alarm passes.
            level = min(FALSE_ALARM_RATE, 1 / self._rows)
            self._tested_at = self._rows
            likelihood = self.inference.likelihood if self.inference is not None else None
            found = contradictions(self.problem, self._sample.log(), likelihood, level)
            self._contradiction = str(found[0]) if found else ""
        if (reason := self.distrust_reason) and not self._has_warned:
            self._has_warned = True
            message = f"scm-top-two certifies nothing while it distrusts the graph, and top-two needs none: {reason}"
            warnings.warn(message, GraphWarning, stacklevel=3)

    def _survey_likelihood(self, contest: ModelContest, is_log: bool) -> None:
        assert self.inference is not None
        needed, whole = threshold(self._rows, self.delta), is_log or self._rows >= _WHOLE_GROWTH * self._whole_at
        self._whole_at = self._rows if whole else self._whole_at
        contest.refit(self.pulls)
        self._leader = self.named_by(contest.means)
        for _ in range(3 if is_log else 1):  # a log can move the evidence far
            contest.survey(self._leader, needed, whole=whole)
        self._doubt = self._doubt_of(contest.means)
        if self._doubt.evidence >= CONVINCING:
            # The prior alone can draw the fit away from an arm that nearly always pays.
            self._doubt = min(self._doubt, self._doubt_of(self.inference.means(_FAINT_PRIOR)))
        self._has_won = self._doubt.evidence < CONVINCING and contest.is_won(needed)
        self._least = float(contest.evidence(self.pulls).min())

    def _doubt_of(self, graph_means: Floats) -> Doubt:
        return doubt_of(self.reward_sums, self.pulls, graph_means)

    def _without_graph(self) -> int:
        if CONVINCING <= self._doubt.evidence < _SETTLED:  # it may be luck, which only this arm's pulls can tell
            return self._doubt.arm
        contest = self._own_contest()
        return self.best_of(contest.gains(self.named_by(contest.means), self.pending) / self.problem.arm_costs)

    def _own_contest(self) -> TallyContest:
        return TallyContest.of_sums(self.reward_sums, self.pulls, self.epsilon)

    def _pool_contest(self) -> TallyContest:
        assert self.pool is not None
        return TallyContest.of_sums(self.pool.sums, self.pool.rows, self.epsilon)

    def _pool_gains(self) -> Floats:
        assert self.pool is not None
        contest, natural, awaited = self._pool_contest(), self.pool.natural_chances(), self.pending.copy()
        if self._plain is None:
            return contest.gains(self.named_by(contest.means), awaited)
        # An observation counts for every arm whose settings come up in it.
        natural[self._plain] = 0
        gains = contest.gains(self.named_by(contest.means), awaited + awaited[self._plain] * natural)
        gains[self._plain] += natural @ gains
        return gains


def _contest_in_reach(inference: Inference | None, epsilon: float, prior: float) -> ModelContest | None:
    if inference is None or len(inference.problem.arms) * inference.likelihood.term_count > _MOST_ENTRIES:
        return None
    try:
        return ModelContest(inference, epsilon, prior)
    except LimitError:
        return None
