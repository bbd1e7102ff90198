"""Environments whose agents are told a graph that may be wrong: `graph=`, the parallel bandit, and replayed logs."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import measured, task
from scipy import stats

from causal_gym.bench.request.tasks import resolve_tasks
from causal_gym.bounds import lai_robbins, lower_bound
from causal_gym.errors import DataError, GraphError, ModelError, UsageError
from causal_gym.graphs import CausalGraph

WRONG = "V3; V2 -> V3; V1"
LOG = pd.DataFrame(
    {
        "Y": [1, 0, 1, 1, 0, 0, 1, 1, 1],
        "X": ["a", "a", "b", "b", "b", "a", "b", "a", "b"],
        "do": ["X", "X", "X", "X", "X", "", "", "Y", "Y"],
    }
)


def draws(env):
    env.reset(seed=0)
    return [(step[0].tolist(), *step[1:]) for step in map(env.step, list(range(env.action_space.n)) * 20)]


def test_only_the_graph_changes(tmp_path):
    (tmp_path / "graph.txt").write_text(WRONG)
    true = task("Task1")
    for graph in (WRONG, CausalGraph.parse(WRONG), tmp_path / "graph.txt", str(tmp_path / "graph.txt")):
        told = task("Task1", graph=graph)
        problem = told.unwrapped.problem
        assert problem.graph == CausalGraph(["V1", "V2", "V3"], [("V2", "V3")])
        assert problem.arms == true.unwrapped.problem.arms and draws(told) == draws(true)
    assert lower_bound(told) == lower_bound(true)
    assert gym.make_vec("CausalBandit-Task1-v0", 2, graph=WRONG).problem == problem
    assert not task("Task1", graph="V2; V1; V3").unwrapped.problem.graph.directed


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ("V1 -> V2", "lacks V3"),
        ("V1 -> V2 -> V3 -> W", "adds W"),
        ("V1 -> V2 -> V3; V1: low, high", "low, high for V1"),
    ],
)
def test_other_variables_are_refused_by_name(graph, cause):
    with pytest.raises(GraphError, match=cause):
        task("Task1", graph=graph)


def test_an_edited_graph_file_does_not_join_the_old_runs(tmp_path, no_output):
    env = ("CausalBandit-Task1-v0", {"graph": tmp_path / "graph.txt"})
    (tmp_path / "graph.txt").write_text(WRONG)
    measured(tmp_path / "out", env, "ts")
    (tmp_path / "graph.txt").write_text("V1 -> V2; V3")
    with pytest.raises(UsageError, match="another model"):
        measured(tmp_path / "out", env, "ts")


def test_each_member_of_the_wrong_suite_has_the_one_fault_that_its_label_names():
    members, originals = resolve_tasks("wrong-graph-suite"), resolve_tasks("random-suite")
    assert len({member.label for member in members}) == 3 * len(originals) == 60
    for position, member in enumerate(members):
        env = member.make().unwrapped
        assert member.naming.settings.items() > originals[position // 3].naming.settings.items()
        a, arrow, b, fault = member.label.split(" with ")[1].split()
        directed, bidirected = set(env.model.graph.directed), set(env.model.graph.bidirected)
        (directed if arrow == "->" else bidirected).remove((a, b))
        directed |= {(b, a)} if fault == "reversed" else set()
        assert env.problem.graph == CausalGraph(env.model.variables, directed, bidirected)


def test_parallel_bandit():
    env = task("Parallel", causes=12, rare=4, gap=0.2, instance=3).unwrapped
    assert env.problem.graph.parents("Y") == tuple(f"X{i}" for i in range(1, 13))
    assert sorted(env.arm_means) == [0.5] * 24 + [0.7]
    env.reset(seed=0)
    rates = dict(zip(env.problem.variables, np.mean([env.step(0)[0] for _ in range(2000)], axis=0)))
    rare = [name for name, rate in rates.items() if rate == 0]
    assert len(rare) == 4 and all(abs(rate - 0.5) < 0.05 for rate in rates.values() if rate)
    assert env.problem.arms[env.arm_means.argmax()] in [{name: 1} for name in rare]
    assert task("Parallel").action_space.n == 101


def test_position_does_not_give_the_best_cause_away():
    best = [task("Parallel", causes=4, instance=i).unwrapped.arm_means.argmax() // 2 - 1 for i in range(200)]
    assert stats.chisquare(np.bincount(best)).pvalue > 1e-3 and set(best) == {0, 1, 2, 3}


def test_the_default_replay_is_sachs():
    env = task("Replay").unwrapped
    arms = ({}, {"Mek": 1}, {"PIP2": 1}, {"Akt": 1}, {"PKA": 3}, {"PKC": 1}, {"PKC": 3})
    assert env.problem.arms == arms and len(env.problem.graph.directed) == 17
    assert sum(map(len, env.model.rows.values())) == 5400
    assert task("Replay", reward="Erk=1").unwrapped.arm_means[1] == pytest.approx(424 / 600)
    assert {"Akt": 1} not in task("Replay", reward="Akt=1").unwrapped.problem.arms
    assert task("Replay", reward_values=[1, 0, 0]).unwrapped.arm_means.tolist() == env.arm_means.tolist()
    assert lai_robbins(env) > 0
    with pytest.raises(ModelError, match="no true graph"):
        lower_bound(env)


def test_a_replay_draws_an_arms_own_rows(tmp_path):
    env = task("Replay", log=LOG, graph="X -> Y", reward="Y", min_rows=2)
    assert env.unwrapped.problem.arms == ({}, {"X": "a"}, {"X": "b"}) and env.unwrapped.problem.variables == ("Y", "X")
    assert env.unwrapped.arm_means == pytest.approx([1 / 2, 1 / 2, 2 / 3])
    env.reset(seed=0)
    rows = np.array([env.step(2)[0] for _ in range(3000)])
    assert rows.mean(axis=0) == pytest.approx([2 / 3, 1], abs=0.03)
    assert env.step(0)[4]["regret"] == pytest.approx(1 / 6)
    LOG[::-1].rename(columns=str.lower).to_csv(tmp_path / "log.csv", sep=";", index=False)
    assert draws(task("Replay", log=tmp_path / "log.csv", graph="Y -> X", reward="Y", min_rows=2)) == draws(env)


def test_a_replay_needs_no_plain_observation():
    with pytest.warns(UserWarning, match=r"1 of the log's .* not arms. The fullest is do\(X=a\), with 2"):
        env = task("Replay", log=LOG[:5], graph="X -> Y", reward="Y", min_rows=3)
    assert env.unwrapped.problem.arms == ({"X": "b"},) and env.reset(seed=0)[0] in env.observation_space


@pytest.mark.parametrize(
    ("settings", "error", "cause"),
    [
        ({}, DataError, r"min_rows=100 .* most is 3, for do\(X=b\)"),
        ({"log": LOG[:0]}, DataError, "no rows"),
        ({"graph": None}, UsageError, "give its graph="),
        ({"reward": None}, UsageError, "give its reward="),
        ({"graph": "X -> Y; W -> Y"}, DataError, "W"),
        ({"log": None, "reward": None}, GraphError, "lacks Raf"),
    ],
)
def test_bad_replays_are_refused_by_name(settings, error, cause):
    with pytest.raises(error, match=cause):
        task("Replay", **{"log": LOG, "graph": "X -> Y", "reward": "Y", **settings})
