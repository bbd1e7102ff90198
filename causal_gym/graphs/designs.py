"""The ways to estimate one causal effect: which formula, and which covariates it needs."""

import itertools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from causal_gym._common import whole_number
from causal_gym.errors import GraphError, LimitError
from causal_gym.graphs.graph import CausalGraph, require_graph
from causal_gym.graphs.identification import (
    forbidden_covariates,
    minimal_adjustment_sets,
    minimal_front_door_sets,
    sets_with_predictors,
)

DEFAULT_DESIGNS, MAX_DESIGNS = 64, 512
_LONG_LABEL = 50


@dataclass(frozen=True)
class Design:
    kind: Literal["adjustment", "front-door"]
    covariates: tuple[str, ...]

    def __str__(self) -> str:
        return f"{'adjust for' if self.kind == 'adjustment' else 'front door'} {{{', '.join(self.covariates)}}}"


def short_labels(designs: Sequence[Design]) -> list[str]:
    """A long one says how it differs from the first, which is the best."""
    best, labels = designs[0], list(map(str, designs))
    for position, design in enumerate(designs[1:], 1):
        added = [name for name in design.covariates if name not in best.covariates]
        dropped = [name for name in best.covariates if name not in design.covariates]
        changes = [f"{word} {', '.join(names)}" for word, names in (("with", added), ("without", dropped)) if names]
        relative = f"the best, {' and '.join(changes)}"
        if design.kind == best.kind and len(labels[position]) > max(_LONG_LABEL, len(relative)):
            labels[position] = relative
    return labels


@dataclass(frozen=True)
class DesignList:
    """The usable `designs`, the valid ones `skipped` with their reasons, and `notes` on what was not listed."""

    designs: tuple[Design, ...]
    skipped: tuple[tuple[Design, str], ...]
    notes: tuple[str, ...]
    is_capped: bool = False


def find_designs(
    graph: CausalGraph,
    treatment: str,
    outcome: str,
    *,
    finite: Collection[str] | None = None,
    predictors: bool = True,
    max_designs: int = DEFAULT_DESIGNS,
    adjusted: Iterable[str] = (),
) -> DesignList:
    """Minimal adjustment sets, then those that add predictors of the outcome, then minimal front-door sets.

    Args:
        finite: the variables with finitely many values, which a front door needs. By default, all.
        predictors: whether to list sets that add predictors.
        max_designs: the cap. Sets with predictors are cut to fit it; too many minimal sets raise `LimitError`.
        adjusted: variables that every adjustment set must hold. Sets are then minimal given them. If they spoil
            every set, as a mediator or a collider can, that raises `GraphError`. Front doors do not use them.
    """
    require_graph(graph)
    cap = whole_number("max_designs", max_designs, 1, MAX_DESIGNS)
    required = graph.ordered(adjusted)
    minimal = list(itertools.islice(minimal_adjustment_sets(graph, treatment, outcome, required), cap + 1))
    if outcome not in graph.descendants([treatment]):
        raise GraphError(f"the graph has no causal path from {treatment} to {outcome}, so the effect is 0")
    if required and not minimal:
        _check_adjusted(graph, treatment, outcome, required)
    notes, doors = [], []
    try:
        for mediators in itertools.islice(minimal_front_door_sets(graph, treatment, outcome), cap + 1):
            doors.append(Design("front-door", graph.ordered(mediators)))
    except LimitError as error:
        notes.append(f"larger front-door sets were not tried: {error}")
    skipped = {}
    for design in doors:
        if endless := [name for name in design.covariates if finite is not None and name not in finite]:
            skipped[design] = f"a front door needs mediators with finitely many values, unlike {', '.join(endless)}"
    doors = [design for design in doors if design not in skipped]
    if not minimal and not doors:
        reasons = "".join(f"; {design} is skipped: {reason}" for design, reason in skipped.items())
        raise GraphError(
            f"the effect of {treatment} on {outcome} is not identifiable by adjustment or by a front door: "
            f"hidden confounding leaves a path open{reasons}"
        )
    if required and doors:
        notes.append(f"front-door designs do not adjust for {', '.join(required)}")
    room = cap - len(minimal) - len(doors)
    if room < 0:
        raise LimitError(
            f"there are more minimal designs than the cap of {cap}. Raise max_designs (at most {MAX_DESIGNS}), "
            "or mark variables that you will not measure as latent"
        )
    with_predictors = sets_with_predictors(graph, treatment, outcome, minimal, required)
    richer = list(itertools.islice(with_predictors, (room + 1) * predictors))
    if len(richer) > room:
        notes.append(f"the cap of {cap} designs left out some sets with predictors; max_designs raises it")

    def adjustments(sets: Iterable[frozenset[str]]) -> list[Design]:
        designs = [Design("adjustment", graph.ordered(names)) for names in sets]
        return sorted(designs, key=lambda d: (len(d.covariates), [*map(graph.variables.index, d.covariates)]))

    designs = (*adjustments(minimal), *adjustments(richer[:room]), *doors)
    return DesignList(designs, tuple(skipped.items()), tuple(notes), len(richer) > room)


def _check_adjusted(graph: CausalGraph, treatment: str, outcome: str, adjusted: tuple[str, ...]) -> None:
    """No set holds `adjusted`. Say why, unless there is no set without them either."""

    def can_hold(names: Collection[str]) -> bool:
        return next(minimal_adjustment_sets(graph, treatment, outcome, names), None) is not None

    if not can_hold(()):
        return
    if culprits := graph.ordered(forbidden_covariates(graph, treatment, outcome).intersection(adjusted)):
        reason = f"a set may hold nothing on a causal path from {treatment} to {outcome}, nor what follows from one"
    else:
        culprits = tuple(name for name in adjusted if not can_hold([name])) or adjusted
        reason = "that opens a path through a collider, and no observed variable can block it"
    raise GraphError(
        f"no adjustment set for the effect of {treatment} on {outcome} holds {', '.join(culprits)}: {reason}. "
        "Remove the [adjusted] mark"
    )
