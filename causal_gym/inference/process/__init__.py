"""Regression of one variable on several factors, by a Gaussian process."""
