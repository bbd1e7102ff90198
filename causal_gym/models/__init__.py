"""Discrete structural causal models, and the problem that one poses to an agent."""

from causal_gym.models.files import make_model
from causal_gym.models.generator import random_model
from causal_gym.models.model import CausalModel
from causal_gym.models.problem import Problem, make_problem
from causal_gym.models.sources import load_model
from causal_gym.models.variance_problem import VarianceProblem

__all__ = ["CausalModel", "Problem", "VarianceProblem", "load_model", "make_model", "make_problem", "random_model"]
