import numpy as np
import pytest
from helpers import draw_log, task
from scipy import optimize, special, stats

from causal_gym.errors import DataError, UsageError
from causal_gym.graphs import CausalGraph
from causal_gym.inference import Inference
from causal_gym.models import make_problem


def coin(wins, losses):
    inference = Inference(make_problem(CausalGraph.parse("X -> Y"), "Y"))
    for reward in [1] * wins + [0] * losses:
        inference.add(0, [0, reward])
    return inference


def test_means_and_bounds_of_a_coin_are_the_closed_forms():
    def excess(q):
        return 12 * (special.rel_entr(0.25, q) + special.rel_entr(0.75, 1 - q)) - 2

    inference = coin(3, 9)
    np.testing.assert_allclose(inference.means(prior=2), [4 / 14, 0.5])
    np.testing.assert_allclose(inference.upper_bounds([2, 1]), [optimize.brentq(excess, 0.25, 0.999), 1], atol=1e-5)
    np.testing.assert_allclose(inference.lower_bounds(2), [optimize.brentq(excess, 1e-9, 0.25), 0], atol=1e-5)


def test_draws_of_a_coin_follow_its_beta_posterior():
    inference, rng = coin(3, 9), np.random.default_rng(0)
    assert stats.kstest([inference.draw(rng)[0] for _ in range(2000)], stats.beta(4, 10).cdf).pvalue > 0.01


def test_a_log_of_every_arm_gives_tight_intervals_around_the_truth():
    env = task("Task2").unwrapped
    inference = Inference(env.problem)
    inference.observe(draw_log(env.model, env.problem.arms, 3000, seed=0))
    low, high = inference.intervals(0.999)
    assert (low < env.arm_means).all() and (env.arm_means < high).all() and (high - low).max() < 0.07


def test_mistakes_are_named_and_change_nothing():
    inference = coin(0, 0)
    with pytest.raises(DataError, match="contradicts its arm"):
        inference.add(0, [1, 1])
    with pytest.raises(UsageError, match="outside the action space"):
        inference.add(2, [1, 1])
    with pytest.raises(UsageError, match="each of the 2 arms"):
        inference.upper_bounds([1, 2, 3])
    assert not inference.counts.any()


def test_the_architecture_pages_worked_example():
    inference = Inference(task("Task1").unwrapped.problem)
    inference.add(3, [0, 1, 1])
    likelihood = inference.likelihood
    firsts = {(factor.free, factor.given): first for factor, first in likelihood.first_term.items()}
    assert firsts == {(("V1",), ()): 0, (("V2", "V3"), ("V1",)): 2, (("V3",), ("V2",)): 10, (("V2",), ("V1",)): 14}
    assert [2, 9, 10, 13, 14, 17] in likelihood.layout.type_terms.reshape(16, 6).tolist()
    assert np.flatnonzero(inference.counts).tolist() == [0, 13]
