"""The likelihood and the solvers that the causal agents share. Internal: see docs/architecture.md."""
