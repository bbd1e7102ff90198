"""Fast draws from a model under a fixed menu of interventions."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.errors import LimitError
from causal_gym.models.model import CausalModel
from causal_gym.models.problem import FREE, Intervention, encode_interventions

# These choose the sampler, and so the trajectories: they are frozen with the environments' versions.
_MAX_LISTED_OUTCOMES = 2**10
_MAX_LISTED_ARMS = 2**8

_GUIDE_CELLS = 2**12


class Sampler(Protocol):
    def draw(self, arms: Ints, rng: np.random.Generator) -> Ints:
        """One fresh row of observed values for each entry of `arms`, a position in the menu."""


def make_sampler(model: CausalModel, menu: Sequence[Intervention]) -> Sampler:
    if len(menu) <= _MAX_LISTED_ARMS and math.prod(map(len, model.domains.values())) <= _MAX_LISTED_OUTCOMES:
        try:
            return JointSampler(model, menu)
        except LimitError:
            pass  # few outcomes, but too much hidden structure to sum out
    return AncestralSampler(model, menu)


def _cumulative(probabilities: Floats) -> Floats:
    """Running sums that end at exactly 1, so that no draw lands on an impossible last state."""
    sums = np.cumsum(probabilities, axis=-1)
    return sums / sums[..., -1:]


class JointSampler:
    """Inverts each arm's joint distribution with one uniform number a row. For small models."""

    def __init__(self, model: CausalModel, menu: Sequence[Intervention]) -> None:
        joint = model.distributions(menu, model.variables)
        self._outcomes = np.indices(joint.shape[1:]).reshape(len(model.variables), -1).T.copy()
        self._cumulative = _cumulative(joint.reshape(len(menu), -1))
        # Most cells of [0, 1) lie inside one outcome, which spares the search. The others hold -1.
        edges = np.arange(_GUIDE_CELLS + 1) / _GUIDE_CELLS
        at_edge = np.array([np.searchsorted(row, edges, side="right") for row in self._cumulative])
        self._guide = np.where(at_edge[:, :-1] == at_edge[:, 1:], at_edge[:, :-1], -1).astype(np.int16).ravel()

    def draw(self, arms: Ints, rng: np.random.Generator) -> Ints:
        uniform = rng.random(len(arms))
        outcome = self._guide.take((uniform * _GUIDE_CELLS).astype(np.int64) + arms * _GUIDE_CELLS)
        (unsure,) = (outcome < 0).nonzero()
        if len(unsure):
            outcome[unsure] = (self._cumulative.take(arms[unsure], axis=0) > uniform[unsure, None]).argmax(axis=1)
        rows: Ints = self._outcomes.take(outcome, axis=0)
        return rows


class AncestralSampler:
    """Draws causes before effects, so that cost follows the number of variables."""

    def __init__(self, model: CausalModel, menu: Sequence[Intervention]) -> None:
        self._model = model
        self._order = model.full_graph.topological_order()
        self._cumulative = {name: _cumulative(mechanism.table) for name, mechanism in model.mechanisms.items()}
        columns = zip(model.variables, encode_interventions(menu, model.domains).T)
        self._settings = {name: column for name, column in columns if (column != FREE).any()}

    def draw(self, arms: Ints, rng: np.random.Generator) -> Ints:
        values: dict[str, Ints] = {}
        for name, uniform in zip(self._order, rng.random((len(self._order), len(arms), 1))):
            inputs = tuple(values[cause] for cause in self._model.mechanisms[name].inputs)
            values[name] = (self._cumulative[name][inputs] > uniform).argmax(axis=1)
            if name in self._settings:
                setting = self._settings[name][arms]
                values[name] = np.where(setting == FREE, values[name], setting)
        return np.stack([values[name] for name in self._model.variables], axis=1)
