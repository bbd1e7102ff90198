import copy
import pickle
import shutil
import warnings

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import DATA, task

from causal_gym.agents import CSLUCB, CSSE, UCB, FixedPilot, PairedSE, Uniform
from causal_gym.bench import load_results, run_benchmark
from causal_gym.errors import DataError, UsageError
from causal_gym.wrappers import CompactObservation

NAMES = ["Linear", "FrontDoor", "Nonlinear", "Random"]
VARIANCES = [11.009422, 8.883467, 10.842718, 8.730027, 5.073059, 3.316085, 4.949177, 3.201363, 11.122269]


def bandit(name="Linear", **settings):
    return gym.make(f"VarianceBandit-{name}-v0", **settings)


def finish(env, agent, seed=None):
    """The design named, the cost paid and the return."""
    if seed is not None:
        env.reset(seed=seed)
    cost = total = 0.0
    while True:
        action = agent.act()
        observation, reward, terminated, truncated, info = env.step(action)
        agent.update(action, observation, reward)
        cost, total = cost + info["cost"], total + reward
        if terminated or truncated:
            return agent.problem.decode(action)[1], cost, total


def test_reference_instance():
    env = bandit().unwrapped
    np.testing.assert_allclose(env.arm_variances, VARIANCES, atol=1e-6)
    assert env.arm_costs.tolist() == list(env.problem.design_costs) == [3, 4, 4, 5, 4, 5, 5, 6, 5]
    assert [env.problem.designs[k].covariates for k in (1, 5, 8)] == [("V1", "V2", "Z3"), ("Z1", "V2", "Z3"), ("W",)]
    cheap = bandit("FrontDoor").unwrapped
    assert (cheap.arm_costs * cheap.arm_variances).argmin() == 8


def test_poor_overlap_variant():
    expected = [68.9916, 40.7429, 64.2362, 37.9902, 8.7569, 4.9852, 8.3174, 4.7135, 9.9840]
    np.testing.assert_allclose(bandit(overlap=0, confounding=1.5).unwrapped.arm_variances, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["Linear", "Nonlinear", "Random"])
def test_settings(name):
    env = bandit(name, paths=2, costs={"V": 3, "V2": 0.5}, row_cost=1).unwrapped
    assert env.arm_costs.tolist() == [4.5, 6, 3.5, 5, 6]
    if name != "Linear":
        first, again, other = (bandit(name, paths=1, instance=i).unwrapped.arm_variances.tolist() for i in (1, 1, 2))
        assert first == again != other


@pytest.mark.parametrize("unions", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_gymnasium_checker(name, unions):
    with warnings.catch_warnings(action="error"):
        check_env(bandit(name, unions=unions).unwrapped)
    assert name in bandit(name).spec.to_json()


def test_buying_masks_and_charges():
    env = bandit(unions=True)
    env.reset(seed=0)
    observation, reward, *ends, info = env.step([0, 1, 1, 0, 0, 0, 0, 0, 0, 0])
    assert (reward, ends, info) == (-2500, [False, False], {"cost": 2500, "rows": 500, "excess": 0})
    assert observation["observed"].tolist() == observation["covariates"].any(axis=0).tolist() == [1, 0, 1, 0, 1, 1, 0]
    assert observation in env.observation_space
    assert [type(value) for value in env.reset()[1].values()] == [type(value) for value in info.values()]


def test_endings():
    env = bandit(budget=4000)
    env.reset(seed=0)
    assert env.step(9 + 5)[1:4] == (0, True, False)
    env.reset()
    worst = env.step(9 + 8)[1]
    assert worst == pytest.approx(-4000 * (55.6113 / 16.5804 - 1), rel=1e-5)
    env.reset()
    assert [env.step(0)[1:4] for _ in range(3)] == [(-1500, False, False)] * 2 + [(worst, False, True)]
    idle = bandit(budget=4000, unions=True)
    idle.reset(seed=0)
    assert [idle.step([0] * 10)[3] for _ in range(3)] == [False, False, True]
    short = bandit(max_episode_steps=2)
    short.reset(seed=0)
    assert [short.step(0)[3] for _ in range(2)] == [False, True]


@pytest.mark.parametrize(
    ("unions", "action"), [(False, -1), (False, 18), (True, 0), (True, [10] + [0] * 9), (True, [0, 2] + [0] * 8)]
)
def test_action_outside_the_space(unions, action):
    with pytest.raises(UsageError, match="outside the action space"):
        bandit(unions=unions).unwrapped.step(action)


@pytest.mark.parametrize("agent_class", [Uniform, CSLUCB, CSSE, PairedSE, FixedPilot])
def test_agents_find_the_best_design_and_beat_guessing(agent_class):
    env = bandit(unions=agent_class.always_shares)
    agent = agent_class(env.unwrapped.problem, seed=0, learner="linear")
    named, _, total = finish(env, agent, seed=0)
    products = env.unwrapped.arm_costs * env.unwrapped.arm_variances
    assert named == 5 and agent.certified == (agent_class is not FixedPilot)
    assert total > -agent.problem.budget * (np.sort(products)[1] / products.min() - 1)


def test_sharing_and_pairing_save_money():
    env = bandit(unions=True)
    problem = env.unwrapped.problem
    linear = {"seed": 0, "learner": "linear"}
    agents = CSSE(problem, **linear), CSSE(problem, share=True, **linear), PairedSE(problem, **linear)
    alone, shared, paired = (finish(env, agent, seed=1)[1] for agent in agents)
    assert alone > 1.3 * shared > 2.6 * paired


@pytest.mark.parametrize("agent_class", [CSLUCB, CSSE, PairedSE])
def test_a_tie_stops_with_epsilon_and_is_not_certified_without(agent_class):
    env = bandit(costs={"Z2": 1.179176}, unions=True, budget=600_000, batch_size=1000)
    tolerant, strict = (
        agent_class(env.unwrapped.problem, seed=0, epsilon=epsilon, learner="linear") for epsilon in (2, 0)
    )
    assert finish(env, tolerant, seed=0)[0] in (5, 7) and tolerant.certified
    named, cost, _ = finish(env, strict, seed=0)
    assert named in (5, 7) and not strict.certified and 590_000 < cost <= 600_000


def test_split_sample_bound_is_interchangeable():
    env = bandit(paths=1, batch_size=20_000, costs={"V": 30, "W": 30})
    constants = {"sub_gaussian": 1, "effect_bound": 2, "lipschitz": 1, "nuisance_error": 1}
    agent = CSSE(env.unwrapped.problem, seed=0, interval=constants, learner="linear")
    assert finish(env, agent, seed=0)[0] == 1 and agent.certified
    with pytest.raises(UsageError, match="your values for lipschitz, nuisance_error"):
        CSSE(env.unwrapped.problem, interval={"sub_gaussian": 1, "effect_bound": 2})


def test_copies_continue():
    env = bandit(unions=True)
    agent = PairedSE(env.unwrapped.problem, seed=0)
    env.reset(seed=0)
    for _ in range(3):
        agent.update(action := agent.act(), *env.step(action)[:2])
    twins = copy.deepcopy((env, agent)), pickle.loads(pickle.dumps((env, agent)))
    assert finish(*twins[0]) == finish(*twins[1]) == finish(env, agent)


def test_mistakes(tmp_path):
    env = bandit()
    with pytest.raises(UsageError, match="unions=True"):
        PairedSE(env.unwrapped.problem)
    with pytest.raises(UsageError, match="for causal bandits"):
        UCB(env.unwrapped.problem)
    with pytest.raises(UsageError, match="for variance bandits"):
        CSSE(task("Task1").unwrapped.problem)
    with pytest.raises(UsageError, match="Use one of paired-se"):
        run_benchmark("VarianceBandit-Linear-v0", "ts", out=tmp_path)
    with pytest.raises(UsageError, match="would cost nothing"):
        bandit(costs={"W": 0})
    env.reset(seed=0)
    with pytest.raises(DataError, match="lacks covariates"):
        CSSE(env.unwrapped.problem).update(8, *env.step(0)[:2])


def test_compact_observation():
    env = CompactObservation(bandit(render_mode="ansi"))
    with warnings.catch_warnings(action="ignore"):
        check_env(env)
    plain = bandit()
    agent = CSSE(plain.unwrapped.problem)
    env.reset(seed=0)
    plain.reset(seed=0)
    for _ in range(20):
        summary = env.step(5)[0].reshape(9, 3)
        agent.update(5, *plain.step(5)[:2])
    estimate, lower, upper = (side[5] for side in agent.intervals())
    assert summary[5].tolist() == pytest.approx([estimate, upper - estimate, 20]) and lower < 16.58 < upper
    assert summary[0].tolist() == [0, 1000, 0]


def test_bench(tmp_path):
    envs = ["VarianceBandit-Linear-v0:paths=1", "VarianceBandit-Linear-v0:budget=20000"]
    run_benchmark(envs, ["paired-se", "cs-se:share=true"], runs=2, jobs=1, out=tmp_path)
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert {"rows_median", "cost_median", "wrong_rate", "seconds_per_run"} <= set(summary)
    assert summary["certified_rate"].tolist() == [1, 1, 0, 0] and summary["wrong_rate"][:2].tolist() == [0, 0]
    assert summary["learner"][:2].tolist() == ["linear"] * 2
    assert (tmp_path / "cost.png").exists() and (tmp_path / "intervals.png").exists()


@pytest.mark.parametrize(
    "instance", [2, pytest.param(3, marks=pytest.mark.slow), pytest.param(4, marks=pytest.mark.slow)]
)
def test_the_default_learner_is_right_on_curves_where_the_linear_one_is_not(instance):
    env = bandit("Nonlinear", instance=instance, unions=True)
    products = env.unwrapped.arm_costs * env.unwrapped.arm_variances
    default, linear = (PairedSE(env.unwrapped.problem, seed=0, epsilon=0.5, **s) for s in ({}, {"learner": "linear"}))
    named = finish(env, default, seed=0)[0]
    assert products[named] <= products.min() + 0.5 < products[finish(env, linear, seed=0)[0]]
    assert default.certified and any("spline" in learner for learner in default.picked_learners())


def test_runs_stored_with_the_linear_default_stay_apart(tmp_path):
    shutil.copytree(DATA / "format-1" / "variance", tmp_path / "out")
    before = load_results(tmp_path / "out").runs
    for _ in ("runs", "resumes"):
        runs = run_benchmark("VarianceBandit-Linear-v0:paths=1", "paired-se", runs=3, jobs=1, out=tmp_path / "out").runs
        assert runs.groupby("agent").size().to_dict() == {"paired-se": 2, "paired-se (v2)": 3}
        pd.testing.assert_frame_equal(runs[:2][before.columns], before, check_dtype=False)


class NamesByItsSeed:
    def __init__(self, problem, seed):
        self.action = problem.naming(seed % 3)

    def act(self):
        return self.action

    def update(self, action, observation, reward):
        pass


def test_wrong_rate_counts_the_wrong_answers(tmp_path):
    results = run_benchmark("VarianceBandit-Linear-v0:paths=1", [NamesByItsSeed], runs=10, jobs=1, out=tmp_path)
    wrong = results.runs["agent_seed"] % 3 != 1
    assert results.runs["wrong"].tolist() == wrong.tolist() and 0 < results.summary["wrong_rate"][0] == wrong.mean() < 1
