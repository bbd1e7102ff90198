"""A normal reward on discrete causes: models, environments, replayed logs, baselines and benchmarks."""

import itertools
import json
import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from typer.testing import CliRunner

from causal_gym import register_model
from causal_gym.agents import load_agent, save_agent
from causal_gym.agents.catalogue import AGENTS
from causal_gym.agents.spreads import added_square, means_and_errors
from causal_gym.bench import run_benchmark
from causal_gym.bench.kinds import KINDS
from causal_gym.bench.request.players import resolve_player
from causal_gym.bench.running.checks import check_agent
from causal_gym.bench.scoring.base import Rules
from causal_gym.bench.scoring.best_arm import BestArm
from causal_gym.bench.scoring.turns import actor, policy
from causal_gym.bounds import lai_robbins, lower_bound
from causal_gym.cli import app
from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.envs.replay import ReplayEnv
from causal_gym.errors import DataError, LimitError, ModelError, UsageError
from causal_gym.graphs import CausalGraph
from causal_gym.models import Problem, make_model, make_problem

ARMS = [{}, {"X": 0}, {"X": 1}, {"M": 0}, {"M": 1}]
MEANS, SDS = np.array([-3.0, 1, 4, -2, 0, 2, 9, 5]), np.arange(1.0, 9) / 2  # by M, U and C
FILE = """
reward = "Y"
[equations]
X = { probabilities = 0.25 }
Y = { given = ["X"], means = { 1 = 2.5e-7, 0 = -1e-7 }, sd = 1e-7 }
"""


def trial(scale=1.0, origin=0.0, **changes):
    """U is hidden, C can be a context, and the reward is not the last variable."""
    equations = {
        "C": {"given": ["U"], "probabilities": [0.2, 0.7]},
        "Y": {"given": ["M", "U", "C"], "means": origin + scale * MEANS, "sd": scale * SDS},
        "X": "U",
        "M": {"given": ["X", "C"], "probabilities": [0.1, 0.6, 0.8, 0.3]},
    }
    return make_model(**{"reward": "Y", "noise": {"U": 0.4}, "equations": equations} | changes)


def worlds(arm):
    """By brute force: each joint value's chance, with the reward's mean and variance there."""
    rows = []
    for u, c, x, m in itertools.product((0, 1), repeat=4):
        heads = 0.4, [0.2, 0.7][u], arm.get("X", u), arm.get("M", [0.1, 0.6, 0.8, 0.3][2 * x + c])
        chance = np.prod([p if value else 1 - p for p, value in zip(heads, (u, c, x, m))])
        rows.append((c, x, m, chance, MEANS[4 * m + 2 * u + c], SDS[4 * m + 2 * u + c] ** 2))
    return pd.DataFrame(rows, columns=["C", "X", "M", "chance", "mean", "variance"]).query("chance > 0")


def moments(rows):
    mean = np.average(rows["mean"], weights=rows["chance"])
    return mean, np.average(rows["variance"] + (rows["mean"] - mean) ** 2, weights=rows["chance"])


def one_cause(means, sd, **settings):
    equations = {"X": 0, "Y": {"given": ["X"], "means": means, "sd": sd}}
    return CausalBanditEnv(make_model(reward="Y", equations=equations, states={"X": len(means)}), **settings)


def built(name, env, seed=0):
    return resolve_player(name).offered({"horizon": 400}, ["parent_distributions"]).build(env, seed)


def play(env, agent, rounds, seed=0):
    act, (observation, _), choices = actor(env, agent), env.reset(seed=seed), []
    for step in range(rounds):
        choices.append(act(observation))
        observation, reward, *_ = env.step(choices[-1])
        agent.update(choices[-1], observation, reward)
        if step in (1, rounds - 1):
            choices += policy(env, agent)
    return choices


def test_a_problem_holds_no_state_of_a_numeric_reward():
    graph = CausalGraph(["X", "Y", "C", "W"], [("X", "Y"), ("C", "Y"), ("Y", "W")])
    problem = make_problem(graph, "Y", numeric=True, context=["C"], costs={"X": 2})
    assert problem.observed == ("X", "C", "W") and problem.as_discrete.domains["Y"] == (0, 1)
    assert problem.checked(1, np.array([1, 1, 1, 0])) == [1, 0, 1, 1] and problem.next_context([1, 0, 0, 1]) == (1,)
    assert problem == pickle.loads(pickle.dumps(problem))
    assert problem == Problem.from_data(graph, json.loads(json.dumps(problem.as_data())))
    with pytest.raises(DataError, match="not a finite number"):
        problem.checked_reward(np.inf)


def test_exact_means_and_told_chances_are_those_of_brute_force():
    env = CausalBanditEnv(trial(), arms=ARMS, context=["C"])
    assert env.problem.graph.parents("Y") == ("C", "M")
    for number, rows in enumerate(map(worlds, ARMS)):
        assert env.arm_means[number] == pytest.approx(moments(rows)[0]) == trial().means(ARMS)[number]
        joint = np.bincount(2 * rows["C"] + rows["M"], rows["chance"], 4)
        np.testing.assert_allclose(env.parent_distributions()[number], joint)
        for c in (0, 1):
            assert env.context_means[c, number] == pytest.approx(moments(rows[rows["C"] == c])[0])
            inside = joint * (np.arange(4) // 2 == c)
            np.testing.assert_allclose(env.parent_distributions(by_context=True)[c, number], inside / inside.sum())


def test_many_atomic_arms_have_exact_means():
    chain = {f"X{i}": {"given": [f"X{i - 1}"], "probabilities": [0.05, 0.95]} for i in range(1, 40)}
    equations = {"X0": 0, **chain, "Y": {"given": ["X39"], "means": [-10, 30], "sd": 1}}
    means = make_model(reward="Y", equations=equations).means([{f"X{i}": 1} for i in range(40)])
    np.testing.assert_allclose(means, 10 + 20 * 0.9 ** np.arange(39, -1, -1))


@pytest.mark.parametrize("draws", [None, "rejection", "direct"])
def test_the_vector_environment_draws_the_reward_with_the_variables_that_it_shows(draws):
    settings = {"context": ["C"], "context_draws": draws} if draws else {}
    envs = gym.make_vec("CausalBandit-Custom-v0", 40_000, model=trial(), arms=ARMS, **settings)
    before, _ = envs.reset(seed=0)
    seen, rewards, _, _, info = envs.step(np.full(40_000, 2))
    assert seen in envs.observation_space and (seen[:, 1] == 1).all()
    for (c, m), rows in worlds({"X": 1}).groupby(["C", "M"]):
        (mean, variance), paid = moments(rows), rewards[(seen[:, 0] == c) & (seen[:, 2] == m)]
        assert abs(paid.mean() - mean) < 4 * np.sqrt(variance / len(paid))
        assert paid.var() == pytest.approx(variance, rel=0.15)
    if draws:
        means = np.array([[moments(worlds(arm).query(f"C == {c}"))[0] for arm in ARMS] for c in (0, 1)])
        assert (seen[:, 0] == before[:, 3]).all()
        np.testing.assert_allclose(info["regret"], (means.max(axis=1) - means[:, 2])[seen[:, 0]])


@pytest.mark.parametrize(("scale", "origin"), [(1, 0), (1e-20, 0), (1e20, 0), (1, 1e9), (1e-3, -7)])
def test_ties_and_gaps_do_not_depend_on_units(scale, origin):
    means = origin + scale * np.array([0.1, 0.7, 0.4, 0.4, 0.3999, 0.3999])
    equations = {"X": 0, "Y": {"given": ["X", "U"], "means": means, "sd": 0}}
    env = CausalBanditEnv(make_model(reward="Y", noise={"U": 0.5}, states={"X": 3}, equations=equations))
    np.testing.assert_allclose(env.arm_gaps, [0, 0, 1e-4 * scale], rtol=0.01)


def test_a_registered_file_is_a_sound_environment(tmp_path):
    (tmp_path / "small.toml").write_text(FILE)
    register_model("Numeric-v0", tmp_path / "small.toml", observations=4000, render_mode="ansi")
    env, envs = gym.make("Numeric-v0").unwrapped, gym.make_vec("Numeric-v0", 2)
    check_env(env)
    reward = env.step(1)[1]
    assert env.render() == f"do(X=1): X=1 Y={reward:g}  reward {reward:g}"
    envs.reset(seed=0)
    reward = envs.step([0, 1])[1][1]
    assert envs.render()[1].endswith(f"reward {reward:g}")
    by_x = env.earlier_observations(0).groupby("X")["Y"]
    np.testing.assert_allclose([by_x.mean(), by_x.std()], [[-1e-7, 2.5e-7], [1e-7, 1e-7]], rtol=0.1)
    del gym.registry["Numeric-v0"]


def test_describe_gives_the_means_and_no_bounds(tmp_path):
    (tmp_path / "small.toml").write_text(FILE)
    shown = CliRunner().invoke(app, ["describe", str(tmp_path / "small.toml")]).output
    assert "0.000000250000" in shown and "do not apply" in shown and "ln T" not in shown
    for bound in (lai_robbins, lower_bound):
        with pytest.raises(UsageError, match=r"rewards in \[0, 1\]"):
            bound(CausalBanditEnv(trial()))


@pytest.mark.parametrize(
    ("table", "changes", "complaint"),
    [
        ({"probabilities": [0.1, 0.2]}, {}, "not both"),
        ({"sd": -1}, {}, "standard deviation"),
        ({"sd": [1, np.nan]}, {}, "row '1': `sd` is a standard"),
        ({"sd": [1]}, {}, "`sd` needs 2 rows"),
        ({"sd": None}, {}, "needs `means`, one for each row, and `sd`"),
        ({"means": None}, {}, "needs `means`"),
        ({"means": [0, np.inf]}, {}, "row '1': a mean must be one number"),
        ({"means": [0, "high"]}, {}, "a mean must be one number"),
        ({"means": {"0": 1}}, {}, "row '1' is missing"),
        ({}, {"reward": "X"}, "only the reward"),
        ({}, {"reward": "Y=1"}, "no state 1"),
        ({}, {"reward_values": [0, 1]}, "remove reward_values"),
        ({}, {"states": {"Y": 3}}, r"remove it from \[states\]"),
        ({}, {"W": "Y > 0"}, "can have no effects"),
        ({}, {"W": {"given": ["Y"], "probabilities": [0.1, 0.2]}}, "can have no effects"),
    ],
)
def test_a_bad_table_is_refused_with_what_to_do(table, changes, complaint):
    table = {"given": ["X"], "means": [0, 5], "sd": 1} | table
    equations = {"X": 0, "Y": {key: value for key, value in table.items() if value is not None}}
    keys = {"reward": "Y", "equations": equations | {"W": changes.get("W", 0)}}
    with pytest.raises(ModelError, match=complaint):
        make_model(**keys | {key: value for key, value in changes.items() if key != "W"})


@pytest.mark.parametrize("draws", ["rejection", "direct"])
def test_replay_pays_the_logged_measurements(draws):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"C": rng.integers(2, size=600), "Y": rng.normal(-40, 9, 600), "X": rng.integers(2, size=600)})
    log["do"] = ["X"] * 590 + ["Y"] * 10
    rows = log[log["do"] == "X"]
    settings = {"graph": "X -> Y; C -> Y", "reward": "Y"}
    np.testing.assert_allclose(ReplayEnv(log, **settings).arm_means, rows.groupby("X")["Y"].mean())
    env = ReplayEnv(log, context=["C"], context_draws=draws, **settings)
    np.testing.assert_allclose(env.context_means, rows.groupby(["C", "X"])["Y"].mean().unstack())
    observation, _ = env.reset(seed=0)
    for _ in range(50):
        context = observation[-1]
        observation, reward, *_ = env.step(1)
        assert observation in env.observation_space
        assert rows.loc[np.isclose(rows["Y"], reward, 1e-13), ["C", "X"]].to_numpy().tolist() == [[context, 1]]


def test_fingerprints_tell_numeric_models_apart():
    envs = [one_cause([1e9, 1e9 + gap], sd) for gap in (1, 2) for sd in (1, 2, [1, 2])]
    log = pd.DataFrame({"X": [0, 1, 1], "Y": [1e9, 1e9 + 1, 1e9 + 2], "do": "X"})
    envs += [ReplayEnv(log.assign(Y=log["Y"] + shift), graph="X -> Y", reward="Y", min_rows=1) for shift in (0, 1)]
    assert len({KINDS["causal"].facts(env)["fingerprint"] for env in [*envs, one_cause([1e9, 1e9 + 1], 1)]}) == 8


def test_the_running_estimate_is_that_of_the_whole_samples():
    samples = np.random.default_rng(0).normal([1e6, 1e6], [1, 30], (5000, 2))
    rows, sums, squares = np.zeros((3, 2))
    for rewards in samples:
        squares += list(map(added_square, rows, sums, rewards))
        rows, sums = rows + 1, sums + rewards
    np.testing.assert_allclose(squares, 5000 * samples.var(axis=0))
    np.testing.assert_allclose(means_and_errors(rows, sums, squares)[1], samples.std(axis=0) / 5000**0.5, rtol=0.05)


LEARNERS = ["ucb", "gaussian-ts", "c-ucb", "c-ts"]
GENERIC = [pytest.param(name, marks=pytest.mark.sb3) for name in ("ppo", "a2c", "dqn")]


@pytest.mark.parametrize("context", [[], ["C"]])
@pytest.mark.parametrize("name", [*LEARNERS, "random", "successive-rejects", *GENERIC])
def test_units_origins_and_saving_change_no_choice(name, context, tmp_path):
    runs = []
    for scale, origin in (1, 0), (1e-18, 0), (1e3, -1e7):
        env = CausalBanditEnv(trial(scale, origin), arms=ARMS, context=context, costs={"M": 1})
        first = play(env, agent := built(name, env), 24)
        if origin:
            save_agent(agent, tmp_path / "agent.npz")
            agent = load_agent(tmp_path / "agent.npz")
        runs.append(first + play(env, agent, 40, seed=1))
    assert runs[0] == runs[1] == runs[2]


@pytest.mark.parametrize("name", [*LEARNERS, "successive-rejects", "lattimore", *GENERIC])
def test_a_baseline_finds_the_best_of_negative_means(name, tmp_path):
    env = one_cause([-900, -500, -1000], 100, arms="atomic")
    choices = play(env, agent := built(name, env), 400)
    save_agent(agent, tmp_path / "agent.npz")
    assert env.problem.arms[load_agent(tmp_path / "agent.npz").recommend()] == {"X": 1}
    assert name in ("successive-rejects", "lattimore") or choices[200:].count(2) > 160


@pytest.mark.parametrize("name", LEARNERS)
def test_a_noisy_arm_that_was_unlucky_is_tried_again(name):
    """By the quiet arm's spread, its first two rewards are thousands of errors too low."""
    env = one_cause([0, 5], [0.001, 10])
    agent = built(name, env)
    for arm, reward in [(1, -3.0), (1, -9.0), *[(0, env.step(0)[1]) for _ in range(200)]]:
        agent.update(arm, [arm], reward)
    assert play(env, agent, 600)[-200:].count(1) > 180


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("reward", [{"means": [-20, -10], "sd": 3}, {"probabilities": [0.1, 0.9]}])
def test_the_best_arm_follows_the_context(name, reward):
    model = make_model(
        reward="Y", equations={"C": {"probabilities": 0.5}, "X": 0, "M": "X ^ C", "Y": {"given": ["M"], **reward}}
    )
    env = CausalBanditEnv(model, arms=[{"X": 0}, {"X": 1}], context=["C"])
    assert play(env, built(name, env), 200)[-2:] == [1, 0]
    check_agent(AGENTS[name].load(), env, rounds=10)


@pytest.mark.parametrize("name", ["ts", "kl-ucb", "hac-ucb", "scm-aam"])
def test_a_bounded_agent_is_refused_before_any_run(name):
    with pytest.raises(LimitError, match="Use gaussian-ts"):
        run_benchmark(trial(), [name], runs=1, horizon=5)


@pytest.mark.parametrize("scale", [1e-15, 1, 1000])
def test_a_certificate_is_graded_in_the_rewards_units(scale):
    env = one_cause([0, 3 * scale], scale)
    agent = built("ucb", env)
    agent.update(0, [0], 0.0)
    agent.certified = True
    graded = [BestArm().play(env, agent, Rules(10, epsilon * scale, 0.05), 0, 0)["wrong"] for epsilon in (2.9, 3)]
    assert graded == [True, False]


def test_no_default_agent_needs_a_bound():
    kind = KINDS["causal"]
    for score in kind.scores:
        assert {"ts", "kl-ucb", "scm-aam"}.isdisjoint(kind.default_agents(score, CausalBanditEnv(trial())))


def test_a_benchmark_scores_in_the_rewards_units():
    models = [trial(), trial(1000)]
    summary = run_benchmark(models, ["gaussian-ts", "c-ucb"], runs=2, horizon=60, jobs=1).summary
    small, large = summary["regret_mean"].to_numpy().reshape(2, 2)
    assert small.min() > 0 and large == pytest.approx(1000 * small)
