import numpy as np
import pytest
from helpers import SMALL_GRAPHS, model_on, random_graph, small_model, task

from causal_gym.graphs import CausalGraph
from causal_gym.inference.likelihood.cellwise import arm_outcomes
from causal_gym.inference.likelihood.fitter import Fitter
from causal_gym.inference.likelihood.ipopt import IpoptPrograms
from causal_gym.inference.likelihood.terms import likelihood_of


def exact_counts(model, likelihood):
    counts, outcomes = np.zeros(likelihood.term_count), []
    for position, arm in enumerate(likelihood.problem.arms):
        values, rows = arm_outcomes(likelihood, position)
        probabilities = model.distribution(arm)[tuple(values.T)]
        np.add.at(counts, rows, probabilities[:, None])
        outcomes.append((rows, probabilities))
    return counts, outcomes


@pytest.mark.parametrize("position", range(len(SMALL_GRAPHS)))
def test_response_types_represent_every_interventional_distribution(position):
    model = small_model(position)
    likelihood = likelihood_of(model.problem("all"), 2**16, True)
    counts, outcomes = exact_counts(model, likelihood)
    fitted = Fitter(likelihood, 1e-12).refit(counts)
    for rows, probabilities in outcomes:
        np.testing.assert_allclose(fitted[rows].prod(axis=1), probabilities, atol=1e-8)


@pytest.mark.parametrize("max_types", [1, 1024])
@pytest.mark.parametrize("seed", range(25))
def test_both_forms_give_the_true_means_of_random_models(seed, max_types):
    model = model_on(random_graph(seed, 5), "N4", seed, {"N0": 3} if seed % 2 else {})
    likelihood = likelihood_of(model.problem("all"), max_types, False)
    means = Fitter(likelihood, 1e-12).means(exact_counts(model, likelihood)[0])
    np.testing.assert_allclose(means, model.means(likelihood.problem.arms), atol=1e-7)


def test_size_of_task_3s_component():
    likelihood = likelihood_of(task("Task3").unwrapped.problem, 2**16, True)
    (block,) = [block for block in likelihood.layout.blocks if block["types"]]
    assert (block["types"], np.count_nonzero(likelihood.uniform[block["first_term"] : block["end_term"]])) == (64, 32)


@pytest.mark.parametrize("shape", [0.03, 0.3, 30])
def test_weighted_fit_is_as_good_as_ipopt_for_weights_of_any_spread(shape):
    likelihood = likelihood_of(task("Task3").unwrapped.problem, 2**16, True)
    fitter, rng = Fitter(likelihood, 1e-9), np.random.default_rng(0)
    for _ in range(10):
        weights = rng.gamma(shape, size=likelihood.term_count) * (likelihood.uniform > 0)
        ours = likelihood.log_likelihood(weights, fitter.refit(weights))
        theirs = likelihood.log_likelihood(weights, IpoptPrograms.covering(likelihood, weights).fit(weights))
        assert ours == pytest.approx(theirs, abs=1e-6)
    assert fitter.ipopt_solves == 0


def test_each_of_many_response_types_is_distinct():
    graph = CausalGraph.parse("X -> Y; X <-> Y")
    likelihood = likelihood_of(model_on(graph, "Y", 0, {"X": 5, "Y": 5}).problem("all"), 2**16, True)
    matrix = likelihood.layout.type_terms.reshape(5 * 5**5, -1)
    assert len(np.unique(matrix, axis=0)) == 5 * 5**5 and len(np.unique(matrix)) == likelihood.term_count
