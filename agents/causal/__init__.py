"""Agents for structural causal bandits, one to a file."""
