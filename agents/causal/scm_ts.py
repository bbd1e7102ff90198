"""SCM-TS: Thompson sampling over the causal model, by the weighted likelihood bootstrap."""

from causal_gym._common import real_number, whole_number
from causal_gym.agents.causal.base import CausalAgent
from causal_gym.inference.factorisation import DEFAULT_TYPES, MAX_TYPES
from causal_gym.inference.fitter import Fitter
from causal_gym.inference.likelihood import likelihood_of
from causal_gym.models import Problem

_TOLERANCE = 0.05  # of log-likelihood: small beside the half a unit per parameter that a draw itself costs


class SCMTS(CausalAgent):
    """Draws a weight Gamma(count + prior) for each term of the likelihood, fits, and plays that fit's best arm.

    For probability tables this is exact sampling from Dirichlet posteriors. For response types it is the
    weighted likelihood bootstrap of Newton and Raftery (1994).

    Args:
        prior: imagined observations in each context, shared evenly between its outcomes.
        max_types: components with more response types than this are modelled by tables.
    """

    def __init__(
        self, problem: Problem, *, seed: int | None = None, prior: float = 2.0, max_types: int = DEFAULT_TYPES
    ) -> None:
        super().__init__(problem, seed=seed)
        self.prior = real_number("prior", prior, 0, strict=True)
        self.max_types = whole_number("max_types", max_types, 1, MAX_TYPES)
        self._use(likelihood_of(problem, self.max_types, False))
        self._fitter = Fitter(self._likelihood, _TOLERANCE)
        self._prior_counts = self.prior * self._likelihood.uniform

    def choose(self) -> int:
        weights = self.rng.standard_gamma(self.counts + self._prior_counts)
        return self.best_of(self._fitter.means(weights), 1e-12)
