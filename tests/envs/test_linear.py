"""Linear models with soft interventions."""

import json
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import cli, feed, measured, play, task

from causal_gym import check_agent, register_model
from causal_gym.agents import UCB, GaussianTS, LinSEMTS, RandomAgent, load_agent, save_agent
from causal_gym.errors import CausalGymError, DataError, UsageError

LINEAR = "CausalBandit-LinearSEM-v0"
FILE = """reward = "Y"
[linear.Y]
weights = { M = 2, A = -1 }
[linear.A]
intercept = 1
noise = 0.5
intervened = { intercept = -2 }
[linear.M]
intercept = 3
weights = { A = 4 }
intervened = { weights = { A = 0.25 }, noise = 3 }
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model.toml").write_text(FILE)
    return tmp_path / "model.toml"


def test_a_file_has_the_means_worked_by_hand(path):
    env = task("LinearSEM", model=path).unwrapped
    assert env.problem.arms == ((), ("A",), ("M",), ("A", "M")) and env.problem.variables == ("Y", "A", "M")
    assert env.arm_means.tolist() == [13, -8, 5.5, 7]
    assert task("LinearSEM", model=path, arms=[["M", "A"], []]).unwrapped.arm_means.tolist() == [7, 13]
    envs = gym.make_vec(LINEAR, 40_000, model=path)
    envs.reset(seed=0)
    observations, rewards, _, _, info = envs.step(np.full(40_000, 2))
    assert observations in envs.observation_space and np.array_equal(rewards, observations[:, 0])
    assert (rewards.mean(), rewards.var(), info["regret"][0]) == pytest.approx((5.5, 1 + 36 + 0.0625, 7.5), rel=0.02)


def test_layered_models_follow_the_paper_and_matrix_inversion():
    env = task("LinearSEM", layers=3, width=3, instance=5).unwrapped
    assert env.action_space.n == 512 and len(env.problem.graph.directed) == 21
    plain, changed = env.model.coefficients[:, :, :-1]
    for arm, mean in zip(env.problem.changed, env.arm_means):
        mixed = np.where(arm[:, None], changed, plain)
        assert mean == pytest.approx(np.linalg.solve(np.eye(10) - mixed[:, :-1], mixed[:, -1])[-1])
    models = [task("LinearSEM", instance=instance).unwrapped.model for instance in range(60)]
    plain, changed = np.array([model.coefficients[:, :-1, :-1] for model in models]).swapaxes(0, 1)
    assert np.std((plain + changed)[plain != 0]) == pytest.approx(0.02**0.5, rel=0.1)
    assert np.abs(plain[plain != 0]).mean() == pytest.approx(0.625, abs=0.02)


@pytest.mark.parametrize("mode", [None, "ansi", "rgb_array"])
def test_gymnasium_has_no_complaint(mode):
    with warnings.catch_warnings(action="error"):
        check_env(task("LinearSEM", render_mode=mode).unwrapped)


@pytest.mark.parametrize("noise", [1, 2.5])
def test_draws_follow_the_papers_posterior(tmp_path, noise):
    """Under soft(A) the mean is b + w a, for independent draws of A's intercept and of Y's two weights."""
    (tmp_path / "m.toml").write_text('reward="Y"\n[linear.A]\nintervened.intercept=2\n[linear.Y]\nweights.A=1.5')
    env = task("LinearSEM", model=tmp_path / "m.toml").unwrapped
    agent, rng = LinSEMTS(env.problem, seed=0, noise=noise), np.random.default_rng(0)
    env.reset(seed=0)
    rows = np.array([env.step(arm % 2)[0] for arm in range(8)])
    for arm, row in enumerate(rows):
        agent.update(arm % 2, row, row[1])
    inputs = np.column_stack([np.ones(8), rows[:, 0]])
    inverse = np.linalg.inv(np.eye(2) + inputs.T @ inputs)
    weights, covariance = inverse @ inputs.T @ rows[:, 1], noise**2 * inverse
    a, spread = rows[1::2, 0].sum() / 5, noise**2 / 5
    variance = [1, a] @ covariance @ [1, a] + spread * (weights[1] ** 2 + covariance[1, 1])
    assert agent._regressions.means()[1] == pytest.approx(weights @ [1, a])
    assert np.var([agent._regressions.means(rng)[1] for _ in range(20_000)]) == pytest.approx(variance, rel=0.04)


@pytest.mark.parametrize("agent_class", [LinSEMTS, GaussianTS])
def test_a_noisy_arm_with_an_unlucky_start_is_tried_again(agent_class, tmp_path):
    text = 'reward="Y"\n[linear.A]\nnoise=0.1\nintervened={intercept=1,noise=5}\n[linear.Y]\nnoise=0.1\nweights.A=1'
    (tmp_path / "m.toml").write_text(text)
    env = task("LinearSEM", model=tmp_path / "m.toml").unwrapped
    returns = 0
    for seed in range(20):
        agent = agent_class(env.problem, seed=seed)
        for paid in (-9.8, -6.4):
            agent.update(1, np.array([paid, paid]), paid)
        for paid in np.random.default_rng(seed).normal(0, 0.1, 100):
            agent.update(0, np.array([paid, paid]), paid)
        returns += 1 in play(env, agent, 500, seed=seed)[0]
    assert returns >= 18


def test_the_graph_is_worth_much():
    env = task("LinearSEM", layers=3, width=3)
    ours, blind = (play(env, agent(env.unwrapped.problem, seed=0), 2000, 0)[1] for agent in (LinSEMTS, GaussianTS))
    assert ours < blind / 4


@pytest.mark.parametrize("agent_class", [LinSEMTS, GaussianTS])
def test_units_and_origins_change_nothing(agent_class):
    env, runs = task("LinearSEM", layers=1).unwrapped, []
    for factors, shifts in (([1] * 4, 0), ([1e-4, 3, 1e5, 1024], np.array([1, -300, 1e6, 5000]))):
        agent, actions = agent_class(env.problem, seed=0), []
        env.reset(seed=0)
        for _ in range(500):
            actions.append(agent.act())
            observation = env.step(actions[-1])[0] * factors + shifts
            agent.update(actions[-1], observation, observation[-1])
        runs.append(actions)
    assert runs[0] == runs[1] and env.arm_gaps[agent.recommend()] == 0


@pytest.mark.parametrize("agent_class", [LinSEMTS, GaussianTS, RandomAgent])
def test_agents_keep_their_promises_and_are_saved_whole(agent_class, tmp_path):
    check_agent(agent_class, LINEAR, rounds=10)
    env = task("LinearSEM").unwrapped
    agent = agent_class(env.problem, seed=0)
    feed(env, [agent], 2, 0)
    with pytest.raises(DataError, match="finite"):
        agent.update(0, np.full(7, np.nan), 0.0)
    save_agent(agent, tmp_path / "agent.npz")
    assert play(env, load_agent(tmp_path / "agent.npz"), 50, 1) == play(env, agent, 50, 1)


def test_a_file_serves_bench_describe_and_register_model(path, tmp_path):
    for score in ("regret", "simple-regret"):
        summary = measured(tmp_path / score, path, None, score=score, horizon=200).summary
        assert summary["agent"].tolist() == ["linsem-ts", "gaussian-ts"]
    assert summary["simple_regret_mean"].tolist() == [0, 0]
    assert json.loads(cli("describe", path, "--json").stdout)["means"] == [13, -8, 5.5, 7]
    register_model("Lines-v0", path, arms="atomic")
    assert gym.make_vec("Lines-v0", 2).single_action_space.n == 3
    del gym.registry["Lines-v0"]


def test_agents_of_the_wrong_kind(tmp_path):
    with pytest.raises(UsageError, match="use LinSEMTS"):
        UCB(task("LinearSEM").unwrapped.problem)
    with pytest.raises(UsageError, match="use SCMHedge"):
        LinSEMTS(task("Task1").unwrapped.problem)
    with pytest.raises(UsageError, match="Use one of linsem-ts, gaussian-ts"):
        measured(tmp_path, LINEAR, "scm-hedge")
    with pytest.raises(UsageError, match="No built-in agent serves best-arm"):
        measured(tmp_path, LINEAR, None, score="best-arm")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("intercept = 1", "weights = { Y = 1 }", "cycle"),
        ("intercept = -2", "weights = { M = 1 }", "cycle"),
        ("intercept = 1", "intercept = nan", "A: intercept must be a finite number"),
        ("A = 4", "A = inf", "the weight of A must be a finite number"),
        ("A = 4", "A = 1e300", "M can grow past"),
        ("A = 4", "B = 4", "unknown parent 'B'"),
        ("noise = 0.5", "noise = -1", "cannot be negative"),
        ("noise = 0.5", "nosie = 1", "did you mean 'noise'"),
        ('"Y"', '"A"', "the reward A cannot be intervened on"),
        ('reward = "Y"', "", "the file needs reward"),
    ],
)
def test_bad_files(path, old, new, cause):
    path.write_text(FILE.replace(old, new))
    with pytest.raises(CausalGymError, match=cause):
        task("LinearSEM", model=path)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"layers": 5}, 'Use arms="atomic"'),
        ({"layers": 10**9}, "below the limit"),
        ({"arms": [["Y"]]}, "no `intervened`"),
        ({"arms": [{"X1": 1}]}, "lists of variables"),
        ({"model": "m.toml", "width": 2}, "leave them out"),
    ],
)
def test_bad_settings(settings, cause):
    with pytest.raises(CausalGymError, match=cause):
        task("LinearSEM", **settings)
