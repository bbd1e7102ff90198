"""Whether a problem's likelihood is worth having: it must be quick to build, and its tables must be fillable."""

from causal_gym.errors import LimitError
from causal_gym.inference.likelihood.terms import Likelihood, likelihood_of
from causal_gym.models import Problem

_MOST_WORK = 2**16  # sets of variables that arms set, times the reward's ancestors
_MOST_STRATA = 2**14
_MOST_ENTRIES = 2**22  # arms times terms
_SMALL_TABLE = 256  # strata
_ROWS_PER_STRATUM = 4
_MOST_IMAGINED = 64  # rows in the largest table


def likelihood_in_reach(problem: Problem, max_types: int, *, by_arm: bool) -> Likelihood | None:
    """`by_arm` is for a caller that keeps a number for each arm and term."""
    if len(problem.arms_by_targets) * len(problem.known_graph.ancestors([problem.reward])) > _MOST_WORK:
        return None
    try:
        likelihood = likelihood_of(problem, max_types, False)
    except LimitError:
        return None
    entries = len(problem.arms) * likelihood.term_count if by_arm else 0
    return likelihood if likelihood.largest_table()[1] <= _MOST_STRATA and entries <= _MOST_ENTRIES else None


def rows_to_fill(likelihood: Likelihood) -> int:
    """How many rows its largest table needs to be of use. A small one is of use from the start."""
    strata = likelihood.largest_table()[1]
    return 0 if strata <= _SMALL_TABLE else _ROWS_PER_STRATUM * strata


def imagined_rows(likelihood: Likelihood, prior: float) -> float:
    """A prior's rows in each stratum, cut down where so many strata would drown the data."""
    return min(prior, _MOST_IMAGINED / likelihood.largest_table()[1])
