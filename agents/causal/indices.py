"""Optimism, as SCM-UCB, the hedge and their control share it: one radius, and bounds that are refreshed lazily."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym._state import Stateful
from causal_gym.agents.bandit import BanditAgent
from causal_gym.inference import Beliefs

PATIENCE, LEAST_RADIUS = 4.0, 0.5
_SWEEP_GROWTH = 1.25  # all slow indices are refreshed each time the data have grown by this factor
_STALE = 0.05  # the top one is refreshed once the data since then exceed this share of its arm's pulls
_NO_ARM = -1


def radii(agent: BanditAgent, patience: float = PATIENCE, least: float = LEAST_RADIUS) -> Floats:
    """By arm, the log-likelihood that optimism may give up in the coming round."""
    return radius(agent.pulls + agent.pending, agent.round_numbers(), len(agent.pulls), patience, least)


def radius(
    tried: Floats, now: float | Floats, arms: float, patience: float = PATIENCE, least: float = LEAST_RADIUS
) -> Floats:
    """That of arms with so many pulls, in round `now` and among so many `arms`."""
    return least + np.log1p(now / (patience * arms * np.maximum(tried, 1)))


class Indices(Stateful):
    """An arm's *index* is its upper bound at its radius.

    Attributes:
        values: by arm, the index when it was last refreshed.
    """

    state_names = ("indices=values", "_refreshed", "_next_sweep", "_leader")
    signed_names = ("indices",)

    def __init__(self, arms: int, patience: float, least_radius: float = LEAST_RADIUS) -> None:
        self._patience, self._least_radius = patience, least_radius
        self.values, self._refreshed = np.ones(arms), np.zeros(arms)
        self._next_sweep, self._leader = 0.0, _NO_ARM

    def standing(self, agent: BanditAgent) -> int | None:
        """The arm that `best` last gave, if it led alone with its index unclipped, and no refresh is due since."""
        arm, now, first = self._leader, _now(agent), agent._contexts.first
        is_in_play = first <= arm < first + len(agent.problem.arms)
        return arm if is_in_play and now < self._next_sweep and self._is_fresh(arm, agent, now) else None

    def sweep(self, agent: BanditAgent, beliefs: Beliefs) -> bool:
        """Refreshes every index if that is due, and says whether it did. Call it before `best`."""
        if _now(agent) < self._next_sweep:
            return False
        self._next_sweep = _SWEEP_GROWTH * _now(agent) if beliefs.is_slow else 0.0
        self._leader = _NO_ARM
        self._refresh(agent, beliefs, np.arange(len(self.values)))
        return True

    def best(self, agent: BanditAgent, beliefs: Beliefs, band: tuple[Floats, Floats] | None = None) -> int:
        """The arm with the largest index, once the indices are clipped to `band`. That one is never stale."""
        now = _now(agent)
        while True:
            scores = self.values if band is None else np.minimum(np.maximum(self.values, band[0]), band[1])
            if self._is_fresh(arm := agent.best_of(scores), agent, now):
                is_alone = np.count_nonzero(scores[agent._contexts.in_play] == scores[arm]) == 1
                self._leader = arm if is_alone and scores[arm] == self.values[arm] else _NO_ARM
                return arm
            self._refresh(agent, beliefs, np.array([arm]))

    def forget(self) -> None:
        """For when data arrive outside a round."""
        self._next_sweep = 0.0

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state({"leader": _NO_ARM, **state})  # which older files lack

    def _is_fresh(self, arm: int, agent: BanditAgent, now: float) -> bool:
        return bool(now - self._refreshed[arm] <= _STALE * agent.pulls[arm])

    def _refresh(self, agent: BanditAgent, beliefs: Beliefs, arms: Ints) -> None:
        self.values[arms] = beliefs.some_bounds(arms, radii(agent, self._patience, self._least_radius), agent.pending)
        self._refreshed[arms] = _now(agent)


def _now(agent: BanditAgent) -> float:
    """A round is news twice: when its arm is chosen, and when its result arrives."""
    return agent.rounds - agent._awaited / 2
