import json
import math

import numpy as np
import pytest
from helpers import cli, task
from scipy import optimize, special

from causal_gym.bench import run_benchmark
from causal_gym.bounds import lai_robbins, lower_bound, scm_aam_bound
from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.errors import LimitError, ModelError
from causal_gym.models import make_model


def two_arms(first, second):
    equations = {"X": "0", "Y": {"given": ["X"], "probabilities": [first, second]}}
    values = np.linspace(0, 1, len(first))
    return CausalBanditEnv(make_model(reward="Y", equations=equations, states={"Y": len(first)}, reward_values=values))


@pytest.mark.parametrize(
    ("name", "constant", "unstructured"),
    [("Task1", 3.608, 3.9027), ("Task2", 0.4006, 8.8632), ("Task3", 3.324, 10.1276)],
)
def test_reference_constants(name, constant, unstructured):
    env = task(name)
    bound, means = lower_bound(env), env.unwrapped.arm_means
    assert bound.constant == pytest.approx(constant, rel=2e-3)
    assert np.dot(bound.allocation, means.max() - means) == pytest.approx(bound.constant)
    assert lai_robbins(env) == pytest.approx(unstructured, abs=1e-4)


def test_without_structure_all_constants_have_a_closed_form():
    env = two_arms([0.7, 0.3], [0.4, 0.6])
    divergence = special.rel_entr([0.7, 0.3], [0.4, 0.6]).sum()
    assert lower_bound(env).constant == pytest.approx(0.3 / divergence, rel=1e-4)
    assert lai_robbins(env) == pytest.approx(0.3 / divergence)
    assert scm_aam_bound(env) == pytest.approx(1.1 * (0.3 + 1 / 3) / divergence, rel=1e-4)


def test_three_valued_reward():
    law = np.array([0.5, 0.3, 0.2])
    env = two_arms(law, [0.1, 0.4, 0.5])
    # Distributions on 0, 1/2 and 1 with mean 0.7 are (top - 0.4, 1.4 - 2 top, top).
    nearest = optimize.minimize_scalar(
        lambda top: special.rel_entr(law, [top - 0.4, 1.4 - 2 * top, top]).sum(), bounds=(0.4, 0.7), method="bounded"
    )
    assert lai_robbins(env) == pytest.approx(0.35 / nearest.fun, rel=1e-6)
    assert lower_bound(env).constant == pytest.approx(0.35 / nearest.fun, rel=1e-4)


def test_an_arm_that_always_pays_needs_no_exploration():
    assert lower_bound(task("Markovian")).constant == lai_robbins(task("Markovian")) == 0


def test_theorem_2_with_both_solvers():
    env = task("Task1")
    assert scm_aam_bound(env) == pytest.approx(scm_aam_bound(env, solver="ipopt"), rel=1e-4)
    assert scm_aam_bound(env, epsilon=1 / 4) == math.inf


def test_ties_and_limits_are_said():
    with pytest.raises(ModelError, match="not unique"):
        lower_bound(task("XYZWST"))
    with pytest.raises(LimitError, match="seconds"):
        lower_bound(task("Task1"), seconds=0)
    facts = json.loads(cli("describe", "CausalBandit-XYZWST-v0", "--json").stdout)
    assert facts["lower_bound"] is None and "not unique" in facts["note"] and facts["best_arms"] == [0, 1]


def test_bench_draws_the_reference_slope(tmp_path):
    results = run_benchmark("CausalBandit-Task1-v0", "ucb", runs=2, horizon=20, jobs=1, out=tmp_path)
    assert results.bounds["CausalBandit-Task1-v0"]["lower_bound"] == pytest.approx(3.608, rel=2e-3)
    assert (tmp_path / "regret_log_time.png").exists()
