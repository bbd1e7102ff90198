"""A posterior over causal graphs with hidden confounders. docs/learning.md explains the model."""
