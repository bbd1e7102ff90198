"""Which regressions give an intervention's mean, and which rows each of them may learn from."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from causal_gym.graphs import CausalGraph
from causal_gym.graphs.districts import district_and_inputs

Targets: TypeAlias = tuple[str, ...]
ARM = ""  # an input that is no variable: the number of the row's arm


class Regime(NamedTuple):
    """What a row set, and how many draws it is the average of."""

    targets: Targets
    samples: int = 1


class Term(NamedTuple):
    """The regression of one variable on some inputs. Regimes that have the same term share its rows.

    Attributes:
        district: the variable, and the unset earlier ones that hidden causes tie to it.
        only: the one set of targets whose rows it takes, if it takes no others.
    """

    name: str
    inputs: Targets
    district: Targets = ()
    only: Targets | None = None


class OwnTerms:
    """With no graph: for each set of targets, the reward on their values.

    Attributes:
        background: the causes of the reward that no arm can affect. They get no terms, and are taken from the rows.
    """

    background: Targets = ()

    def __init__(self, reward: str) -> None:
        self.reward = reward

    def taught_by(self, regime: Regime) -> list[Term]:
        """Causes come first."""
        return [Term(self.reward, regime.targets, only=regime.targets)]

    def needed_by(self, regime: Regime) -> list[Term]:
        return self._needed(self.taught_by(regime), regime.targets)

    def _needed(self, terms: Sequence[Term], targets: Targets) -> list[Term]:
        wanted, needed = {self.reward}, []
        for term in reversed(terms):
            if term.name in wanted:  # of two terms for a variable, the later serves
                needed.append(term)
                wanted.remove(term.name)
                wanted.update(name for name in term.inputs if name not in targets or name in term.district)
        return needed[::-1]


class GraphTerms(OwnTerms):
    """Tian's factors in the graph that an intervention leaves. With no hidden causes, each variable on its parents."""

    def __init__(self, graph: CausalGraph, reward: str, arms: Iterable[Targets]) -> None:
        super().__init__(reward)
        self._graph = graph = graph.subgraph(graph.ancestors([reward]))
        moved = graph.descendants(name for arm in arms for name in arm if name in graph.variables) | {reward}
        self.background = graph.ordered(set(graph.variables) - moved)
        self._moved = [name for name in graph.topological_order() if name in moved]
        self._order = [*self.background, *self._moved]

    def taught_by(self, regime: Regime) -> list[Term]:
        terms = [self._term(name, regime.targets) for name in self._moved if name not in regime.targets]
        if regime.samples == 1:
            return terms
        return [each for term in terms for each in self._for_averages(term, regime.targets)]

    def _term(self, name: str, targets: Targets) -> Term:
        district, inputs = district_and_inputs(self._graph, self._order, name, targets)
        return Term(name, inputs, district)

    def _for_averages(self, term: Term, targets: Targets) -> list[Term]:
        """The average of a curve is not the curve of the average, so the term holds only if its inputs are all set.

        Otherwise the variable's mean is regressed on its parents' means and the arm, so that each arm may have a curve
        of its own. Hidden causes and the background average out.
        """
        parents = self._graph.ordered(set(self._graph.parents(term.name)).difference(self.background))
        return [Term(term.name, (*parents, ARM)), *[term] * set(term.inputs).issubset(targets)]


class ObservedTerms(GraphTerms):
    """The terms of plain observations, for every arm. A target's district sees the value that it would have taken."""

    def taught_by(self, regime: Regime) -> list[Term]:
        return super().taught_by(regime) if regime == Regime(()) else []

    def needed_by(self, regime: Regime) -> list[Term]:
        return self._needed(self.taught_by(Regime(())), regime.targets)

    def identifies(self, targets: Targets) -> bool:
        """By the condition of Tian and Pearl (2002): no target has an unset child in its own district."""
        districts = map(set, self._graph.c_components())
        return all(
            each.intersection(self._graph.children(name)) <= set(targets)
            for each in districts
            for name in each.intersection(targets)
        )
