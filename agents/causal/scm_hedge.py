"""SCM-Hedge: the graph's optimism, held within a band that each arm's own rewards set."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from causal_gym._common import Floats, Ints, real_number, refill, whole_number
from causal_gym.agents.bandit import cautious_means
from causal_gym.agents.base import State
from causal_gym.agents.causal.optimistic import PATIENCE, PRIOR, ModelIndices, cautious_model_means, radii, tempered
from causal_gym.agents.causal.sharing import SharingAgent
from causal_gym.errors import GraphWarning
from causal_gym.inference.doubt import NOISE, Doubt, doubt_of
from causal_gym.inference.kl import kl_bounds
from causal_gym.inference.likelihood.factorisation import DEFAULT_TYPES, MAX_TYPES
from causal_gym.inference.reach import imagined_rows, inference_in_reach
from causal_gym.models import Problem

_PRIOR, _RADIUS, _PATIENCE = 1.0, 1.75, 32.0
_WIDEST = 2.5  # times the margin: the most that the graph may lower an arm's radius
_HOPE = 0.6  # of the way from an arm's fitted mean to its index
_SLIGHT = 0.01  # of reward
_FAINT_PRIOR = 0.01
_COMMON = 0.1  # observing can stand in for an arm whose settings come up by themselves this often


class SCMHedge(SharingAgent):
    """Plays the arm with the largest index by the graph, once each index is clipped to a band.

    Let f(r) be the KL bound on an arm's own rewards at radius r, a lower bound if r < 0, and let r be `BlindUCB`'s
    radius. The band is from f(r - c) to f(r + margin). Here c is the margin plus the logarithm of what the graph says
    that the arm forgoes, over the room above the best mean, and is kept between 0 and 2.5 margins. Since r grows like
    ln t for a neglected arm, every arm is tried in the end as KL-UCB would try it, whatever the graph says. The band
    closes as the arms' own rewards contradict the graph, and the agent then is `BlindUCB`. It says so once, with a
    `GraphWarning`.

    The graph's index is SCM-UCB's, with the settings below. Where the likelihood is past its limits, or its tables are
    too large for the rows so far, it is the KL bound on all the rows that the do-calculus lets count for the arm.

    Args:
        margin: of radius, while nothing contradicts the graph. More gains more from a true graph, and finds a best
            arm that a wrong graph hides later.
        prior: imagined observations in each stratum of the likelihood.
        radius: the least log-likelihood that the graph's index may give up.
        patience: larger values let that radius grow more slowly.
        max_types: components with more response types than this are modelled by tables.
    """

    _rebuilt = ("inference", "pool", "_indices", "_doubt", "_has_new_log")

    def __init__(
        self,
        problem: Problem,
        *,
        seed: int | None = None,
        margin: float = 1.5,
        prior: float = _PRIOR,
        radius: float = _RADIUS,
        patience: float = _PATIENCE,
        max_types: int = DEFAULT_TYPES,
        use_context: bool = True,
    ) -> None:
        super().__init__(problem, seed=seed, use_context=use_context)
        self.margin = real_number("margin", margin, 0, 10)
        self.prior = real_number("prior", prior, 0, strict=True)
        self.radius = real_number("radius", radius, 0, strict=True)
        self.patience = real_number("patience", patience, 0, strict=True)
        self.max_types = whole_number("max_types", max_types, 1, MAX_TYPES)
        self.share_by(inference_in_reach(self._learnt(), self.max_types))
        if not self.uses_likelihood and (self.prior, self.radius, self.patience) != (_PRIOR, _RADIUS, _PATIENCE):
            when = "at all" if self.inference is None else f"until it has {self._rows_needed:,} rows"
            message = f"this graph is so wide that scm-hedge does not use prior, radius or patience {when}"
            warnings.warn(f"{message}. Only margin applies", GraphWarning, stacklevel=2)
        self._indices = None
        if self.inference is not None:
            prior = imagined_rows(self.inference.likelihood, self.prior)
            self._indices = ModelIndices(self.inference, prior, self.patience, self.radius)
        self._doubt, self._has_warned = Doubt(), False
        self._has_new_log = False
        self._means = np.full(len(self.pulls), np.mean(problem.reward_values))  # by the graph
        self._top = max(problem.reward_values)

    @property
    def trusts_graph(self) -> bool:
        """As of its last choice or log. More data can restore the trust, and trust is no proof of the graph."""
        return self._latest_doubt().trust > 0

    @property
    def distrust_reason(self) -> str | None:
        """While it does not trust the graph, the arm whose rewards contradict it most."""
        doubt = self._latest_doubt()
        return None if doubt.trust > 0 else doubt.reason(self._learnt())

    def choose(self) -> int:
        self._has_new_log = False
        if self.rounds == 0 and self._rows == 0:
            return self.best_of(self.pulls) if self.uses_likelihood or self._plain is None else self._plain
        arm = self._by_likelihood() if self.uses_likelihood else self._by_pool()
        if not self.trusts_graph and not self._has_warned:
            self._has_warned = True
            message = (
                f"scm-hedge has stopped trusting the graph, and goes by each arm's own rewards: {self.distrust_reason}"
            )
            warnings.warn(message, GraphWarning, stacklevel=3)
        return arm

    def _favourite(self) -> int:
        """By the graph while it is trusted, and otherwise by each arm's own rewards."""
        if not self.trusts_graph:
            return super()._favourite()
        if self.inference is not None and self.uses_likelihood:
            return self.named_by(cautious_model_means(self.inference))
        assert self.pool is not None
        return self.named_by(cautious_means(self.pool.sums, self.pool.rows))

    def observe_rows(self, targets: tuple[str, ...], values: Ints) -> None:
        super().observe_rows(targets, values)
        if self._indices is not None:
            self._indices.forget()
        self._has_new_log = True

    def run_diagnostics(self) -> dict[str, Any]:
        return {"trusts_graph": self.trusts_graph, "distrust_reason": self.distrust_reason or ""}

    def saved_state(self) -> State:
        state = super().saved_state() | {"doubt": list(self._doubt), "has_warned": self._has_warned}
        state |= {"graph_means": self._means, "has_new_log": self._has_new_log}
        return state if self._indices is None else state | self._indices.saved_state()

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        self._doubt, self._has_warned = Doubt(*state["doubt"]), state["has_warned"]
        self._has_new_log = bool(state.get("has_new_log"))
        refill(self._means, state["graph_means"])
        if self._indices is not None:
            self._indices.restore_state(state)

    def _latest_doubt(self) -> Doubt:
        """Asking must not change the agent, so this is not kept."""
        if not self._has_new_log:
            return self._doubt
        if self.inference is not None and self.uses_likelihood:
            return doubt_of(self.reward_sums, self.pulls, self.inference.means(_FAINT_PRIOR))
        assert self.pool is not None
        return doubt_of(self.reward_sums, self.pulls, np.nan_to_num(self.pool.means()))

    def _band(self, graph_indices: Floats, values: Floats) -> tuple[Floats, Floats]:
        """`values` are what the graph expects of each arm."""
        sums, pulls = tempered(self, self.reward_sums, self.pulls, PRIOR)
        own, trust = radii(self.pulls + self.pending, self._round_numbers(), PATIENCE), self._doubt.trust
        high = kl_bounds(sums, pulls, own + trust * self.margin)
        # A pull is a cheap check where the graph says that it forgoes little, and a wrong graph could hide much.
        forgone = np.maximum(np.minimum(graph_indices, high)[self._contexts.in_play].max() - values, 0)
        stakes = (forgone + _SLIGHT) / (self._top - self._means[self._contexts.in_play].max() + _SLIGHT)
        below = np.minimum(np.maximum(self.margin + np.log(stakes), 0), _WIDEST * self.margin)
        return kl_bounds(sums, pulls, own - trust * below), high

    def _by_likelihood(self) -> int:
        assert self.inference is not None and self._indices is not None
        indices = self._indices
        sweeps, fitted_at, trust = indices.sweep_is_due(self), indices.fitted_at, self._doubt.trust
        arm = self._best_in_band(indices)
        if indices.fitted_at != fitted_at:
            self._means = indices.fitted_means()
            self._doubt = doubt_of(self.reward_sums, self.pulls, self._means)
            if self._doubt.evidence > NOISE:
                # The prior alone can draw the fit away from an arm that nearly always pays.
                untempered = doubt_of(self.reward_sums, self.pulls, self.inference.means(_FAINT_PRIOR))
                self._doubt = min(self._doubt, untempered)
        if sweeps or self._doubt.trust != trust:  # the band was drawn from what is now out of date
            return self._best_in_band(indices)
        return arm

    def _best_in_band(self, indices: ModelIndices) -> int:
        # A fitted mean may rest on the prior alone, so an arm gets some benefit of the doubt, and all if it is untried.
        hoped = np.where(self.pulls, self._means + _HOPE * (indices.values - self._means), indices.values)
        return indices.best(self, self._band(indices.values, hoped))

    def _by_pool(self) -> int:
        assert self.pool is not None
        sums, rows = tempered(self, self.pool.sums, self.pool.rows, PRIOR)
        means, natural = sums / rows, self.pool.natural_chances()
        self._means, self._doubt = means, doubt_of(self.reward_sums, self.pulls, means)
        if self._plain is not None:  # an awaited observation is awaited by all the arms that it may count for
            rows = rows + self.pending[self._plain] * natural * (np.arange(len(rows)) != self._plain)
        shared = kl_bounds(means * rows, rows, radii(rows, rows.sum(), PATIENCE))
        low, high = self._band(shared, means)
        indices = shared.clip(low, high)
        arm = self.best_of(indices)
        if self._plain is None or not self.trusts_graph or shared[arm] <= low[arm] or natural[arm] < _COMMON:
            return arm
        # An observation informs many contenders at once. Take it if it forgoes less for each than the arm does.
        informed = natural[indices > means[arm]].sum()
        return self._plain if indices[arm] - means[self._plain] < informed * (indices[arm] - means[arm]) else arm
