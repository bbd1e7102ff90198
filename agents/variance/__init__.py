"""Agents for variance bandits, one to a file."""
