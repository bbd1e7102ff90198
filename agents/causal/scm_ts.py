"""SCM-TS: Thompson sampling over the causal model, by the weighted likelihood bootstrap."""

from causal_gym._common import real_number, whole_number
from causal_gym.agents.causal.base import CausalAgent
from causal_gym.inference.likelihood.factorisation import DEFAULT_TYPES, MAX_TYPES
from causal_gym.models import Problem


class SCMTS(CausalAgent):
    """Draws a weight Gamma(count + prior) for each term of the likelihood, fits, and plays that fit's best arm.

    For probability tables this is exact sampling from Dirichlet posteriors. For response types it is the
    weighted likelihood bootstrap of Newton and Raftery (1994).

    Args:
        prior: imagined observations in each stratum, shared evenly between its outcomes.
        max_types: components with more response types than this are modelled by tables.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        seed: int | None = None,
        prior: float = 2.0,
        max_types: int = DEFAULT_TYPES,
        use_context: bool = True,
    ) -> None:
        super().__init__(problem, seed=seed, use_context=use_context)
        self.prior = real_number("prior", prior, 0, strict=True)
        self.max_types = whole_number("max_types", max_types, 1, MAX_TYPES)
        self.beliefs = self._trusting_beliefs(self.prior, self.max_types)

    def choose(self) -> int:
        return self.best_of(self.beliefs.draw(self.rng), 0 if self._is_numeric else 1e-12)
