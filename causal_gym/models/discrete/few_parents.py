"""The random models of Shahverdikondori, Etesami and Kiyavash (2026), whose reward has few parents."""

import itertools
import math

import numpy as np

from causal_gym._common import Floats, whole_number
from causal_gym.errors import LimitError
from causal_gym.models.discrete.elimination import MAX_TABLE_ENTRIES
from causal_gym.models.discrete.mechanisms import Mechanism
from causal_gym.models.discrete.model import CausalModel
from causal_gym.models.discrete.posing import arms_on
from causal_gym.models.discrete.problem import MAX_ARMS, Intervention

_EDGES, _SHARED = 2, 0.3


def few_parents_model(instance: int, variables: int, states: int, parents: int) -> CausalModel:
    count, size = whole_number("variables", variables, 1, 100), whole_number("states", states, 2, 8)
    parents = whole_number("parents", parents, 1, count)
    # Only uniform numbers are drawn, because numpy may change how it makes the others.
    rng = np.random.default_rng(whole_number("instance", instance, 0))
    names = [f"X{number + 1}" for number in range(count)]
    order = [names[place] for place in rng.random(count).argsort()]

    def uniforms(inputs: tuple[str, ...], last: int) -> Floats:
        if size ** len(inputs) * last > MAX_TABLE_ENTRIES:
            raise LimitError(f"a table with {len(inputs)} parents is past the limit of {MAX_TABLE_ENTRIES:,} entries")
        return rng.random([size] * len(inputs) + [last])

    def flat_dirichlet(inputs: tuple[str, ...]) -> Floats:
        weights = np.log1p(-uniforms(inputs, size))
        return np.asarray(weights / weights.sum(axis=-1, keepdims=True))

    mechanisms = {}
    for place, name in enumerate(order):
        causes = tuple(itertools.compress(order, rng.random(place) < _EDGES / count))
        table = _SHARED * flat_dirichlet(()) + (1 - _SHARED) * flat_dirichlet(causes)
        mechanisms[name] = Mechanism(tuple(range(size)), causes, table)
    causes = tuple(names[place] for place in rng.random(count).argsort()[:parents])
    means = uniforms(causes, 1)
    reward = Mechanism((0, 1), causes, np.concatenate([1 - means, means], axis=-1))
    return CausalModel({name: mechanisms[name] for name in names} | {"Y": reward}, "Y")


def arms_of_size(model: CausalModel, set_size: int) -> list[Intervention]:
    """Every intervention on exactly so many variables."""
    *names, _ = model.variables
    set_size, states = whole_number("set_size", set_size, 1, len(names)), model.domains[names[0]]
    if math.comb(len(names), set_size) * len(states) ** set_size > MAX_ARMS:
        raise LimitError(f"these settings give more than the limit of {MAX_ARMS:,} arms: lower set_size")
    return list(arms_on(itertools.combinations(names, set_size), names, model.domains))
