"""The regression of each variable, against the formulas of a Gaussian process and against linear models."""

import numpy as np
import pytest
from helpers import random_graph, subsets

from causal_gym.graphs import CausalGraph
from causal_gym.inference.process.curve import Curve, Sample
from causal_gym.inference.process.kernel import Factor, Kernel, Pairs
from causal_gym.inference.stages.search import Search
from causal_gym.inference.stages.terms import GraphTerms, ObservedTerms, Regime

FACTORS = [Factor(np.linspace(0, 10, 21), True), Factor(np.arange(3.0), False), Factor(np.linspace(-1, 5, 9), True)]
KERNEL = Kernel(0.7, np.array([0.5, 0.9, 0.3]), np.array([[2, 0.3, 4], [1, 1, 1], [0.5, 0.6, 1e-6]]), 0.0, 0.01)


def points(count, rng):
    return np.column_stack([rng.uniform(0, 10, count), rng.integers(3, size=count), rng.uniform(-1, 5, count)])


def curve_and_textbook(fitted, seed=0):
    """A curve that was given the rows past `fitted` one at a time, some new points, and their exact posterior."""
    rng = np.random.default_rng(0)
    sample, new = (
        Sample(points(25, rng), rng.normal(size=25), rng.uniform(0.5, 2, 25), np.ones((25, 1))),
        points(6, rng),
    )
    curve = Curve(FACTORS, KERNEL, sample.take(np.arange(fitted)), np.arange(fitted), np.random.default_rng(seed))
    for row in range(fitted, 25):
        curve.add(sample.take([row]))
    everything = np.vstack([sample.points, new])
    prior = Pairs(FACTORS, everything, everything).covariance(KERNEL) + 1
    gain = prior[25:, :25] @ np.linalg.inv(prior[:25, :25] + np.diag(KERNEL.noise * sample.noises))
    return curve, new, gain @ sample.values, prior[25:, 25:] - gain @ prior[:25, 25:]


@pytest.mark.parametrize("fitted", [2, 12, 25])
def test_rows_give_the_exact_posterior_whether_they_come_together_or_singly(fitted, monkeypatch):
    monkeypatch.setattr(Curve, "_negligible", 1e-7)  # so that every row is an anchor
    curve, new, means, covariance = curve_and_textbook(fitted)
    np.testing.assert_allclose(curve.marginals(new, np.ones((6, 1))), [means, np.sqrt(np.diag(covariance))], atol=1e-4)
    np.testing.assert_allclose(curve.function(np.random.default_rng(0), 0)(new), means, atol=2e-3)


def test_drawn_functions_have_the_posteriors_covariance(monkeypatch):
    monkeypatch.setattr(Curve, "_negligible", 1e-7)
    rng, draws = np.random.default_rng(1), []
    for seed in range(200):  # each has random features of its own
        curve, new, means, covariance = curve_and_textbook(20, seed)
        draws += [curve.function(rng, 1)(new) for _ in range(20)]
    errors = np.sqrt(np.diag(covariance))
    assert (np.abs(np.mean(draws, axis=0) - means) < 0.08 * errors).all()
    assert (np.abs(np.cov(np.transpose(draws)) - covariance) < 0.15 * np.outer(errors, errors)).all()


class Linear:
    """Random weights, and a hidden cause for each bidirected edge. A target is set to 2 plus noise."""

    def __init__(self, graph, rng):
        self.places = {name: place for place, name in enumerate(graph.variables)}
        self.weights, self.loadings = np.zeros((5, 5)), np.zeros((5, len(graph.bidirected)))
        for cause, effect in graph.directed:
            self.weights[self.places[effect], self.places[cause]] = rng.normal()
        for column, pair in enumerate(graph.bidirected):
            self.loadings[[self.places[name] for name in pair], column] = rng.normal(size=2)
        self.levels = rng.normal(size=5)

    def moments(self, targets):
        is_free = np.array([name not in targets for name in self.places])[:, None]
        spreading, hidden = np.linalg.inv(np.eye(5) - is_free * self.weights), is_free * self.loadings
        means = spreading @ np.where(is_free[:, 0], self.levels, 2)
        return means, spreading @ (np.eye(5) + hidden @ hidden.T) @ spreading.T

    def line(self, term, targets):
        """The intercept and the slopes of least squares on endless rows."""
        (means, covariance), own = self.moments(targets), self.places[term.name]
        inputs = [self.places[name] for name in term.inputs]
        slopes = np.linalg.solve(covariance[np.ix_(inputs, inputs)], covariance[inputs, own])
        return np.append(means[own] - slopes @ means[inputs], slopes)

    def chained(self, terms, arm, lines):
        unset = {name: self.moments(())[0][self.places[name]] for name in terms.background}
        for term in terms.needed_by(Regime(arm)):
            inputs = [2 if name in arm and name not in term.district else unset[name] for name in term.inputs]
            unset[term.name] = lines[term] @ [1, *inputs]
        return unset[terms.reward]


@pytest.mark.parametrize("seed", range(30))
def test_regimes_that_share_a_term_agree_on_it_and_the_terms_give_the_true_means(seed):
    graph = random_graph(seed, 5, density=0.6, confounding=0.3)
    model, arms = Linear(graph, np.random.default_rng(seed)), list(map(graph.ordered, subsets(["N1", "N2", "N3"])))
    terms, observed, lines = GraphTerms(graph, "N4", arms), ObservedTerms(graph, "N4", arms), {}
    for targets in map(graph.ordered, subsets(["N0", "N1", "N2", "N3"])):
        for term in terms.taught_by(Regime(targets)):
            line = model.line(term, targets)
            np.testing.assert_allclose(line, lines.setdefault(term, line), atol=1e-9)
    for arm in arms:
        truth = pytest.approx(model.moments(arm)[0][model.places["N4"]])
        assert model.chained(terms, arm, lines) == truth
        assert not observed.identifies(arm) or model.chained(observed, arm, lines) == truth


def test_observations_identify_a_front_door_and_not_a_bow():
    for text, is_identified in (("X -> M; M -> Y; X <-> Y", True), ("X -> Y; X <-> Y", False)):
        assert ObservedTerms(CausalGraph.parse(text), "Y", [("X",)]).identifies(("X",)) == is_identified


def test_averages_share_with_single_draws_only_where_every_input_is_set():
    terms = GraphTerms(CausalGraph.parse("X -> Z; Z -> Y"), "Y", [("X",), ("Z",)])
    of_z, of_y = terms.taught_by(Regime(()))[1:]
    assert terms.needed_by(Regime(("Z",), 50)) == [of_y]
    assert of_z in terms.needed_by(Regime(("X",), 50)) and of_y not in terms.taught_by(Regime(("X",), 50))


def test_the_search_finds_a_top_inside_and_at_an_end():
    def height(rows):
        return np.cos(3 * (rows[:, 0] - 1)) - 0.1 * (rows[:, 0] - 1) ** 2 + rows[:, 1] - (rows[:, 2] - rows[:, 0]) ** 2

    search = Search(height, np.array([[-4, 0, -4], [4, 2, 4.0]]), np.zeros((0, 3)), np.random.default_rng(0))
    np.testing.assert_allclose(search.refined(4).best, [1, 2, 1], atol=0.03)
