import numpy as np
import pytest
from helpers import SMALL_GRAPHS, model_on, random_graph, small_model, task

from causal_gym.bench.request.tasks import resolve_tasks
from causal_gym.envs_registry.suites import SUITES
from causal_gym.graphs import CausalGraph
from causal_gym.inference import Inference
from causal_gym.inference.likelihood.cellwise import arm_outcomes
from causal_gym.inference.likelihood.circuit import twins_of
from causal_gym.inference.likelihood.fit import fit_blocks, make_candidate
from causal_gym.inference.likelihood.fitter import Fitter
from causal_gym.inference.likelihood.ipopt import IpoptPrograms
from causal_gym.inference.likelihood.mixture import make_scratch
from causal_gym.inference.likelihood.optimism import Optimist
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


def test_a_support_of_dependent_types_does_not_break_the_fit():
    """On these weights, to the last digit, a damped step leaves 37 types whose Cholesky factor overflows."""
    (env,) = (each for each in SUITES["wrong-graph-suite"] if "=5:variables=10" in each and "V8 <-> V9" not in each)
    likelihood = Inference(resolve_tasks(env)[0].make().unwrapped.problem).likelihood
    first = "0 0 0 4 0 0 1 0 0 8 24 1084 0 0 1 2 0 5 1 1 1 0 0 0 11 561 15 413 0 1 1 0"
    last = "1 0 0 0 0 0 0 0 1 0 0 0 0 0 0 0 0 0 0 3 0 0 0 0 0 1 0 13 0 0 2 0"
    weights = np.zeros(likelihood.term_count)
    weights[84:148] = np.array(f"{first} {last}".split(), float) + 0.25
    weights[117:124:2] = 9.814812687864167, 10.298004809235584, 2.562731990806019, 1.475241650672162
    weights[125:132:2] = 10.12110296770912, 41.18577738118238, 1.5104189963900125, 5.633829930578172
    layout = likelihood.layout
    model, scratch = make_candidate(likelihood), make_scratch(layout)
    assert fit_blocks(layout, 0, len(layout.blocks), weights, model, 0.0655, scratch) <= 0.0655


@pytest.mark.parametrize("seed", range(8))
def test_arms_that_share_a_search_get_what_each_would_alone(seed):
    model = model_on(random_graph(seed, 5, density=0.3), "N4", seed)
    likelihood, rng = likelihood_of(model.problem("all"), 1024, False), np.random.default_rng(seed)
    twins, arms = twins_of(likelihood), np.arange(len(likelihood.problem.arms))
    means = model.means(likelihood.problem.arms)
    assert len(set(twins)) < len(arms) and np.allclose(means[twins], means)
    together, alone = Optimist(likelihood), Optimist(likelihood)
    for _ in range(2):
        counts, radii = 20 * rng.random(likelihood.term_count) * likelihood.uniform, rng.choice([0.5, 2.0], len(arms))
        together.refit(counts)
        alone.refit(counts)
        assert together.quick(arms, radii).tolist() == [alone.quick(arms[[arm]], radii[[arm]])[0] for arm in arms]
