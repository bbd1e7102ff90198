"""The parallel bandit of Lattimore, Lattimore and Reid (2016)."""

import numpy as np

from causal_gym._common import real_number, whole_number
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.graph import MAX_VARIABLES
from causal_gym.models.discrete.mechanisms import Mechanism
from causal_gym.models.discrete.model import CausalModel


class ParallelModel(CausalModel):
    """Its graph makes every variable a parent of the reward, which hides the one that the mechanism reads."""

    def __post_init__(self) -> None:
        super().__post_init__()
        edges = [(cause, self.reward) for cause in self.variables if cause != self.reward]
        object.__setattr__(self, "graph", CausalGraph(self.variables, edges))


def parallel_model(instance: int, causes: int, rare: int, gap: float) -> CausalModel:
    causes = whole_number("causes", causes, 1, MAX_VARIABLES - 1)
    rare, gap = whole_number("rare", rare, 1, causes), real_number("gap", gap, 0, 0.5)
    # Only uniform numbers are drawn, because numpy may change how it makes the others.
    ranks = np.random.default_rng(whole_number("instance", instance, 0)).random(causes).argsort()
    mechanisms = {
        f"X{position + 1}": Mechanism((0, 1), (), np.array([1.0, 0.0] if rank < rare else [0.5, 0.5]))
        for position, rank in enumerate(ranks)
    }
    paying = f"X{ranks.argmin() + 1}"
    mechanisms["Y"] = Mechanism((0, 1), (paying,), np.array([[0.5, 0.5], [0.5 - gap, 0.5 + gap]]))
    return ParallelModel(mechanisms, "Y")
