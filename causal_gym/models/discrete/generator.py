"""Seeded random models."""

import numpy as np

from causal_gym._common import real_number, whole_number
from causal_gym.models.discrete.mechanisms import Mechanism
from causal_gym.models.discrete.model import CausalModel

MAX_PARENTS = MAX_CONFOUNDERS = 3  # for each variable, which bounds its table


def random_model(
    instance: int = 0, *, variables: int = 6, density: float = 0.4, confounding: float = 0.25, domain_size: int = 2
) -> CausalModel:
    """A model over V1, V2, ..., whose last variable is the reward and has all the others as ancestors.

    Args:
        instance: the seed that fixes the graph and the mechanisms.
        variables: how many are observed.
        density: the chance of each edge, beyond the one that gives each variable a child.
        confounding: the chance that a pair of variables shares a hidden binary cause.
        domain_size: each variable's number of states. The reward's pay from 0 to 1 in equal steps.
    """
    count, size = whole_number("variables", variables, 2, 200), whole_number("domain_size", domain_size, 2, 8)
    density, confounding = real_number("density", density, 0, 1), real_number("confounding", confounding, 0, 1)
    # Only uniform numbers are drawn, because numpy may change how it makes the others.
    rng = np.random.default_rng(whole_number("instance", instance, 0))
    names = [f"V{i + 1}" for i in range(count)]
    parents: list[list[int]] = [[] for _ in names]
    for cause in reversed(range(count - 1)):
        free = [effect for effect in range(cause + 1, count) if len(parents[effect]) < MAX_PARENTS]
        parents[free[int(rng.random() * len(free))]].append(cause)

    pairs = np.column_stack(np.triu_indices(count, 1))
    hidden: list[list[str]] = [[] for _ in names]
    mechanisms = {}
    for a, b in pairs[np.argsort(rng.random(len(pairs)))].tolist():
        edge, confounder, chance = rng.random(3)
        if edge < density and a not in parents[b] and len(parents[b]) < MAX_PARENTS:
            parents[b].append(a)
        if confounder < confounding and max(len(hidden[a]), len(hidden[b])) < MAX_CONFOUNDERS:
            name = f"U{a + 1}_{b + 1}"
            mechanisms[name] = Mechanism((0, 1), (), np.array([0.8 - 0.6 * chance, 0.2 + 0.6 * chance]))
            hidden[a].append(name)
            hidden[b].append(name)
    noise = tuple(mechanisms)

    for name, causes, confounders in zip(names, parents, hidden):
        # Cubed exponentials make most rows lean to one state, so that effects survive a chain of causes.
        weights = np.log1p(-rng.random([size] * len(causes) + [2] * len(confounders) + [size])) ** 3
        inputs = (*(names[cause] for cause in sorted(causes)), *confounders)
        mechanisms[name] = Mechanism(tuple(range(size)), inputs, weights / weights.sum(axis=-1, keepdims=True))
    return CausalModel(mechanisms, names[-1], np.linspace(0, 1, size).tolist(), noise)
