"""Discrete structural causal models: their files, exact means and draws, and the problem that one poses."""
