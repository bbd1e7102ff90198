"""A trial as the fits take it: which intervention each row counts for, and its covariates as numbers."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from causal_gym._common import Floats, Ints, distinct_rows
from causal_gym.graphs.contexts import given_context, within_context
from causal_gym.graphs.exchange import Exchange
from causal_gym.inference.contradictions import Contradiction, contradictions
from causal_gym.inference.least_squares import Runs
from causal_gym.models import Problem
from causal_gym.models.discrete.problem import FREE
from causal_gym.models.frozen import FrozenDict
from causal_gym.tables.rows import Rows, Trial

Targets: TypeAlias = tuple[str, ...]


def runs_of(trial: Trial, rewards: Floats) -> Runs:
    rows, blocks, measures = trial.results, [], []
    for covariate, values in zip(trial.covariates, rows.covariates.T):
        if covariate.is_block:
            blocks.append(np.unique(values, return_inverse=True)[1])
        elif len(values):
            measures.append((values - values.mean()) / (values.std() or 1))
    columns = (np.array(each).reshape(len(each), len(rewards)).T for each in (blocks, measures))
    return Runs(rewards, rows.weights, next(columns).astype(np.int64), next(columns))


def counted_as(trial: Trial, sets: Sequence[Targets]) -> list[Targets]:
    """For each regime of the log: itself if arms set just that, or else the largest of the sets that it counts for.

    Seeing must be as good as doing both with and without the measurements, since their effects need not be straight.
    """
    names = {each.name for each in trial.covariates}
    graphs = [within_context(graph, names.intersection(graph.variables)) for graph in (trial.graph, trial.whole_graph)]
    exchanges = [Exchange(graph, trial.reward, sets) for graph in graphs]
    counted = []
    for targets in trial.results.regimes.targets:
        allowed = np.logical_and.reduce([each.stand_ins(targets) for each in exchanges])
        others = [each for each, is_allowed in zip(sets, allowed) if is_allowed]
        counted.append(targets if targets and targets in sets else max(others, key=len, default=targets))
    return counted


def settings_of(trial: Trial, rows: Rows, counted: Sequence[Targets] | None = None) -> Ints:
    """By row and variable: the position of the value that it set, or is `counted` as setting, or else `FREE`."""
    by_regime = [[name in targets for name in trial.domains] for targets in counted or rows.regimes.targets]
    is_set = np.array(by_regime, bool).reshape(-1, len(trial.domains))[rows.regimes.codes]
    return np.where(is_set, rows.values, FREE)


def arms_of(arms: Ints, settings: Ints) -> Ints:
    """For each row of `settings`, the row of `arms` that equals it, or -1."""
    kinds = distinct_rows(np.vstack([arms.astype(settings.dtype), settings]) + 1)[1]
    by_kind = np.full(kinds.max() + 1, -1)
    by_kind[kinds[: len(arms)]] = np.arange(len(arms))
    return by_kind[kinds[len(arms) :]]


def tested_given_covariates(trial: Trial) -> list[Contradiction]:
    """What is set may depend on the covariates, so the tests take them as given."""
    given = [each.name for each in trial.covariates if not each.is_hidden]
    graph = given_context(trial.graph, given)
    pays = (0.0,) * len(trial.domains[trial.reward]) if trial.pay else ()
    domains = FrozenDict(trial.domains if trial.pay else trial.domains | {trial.reward: ()})
    problem = Problem(graph, domains, trial.reward, pays, (FrozenDict(),))
    log = {graph.ordered([*targets, *given]): values for targets, values in trial.log.items() if len(values)}
    outcomes = {graph.ordered([*targets, *given]): paid for targets, paid in trial.outcomes.items() if len(paid)}
    return contradictions(problem, log, outcomes, None)


def has_mediators(trial: Trial, sets: Sequence[Targets]) -> bool:
    """Whether the graph may share between the arms through variables that they leave alone."""
    plain = {trial.reward, *(each.name for each in trial.covariates)}
    return any(trial.graph.ancestors([trial.reward], cut=targets) - plain - set(targets) for targets in sets)
