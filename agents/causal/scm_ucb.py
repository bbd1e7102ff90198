"""SCM-UCB: optimism over the models that explain the data nearly as well as the best one."""

from causal_gym._common import Floats, Log, Outcomes, real_number, whole_number
from causal_gym.agents.causal.base import CausalAgent
from causal_gym.agents.causal.indices import PATIENCE, Indices
from causal_gym.inference.beliefs.own import PRIOR
from causal_gym.inference.likelihood.factorisation import DEFAULT_TYPES, MAX_TYPES
from causal_gym.models import Problem


class SCMUCB(CausalAgent):
    """Plays the arm with the largest mean in any model within a radius of the best fit's log-likelihood.

    The radius of an arm with N pulls is 0.5 + ln(1 + t / (patience * arms * max(N, 1))). It grows like ln t for
    a neglected arm, so no arm is dropped for good. No arm needs a first pull, because arms inform each other.

    Args:
        prior: imagined observations in each stratum, which temper optimism about terms never seen.
        patience: larger values explore less.
        max_types: components with more response types than this are modelled by tables.
    """

    state_names = ("_indices",)

    def __init__(
        self,
        problem: Problem,
        *,
        seed: int | None = None,
        prior: float = PRIOR,
        patience: float = PATIENCE,
        max_types: int = DEFAULT_TYPES,
        use_context: bool = True,
    ) -> None:
        super().__init__(problem, seed=seed, use_context=use_context)
        self.prior = real_number("prior", prior, 0)
        self.patience = real_number("patience", patience, 0, strict=True)
        self.max_types = whole_number("max_types", max_types, 1, MAX_TYPES)
        self.beliefs = self._trusting_beliefs(self.prior, self.max_types)
        self._indices = Indices(len(self.pulls), self.patience)

    def indices(self, radius: float) -> Floats:
        """Every arm's largest mean within `radius`, for the data alone and to a tight tolerance."""
        return self.inference.upper_bounds(radius)

    def choose(self) -> int:
        if (arm := self._indices.standing(self)) is not None:
            return arm
        if self.rounds == 0 and not self._is_numeric and not self.counts.any():
            return self.best_of(self._indices.values)
        self._indices.sweep(self, self.beliefs)
        return self._indices.best(self, self.beliefs)

    def learn_log(self, log: Log, outcomes: Outcomes) -> None:
        super().learn_log(log, outcomes)
        self._indices.forget()
