"""Data that the agent did not choose, batches, and saved agents."""

import json
import pickle

import numpy as np
import pytest
from helpers import DATA, draw_log, play, task

from causal_gym.agents import KLUCB, SCMAAM, SCMTS, SCMUCB, UCB, RandomAgent, ThompsonSampling, load_agent, save_agent
from causal_gym.errors import DataError

CAUSAL = [SCMAAM, SCMUCB, SCMTS]
EVERY = [*CAUSAL, UCB, KLUCB, ThompsonSampling, RandomAgent]


@pytest.mark.parametrize("agent_class", CAUSAL)
def test_observing_a_frame_equals_updating_row_by_row(agent_class):
    env = task("Task2").unwrapped
    log = draw_log(env.model, env.problem.arms, 6, seed=0)
    bulk, single = agent_class(env.problem, seed=0), agent_class(env.problem, seed=0)
    bulk.observe(log.sample(frac=1, random_state=0))
    for row, values in enumerate(log[list(env.problem.variables)].to_numpy()):
        single.update(row // 6, values, values[-1])
    for name in ("counts", "pulls", "reward_sums", "rounds"):
        np.testing.assert_array_equal(getattr(bulk, name), getattr(single, name))
    assert [bulk.act() for _ in range(5)] == [single.act() for _ in range(5)]


def test_rows_off_the_menu_count_as_on_a_larger_menu():
    env, everything = task("Task1").unwrapped, task("Task1", arms="all").unwrapped.problem
    log = draw_log(env.model, everything.arms, 20, seed=0)
    narrow, wide = SCMAAM(env.problem, gamma=3), SCMAAM(everything, gamma=3)
    narrow.observe(log)
    wide.observe(log)
    assert narrow.least_divergence() == pytest.approx(wide.least_divergence()) and narrow.pulls.tolist() == [20] * 4
    np.testing.assert_allclose(narrow.indices(500), wide.indices(500)[1:5], atol=1e-6)


def test_observations_of_a_variable_that_every_arm_sets_count_in_the_divergence():
    env = task("Task3").unwrapped
    log = draw_log(env.model, [{}], 1000, seed=0)
    off_menu, on_menu = SCMAAM(env.problem), SCMAAM(task("Task3", arms=[{}]).unwrapped.problem)
    off_menu.observe(log)
    on_menu.observe(log)
    assert off_menu.least_divergence() == pytest.approx(on_menu.least_divergence()) and on_menu.least_divergence() > 5


def test_plain_observations_identify_what_the_graph_identifies():
    env = task("Task3").unwrapped
    agent = SCMUCB(env.problem)
    agent.observe(draw_log(env.model, [{}], 200_000, seed=0).drop(columns="do"))
    np.testing.assert_allclose(agent.indices(0.01)[:2], env.arm_means[:2], atol=0.02)
    # Under confounding, observations only bound a mean: P(Y=1 | do(x)) <= 1 - P(x, Y=0) (Manski, 1990).
    bow = task("Custom", model=task("Task1").unwrapped.model, hidden=["V1"]).unwrapped
    agent, log = SCMUCB(bow.problem), draw_log(bow.model, [{}], 1000, seed=0)
    agent.observe(log)
    upper = [1 - ((log["V2"] == x) & (log["V3"] == 0)).mean() for x in (0, 1)]
    np.testing.assert_allclose(agent.indices(1e-4)[1:], upper, atol=1e-3)


def test_a_bad_frame_changes_nothing():
    env = task("Task1").unwrapped
    agent, log = SCMTS(env.problem, seed=0), draw_log(env.model, env.problem.arms, 3, seed=0)
    log.loc[11, "V3"] = 7
    before = pickle.dumps(agent)
    with pytest.raises(DataError, match="row 11, column V3: unknown state '7'"):
        agent.observe(log)
    assert pickle.dumps(agent) == before


@pytest.mark.parametrize("agent_class", [*CAUSAL, UCB, KLUCB, ThompsonSampling])
def test_batches_with_results_in_any_order(agent_class):
    env, rng = task("Task3").unwrapped, np.random.default_rng(0)
    agent, regret = agent_class(env.problem, seed=0), 0
    env.reset(seed=0)
    for batch in range(40):
        actions = [agent.act() for _ in range(12)]
        assert batch or len(set(actions)) >= 6
        for action in rng.permutation(actions):
            observation, reward, *_, info = env.step(action)
            agent.update(action, observation, reward)
            regret += info["regret"]
    assert not agent.pending.any() and agent.rounds == 480
    assert regret < (0.2 if agent_class in CAUSAL else 0.7) * 480 * (env.arm_means.max() - env.arm_means.mean())


@pytest.mark.parametrize("agent_class", EVERY)
def test_saved_agent_continues(tmp_path, agent_class):
    env = task("Custom").unwrapped if agent_class is not SCMAAM else task("Task1").unwrapped
    agent = agent_class(env.problem, seed=0, **({"prior": 1.5} if agent_class in (SCMUCB, SCMTS) else {}))
    if agent_class in CAUSAL:
        agent.observe(draw_log(env.model, [{}], 30, seed=0))
    play(env, agent, 70, seed=0)
    agent.act()
    save_agent(agent, tmp_path / "agent")
    restored = load_agent(tmp_path / "agent")
    assert type(restored) is agent_class and restored.problem == env.problem
    assert play(env, restored, 150, seed=1) == play(env, agent, 150, seed=1)


@pytest.mark.parametrize("name", ["SCMAAM", "SCMTS", "SCMUCB", "ThompsonSampling"])
def test_format_1_still_opens(name):
    """These files were saved after ten draws of each of Task 2's arms and ten observations."""
    env, restored = task("Task2").unwrapped, load_agent(DATA / "format-1" / f"{name}.npz")
    assert restored.pulls.tolist() == [10] * 8 and restored.problem == env.problem
    if name != "ThompsonSampling":
        fresh = type(restored)(env.problem)
        fresh.observe(draw_log(env.model, [*env.problem.arms, {}], 10, seed=0))
        np.testing.assert_array_equal(restored.counts, fresh.counts)


def test_other_files_are_refused(tmp_path):
    (tmp_path / "pickled").write_bytes(pickle.dumps({}))
    np.savez(tmp_path / "objects.npz", header=np.array([{}]))
    np.savez(tmp_path / "newer.npz", header=json.dumps({"format": 3}))
    for name, cause in (
        ("pickled", "not a saved agent"),
        ("objects.npz", "not a saved agent"),
        ("newer.npz", "upgrade"),
    ):
        with pytest.raises(DataError, match=cause):
            load_agent(tmp_path / name)


def test_a_flipped_bit_is_refused_or_harmless(tmp_path):
    def state_of(agent):
        return agent.problem, agent.reward_sums.tolist(), [agent.act() for _ in range(20)]

    whole = (DATA / "format-1" / "ThompsonSampling.npz").read_bytes()
    expected, refused = state_of(load_agent(DATA / "format-1" / "ThompsonSampling.npz")), 0
    # The archive's directory is at its end, and has no checksum.
    for position in [*range(0, len(whole) - 300, 40), *range(len(whole) - 300, len(whole))]:
        for bit in (1, 32):
            (tmp_path / "agent").write_bytes(whole[:position] + bytes([whole[position] ^ bit]) + whole[position + 1 :])
            try:
                assert state_of(load_agent(tmp_path / "agent")) == expected
            except DataError:
                refused += 1
    assert refused > 100
