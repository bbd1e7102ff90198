"""The regression, against the textbook formulas of a Gaussian process, and as a form of beliefs."""

import itertools

import numpy as np
import pytest
from helpers import play

from causal_gym.agents import SCMHedge, SCMTopTwo, load_agent, save_agent
from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.inference import Regression
from causal_gym.inference.least_squares import Runs
from causal_gym.inference.process import chain, fit
from causal_gym.inference.process.kernel import AVERAGED, Factor, Kernel, Pairs
from causal_gym.models import make_model

FACTORS = [Factor(np.arange(3.0), False), Factor(np.array([1.0, 2, 3, 5]), True), Factor(np.arange(2.0), False)]
GRID = np.array(list(itertools.product(*(factor.levels for factor in FACTORS))))
KERNEL = Kernel(0.7, np.array([0.5, 1.2, 0.2]), np.array([[1, 1, 1], [0.4, 0.6, 2], [1, 1, 1]]), 0.05, 0.3)


def test_the_kernel_of_categories_is_a_sum_of_effects_that_average_zero():
    factors, points = [FACTORS[0], FACTORS[2]], np.array(list(itertools.product(range(3), range(2))), float)
    kernel = Kernel(2.0, np.array([0.5, 3.0]), np.ones((2, 3)), 0.1, 1.0)
    first, second = np.kron((np.eye(3) - 1 / 3) * 1.5, np.ones((2, 2))), np.kron(np.ones((3, 3)), 2 * np.eye(2) - 1)
    expected = 2 * (0.5 * first + 3 * second + 1.5 * first * second) + 0.1 * np.eye(6)
    np.testing.assert_allclose(Pairs(factors, points, points).covariance(kernel), expected, atol=1e-12)


def test_an_averaged_factor_is_the_mean_over_its_levels():
    pairs, margin = Pairs(FACTORS, GRID, GRID), np.array([[1, AVERAGED, AVERAGED]])
    whole = pairs.covariance(KERNEL)
    np.testing.assert_allclose(Pairs(FACTORS, margin, GRID).covariance(KERNEL)[0], whole[GRID[:, 0] == 1].mean(axis=0))
    np.testing.assert_allclose(pairs.variances(KERNEL), np.diag(whole))
    assert np.linalg.eigvalsh(whole).min() > 0


def test_for_one_kernel_the_fit_is_the_exact_posterior(monkeypatch):
    monkeypatch.setattr(fit, "plausible_kernels", lambda *arguments: [KERNEL])
    rng = np.random.default_rng(0)
    rows, blocks, rewards = rng.permutation(len(GRID))[:15], np.arange(15) % 3, rng.normal(size=15)
    rewards -= np.bincount(blocks, rewards)[blocks] / 5
    rewards /= np.sqrt(rewards @ rewards / 12)
    process = fit.Process(FACTORS, GRID[rows], Runs.plain(rewards)._replace(blocks=blocks[:, None]))
    prior, centred = Pairs(FACTORS, GRID, GRID).covariance(KERNEL) + 100, np.eye(3)[blocks] - 1 / 3
    gain = prior[:, rows] @ np.linalg.inv(prior[np.ix_(rows, rows)] + 100 * centred @ centred.T + 0.3 * np.eye(15))
    joint = process.joint(GRID)
    np.testing.assert_allclose(joint.means, gain @ rewards, atol=1e-5)
    np.testing.assert_allclose(joint.covariance, prior - gain @ prior[rows], atol=1e-5)
    np.testing.assert_allclose(process.marginals(GRID), [joint.means, np.sqrt(np.diag(joint.covariance))], atol=1e-6)


def test_the_chain_finds_which_factor_matters_and_the_noise():
    rng = np.random.default_rng(0)
    means = np.array([-1.2, 0, 1.2])[GRID[:, 0].astype(int)] + rng.normal(0, 0.2 / 2, len(GRID))
    evidence = chain.Evidence(GRID, means, np.full(len(GRID), 1 / 4), np.ones((len(GRID),) * 2), 72 * 0.04, 72)
    kernels = chain.plausible_kernels(FACTORS, evidence, has_ranges=False)
    weights = np.median([kernel.weights for kernel in kernels], axis=0)
    assert weights[0] > 10 * weights[1:].max() and np.mean([k.noise for k in kernels]) == pytest.approx(0.04, rel=0.3)


def test_past_the_exact_size_the_effects_are_still_found(monkeypatch):
    for name, value in (("_MOST_EXACT", 100), ("_ANCHORS", 100), ("CHUNK", 700)):
        monkeypatch.setattr(fit, name, value)
    monkeypatch.setattr("causal_gym.inference.process.posterior.CHUNK", 700)
    rng, factors = np.random.default_rng(0), [Factor(np.arange(6.0), False)] * 5
    points, effects = rng.integers(6, size=(2200, 5)), rng.normal(0, 0.4, (5, 6))
    truth = effects[np.arange(5), points].sum(axis=1)
    process = fit.Process(factors, points[200:] * 1.0, Runs.plain(truth[200:] + rng.normal(0, 0.5, 2000)))
    means, errors = process.marginals(points[:200] * 1.0)
    assert np.std(means - truth[:200]) < 0.1 and np.mean(np.abs(means - truth[:200]) < 2 * errors) > 0.93


class RegressedHedge(SCMHedge):
    def make_beliefs(self, problem):
        return Regression(problem)


class RegressedTopTwo(SCMTopTwo):
    def make_beliefs(self, problem):
        return Regression(problem)


def additive_env():
    means = np.add.outer([0, 2, 1], [1, 0, 0.5, 2]).ravel()
    equations = {"A": {"probabilities": [1 / 3] * 3}, "B": {"probabilities": [1 / 4] * 4}}
    equations["Y"] = {"given": ["A", "B"], "means": means, "sd": 0.3}
    return CausalBanditEnv(make_model(reward="Y", equations=equations, states={"A": 3, "B": 4}))


def test_top_two_on_a_regression_certifies_with_fewer_rows_than_three_for_each_arm():
    env = additive_env()
    agent = RegressedTopTwo(env.problem, seed=0, epsilon=0.5)
    env.reset(seed=0)
    while not agent.certified and agent.rounds < 36:
        play(env, agent, 1)
    assert agent.rounds < 36 and env.arm_gaps[agent.recommend()] == 0


def test_the_hedge_plays_on_a_regression_and_is_saved_with_it(tmp_path):
    env = additive_env()
    agent = RegressedHedge(env.problem, seed=0)
    env.reset(seed=0)
    play(env, agent, 45)
    save_agent(agent, tmp_path / "agent.npz")
    copy = load_agent(tmp_path / "agent.npz", RegressedHedge)
    np.testing.assert_array_equal(copy.knowledge.fullest.means(), agent.knowledge.fullest.means())
    assert env.arm_gaps[agent.recommend()] == 0 and copy.act() == agent.act()
