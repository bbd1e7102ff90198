"""Agents for linear models with soft interventions."""
