"""Wrong graphs and unseen models, for the scripts that tune and measure the hedge."""

import itertools

import numpy as np
from common import task

from causal_gym.envs_registry.suites import RANDOM_INSTANCES
from causal_gym.errors import CausalGymError
from causal_gym.graphs import CausalGraph, pomis


def faults(graph):
    """By kind of fault, and then by its description: every graph that is wrong in just that way."""
    directed, bidirected = set(graph.directed), set(graph.bidirected)
    wrong = {"edge": {}, "confounder": {}, "reversal": {}}
    for a, b in graph.directed:
        rest = directed - {(a, b)}
        wrong["edge"][f"{a} -> {b} dropped"] = without = CausalGraph(graph.variables, rest, bidirected)
        if b not in without.descendants([a]):
            wrong["reversal"][f"{a} -> {b} reversed"] = CausalGraph(graph.variables, rest | {(b, a)}, bidirected)
    for a, b in graph.bidirected:
        wrong["confounder"][f"{a} <-> {b} dropped"] = CausalGraph(graph.variables, directed, bidirected - {(a, b)})
    return wrong


def one_fault_of_each_kind(settings):
    """For a random model: descriptions and graphs, picked by its instance's seed."""
    rng = np.random.default_rng(settings["instance"])
    for wrong in faults(task("Random", **settings).unwrapped.problem.graph).values():
        if wrong:
            yield list(wrong.items())[int(rng.random() * len(wrong))]


def random_settings(first_instance, each):
    """Models that the random suite's own rule picks from `first_instance` on, so many for each of its settings."""
    for settings, _ in RANDOM_INSTANCES:
        candidates = ({"instance": instance, **settings} for instance in itertools.count(first_instance))
        yield from itertools.islice(filter(_suits, candidates), each)


def _suits(settings):
    try:
        env = task("Random", **settings).unwrapped
    except CausalGymError:
        return False
    has_choices = 7 <= len(env.arm_gaps) <= 40 and len(pomis(env.problem.graph, env.problem.reward)) > 1
    return has_choices and np.sort(env.arm_gaps)[1] >= 0.02


def true_envs(first_instance, each):
    return [("CausalBandit-Random-v0", settings) for settings in random_settings(first_instance, each)]


def wrong_envs(first_instance, each):
    return [
        ("CausalBandit-Random-v0", settings | {"graph": str(graph)})
        for settings in random_settings(first_instance, each)
        for _, graph in one_fault_of_each_kind(settings)
    ]
