"""A linear model with Gaussian noise, in which an intervention gives a variable another equation."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.errors import LimitError, ModelError, unknown
from causal_gym.graphs import CausalGraph
from causal_gym.models.discrete.problem import MAX_ARMS
from causal_gym.models.linear.problem import LinearProblem, SoftArm, soft_label

MAX_VARIABLES = 100
MAX_SIZE = 1e15  # of any mean or standard deviation


class Equation(NamedTuple):
    """The variable is the intercept, plus the weighted sum of its parents, plus normal noise of this deviation."""

    intercept: float
    weights: Mapping[str, float]
    noise: float = 1.0


class LinearModel:
    """`changed` holds the second equation of each variable that can be intervened on."""

    def __init__(self, equations: Mapping[str, Equation], changed: Mapping[str, Equation], reward: str) -> None:
        if len(equations) > MAX_VARIABLES:
            raise LimitError(f"the linear model has {len(equations):,} variables, and the limit is {MAX_VARIABLES}")
        if reward not in equations or reward in changed:
            cannot = f"the reward {reward} cannot be intervened on: remove its `intervened`"
            raise ModelError(cannot if reward in changed else unknown("reward variable", reward, equations))
        self.variables, self.reward, self.manipulable = tuple(equations), reward, tuple(changed)
        # By regime, variable and term. The terms are the variables, then the intercept, then the noise.
        self.coefficients = np.zeros((2, len(equations), len(equations) + 2))
        edges = []
        for regime, (row, name) in itertools.product((0, 1), enumerate(equations)):
            intercept, weights, noise = changed.get(name, equations[name]) if regime else equations[name]
            for parent, weight in weights.items():
                if parent not in equations:
                    raise ModelError(f"{name}: {unknown('parent', parent, equations)}")
                self.coefficients[regime, row, self.variables.index(parent)] = weight
                edges.append((parent, name))
            self.coefficients[regime, row, -2:] = intercept, noise
        self.graph = CausalGraph(self.variables, edges)
        self._order = list(map(self.variables.index, self.graph.topological_order()))
        self._check_size()

    def problem(self, arms: Any = "all") -> LinearProblem:
        return LinearProblem(
            self.graph, self.reward, self._named(arms) if isinstance(arms, str) else self._listed(arms)
        )

    def means(self, interventions: Sequence[Collection[str]]) -> Floats:
        """The exact mean reward of each, by substitution."""
        regimes = self.regimes(interventions)
        return self.values(regimes, np.zeros(regimes.shape))[:, self.variables.index(self.reward)].copy()

    def sampler(self, menu: Sequence[Collection[str]]) -> "LinearSampler":
        return LinearSampler(self, menu)

    def regimes(self, interventions: Sequence[Collection[str]]) -> Ints:
        return np.array([[name in arm for name in self.variables] for arm in interventions], np.int64)

    def values(self, regimes: Ints, noise: Floats) -> Floats:
        """By row and variable, from its regime and its standard noise."""
        terms = np.zeros((len(regimes), len(self.variables) + 2))
        terms[:, -2] = 1
        for column in self._order:
            terms[:, -1] = noise[:, column]
            plain, changed = self.coefficients[:, column] @ terms.T
            terms[:, column] = np.where(regimes[:, column], changed, plain)
        return terms[:, :-2].copy()

    def _check_size(self) -> None:
        """With each term at its largest, which bounds every arm at once."""
        largest, sizes = np.abs(self.coefficients).max(axis=0), np.append(np.zeros(len(self.variables)), [1, 1])
        for column in self._order:
            sizes[column] = largest[column] @ sizes
            if not sizes[column] <= MAX_SIZE:
                raise ModelError(
                    f"{self.variables[column]} can grow past {MAX_SIZE:g}: use smaller weights or other units"
                )

    def _named(self, choice: str) -> tuple[SoftArm, ...]:
        names = self.graph.ordered(self.manipulable)
        if choice not in ("all", "atomic"):
            raise ModelError(unknown("choice of arms for a linear model", choice, ("all", "atomic")))
        if choice == "all" and 2 ** len(names) > MAX_ARMS:
            raise LimitError(
                f"every set of {len(names)} variables is past the limit of {MAX_ARMS:,} arms. "
                'Use arms="atomic", list the arms, or use a smaller model'
            )
        sizes = range(len(names) + 1 if choice == "all" else 2)
        return tuple(arm for size in sizes for arm in itertools.combinations(names, size))

    def _listed(self, listed: Any) -> tuple[SoftArm, ...]:
        listed = list(itertools.islice(listed, MAX_ARMS + 1)) if isinstance(listed, Iterable) else []
        if len(listed) > MAX_ARMS:
            raise LimitError(f"the list has more than the limit of {MAX_ARMS:,} arms")
        if not listed or not all(isinstance(arm, list | tuple | set | frozenset) for arm in listed):
            raise ModelError('arms must be "all", "atomic", or lists of variables, as in [[], ["X1", "X2"]]')
        arms: dict[SoftArm, None] = {}
        for arm in (self.graph.ordered(map(str, names)) for names in listed):
            for name in set(arm).difference(self.manipulable):
                raise ModelError(f"{soft_label(arm)} changes {name}, which has no `intervened` equation")
            if arm in arms:
                raise ModelError(f"{soft_label(arm)} is listed twice")
            arms[arm] = None
        return tuple(arms)


class LinearSampler:
    def __init__(self, model: LinearModel, menu: Sequence[Collection[str]]) -> None:
        self._model, self._regimes = model, model.regimes(menu)

    def draw(self, arms: Ints, rng: np.random.Generator) -> Floats:
        return self._model.values(self._regimes[arms], rng.standard_normal((len(arms), self._regimes.shape[1])))
