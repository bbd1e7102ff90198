"""The table of kinds of bandit. Only a kind's own file knows what is particular to it."""

from causal_gym.bench.kinds.base import Kind, attribute_of
from causal_gym.bench.kinds.causal import CausalKind
from causal_gym.bench.kinds.continuous import ContinuousKind
from causal_gym.bench.kinds.linear import LinearKind
from causal_gym.bench.kinds.variance import VarianceKind
from causal_gym.bench.scoring.base import Env
from causal_gym.errors import UsageError

KINDS: dict[str, Kind] = {
    "causal": CausalKind(),
    "linear": LinearKind(),
    "continuous": ContinuousKind(),
    "variance": VarianceKind(),
}


def kind_of(env: Env) -> Kind:
    """An environment's kind goes by the class of its `problem`."""
    problem = attribute_of(env, "problem")
    for kind in KINDS.values():
        if isinstance(problem, kind.problem_class):
            return kind
    classes = " or ".join(kind.problem_class.__name__ for kind in KINDS.values())
    raise UsageError(
        f"it is not one of this package's bandits, which `causal-gym list` shows. Your own needs an attribute "
        f"`problem` that is a {classes}"
    )
