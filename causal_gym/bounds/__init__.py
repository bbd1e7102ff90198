"""Asymptotic regret constants of a model: regret grows like the constant times ln T."""

from causal_gym.bounds.lower import LowerBound, lai_robbins, lower_bound
from causal_gym.bounds.upper import scm_aam_bound

__all__ = ["LowerBound", "lai_robbins", "lower_bound", "scm_aam_bound"]
