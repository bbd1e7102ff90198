"""Which sets with predictors deserve a full estimate, when the cap cannot hold them all."""

import heapq
import itertools
from collections.abc import Callable, Collection, Iterable, Mapping

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.graphs.designs import Design, DesignList
from causal_gym.graphs.identification import forbidden_covariates, usefulness
from causal_gym.graphs.sources import DrawnGraph
from causal_gym.tables.pilot import Variable

_MAX_ROWS = 20_000
_VISITS = 3  # sets that the search expands, for each that it keeps
_TRIALS = 20  # sets that it checks against the graph, likewise
_RIDGE = 1e-8

Names = frozenset[str]


def screened(
    listed: DesignList,
    minimal: DesignList,
    drawn: DrawnGraph,
    effect: tuple[str, str],
    treatment: Floats,
    outcome: Floats,
    variables: Mapping[str, Variable],
    price: Callable[[Names], float],
) -> DesignList:
    """`listed`, with the most promising sets in place of those that it has beyond the `minimal` designs."""
    graph, room = drawn.graph, len(listed.designs) - len(minimal.designs)
    starts = [frozenset(design.covariates) for design in listed.designs if design.kind == "adjustment"]
    if not room or not all(names <= variables.keys() for names in starts):  # what is lacking has its own error
        return listed
    forbidden = forbidden_covariates(graph, *effect).union(effect)
    allowed = {name: variable for name, variable in variables.items() if name not in forbidden}
    variance = _RoughVariance(treatment, outcome, allowed)
    optional, is_useful = allowed.keys() - drawn.adjusted, usefulness(graph, *effect, drawn.adjusted)
    found = _best_first(starts, optional, room, lambda names: price(names) * variance(names), is_useful)
    richer = [
        design for names in found if (design := Design("adjustment", graph.ordered(names))) not in minimal.designs
    ]
    note = (
        f"the cap of {len(listed.designs)} designs left out the sets with predictors that look worst in a quick linear "
        "fit; --max-designs raises it"
    )
    return DesignList((*minimal.designs, *richer[:room]), listed.skipped, (*minimal.notes, note), is_capped=True)


class _RoughVariance:
    """An adjustment's variance by linear regression on the covariates and their squares. Blanks get the mean."""

    def __init__(self, treatment: Floats, outcome: Floats, variables: Mapping[str, Variable]) -> None:
        rows = np.flatnonzero(~np.isnan(treatment + outcome))
        rows = rows[:: len(rows) // _MAX_ROWS + 1]
        blocks = {name: _features(variable, rows) for name, variable in variables.items()}
        ends = np.cumsum([block.shape[1] for block in blocks.values()]) + 3
        self._columns = {name: range(end - blocks[name].shape[1], end) for name, end in zip(blocks, ends)}
        paid = (outcome[rows] - outcome[rows].mean()) / (outcome[rows].std() or 1)
        data = np.column_stack([np.ones(len(rows)), treatment[rows], paid, *blocks.values()])
        self._grams = [data[group].T @ data[group] for group in (data[:, 1] == 0, data[:, 1] == 1)]
        self._gram = self._grams[0] + self._grams[1]

    def __call__(self, names: Iterable[str]) -> float:
        columns = [0, *itertools.chain(*map(self._columns.__getitem__, sorted(names)))]
        noise = sum(_residual_variance(gram, columns, 2) / max(gram[0, 0], 1) for gram in self._grams)
        # Covariates that predict the treatment inflate it.
        return noise / _residual_variance(self._gram, columns, 1)


def _best_first(
    starts: Collection[Names],
    optional: Collection[str],
    room: int,
    score: Callable[[Names], float],
    is_useful: Callable[[Names], bool],
) -> list[Names]:
    """The useful sets that a search finds by adding or dropping one variable at a time, lowest score first."""
    seen, kept = set(starts), list[tuple[float, list[str]]]()
    waiting = sorted((score(names), sorted(names)) for names in seen)
    for _ in range(_TRIALS * room + len(starts)):
        if not waiting or len(kept) >= _VISITS * room + len(starts):
            break
        entry = heapq.heappop(waiting)
        if (names := frozenset(entry[1])) in starts or is_useful(names):
            kept.append(entry)
            for other in {names ^ {name} for name in optional} - seen:
                seen.add(other)
                heapq.heappush(waiting, (score(other), sorted(other)))
    return [frozenset(names) for _, names in sorted(kept)]


def _features(variable: Variable, rows: Ints) -> Floats:
    values = variable.values[rows]
    if variable.categories:
        return np.array(values[:, None] == np.arange(1, len(variable.categories)), float)
    known = values[~np.isnan(values)]
    scaled = np.nan_to_num((values - known.mean()) / (known.std() or 1)) if len(known) else np.zeros(len(rows))
    return np.column_stack([scaled, scaled**2] if len(np.unique(known)) > 2 else [scaled])


def _residual_variance(gram: Floats, columns: list[int], target: int) -> float:
    inner = gram[np.ix_(columns, columns)] + _RIDGE * (1 + gram[0, 0]) * np.eye(len(columns))
    explained = gram[target, columns] @ np.linalg.solve(inner, gram[columns, target])
    return float(max(gram[target, target] - explained, 1e-9) / max(gram[0, 0] - len(columns), 1))
