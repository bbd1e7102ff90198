"""Tools for people with their own data."""

from causal_gym.studies.selection import Selection, select

__all__ = ["Selection", "select"]
