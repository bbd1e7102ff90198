"""What SCM-UCB, its control and the hedge share: one radius, one prior, and indices that are refreshed lazily."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from causal_gym._common import Floats, Ints, refill
from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.causal.observing import ObservingAgent
from causal_gym.inference import Inference
from causal_gym.inference.likelihood.optimism import Optimist
from causal_gym.inference.reach import imagined_rows

PRIOR, PATIENCE, LEAST_RADIUS = 0.25, 4.0, 0.5
_SWEEP_GROWTH = 1.25  # all indices are refreshed each time the data have grown by this factor
_TRUST = 0.05  # the top index is refreshed once the data since then exceed this share of its arm's pulls


def radii(tried: Floats, t: float | Floats, patience: float, least: float = LEAST_RADIUS) -> Floats:
    """By arm, the log-likelihood that optimism may give up in round t."""
    return least + np.log1p(t / (patience * len(tried) * np.maximum(tried, 1)))


def tempered(agent: BanditAgent, sums: Floats, rows: Floats, prior: float) -> tuple[Floats, Floats]:
    """Tallies with `prior` imagined rows, even over the reward's states, and the awaited ones as they are expected."""
    values = agent.problem.reward_values
    sums, rows = sums + prior * sum(values) / len(values), rows + prior
    if agent._awaited:
        return sums + agent.pending * sums / rows, rows + agent.pending
    return sums, rows


def cautious_model_means(inference: Inference) -> Floats:
    """Each arm's mean by the graph, less an allowance for luck and for all that the data leave open."""
    likelihood = inference.likelihood
    pessimist = Optimist(likelihood, 1 - np.array(inference.problem.reward_values))
    pessimist.refit(inference.counts + imagined_rows(likelihood, PRIOR) * likelihood.uniform)
    arms = np.arange(len(inference.problem.arms))
    return 1 - pessimist.quick(arms, np.full(len(arms), LEAST_RADIUS))


class ModelIndices:
    """Each arm's largest mean among the models that explain the data nearly as well as the best one.

    Attributes:
        values: by arm, the index when it was last refreshed.
    """

    def __init__(self, inference: Inference, prior: float, patience: float, least_radius: float = LEAST_RADIUS) -> None:
        self._inference, self._prior, self._patience, self._least_radius = inference, prior, patience, least_radius
        self._optimist = Optimist(inference.likelihood)
        self.values = np.ones(len(inference.problem.arms))
        self._refreshed = np.zeros(len(self.values))
        self.fitted_at, self._next_sweep = -1.0, 0.0

    def best(self, agent: ObservingAgent, band: tuple[Floats, Floats] | None = None) -> int:
        """The arm with the largest index, once the indices are clipped to `band`. That one is never stale."""
        now = _now(agent)
        if self.sweep_is_due(agent):
            self._next_sweep = _SWEEP_GROWTH * now
            self._refresh(agent, np.arange(len(self.values)), now)
        while True:
            arm = agent.best_of(self.values if band is None else np.minimum(np.maximum(self.values, band[0]), band[1]))
            if now - self._refreshed[arm] <= _TRUST * agent.pulls[arm]:
                return arm
            self._refresh(agent, np.array([arm]), now)

    def sweep_is_due(self, agent: ObservingAgent) -> bool:
        """Whether `best` will refresh every index."""
        return _now(agent) >= self._next_sweep

    def fitted_means(self) -> Floats:
        return self._optimist.fitter.last_means()

    def forget(self) -> None:
        """For when data arrive outside a round."""
        self.fitted_at, self._next_sweep = -1.0, 0.0

    def saved_state(self) -> dict[str, Any]:
        return self._warm_starts() | {"next_sweep": np.array(self._next_sweep)}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        for name, array in self._warm_starts().items():
            refill(array, state[name])
        self._next_sweep = float(state["next_sweep"])

    def _warm_starts(self) -> dict[str, Floats]:
        search = {"types": self._optimist.fitter.best.types, "multipliers": self._optimist.multipliers}
        return search | {"indices": self.values, "refreshed": self._refreshed}

    def _refresh(self, agent: ObservingAgent, arms: Ints, now: float) -> None:
        if self.fitted_at != now:
            # Awaited results count as they are expected to turn out, which spreads a batch over the arms.
            weights = self._inference.counts + self._prior * self._inference.likelihood.uniform
            self._optimist.refit(weights, agent.pending if agent._awaited else None)
            self.fitted_at = now
        own = radii(agent.pulls + agent.pending, agent._round_numbers(), self._patience, self._least_radius)[arms]
        self.values[arms] = self._optimist.quick(arms, own)
        self._refreshed[arms] = now


def _now(agent: ObservingAgent) -> float:
    """A round is news twice: when its arm is chosen, and when its result arrives."""
    return agent.rounds - agent._awaited / 2
