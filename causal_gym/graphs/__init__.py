"""Causal graphs with hidden confounders, and pure functions over them."""

from causal_gym.graphs.graph import CausalGraph
from causal_gym.graphs.interventions import mis, pomis

__all__ = ["CausalGraph", "mis", "pomis"]
