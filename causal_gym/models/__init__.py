"""True models, and the problems that they pose to agents. There is a folder for each kind of bandit."""

from causal_gym.models.continuous.model import ContinuousModel
from causal_gym.models.continuous.problem import ContinuousProblem
from causal_gym.models.continuous.sources import make_continuous_model
from causal_gym.models.discrete.files import make_model
from causal_gym.models.discrete.generator import random_model
from causal_gym.models.discrete.model import CausalModel
from causal_gym.models.discrete.posing import make_problem
from causal_gym.models.discrete.problem import Problem
from causal_gym.models.discrete.sources import load_model
from causal_gym.models.linear.problem import LinearProblem
from causal_gym.models.linear.sources import make_linear_model
from causal_gym.models.variance.problem import VarianceProblem

__all__ = [
    "CausalModel",
    "ContinuousModel",
    "ContinuousProblem",
    "LinearProblem",
    "Problem",
    "VarianceProblem",
    "load_model",
    "make_continuous_model",
    "make_linear_model",
    "make_model",
    "make_problem",
    "random_model",
]
