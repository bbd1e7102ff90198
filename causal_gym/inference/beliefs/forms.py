"""Which form of beliefs suits a problem."""

import contextlib

from causal_gym.errors import LimitError
from causal_gym.inference.beliefs.base import Beliefs, OwnBeliefs
from causal_gym.inference.beliefs.by_likelihood import ByLikelihood
from causal_gym.inference.beliefs.own import PRIOR, OwnRewards
from causal_gym.inference.beliefs.pooled import Pooled
from causal_gym.inference.likelihood.reach import imagined_rows, likelihood_in_reach
from causal_gym.inference.shared import Inference
from causal_gym.models import Problem


def own_beliefs(problem: Problem, prior: float = PRIOR) -> OwnBeliefs:
    if problem.is_numeric:
        from causal_gym.inference.beliefs.numeric import OwnNumeric  # SciPy is slow to import

        return OwnNumeric(problem)
    return OwnRewards(problem, prior)


def graph_beliefs(problem: Problem, prior: float, max_types: int, contexts: int = 0) -> Beliefs:
    """The likelihood where it is in reach, and otherwise the do-calculus. Give `contexts` to hold contests in them."""
    if problem.is_numeric:
        from causal_gym.inference.beliefs.numeric import SharedNumeric

        return SharedNumeric(problem)
    if likelihood := likelihood_in_reach(problem, max_types, by_arm=contexts > 0):
        with contextlib.suppress(LimitError):
            return ByLikelihood(Inference(problem, max_types=max_types), imagined_rows(likelihood, prior), contexts)
    return Pooled(problem, prior)
