"""The field's baselines, each against a plain rendering of its published rule."""

import math

import gymnasium as gym
import numpy as np
import pytest
from helpers import brute_force_distribution, play, small_model, task

from causal_gym import check_agent
from causal_gym.agents import CTS, CUCB, HACUCB, Lattimore, SuccessiveRejects, load_agent, save_agent
from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.errors import GraphWarning, LimitError, UsageError


def told(agent_class, env, **settings):
    bandit = env.unwrapped
    return agent_class(bandit.problem, parent_distributions=bandit.parent_distributions(), **{"seed": 0} | settings)


def test_the_two_instances_are_the_published_ones():
    benign, other = task("Benign"), task("NonBenign")
    gap = math.sqrt(20 * math.log(3000) / 3000)
    assert (benign.spec.max_episode_steps, other.spec.max_episode_steps) == (3000, 5000)
    assert benign.unwrapped.arm_means == pytest.approx([0.5 + 0.0005 * gap] * 19 + [0.5 + 0.9995 * gap])
    assert other.unwrapped.arm_means == pytest.approx([17 / 24] * 10 + [1 / 4] * 10)
    assert other.unwrapped.parent_distributions()[:, 1] == pytest.approx([3 / 4] * 10 + [7 / 8] * 10)
    assert [env.unwrapped.problem.graph.parents("Y") for env in (benign, other)] == [("Z",), ("Z",)]
    assert gym.make_vec("CausalBandit-NonBenign-v0", 2).problem == other.unwrapped.problem


@pytest.mark.parametrize("position", [4, 5])
def test_parent_distributions_and_their_tallies_agree_with_brute_force(position):
    model = small_model(position)
    env = CausalBanditEnv(model, arms="all")
    parents, agent = model.graph.parents("Y"), told(CUCB, env)
    for arm, row in zip(env.problem.arms, env.parent_distributions()):
        expected, joint = np.zeros(len(row)), brute_force_distribution(model, arm)
        for values in np.ndindex(joint.shape):
            expected[agent.parents_value(list(values))] += joint[values]
        assert row == pytest.approx(expected)
        assert len(row) == math.prod(len(model.domains[name]) for name in parents)


def test_successive_rejects_keeps_its_published_schedule():
    env, horizon, arms = task("Task3"), 500, 12
    agent = SuccessiveRejects(env.unwrapped.problem, seed=0, horizon=horizon)
    spread = 0.5 + sum(1 / i for i in range(2, arms + 1))
    quotas = [math.ceil((horizon - arms) / (spread * (arms + 1 - k))) for k in range(1, arms)]
    used = sum(quotas) + quotas[-1]
    assert used <= horizon
    play(env, agent, used, seed=0)
    assert sorted(agent.pulls) == [*quotas, quotas[-1]]
    finalists = np.flatnonzero(agent.pulls == quotas[-1])
    assert agent.recommend() == finalists[agent.reward_sums[finalists].argmax()]
    assert set(play(env, agent, 5)[0]) == {agent.recommend()}


def test_successive_rejects_plans_for_the_dearest_arm():
    problem = task("Task1", costs={"V2": 9}).unwrapped.problem
    with pytest.raises(LimitError, match=r"its 4 arms.*only 4"):
        SuccessiveRejects(problem, horizon=49)
    SuccessiveRejects(problem, horizon=50)


@pytest.mark.parametrize("rare", [1, 2, 4, 9])
def test_lattimore_follows_algorithm_1(rare):
    env = task("Parallel", causes=12, rare=rare)
    problem = env.unwrapped.problem
    agent, rows = Lattimore(problem, seed=rare, horizon=200), []
    env.reset(seed=rare)
    for _ in range(100):
        arm = agent.act()
        assert problem.arms[arm] == {}
        rows.append(env.step(arm)[0])
        agent.update(arm, rows[-1], rows[-1][-1])
    rows = np.array(rows)
    ones = rows[:, :-1].sum(axis=0)
    frequencies = np.sort([*ones, *(100 - ones)]) / 100
    m = next(rarer for rarer, frequency in enumerate(frequencies) if frequency >= 1 / (rarer + 1))
    assert m == max(rare, 2)
    chosen = set(play(env, agent, 100)[0])
    assert len(chosen) == m
    assert np.ptp(agent.pulls[list(chosen)]) <= 1

    matches = [((rows == values) | (values < 0)).all(axis=1) for values in problem.arm_values]
    assert max(matches[k].sum() for k in chosen) <= min(matches[k].sum() for k in set(range(25)) - chosen)
    estimates = [
        agent.reward_sums[k] / agent.pulls[k] if k in chosen else rows[matches[k], -1].mean() for k in range(25)
    ]
    assert estimates[agent.recommend()] == max(estimates)


def test_lattimore_says_where_it_does_not_apply():
    with pytest.raises(UsageError, match="arms=atomic"):
        Lattimore(task("Task3").unwrapped.problem)
    with pytest.warns(GraphWarning, match="V2 has a cause or a confounder"):
        Lattimore(task("Task1", arms="atomic").unwrapped.problem)


@pytest.mark.parametrize(("name", "agent_class"), [("Benign", CUCB), ("Benign", HACUCB), ("NonBenign", HACUCB)])
def test_causal_ucbs_play_their_published_index(name, agent_class):
    env, horizon = task(name), 5000
    agent, signals = told(agent_class, env, horizon=horizon), env.unwrapped.parent_distributions()
    by_arm, by_z, has_switched = np.zeros((2, 20)), np.zeros((2, 2)), False
    env.reset(seed=0)
    for t in range(2500):
        (arm_bonus, own), (z_bonus, by_signal) = (
            (bonus := np.sqrt(math.log(horizon) / np.maximum(n, 1)), sums / np.maximum(n, 1) + bonus)
            for n, sums in (by_arm, by_z)
        )
        causal, arm = signals @ by_signal, agent.act()
        if agent_class is HACUCB and t < 100:
            assert by_arm[0, arm] == t // 20
        else:
            agree = all((-2 * signals @ z_bonus <= own - causal) & (own - causal <= 2 * arm_bonus))
            has_switched |= agent_class is HACUCB and not agree
            indices = own if has_switched else causal
            assert indices[arm] == pytest.approx(indices.max())
        observation, reward, *_ = env.step(arm)
        agent.update(arm, observation, reward)
        by_arm[:, arm] += 1, reward
        by_z[:, observation[1]] += 1, reward
    assert has_switched == (name == "NonBenign")


@pytest.mark.parametrize(("name", "arms", "pulls"), [("Task1", 4, 26), ("Task2", 8, 14)])
def test_hac_ucb_opens_by_the_number_of_arms(name, arms, pulls):
    env = task(name)
    actions = play(env, told(HACUCB, env, horizon=10_000), arms * (pulls + 1), seed=0)[0]
    assert np.bincount(actions[:-arms]).tolist() == [pulls] * arms
    assert len(set(actions[-arms:])) < arms


def test_hac_ucb_names_an_arm_by_its_own_rewards_once_it_distrusts_the_graph():
    env = task("NonBenign")
    agent = told(HACUCB, env, horizon=5000)
    play(env, agent, 2500, seed=0)
    assert not agent.trusts_graph
    assert env.unwrapped.arm_gaps[agent.recommend()] == 0


def test_c_ts_plays_each_arm_as_often_as_it_is_best_under_the_posterior():
    agent = told(CTS, task("Benign"))
    for z, y in [(0, 1), (1, 0)]:
        agent.update(0, [0, z, y], y)
    # A draw of Beta(2, 1) beats one of Beta(1, 2) with chance 5/6.
    assert np.mean([agent.act() == 19 for _ in range(3000)]) == pytest.approx(5 / 6, abs=0.02)
    assert agent.recommend() == 19


@pytest.mark.parametrize("given", [None, [[1, 0]], np.full((20, 2), 0.7), "text", np.full((20, 2), np.nan)])
def test_a_told_baseline_needs_its_table(given):
    with pytest.raises(UsageError, match=r"env\.unwrapped\.parent_distributions\(\)"):
        CUCB(task("Benign").unwrapped.problem, parent_distributions=given)


def test_too_many_parents_are_refused():
    with pytest.raises(LimitError, match="50 parents"):
        task("Parallel").unwrapped.parent_distributions()


@pytest.mark.parametrize("agent_class", [SuccessiveRejects, Lattimore, CUCB, CTS, HACUCB])
def test_baselines_keep_the_interface_and_are_saved_whole(agent_class, tmp_path):
    check_agent(agent_class, "CausalBandit-Parallel-v0:causes=4")
    envs = [task("Parallel", causes=4) for _ in range(2)]
    is_told = agent_class in (CUCB, CTS, HACUCB)
    agent = told(agent_class, envs[0]) if is_told else agent_class(envs[0].unwrapped.problem, seed=0, horizon=200)
    play(envs[0], agent, 130, seed=0)
    save_agent(agent, tmp_path / "agent.npz")
    twin = load_agent(tmp_path / "agent.npz")
    assert play(envs[0], agent, 70, seed=1) == play(envs[1], twin, 70, seed=1)
    assert agent.recommend() == twin.recommend()
