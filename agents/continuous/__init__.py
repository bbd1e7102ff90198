"""Agents for bandits with continuous interventions."""
