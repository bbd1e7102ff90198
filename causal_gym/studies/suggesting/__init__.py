"""`suggest`: the next experiment, from a graph and a log."""
