"""When seeing is as good as doing, by rules 2 and 3 of the do-calculus (Pearl, 1995)."""

from collections.abc import Collection, Iterable, Sequence

from causal_gym.graphs.graph import CausalGraph


class Exchange:
    """Which of some sets of variables an experiment can stand in for, as far as the reward goes.

    A row of do(T) is a draw of the reward under do(S), for the values that it shows, if the rest of T reaches the
    reward only through S, and the rest of S has no open back door to it. Sets of variables are held as bits.

    Attributes:
        essential: for each set, its members that the others do not cut off from the reward. Only they must match.
    """

    def __init__(self, graph: CausalGraph, reward: str, sets: Sequence[Collection[str]]) -> None:
        self._bit = {name: 1 << position for position, name in enumerate(graph.variables)}
        relevant = graph.ancestors([reward])
        self._parents = {name: graph.parents(name) for name in graph.topological_order() if name in relevant}
        self._parent_bits = {name: self._bits(parents) for name, parents in self._parents.items()}
        self._sibling_bits = {name: self._bits(graph.confounded_with(name)) for name in relevant}
        self.essential: list[tuple[str, ...]] = []
        self._free: list[int] = []  # the reward and what still reaches it
        self._exposed: list[int] = []  # those, and what is confounded with them
        for names in sets:
            reached, siblings = self._reaching(reward, set(names))
            self.essential.append(tuple(name for name in names if reached & self._bit[name]))
            self._free.append(reached & ~self._bits(names))
            self._exposed.append(self._free[-1] | siblings)

    def stand_ins(self, targets: Collection[str]) -> list[bool]:
        """For each set, whether rows of do(targets) count for it."""
        cut = self._bits(targets)
        upstream: dict[str, int] = {}
        for name, parents in self._parents.items():
            upstream[name] = 0
            if not cut & self._bit[name]:
                for parent in parents:
                    upstream[name] |= upstream[parent]
                upstream[name] |= self._bit[name]
        return [
            not cut & free and not any(upstream[name] & exposed for name in names)
            for names, free, exposed in zip(self.essential, self._free, self._exposed)
        ]

    def _reaching(self, reward: str, cut: set[str]) -> tuple[int, int]:
        """The reward's ancestors once `cut` is set, and what the free ones are confounded with."""
        reached, siblings = self._bit[reward], 0
        for name in reversed(self._parents):
            if reached & self._bit[name] and name not in cut:
                reached |= self._parent_bits[name]
                siblings |= self._sibling_bits[name]
        return reached, siblings

    def _bits(self, names: Iterable[str]) -> int:
        return sum(self._bit[name] for name in names)
