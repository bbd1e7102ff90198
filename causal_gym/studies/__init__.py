"""Tools for people with their own data."""

from causal_gym.studies.answer import Suggestion
from causal_gym.studies.selection import Selection, select
from causal_gym.studies.suggestion import suggest

__all__ = ["Selection", "Suggestion", "select", "suggest"]
