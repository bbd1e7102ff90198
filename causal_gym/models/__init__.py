"""Discrete structural causal models, and the problem that one poses to an agent."""

from causal_gym.models.files import load_model, make_model
from causal_gym.models.generator import random_model
from causal_gym.models.model import CausalModel
from causal_gym.models.problem import Problem, make_problem

__all__ = ["CausalModel", "Problem", "load_model", "make_model", "make_problem", "random_model"]
