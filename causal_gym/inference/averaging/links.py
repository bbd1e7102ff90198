"""What a posterior says of each pair of variables."""

import itertools
from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.graph import reachable

LIKELY = 0.5


class Link(NamedTuple):
    first: str
    second: str
    chance: float


class Links(NamedTuple):
    """By two variables, the chances that the first is in the second's family as a parent, as a mate, and as both."""

    variables: tuple[str, ...]
    parents: Floats
    mates: Floats
    both: Floats

    def edges(self, least: float) -> list[Link]:
        """From cause to effect, likeliest first."""
        return self._over(self.parents, least)

    def confounded(self, least: float = LIKELY) -> list[Link]:
        """The same for hidden common causes. Two variables that each share one with a third may be among them."""
        return self._over(np.triu(self.mates + self.mates.T), least)

    def graph(self, least: float = LIKELY) -> CausalGraph:
        """All that has more than this chance, except an edge that would close a cycle of likelier ones."""
        effects: dict[str, list[str]] = {name: [] for name in self.variables}
        for cause, effect, _ in self.edges(least):
            if cause not in reachable([effect], effects.__getitem__):
                effects[cause].append(effect)
        directed = itertools.chain(*(itertools.product([name], effects[name]) for name in effects))
        return CausalGraph(self.variables, directed, [link[:2] for link in self.confounded(least)])

    def _over(self, chances: Floats, least: float) -> list[Link]:
        names, shown = self.variables, chances.round(9).clip(0, 1)  # so that rounding decides no tie
        found = [
            Link(names[first], names[second], float(shown[first, second]))
            for first, second in np.argwhere(shown > least)
        ]
        return sorted(found, key=lambda link: (-link.chance, link[:2]))
