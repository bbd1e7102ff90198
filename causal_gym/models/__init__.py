"""True models, and the problems that they pose to agents. There is a folder for each kind of bandit."""

from causal_gym.models.discrete.files import make_model
from causal_gym.models.discrete.generator import random_model
from causal_gym.models.discrete.model import CausalModel
from causal_gym.models.discrete.posing import make_problem
from causal_gym.models.discrete.problem import Problem
from causal_gym.models.discrete.sources import load_model
from causal_gym.models.linear.problem import LinearProblem
from causal_gym.models.variance.problem import VarianceProblem

__all__ = [
    "CausalModel",
    "LinearProblem",
    "Problem",
    "VarianceProblem",
    "load_model",
    "make_model",
    "make_problem",
    "random_model",
]
