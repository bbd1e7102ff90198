"""The likelihood of a discrete model on a graph, and its solvers. docs/likelihood.md explains it."""
