"""A regression for each numeric variable of a graph, chained to give the mean of any intervention."""
