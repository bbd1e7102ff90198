"""The readers of graphs: our own text, and what other tools write."""
