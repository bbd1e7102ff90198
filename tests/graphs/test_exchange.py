"""The rows that the do-calculus lets count for an arm."""

import itertools

import networkx as nx
import numpy as np
import pytest
from helpers import model_on, random_graph, subsets

from causal_gym.graphs.exchange import Exchange
from causal_gym.inference.beliefs.pooled import Pooled

SETS = [tuple(sorted(names)) for names in subsets(["N0", "N1", "N2", "N3"])]


def allowed(graph, targets, wanted):
    """Rules 3 and 2, by networkx's d-separation."""
    full = nx.DiGraph([*graph.directed, *((edge, end) for edge in graph.bidirected for end in edge)])
    full.add_nodes_from(graph.variables)

    def cut(into, out_of=()):
        return nx.restricted_view(full, [], [*full.in_edges(set(into)), *full.out_edges(set(out_of))])

    wanted = {name for name in wanted if nx.has_path(cut(wanted), name, "N4")}
    targets = set(targets)
    if any(nx.has_path(cut(wanted), name, "N4") for name in targets - wanted):
        return False
    return wanted <= targets or nx.is_d_separator(cut(targets, wanted - targets), wanted - targets, {"N4"}, targets)


@pytest.mark.parametrize("seed", range(12))
def test_stand_ins_are_those_of_the_do_calculus(seed):
    graph = random_graph(seed, 5, density=0.5, confounding=0.2)
    exchange = Exchange(graph, "N4", SETS)
    for targets in SETS:
        assert exchange.stand_ins(targets) == [allowed(graph, targets, wanted) for wanted in SETS]


@pytest.mark.parametrize("seed", range(6))
def test_an_arms_pooled_rows_have_its_exact_mean(seed):
    model = model_on(random_graph(seed, 4, density=0.6), "N3", seed)
    problem = model.problem("all")
    outcomes = list(itertools.product((0, 1), repeat=4))
    means, shared = model.means(problem.arms), 0
    for arm, joint in enumerate(model.distributions(problem.arms, problem.variables)):
        rows, sums = np.zeros((2, len(means)))
        for outcome in filter(joint.__getitem__, outcomes):
            pool = Pooled(problem)
            pool.add_pull(arm, outcome, problem.reward_values[outcome[problem.reward_column]])
            rows, sums = rows + joint[outcome] * pool.rows, sums + joint[outcome] * pool.sums
        np.testing.assert_allclose(sums, rows * means, atol=1e-12)
        assert rows[arm] == pytest.approx(1)
        shared += np.count_nonzero(rows) - 1
    assert shared > 0
