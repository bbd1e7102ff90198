"""Tools for people with their own data."""

from causal_gym.studies.selecting.answer import Selection
from causal_gym.studies.selecting.selection import select
from causal_gym.studies.suggesting.answer import Suggestion
from causal_gym.studies.suggesting.suggestion import suggest

__all__ = ["Selection", "Suggestion", "select", "suggest"]
