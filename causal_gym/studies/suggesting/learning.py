"""What a trial says of the graph itself: the likely edges, and the edits that a drawn graph needs."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from causal_gym.errors import LimitError
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.formats.tokens import spelled
from causal_gym.inference.averaging.links import LIKELY, Links
from causal_gym.inference.beliefs.averaged import DOUBT, Averaged
from causal_gym.models import Problem
from causal_gym.tables.rows import Trial

MAX_DISTINCT_ROWS = 50_000
RESAMPLES = 20
_RIVAL = 0.25  # an edit is named beside the likeliest one for its pair if it has this share of that one's chance


class _Edit(NamedTuple):
    chance: float
    words: str
    confounds: tuple[tuple[str, str], ...] = ()


def check_learnable(trial: Trial) -> None:
    if trial.pay is None or trial.ranges:
        name = next(iter(trial.ranges), trial.reward)
        raise LimitError(
            f"graphs are learnt over discrete variables, and {name} can be any number. "
            "Group its values into a few states, or give a --graph and no --doubt. If the reward has only a few "
            f"values, say what they pay: --reward {trial.reward}=STATE, or --reward-values"
        )


def averaged(trial: Trial, problem: Problem, doubt: float, seed: int, *, is_cautious: bool) -> Averaged:
    """Beliefs that have seen the log. What is set may depend on a covariate, which is then no effect on that."""
    earlier = [each.name for each in trial.covariates if each.name in trial.domains]
    beliefs = Averaged(problem, doubt, seed, is_cautious=is_cautious, earlier=earlier)
    beliefs.add_log(trial.log)
    if beliefs.distinct_rows > MAX_DISTINCT_ROWS:
        raise LimitError(
            f"graphs are learnt from at most {MAX_DISTINCT_ROWS:,} different rows, and the log has "
            f"{beliefs.distinct_rows:,}. Leave out some variables, or give a random sample of the rows"
        )
    return beliefs


def links_to_mend(trial: Trial, problem: Problem, seed: int) -> Links | None:
    """For a drawn graph that the data contradict. None if no graph can be learnt from this trial."""
    try:
        check_learnable(trial)
        return averaged(trial, problem, DOUBT, seed, is_cautious=False).links(RESAMPLES)
    except LimitError:
        return None


def edges_table(links: Links | None) -> pd.DataFrame:
    return pd.DataFrame(links.edges(0) if links else [], columns=["cause", "effect", "probability"])


def edits(links: Links, drawn: CausalGraph) -> Iterator[str]:
    """For each pair that is probably linked in a way that the graph lacks, likeliest first: the edit, and rivals."""
    pairs = list(itertools.combinations(range(len(links.variables)), 2))
    graph = drawn
    while pairs:
        found = [_new_links(links, graph, *pair) for pair in pairs]
        place = int(np.argmax([chance for chance, _ in found]))
        chance, (first, *others) = found[place]
        if chance <= LIKELY:
            return
        named = [first, *(each for each in others if each.chance > _RIVAL * first.chance)]
        yield " or ".join(f"{each.words} ({each.chance:.0%})" for each in named)
        # A hidden cause makes mates of all that it links, and those need no edits of their own.
        graph = CausalGraph(graph.variables, graph.directed, (*graph.bidirected, *first.confounds))
        del pairs[place]


def _new_links(links: Links, graph: CausalGraph, one: int, other: int) -> tuple[float, list[_Edit]]:
    """The chance of any link that the graph lacks, and the edit for each, likeliest first."""
    names, found, overlap = links.variables, [_Edit(0.0, "")], 0.0
    pair = names[one], names[other]
    are_apart = not any(set(pair) <= set(part) for part in graph.c_components())
    for cause, effect in ((one, other), (other, one)):
        if (edge := (names[cause], names[effect])) not in graph.directed:
            first, second = map(spelled, edge)
            words = f"reverse {second} -> {first}" if edge[::-1] in graph.directed else f"add {first} -> {second}"
            found.append(_Edit(links.parents[cause, effect], words))
            overlap += are_apart * links.both[cause, effect]
    if are_apart:
        words = f"add {' <-> '.join(map(spelled, pair))}"
        found.append(_Edit(links.mates[one, other] + links.mates[other, one], words, (pair,)))
    return sum(each.chance for each in found) - overlap, sorted(found, reverse=True)
