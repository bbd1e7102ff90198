"""A causal model whose variables are numbers: its draws, and its means over a fixed sample of its noise."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from causal_gym._common import Floats
from causal_gym.errors import LimitError, ModelError, blaming, unknown
from causal_gym.graphs import CausalGraph
from causal_gym.models.continuous.equations import Equation
from causal_gym.models.continuous.problem import ContinuousProblem, Targets, intervention_label, set_label
from causal_gym.models.discrete.posing import target_sets
from causal_gym.models.frozen import FrozenDict
from causal_gym.models.linear.problem import LARGEST

MAX_SETS = 64
PARTS, POINTS = 8, 2**14  # the fixed sample has so many independent parts, whose spread gives its error
_CHUNK = 2**17  # numbers in one array
_BITS = 30


class ContinuousModel:
    """Build one with `make_continuous_model`. *Settings* have a column for each variable: its value, or NaN if unset.

    Attributes:
        graph: over the observed variables. What hidden ones share becomes a bidirected edge.
        arms: the sets of variables on offer by default, as `problem` takes them.
    """

    def __init__(
        self,
        equations: Mapping[str, Equation],
        reward: str,
        ranges: Mapping[str, tuple[float, float]],
        hidden: Sequence[str],
        minimise: bool,
        arms: Any,
    ) -> None:
        self.equations, self.reward, self.ranges, self.minimise = equations, reward, ranges, minimise
        self._full_graph = CausalGraph(
            equations, [(cause, name) for name in equations for cause in equations[name].inputs]
        )
        self.graph, self.hidden = self._full_graph.project_out(hidden), self._full_graph.ordered(hidden)
        self.variables, self._order = self.graph.variables, self._full_graph.topological_order()
        ends = np.cumsum([0, *(each.noises for each in equations.values())]).tolist()
        self._noises = {name: slice(*span) for name, span in zip(equations, itertools.pairwise(ends))}
        self._noise_count, self.arms = ends[-1], self._sets(arms)
        plain = np.full((8, len(self.variables)), np.nan)
        first, second = (self.draw(plain, 1, np.random.default_rng(0)) for _ in range(2))
        for name in itertools.compress(self.variables, (first != second).any(axis=0)):
            raise ModelError(
                f"{name} differs between draws with one seed. A function may not draw noise itself: give it a hidden "
                'variable with an equation such as "normal()"'
            )

    def problem(self, arms: Any = None) -> ContinuousProblem:
        """What an agent may know. `arms` is a name, as for discrete models, or lists of variables."""
        sets = self.arms if arms is None else self._sets(arms)
        ranges = FrozenDict({name: self.ranges[name] for name in self.graph.ordered(itertools.chain(*sets))})
        return ContinuousProblem(self.graph, self.reward, ranges, sets, self.minimise)

    def means(self, interventions: Sequence[Mapping[str, float]]) -> Floats:
        """The mean of what each pays: the reward variable's, or minus that if it is minimised."""
        for name in set().union(*interventions).difference(self.variables):
            raise ModelError(unknown("variable", name, self.variables))
        settings = [[each.get(name, math.nan) for name in self.variables] for each in interventions]
        return self.means_at(np.array(settings, float).reshape(-1, len(self.variables)))

    def means_at(self, settings: Floats, points: int = POINTS) -> Floats:
        """The same for settings, by the first so many points of the fixed sample."""
        return np.asarray(self._part_means(settings, points).mean(axis=1))

    def errors_at(self, settings: Floats) -> Floats:
        """The standard error of each of `means_at`. It is 0 for a model with no noise."""
        parts = self._part_means(settings, POINTS)
        return np.asarray(parts.std(axis=1) / math.sqrt(max(parts.shape[1] - 1, 1)))

    def draw(self, settings: Floats, samples: int, rng: np.random.Generator) -> Floats:
        """For each row of settings, each observed variable's average over so many draws."""
        rows, step = np.empty(settings.shape), max(_CHUNK // samples, 1)
        for start in range(0, len(rows), step):
            some = settings[start : start + step]
            values = self._values(some, rng.standard_normal((self._noise_count, len(some), samples)), self._order)
            for column, name in enumerate(self.variables):
                rows[start : start + step, column] = values[name].mean(axis=1)
        return np.where(np.isnan(settings), rows, settings)

    def _part_means(self, settings: Floats, points: int) -> Floats:
        """By row of settings, and part of the sample."""
        normals = self._sample[:, None, :, : points // PARTS]
        means = np.empty((len(settings), normals.shape[2]))
        normals, is_set = normals.reshape(self._noise_count, 1, math.prod(normals.shape[2:])), ~np.isnan(settings)
        for pattern in {row.tobytes(): row for row in is_set}.values():
            causes = self._full_graph.ancestors([self.reward], cut=set(itertools.compress(self.variables, pattern)))
            needed, rows = (
                [name for name in self._order if name in causes],
                np.flatnonzero((is_set == pattern).all(axis=1)),
            )
            for some in np.array_split(rows, math.ceil(len(rows) * normals.shape[2] / _CHUNK)):
                paid = np.broadcast_to(
                    self._values(settings[some], normals, needed)[self.reward], (len(some), normals.shape[2])
                )
                means[some] = paid.reshape(len(some), means.shape[1], -1).mean(axis=2)
        return -means if self.minimise else means

    def _values(self, settings: Floats, normals: Floats, names: Iterable[str]) -> dict[str, Floats]:
        """By row of settings and draw. Either axis has one entry if the variable does not vary along it."""
        values, columns = dict[str, Floats](), dict(zip(self.variables, settings.T[:, :, None]))
        for name in names:
            is_free = np.isnan(columns.get(name, np.nan))
            if not is_free.any():
                values[name] = columns[name]
                continue
            with np.errstate(all="ignore"), blaming(name):
                found = np.atleast_2d(self.equations[name](values, iter(normals[self._noises[name]])))
            values[name] = found if is_free.all() else np.where(is_free, found, columns[name])
            if not np.abs(values[name]).max() <= LARGEST:
                raise self._fault(name, values[name], settings)
        return values

    def _fault(self, name: str, values: Floats, settings: Floats) -> ModelError:
        row, draw = np.argwhere(~(np.abs(values) <= LARGEST))[0]
        given = {each: value for each, value in zip(self.variables, settings[row]) if not math.isnan(value)}
        what = "is no number" if math.isnan(values[row, draw]) else f"grows past {LARGEST:g}"
        return ModelError(
            f"{name} {what} under {intervention_label(given)}. Look for a root or logarithm of a negative number, a "
            "division by 0, a noise with an impossible spread or chance, or a large exponent. Or narrow the ranges"
        )

    @cached_property
    def _sample(self) -> Floats:
        """By noise, part and point. A part is Sobol's sequence with its bits flipped at random, and its mirror image.

        So noise that only adds to the reward has no error. The sample is frozen with the environments' versions.
        """
        if not self._noise_count:
            return np.zeros((0, 1, 1))
        from scipy.special import ndtri  # slow to import
        from scipy.stats import qmc

        digits = (qmc.Sobol(self._noise_count, scramble=False).random(POINTS // PARTS // 2).T * 2**_BITS).astype(
            np.int64
        )
        flips = (np.random.default_rng(0).random((self._noise_count, PARTS, 1)) * 2**_BITS).astype(np.int64)
        normals = ndtri(((digits[:, None] ^ flips) + 0.5) / 2**_BITS)
        return np.stack([normals, -normals], axis=-1).reshape(self._noise_count, PARTS, -1)

    def _sets(self, arms: Any) -> tuple[Targets, ...]:
        if isinstance(arms, str):
            arms = target_sets(
                arms, self.graph, self.reward, [name for name in self.variables if name not in self.ranges]
            )
        listed = list(itertools.islice(arms, MAX_SETS + 1)) if isinstance(arms, Iterable) else []
        if len(listed) > MAX_SETS:
            raise LimitError(
                f"the arms are more than the limit of {MAX_SETS} sets of variables. "
                'Use arms="all-at-once" or "atomic", or list them'
            )
        if not listed or not all(isinstance(arm, list | tuple | set | frozenset) for arm in listed):
            raise ModelError('arms must be a name such as "all", or lists of variables, as in [[], ["X"], ["X", "Z"]]')
        sets = [self.graph.ordered(map(str, arm)) for arm in listed]
        for place, arm in enumerate(sets):
            for name in set(arm).difference(self.ranges):
                raise ModelError(f"{set_label(arm)} sets {name}, which has no range")
            if arm in sets[:place]:
                raise ModelError(f"{set_label(arm)} is listed twice")
        if not any(sets):
            raise ModelError(f"no arm sets a variable. Check that one with a range can affect {self.reward}")
        return tuple(sets)
