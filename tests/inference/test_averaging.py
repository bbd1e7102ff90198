"""The posterior over graphs, against brute force and against exact means."""

import collections
import functools
import itertools
import math

import numpy as np
import pytest
from helpers import SMALL_GRAPHS, model_on, random_graph, small_model

from causal_gym.graphs import CausalGraph
from causal_gym.inference.averaging import families, means, posterior
from causal_gym.inference.averaging.evidence import Counted
from causal_gym.inference.averaging.families import FEEDER, MATE, PARENT, FamilyPrior, is_mate, is_parent, told_families
from causal_gym.inference.averaging.links import Links
from causal_gym.inference.averaging.means import ArmMeans
from causal_gym.inference.averaging.posterior import IMAGINED, Posterior
from causal_gym.models import random_model


def random_rows(model, count, seed):
    problem, rng = model.problem("all" if len(model.variables) < 8 else "up-to-2"), np.random.default_rng(seed)
    arms = rng.integers(len(problem.arms), size=count)
    values, left_alone = model.sampler(problem.arms).draw(arms, rng), problem.arm_values[arms] < 0
    return Counted(values.T.astype(np.int32, order="C"), left_alone.T.astype(np.int32, order="C"), np.ones(count))


def sizes_of(model):
    return list(map(len, model.domains.values()))


def evidence_by_prediction(owner, roles, sizes, rows):
    """The product of each row's chance given those before it, as in Pólya's urn."""
    seen, total = collections.Counter(), 0.0
    for values, free in zip(rows.values.T.tolist(), rows.left_alone.T.tolist()):
        if free[owner]:
            mates = tuple(i for i, role in enumerate(roles) if role & MATE and free[i])
            used = [i for i, role in enumerate(roles) if role & PARENT or i in mates or (role & FEEDER and mates)]
            stratum, prior = (mates, *(values[i] for i in used)), IMAGINED / math.prod(sizes[i] for i in used)
            total += math.log((seen[stratum, values[owner]] + prior / sizes[owner]) / (seen[stratum] + prior))
            seen.update([stratum, (stratum, values[owner])])
    return total


@pytest.mark.parametrize(("position", "doubt"), [(0, 1), (1, 0.25), (2, 0.6), (4, 1), (4, 0.25)])
def test_the_posterior_equals_a_sum_over_every_graph_in_every_order(position, doubt):
    model = small_model(position)
    sizes, rows = sizes_of(model), random_rows(model, 60, position)
    prior, count = FamilyPrior(sizes, model.graph, doubt), len(sizes)
    found = Posterior(prior, rows, np.random.default_rng(0))
    owners, roles, priors = found.families.owners, found.families.roles, found.families.priors
    assert len(owners) == count * (6 ** (count - 1) - 3 ** (count - 1) + 2 ** (count - 1))
    weights = np.exp(priors + [evidence_by_prediction(*each, sizes, rows) for each in zip(owners, roles.tolist())])
    expected = np.zeros(len(weights))
    for order in itertools.permutations(range(count)):
        fitting = [np.flatnonzero((owners == v) & ~roles[:, order[i:]].any(axis=1)) for i, v in enumerate(order)]
        graphs = functools.reduce(np.multiply.outer, [weights[each] for each in fitting])
        for axis, each in enumerate(fitting):
            expected[each] += np.moveaxis(graphs, axis, 0).reshape(len(each), -1).sum(axis=1)
    assert found.chances == pytest.approx(count * expected / expected.sum(), rel=1e-8, abs=1e-12)


def test_doubt_is_the_prior_chance_of_any_other_family():
    graph = CausalGraph.parse("Z -> X; X -> Y; X <-> Y; W -> Y")
    first = FamilyPrior([2] * 4, graph, 0.3).first
    for owner, name in enumerate(graph.variables):
        own = first.take(first.owners == owner)
        (is_told,) = [(own.roles == each).all(axis=1) for each in told_families(graph, name)]
        assert [np.exp(own.priors[some]).sum() for some in (is_told, ~is_told)] == pytest.approx([0.7, 0.3])


def test_a_told_graph_gives_the_families_of_every_causal_order():
    for seed in range(10):
        graph, expected = random_graph(seed, 5, 0.3, 0.35), collections.defaultdict(set)
        for order in itertools.permutations(graph.variables):
            if all(order.index(a) < order.index(b) for a, b in graph.directed):
                for place, name in enumerate(order):
                    (part,) = [each for each in graph.subgraph(order[: place + 1]).c_components() if name in each]
                    expected[name].add(frozenset(part).union(*map(graph.parents, part)) - {name})
        for name in graph.variables:
            members = {frozenset(itertools.compress(graph.variables, row)) for row in told_families(graph, name)}
            assert members == expected[name]


def exact_rows(model, problem):
    """Every outcome of every arm, as often as it would come up in an endless log."""
    joint = model.distributions(problem.arms, problem.variables)
    arms, *values = joint.nonzero()
    left_alone = (problem.arm_values[arms] < 0).T
    return Counted(np.array(values, np.int32), left_alone.astype(np.int32, order="C"), 1e13 * joint[joint > 0])


@pytest.mark.parametrize("seed", range(len(SMALL_GRAPHS) + 6))
def test_endless_rows_give_every_arms_true_mean_with_no_graph(seed):
    model = small_model(seed) if seed < len(SMALL_GRAPHS) else model_on(random_graph(seed, 4, 0.5, 0.4), "N3", seed)
    problem, rng = model.problem("all"), np.random.default_rng(0)
    rows = exact_rows(model, problem)
    found = Posterior(FamilyPrior(sizes_of(model), None, 1), rows, rng)
    drawn = ArmMeans(problem).draw(*found.draw(rng, problem.reward_column), rows, rng)
    assert drawn == pytest.approx(model.means(problem.arms), abs=1e-4)


def test_thinned_means_have_no_bias_and_the_best_are_exact(monkeypatch):
    model = random_model(3, variables=9, confounding=0.1)
    problem, rng = model.problem("atomic"), np.random.default_rng(0)
    rows, expected = exact_rows(model, problem), model.means(problem.arms)
    graph = np.arange(9), np.array([max(told_families(model.graph, name), key=sum) for name in model.variables])
    monkeypatch.setattr(means, "_SHARED_ROOM", 1)
    draws = np.array([ArmMeans(problem).draw(*graph, rows, rng) for _ in range(200)])
    assert draws.std(axis=0).max() > 0.01
    assert draws.mean(axis=0) == pytest.approx(expected, abs=0.015)
    assert np.median(np.abs(draws.max(axis=1) - expected.max())) < 1e-4


def pair_chances(found):
    return np.array([found.by_pair(kind(found.families.roles)) for kind in (is_parent, is_mate)])


def test_drawn_families_come_up_as_often_as_their_chances():
    model, rng = small_model(4), np.random.default_rng(0)
    found = Posterior(FamilyPrior(sizes_of(model), None, 1), random_rows(model, 80, 0), rng)
    drawn = np.array([found.draw(rng, 1)[1][-1] for _ in range(4000)])
    assert is_parent(drawn).mean(axis=0) == pytest.approx(pair_chances(found)[0, :, 1], abs=0.025)


def test_the_search_finds_nearly_all_that_a_full_list_holds(monkeypatch):
    model = random_model(2, variables=5)
    rows, rng = random_rows(model, 400, 0), np.random.default_rng(0)
    searched = Posterior(FamilyPrior(sizes_of(model), None, 1), rows, rng)
    monkeypatch.setattr(families, "_ALL_LISTED", 5)
    listed = Posterior(FamilyPrior(sizes_of(model), None, 1), rows, rng)
    assert len(listed.chances) > 3 * len(searched.chances)
    assert pair_chances(searched) == pytest.approx(pair_chances(listed), abs=0.06)


@pytest.mark.slow
def test_sampled_orders_agree_with_the_exact_sum(monkeypatch):
    model = small_model(4)
    prior, rows, rng = FamilyPrior(sizes_of(model), None, 1), random_rows(model, 1500, 0), np.random.default_rng(0)
    exact = pair_chances(Posterior(prior, rows, rng))
    monkeypatch.setattr(posterior, "MOST_SUMMED", 0)
    sampled = np.mean([pair_chances(Posterior(prior, rows, rng)) for _ in range(200)], axis=0)
    assert sampled == pytest.approx(exact, abs=0.03) and exact.max() > 0.4


def test_the_order_of_the_variables_changes_no_chance():
    model, rng = random_model(1, variables=7, density=0.2, confounding=0.15), np.random.default_rng(0)
    rows, order = random_rows(model, 500, 0), rng.permutation(7)
    for doubt in (0.25, 1):
        graph = model.reordered([model.variables[i] for i in order]).graph
        first = Posterior(FamilyPrior([2] * 7, model.graph, doubt), rows, rng)
        second = Posterior(FamilyPrior([2] * 7, graph, doubt), Counted(rows[0][order], rows[1][order], rows[2]), rng)
        assert pair_chances(second) == pytest.approx(pair_chances(first)[:, order][:, :, order], abs=1e-9)


def test_observations_cannot_tell_a_cause_from_its_effect():
    model, rng = model_on(CausalGraph.parse("X -> Y"), "Y", 0, {"X": 5}), np.random.default_rng(0)
    values = model.sampler([{}]).draw(np.zeros(2000, int), rng).T.astype(np.int32, order="C")
    found = Posterior(FamilyPrior([5, 2], None, 1), Counted(values, np.ones_like(values), np.ones(2000)), rng)
    parents, mates = pair_chances(found)
    assert parents[0, 1] == pytest.approx(parents[1, 0]) and parents[0, 1] > 0.4 and mates.sum() > 0.2


def test_a_learnt_graph_has_no_cycle():
    parents = np.array([[0, 0.7, 0], [0, 0, 0.65], [0.6, 0, 0]])
    assert str(Links(("A", "B", "C"), parents, 0 * parents, 0 * parents).graph()) == "A -> B; B -> C"
