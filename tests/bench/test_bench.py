import json

import numpy as np
import pandas as pd
import pytest
from helpers import cli, play, task

from causal_gym.agents import UCB, RandomAgent
from causal_gym.bench import load_results, run_benchmark
from causal_gym.errors import UsageError

TASK1 = "CausalBandit-Task1-v0"


def small(out, agents=("ts", "ucb"), **changes):
    return run_benchmark(
        **{"envs": TASK1, "horizon": 60, "runs": 4, "jobs": 1, "bounds": False, **changes}, agents=agents, out=out
    )


def untimed(results):
    return results.runs.drop(columns="seconds").sort_values(["env", "agent", "run"], ignore_index=True)


def test_summary_matches_a_plain_loop(tmp_path):
    results = small(tmp_path, ["ucb"], horizon=1200)
    env = task("Task1")
    seeds = zip(results.runs["agent_seed"], results.runs["env_seed"])
    regrets = [play(env, UCB(env.unwrapped.problem, seed=a), 1200, e)[1] for a, e in seeds]
    row = pd.read_csv(tmp_path / "summary.csv").iloc[0]
    expected = [np.mean(regrets), np.std(regrets, ddof=1) / 2, np.median(regrets), max(regrets), 4, 1200]
    columns = ["regret_mean", "regret_se", "regret_median", "regret_max", "runs", "horizon"]
    np.testing.assert_allclose(row[columns].astype(float), expected)
    curve = pd.read_csv(tmp_path / "curves.csv")
    assert curve["regret_mean"].is_monotonic_increasing and curve["round"].iloc[[0, -1]].tolist() == [1, 1200]
    assert (tmp_path / "regret.png").read_bytes().startswith(b"\x89PNG")


def test_workers_and_order_change_nothing(tmp_path):
    one, two = small(tmp_path / "a", ["scm-aam", "ts"]), small(tmp_path / "b", ["ts", "scm-aam"], jobs=2)
    pd.testing.assert_frame_equal(untimed(one), untimed(two), check_exact=True, check_like=True)


def test_runs_and_agents_can_be_added_and_none_are_lost(tmp_path):
    first = small(tmp_path / "grown", ["ts"], runs=2)
    small(tmp_path / "grown")
    grown = small(tmp_path / "grown", ["ucb"], runs=1)
    pd.testing.assert_frame_equal(untimed(grown), untimed(small(tmp_path / "whole")))
    assert grown.runs["seconds"][:2].tolist() == first.runs["seconds"].tolist()


@pytest.mark.parametrize("change", [{"horizon": 61}, {"seed": 1}])
def test_other_settings_are_refused(tmp_path, change):
    before = small(tmp_path)
    with pytest.raises(UsageError, match="holds a benchmark with"):
        small(tmp_path, **change)
    pd.testing.assert_frame_equal(load_results(tmp_path).runs, before.runs)


def test_foreign_files_are_not_overwritten(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(UsageError, match="other files"):
        small(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"envs": "CausalBandit-Task9-v0"}, "unknown environment"),
        ({"envs": "CartPole-v1"}, "not one of this package's"),
        ({"envs": f"{TASK1}:arm=mis"}, "did you mean 'arms'"),
        ({"agents": ["klucb"]}, "did you mean 'kl-ucb'"),
        ({"agents": ["scm-aam:gama=1"]}, "did you mean 'gamma'"),
        ({"agents": ["scm-aam:gamma=-1"]}, "gamma must be"),
        ({"agents": ["no.such.Agent"]}, "cannot import"),
        ({"agents": ["os.getcwd"]}, "not an agent"),
        ({"runs": 0}, "runs must be"),
        ({"horizon": -5}, "horizon must be"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(tmp_path, change, cause):
    with pytest.raises(UsageError, match=cause):
        small(tmp_path / "out", **change)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_command_line(tmp_path):
    done = cli(
        "bench", TASK1, "--agents", "ts,scm-aam:gamma=0.2", "--runs", 2, "--horizon", 30, "--jobs", 1, cwd=tmp_path
    )
    assert done.returncode == 0 and "scm-aam:gamma=0.2" in done.stdout
    assert len(list(tmp_path.glob("results/*/summary.csv"))) == 1
    assert "CausalBandit-XYZWST-v0" in cli("list").stdout
    described = json.loads(cli("describe", TASK1, "--json").stdout)
    assert (described["arms"][0], described["means"][0]) == ({"V1": 0}, 0.773)
    mistake = cli("describe", "Task1")
    assert mistake.returncode and mistake.stderr.count("\n") == 1 and not mistake.stdout


def test_optimal_share_and_ends_on_best_match_the_actions(tmp_path):
    runs, env = small(tmp_path, ["random"], horizon=50, runs=12).runs, task("Task1")
    for run in runs.itertuples():
        actions, _ = play(env, RandomAgent(env.unwrapped.problem, seed=run.agent_seed), 50, run.env_seed)
        assert run.optimal_share == actions.count(0) / 50
        assert run.ends_on_best == (np.bincount(actions[-5:]).argmax() == 0)
    assert runs["ends_on_best"].nunique() == 2
