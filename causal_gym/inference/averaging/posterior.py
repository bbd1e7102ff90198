"""The posterior over graphs, for one set of rows."""

from typing import Any

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.inference.averaging.evidence import Counted, log_evidence
from causal_gym.inference.averaging.families import Families, FamilyPrior
from causal_gym.inference.averaging.orders import MOST_SUMMED, Orders, SampledOrders, SummedOrders
from causal_gym.inference.jit import kernel

IMAGINED = 12.0
_EDITS = 5  # the most that the search adds up, since sampled orders never stop making new families likely


class Posterior:
    """It weighs the simplest families, and then those that are one edit from a likely one, and so on.

    Attributes:
        families: those that it weighed, sorted by owner.
        chances: of each. Those of one owner sum to 1.
    """

    def __init__(self, prior: FamilyPrior, rows: Counted, rng: np.random.Generator, imagined: float = IMAGINED) -> None:
        """`imagined` is as for `log_evidence`."""

        def logs_of(some: Families) -> Floats:
            return some.priors + log_evidence(some, prior.sizes, rows, imagined)

        count, self._sizes, self._rows = len(prior.sizes), prior.sizes, rows
        self._orders: Orders = SummedOrders(count) if count <= MOST_SUMMED else SampledOrders(count, prior.order, rng)
        families, searched = prior.first, np.zeros(len(prior.first.keys), bool)
        logs, members = logs_of(families), families.members()
        chances = self._orders.weigh(families.owners, members, logs)
        for _ in range(_EDITS):
            is_likely = (chances >= self._orders.likely) & ~searched
            new = prior.neighbours(families.take(is_likely), families.keys)
            if not len(new.keys):
                break
            families, searched = families.joined(new), np.append(searched | is_likely, np.zeros(len(new.keys), bool))
            logs, members = np.append(logs, logs_of(new)), np.append(members, new.members())
            chances = self._orders.weigh(families.owners, members, logs)
        by_owner = np.argsort(families.owners, kind="stable")
        self.families, self.chances = families.take(by_owner), chances[by_owner]
        self._members, self._logs = members[by_owner], logs[by_owner]
        self._firsts = self.families.owners.searchsorted(np.arange(count + 1))

    def best_imagined(self) -> float:
        """The usual value, or less if its likely families fit better so. Too much invents causes of rare outcomes."""
        likely = self.chances > self._orders.likely / 10
        families, choices = self.families.take(likely), IMAGINED * 2.0 ** np.arange(0, -4, -1)
        fits = [self.chances[likely] @ log_evidence(families, self._sizes, self._rows, each) for each in choices]
        return float(choices[np.argmax(fits)])

    def by_pair(self, holds: Any) -> Floats:
        """From a flag by family and variable: its chance, by that variable and the family's owner."""
        return np.asarray(np.add.reduceat(self.chances[:, None] * holds, self._firsts[:-1]).T.clip(0, 1))

    def draw(self, rng: np.random.Generator, last: int) -> tuple[Ints, Any]:
        """One graph, without the effects of `last`: a causal order that ends with it, and the roles in each family."""
        order = self._orders.draw(rng)
        chosen = np.empty(len(order), np.int64)
        _draw_families(self._firsts, self._members, self._logs, order, last, rng.random(len(order)), chosen)
        places = np.append(np.flatnonzero((chosen >= 0) & (order != last)), np.flatnonzero(order == last))
        return order[places], self.families.roles[chosen[places]]


@kernel
def _draw_families(
    firsts: Ints, members: Ints, logs: Floats, order: Ints, last: int, uniforms: Floats, chosen: Ints
) -> None:
    """By place in the order. An effect of `last` gets -1."""
    past, effects = 0, 1 << last
    for place in range(len(order)):
        owner, heaviest, total = order[place], -np.inf, 0.0
        for family in range(firsts[owner], firsts[owner + 1]):
            if not members[family] & ~past:
                heaviest = max(heaviest, logs[family])
        for family in range(firsts[owner], firsts[owner + 1]):
            if not members[family] & ~past:
                total += np.exp(logs[family] - heaviest)
        left = uniforms[place] * total
        for family in range(firsts[owner], firsts[owner + 1]):
            if not members[family] & ~past and left >= 0:
                chosen[place] = family
                left -= np.exp(logs[family] - heaviest)
        if members[chosen[place]] & effects:
            chosen[place], effects = -1, effects | 1 << owner
        past |= 1 << owner
