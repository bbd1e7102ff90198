"""Whether a problem's likelihood is worth having: it must be quick to build, and its tables must be fillable."""

from causal_gym.errors import LimitError
from causal_gym.inference.likelihood.terms import Likelihood, likelihood_of
from causal_gym.inference.shared import Inference
from causal_gym.models import Problem

_MOST_WORK = 2**16  # sets of variables that arms set, times the reward's ancestors
_MOST_STRATA = 2**14
_SMALL_TABLE = 256  # strata
_ROWS_PER_STRATUM = 4
_MOST_IMAGINED = 64  # rows in the largest table


def inference_in_reach(problem: Problem, max_types: int) -> Inference | None:
    if len(problem.arms_by_targets) * len(problem.graph.ancestors([problem.reward])) > _MOST_WORK:
        return None
    try:
        if likelihood_of(problem, max_types, False).largest_table()[1] > _MOST_STRATA:
            return None
        return Inference(problem, max_types=max_types)
    except LimitError:
        return None


def rows_to_fill(inference: Inference) -> int:
    """How many rows its largest table needs to be of use. A small one is of use from the start."""
    strata = inference.likelihood.largest_table()[1]
    return 0 if strata <= _SMALL_TABLE else _ROWS_PER_STRATUM * strata


def imagined_rows(likelihood: Likelihood, prior: float) -> float:
    """A prior's rows in each stratum, cut down where so many strata would drown the data."""
    return min(prior, _MOST_IMAGINED / likelihood.largest_table()[1])
