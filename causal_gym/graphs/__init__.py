"""Causal graphs with hidden confounders, and pure functions over them."""

from causal_gym.graphs.designs import Design, find_designs
from causal_gym.graphs.graph import CausalGraph
from causal_gym.graphs.identification import is_adjustment_set, is_front_door_set
from causal_gym.graphs.interventions import mis, pomis

__all__ = ["CausalGraph", "Design", "find_designs", "is_adjustment_set", "is_front_door_set", "mis", "pomis"]
