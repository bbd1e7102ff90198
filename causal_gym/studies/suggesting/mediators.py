"""The combinations' means by way of the numbers that are measured between what is set and the reward."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from causal_gym._common import Bools, Floats, Ints, distinct_rows
from causal_gym.inference.contradictions import Contradiction
from causal_gym.inference.joint import Joint
from causal_gym.inference.process.kernel import AVERAGED, LEFT_ALONE, Factor
from causal_gym.inference.stages.misfit import misfit_of
from causal_gym.inference.stages.network import Network, World
from causal_gym.inference.stages.rows import Rows
from causal_gym.inference.stages.terms import GraphTerms, Regime, Targets
from causal_gym.models.continuous.problem import set_label
from causal_gym.studies.suggesting.space import Space, are_numbers, values_of
from causal_gym.tables.rows import Trial

MAX_ROWS = 20_000
_KERNELS, _WORLDS = 8, 128
_DRAWS, _MANY_DRAWS = 16, 128  # of the noise


class NotThroughMediatorsError(Exception):
    """Why the mediators cannot be used, in words."""


class Mediated:
    """A regression for each variable, as `SCMGP` has, which answers for points as a `Process` does.

    Args:
        sets: those of the variables that the candidates set.
        rewards: by row of the results.
    """

    def __init__(self, trial: Trial, space: Space, sets: Sequence[Targets], rewards: Floats) -> None:
        if trial.rows > MAX_ROWS:
            raise NotThroughMediatorsError(f"the log is past the limit of {MAX_ROWS:,} rows for that")
        self._space, factors = space, _factors(trial, space)
        # A regression can draw a number or one of two labels, and no other category.
        labelled = {name for name, factor in factors.items() if not factor.is_number}
        terms = GraphTerms(trial.measured_graph, trial.reward, sets)
        unseen = labelled.difference(terms.background, space.names)
        terms = GraphTerms(trial.measured_graph.project_out(unseen), trial.reward, sets)
        others = (each for each in trial.results.regimes.targets if set(each).isdisjoint(terms.background))
        drawn = {arm: {term.name for term in terms.needed_by(Regime(arm))} for arm in (*sets, *others)}
        if names := trial.graph.ordered(labelled.intersection(itertools.chain(*map(drawn.__getitem__, sets)))):
            raise NotThroughMediatorsError(f"a candidate leaves {names[0]} alone, which has more than two labels")
        arms = [Regime(arm) for arm in drawn if labelled.isdisjoint(drawn[arm])]
        self._network, rows = Network(terms, arms, factors, _KERNELS), _rows(trial, arms, rewards)
        self._network.take_log(rows, rows.regimes)
        if unknown := [each for each in sets if not self._network.knows(each)]:
            raise NotThroughMediatorsError(f"that needs more rows of {set_label(unknown[0])}")
        self._middles = [self._world(seed, 0, _DRAWS // 2, seed) for seed in range(_KERNELS // 2)]
        self._rough = [self._world(seed, 1, _DRAWS // 4) for seed in range(_WORLDS // 4)]

    def contradictions(self) -> list[Contradiction]:
        misfit = misfit_of(self._network)
        return [Contradiction(0, misfit.words)] if misfit.is_convincing else []

    def marginals(self, points: Floats, kernels: int = _WORLDS) -> tuple[Floats, Floats]:
        """Rougher than `joint`, and quicker."""
        return self._means(self._middles, points).mean(axis=0), self._means(self._rough[:kernels], points).std(axis=0)

    def joint(self, points: Floats, plain: Joint) -> Joint:
        """`plain`, for the same points, with its means and covariance. They are open for an arm that it lacks."""
        draws = _MANY_DRAWS if (points == AVERAGED).any() else _DRAWS
        found = self._means([self._world(seed, 1, draws) for seed in range(_WORLDS)], points)
        # The worlds share one small sample of the noise, and a large one shows how far off that puts them.
        small, large = self._means([self._world(0, 0, each) for each in (draws, 4 * _MANY_DRAWS)], points)
        means = found.mean(axis=0) + large - small
        apart = np.nan_to_num(found - found.mean(axis=0))
        return replace(plain, means=means, covariance=apart.T @ apart / (len(found) - 1))

    def _world(self, seed: int, spread: float, draws: int, noise_seed: int = 0) -> World:
        return self._network.world(np.random.default_rng([seed, 1]), spread, draws, noise_seed)

    def _means(self, worlds: Sequence[World], points: Floats) -> Floats:
        """By world and point."""
        means = np.full((len(worlds), len(points)), np.nan)
        for arm, members, is_set in self._by_arm(points):
            if arm in self._network.needs and self._network.knows(arm):
                for row, world in zip(means, worlds):
                    row[members] = world.means(arm, self._spread(points[members], world.draws)[..., is_set])
        return means

    def _by_arm(self, points: Floats) -> Iterator[tuple[Targets, Bools, Bools]]:
        is_set = points != LEFT_ALONE
        first, kinds = distinct_rows(is_set.astype(np.int64))
        for kind, row in enumerate(is_set[first]):
            yield tuple(itertools.compress(self._space.names, row)), kinds == kind, row

    def _spread(self, points: Floats, draws: int) -> Floats:
        """By point, draw and factor. One that is averaged runs evenly through its levels over the draws."""
        if not (points == AVERAGED).any():
            return points[:, None]
        rng, by_factor = np.random.default_rng(0), [each.averaged for each in self._space.factors]
        levels = np.column_stack([each[rng.permutation(draws) * len(each) // draws] for each in by_factor])
        return np.where(points[:, None] == AVERAGED, levels, points[:, None])


def mediators_of(trial: Trial, sets: Sequence[Targets]) -> tuple[str, ...]:
    """The numbers through which some candidate acts on the reward: measurements, and ranges that it leaves alone."""
    graph, found = trial.measured_graph, set[str]()
    for targets in sets:
        found |= (graph.ancestors([trial.reward], cut=targets) & graph.descendants(targets)).difference(targets)
    return graph.ordered(found.intersection([*trial.mediators, *trial.ranges]))


def _factors(trial: Trial, space: Space) -> dict[str, Factor]:
    """For all but the measurements. Two labels are as good as two numbers."""
    factors, blocks = {}, {each.name for each in trial.covariates if each.is_block}
    for name, states in trial.domains.items():
        if name in trial.ranges:
            whole = space.factors[space.names.index(name)]
            factors[name] = replace(whole, levels=whole.levels[whole.levels != LEFT_ALONE])
        elif name != trial.reward:
            is_number = len(states) == 2 or (len(states) > 2 and are_numbers(states) and name not in blocks)
            factors[name] = Factor(np.unique(values_of(states, False)), is_number)
    for covariate, values in zip(trial.covariates, trial.results.covariates.T):
        if covariate.is_hidden and covariate.is_block:
            factors[covariate.name] = Factor(np.unique(values), is_number=False)
    return factors


def _rows(trial: Trial, arms: Sequence[Regime], rewards: Floats) -> Rows:
    results = trial.results
    columns = dict(zip([each.name for each in trial.covariates], results.covariates.T))
    columns |= dict(zip(trial.mediators, results.mediators.T))
    for (name, states), positions in zip(trial.domains.items(), results.values.T):
        columns[name] = rewards if name == trial.reward else values_of(states, name in trial.ranges)[positions]
    values, rows = np.column_stack(list(columns.values())), Rows.none(list(columns), arms)
    counts: Ints = results.weights.astype(np.int64)
    for targets, members in results.regimes.groups():
        rows = rows.plus(Regime(targets), np.repeat(values[members], counts[members], axis=0))
    return rows
