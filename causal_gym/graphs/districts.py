"""Districts: sets of variables that bidirected edges connect (Tian and Pearl, 2002)."""

from collections.abc import Collection, Sequence

from causal_gym.graphs.graph import CausalGraph, reachable


def district_and_inputs(
    graph: CausalGraph, order: Sequence[str], name: str, targets: Collection[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The district of `name` among the unset variables up to it in `order`, and its other members with all its parents.

    Given the second, `name` has the same distribution under every intervention that leaves it the first.
    """
    earlier = set(order[: order.index(name)]).difference(targets)
    district = reachable([name], lambda member: earlier.intersection(graph.confounded_with(member)))
    return graph.ordered(district), graph.ordered(district.union(*map(graph.parents, district)) - {name})
