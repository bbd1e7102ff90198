"""Costs, and the two scores that count them."""

import json
import pickle
import runpy

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, cli, measured, task

from causal_gym.agents import RandomAgent, load_agent, save_agent
from causal_gym.bench import load_results, run_benchmark
from causal_gym.errors import LimitError, UsageError
from causal_gym.graphs import CausalGraph
from causal_gym.models import make_problem

TASK = "CausalBandit-Task1-v0"
PRICED = (TASK, {"costs": {"V2": 4}})  # its arms cost 1, 1, 5 and 5
GAPS = task("Task1").unwrapped.arm_gaps


class Scripted:
    """Pulls one arm. After `rounds` results it names another in its place, and certifies it."""

    def __init__(self, problem, seed, pulls=2, names=1, rounds=3):
        self.pulls, self.names, self.left = pulls, names, rounds

    def act(self):
        return self.pulls

    def update(self, action, observation, reward):
        self.left -= 1

    @property
    def certified(self):
        return self.left <= 0

    def recommend(self):
        return self.names if self.certified else self.pulls


class Asks(Scripted):
    def __init__(self, problem, seed, horizon=None, epsilon=None, delta=None):
        super().__init__(problem, seed)
        self.given = str((horizon, epsilon, delta))

    def run_diagnostics(self):
        return {"given": self.given}


class OnlyPlays:
    def __init__(self, problem, seed):
        pass

    def act(self):
        return 0

    def update(self, action, observation, reward):
        pass


class CertifiesByMethod(Scripted):
    def certified(self):
        return False


def test_a_pull_costs_one_and_what_it_sets(tmp_path):
    costs = {"V5": 20, "V6": 0.5, "V7": 9}
    problem = task("Task3", arms="mis", costs=costs).unwrapped.problem
    assert problem.arm_costs.tolist() == [1 + 20 * ("V5" in arm) + 0.5 * ("V6" in arm) for arm in problem.arms]
    assert gym.make_vec("CausalBandit-Task3-v0", 2, arms="mis", costs=costs).problem == problem
    assert problem.with_graph(problem.graph).costs == pickle.loads(pickle.dumps(problem)).costs == costs
    save_agent(RandomAgent(problem), tmp_path / "agent.npz")
    assert load_agent(tmp_path / "agent.npz").problem == problem
    assert make_problem(CausalGraph.parse("X -> Y"), "Y", arms="all", costs={"X": 2}).arm_costs.tolist() == [1, 3, 3]


@pytest.mark.parametrize("name", ["Task1", "Custom", "Random", "Parallel", "Replay", "Benign", "NonBenign"])
@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_every_causal_bandit_checks_its_costs(name, make):
    variable = task(name).unwrapped.problem.variables[0]
    for costs, cause in [({variable: -1}, "at least 0"), ({"nothing": 1}, "nothing"), (20, "must map")]:
        with pytest.raises(UsageError, match=cause):
            make(f"CausalBandit-{name}-v0", costs=costs)


@pytest.mark.parametrize(("budget", "pulls", "named"), [(14, 2, 2), (15, 3, 1), (19, 3, 1), (4, 0, 2)])
def test_simple_regret_is_the_gap_when_the_budget_is_spent(tmp_path, budget, pulls, named):
    results = measured(tmp_path, [PRICED], Scripted, score="simple-regret", horizon=budget)
    assert results.summary[["simple_regret_mean", "simple_regret_se"]].values.tolist() == [[GAPS[named], 0]]
    assert results.runs[["cost", "recommended"]].values.tolist() == [[5 * pulls, named]] * 2
    assert results.pulls["pulls"].sum() == 2 * pulls


def test_the_curve_of_simple_regret_follows_the_spending(tmp_path):
    results = measured(tmp_path, [PRICED], Scripted, score="simple-regret", horizon=100)
    assert results.curves["cost"].tolist() == list(range(5, 101, 5))
    assert results.curves["simple_regret_mean"].tolist() == [GAPS[2]] * 2 + [GAPS[1]] * 18
    assert results.run_curves()["simple_regret"].tolist() == results.curves["simple_regret_mean"].tolist() * 2


def test_best_arm_grades_certificates_and_keeps_capped_runs(tmp_path, capsys):
    agents = {"right": (Scripted, {"names": 0}), "wrong": Scripted, "slow": (Scripted, {"rounds": 99})}
    results = measured(tmp_path / "a", [PRICED], agents, score="best-arm", horizon=32)
    columns = ["runs", "cost_mean", "cost_median", "wrong_rate", "certified_rate"]
    assert results.summary[columns].values.tolist() == [[2, 15, 15, 0, 1], [2, 15, 15, 1, 1], [2, 30, 30, 0, 0]]
    notes = capsys.readouterr().err
    assert "slow reached the cap in 2 of its runs" in notes
    assert "wrong was wrong on" in notes
    assert "right was wrong" not in notes
    lenient = measured(tmp_path / "b", [PRICED], Scripted, score="best-arm", epsilon=GAPS[1])
    assert lenient.summary["wrong_rate"].tolist() == [0]


def test_the_cap_is_not_the_environments_horizon(tmp_path):
    results = measured(tmp_path, TASK, [(Scripted, {"rounds": 900})], score="best-arm", horizon=None, runs=1)
    assert results.summary[["cost_mean", "certified_rate"]].values.tolist() == [[900, 1]]


def test_agents_get_the_rules_that_they_ask_for_and_a_folder_keeps_them(tmp_path):
    first = measured(tmp_path, TASK, {"asks": Asks}, score="best-arm", delta=0.1)
    assert first.runs[["agent", "given"]].values.tolist() == [["asks", "(30, 0.02, 0.1)"]] * 2
    more = measured(tmp_path, TASK, {"asks": Asks}, horizon=None, runs=3)
    assert more.runs[["agent", "given"]].values.tolist() == [["asks", "(30, 0.02, 0.1)"]] * 3
    for change, cause in [({"delta": 0.2}, "delta 0.1, not 0.2"), ({"score": "regret"}, "score best-arm, not regret")]:
        with pytest.raises(UsageError, match=cause):
            measured(tmp_path, TASK, {"asks": Asks}, **change)


def test_default_folders_keep_scores_and_costs_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    requests = [{}, {"score": "simple-regret"}, {"score": "best-arm"}, {"score": "best-arm", "delta": 0.1}]
    assert len({measured(None, TASK, Scripted, runs=1, **request).folder for request in requests}) == 4
    measured("one", {"priced": PRICED}, Scripted, score="best-arm")
    with pytest.raises(UsageError, match="another model behind priced"):
        measured("one", {"priced": (TASK, {"costs": {"V2": 5}})}, Scripted, score="best-arm")


@pytest.mark.parametrize(
    ("env", "agent", "request_", "cause"),
    [
        (TASK, OnlyPlays, {"score": "simple-regret"}, "no recommend"),
        (TASK, "ts", {"score": "best-arm"}, "ts cannot serve the score best-arm.*Use one of scm-top-two, top-two"),
        ((TASK, {"costs": {"V1": 40, "V2": 50}}), "ts", {"score": "simple-regret"}, "below the cheapest pull, at 41"),
        ((TASK, {"costs": {"V1": 40, "V2": 50}}), "top-two", {"score": "best-arm"}, "below the cheapest pull"),
        ((TASK, {"costs": {"V9": 1}}), "ts", {}, "V9"),
        (TASK, "ts", {"score": "simple"}, "choose from regret, simple-regret, best-arm"),
        ("VarianceBandit-Linear-v0", "uniform", {"score": "best-arm"}, "variance bandits have no score"),
        (TASK, "ts", {"delta": 0.1}, "regret has none"),
        (TASK, "top-two", {"score": "best-arm", "delta": 1}, "delta must be"),
    ],
)
def test_mistakes_are_refused_before_any_run(tmp_path, env, agent, request_, cause):
    with pytest.raises(UsageError, match=cause):
        measured(tmp_path / "out", [env], agent, **request_)
    assert not (tmp_path / "out").exists()


def test_a_bad_answer_is_a_crash_and_never_a_score(tmp_path):
    agents = {"a": (Scripted, {"names": -1}), "b": CertifiesByMethod}
    errors = measured(tmp_path, TASK, agents, score="best-arm", runs=1).failures["error"]
    assert "recommend() must return an arm from 0 to 3" in errors[0]
    assert "not a method" in errors[1]


def test_regret_says_that_it_ignores_costs(tmp_path, capsys):
    assert measured(tmp_path, [PRICED], OnlyPlays).summary["regret_mean"].tolist() == [0]
    assert "ignores costs" in capsys.readouterr().err


def test_told_agents_are_marked_wherever_results_are_read(tmp_path):
    envs = ["CausalBandit-Benign-v0", "CausalBandit-NonBenign-v0"]
    options = ["--horizon", 40, "--runs", 2, "--jobs", 1, "--no-bounds", "--out", tmp_path, "--baseline", "c-ts"]
    done = cli("bench", *envs, "--agents", "c-ts,ucb", *options)
    footnote = "was told part of the truth: parent"
    for text in (done.stdout + done.stderr, (tmp_path / "report.html").read_text()):
        assert ("c-ts*" in text, "ucb*" in text, footnote in text) == (True, False, True)
    assert "c-ts{*}" in (tmp_path / "summary.tex").read_text()
    for name in ("summary", "runs"):
        table = pd.read_csv(tmp_path / f"{name}.csv").fillna("")
        assert dict(zip(table["agent"], table["told"])) == {"c-ts": "parent_distributions", "ucb": ""}
    for _, figure in load_results(tmp_path).figures():
        assert [text.get_text().strip() for text in figure.legends[0].get_texts()] == ["c-ts*", "ucb"]


def test_a_told_agent_is_refused_where_the_table_is_too_large(tmp_path):
    with pytest.raises(LimitError, match="c-ucb on CausalBandit-Parallel-v0"):
        measured(tmp_path, "CausalBandit-Parallel-v0", "c-ucb")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("score", "figure", "agents"),
    [
        ("simple-regret", "simple_regret.png", ["scm-top-two", "top-two", "successive-rejects", "scm-hedge", "ts"]),
        ("best-arm", "certified.png", ["scm-top-two", "top-two"]),
    ],
)
def test_each_score_runs_its_default_agents_from_the_command_line(tmp_path, score, figure, agents):
    done = cli("bench", f'{TASK}:costs={{"V2": 2}}', "--score", score, "--runs", 3, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert pd.read_csv(tmp_path / "summary.csv")["agent"].tolist() == agents
    assert {figure, "report.html", "summary.tex", "pulls.csv"} <= {path.name for path in tmp_path.iterdir()}
    described = json.loads(cli("describe", f'{TASK}:costs={{"V2": 2}}', "--json", "--no-bounds").stdout)
    assert described["costs"] == [1, 1, 3, 3]


@pytest.mark.slow
def test_published_simple_regrets(tmp_path):
    request = {"score": "simple-regret", "horizon": 400, "runs": 300, "out": tmp_path}
    envs = [("CausalBandit-Parallel-v0", {"rare": rare}) for rare in (10, 30)]
    summary = run_benchmark(envs, ["lattimore", "successive-rejects"], **request).summary
    errors = np.hypot(summary["simple_regret_se"], 0.005)
    assert (abs(summary["simple_regret_mean"] - [0.036, 0.166, 0.211, 0.169]) < 3 * errors).all()


def test_an_agent_with_its_own_delta_is_noted(tmp_path):
    agents = ["top-two", "top-two:delta=0.3"]
    results = run_benchmark(TASK, agents, score="best-arm", runs=2, horizon=50, out=tmp_path, jobs=1)
    noted = [note for note in results.score.notes(results.summary) if "its own" in note]
    assert noted == ["top-two:delta=0.3 has its own delta, and is still graded by the benchmark's"]


def drifting_clinic(period):
    return runpy.run_path(str(ROOT / "examples" / "drifting_model.py"))["drifting_clinic"](period)


@pytest.mark.parametrize("budget", [9, 10, 11, 20, 40])
def test_each_checkpoint_is_graded_as_of_its_own_round(tmp_path, no_output, budget):
    """Arm 0 is the best in rounds 1 to 10, and 0.8 * (0.8 - 0.2) behind in rounds 11 to 20."""
    agent = [(Scripted, {"pulls": 0, "names": 0})]
    results = measured(tmp_path, drifting_clinic(10), agent, score="simple-regret", horizon=budget, runs=1)
    expected = 0.48 * ((results.curves["cost"] - 1) // 10 % 2)
    np.testing.assert_allclose(results.curves["simple_regret_mean"], expected)
    assert results.runs["simple_regret"][0] == pytest.approx(expected.iloc[-1])


def test_a_certificate_is_graded_as_of_its_own_round(tmp_path, no_output):
    agents = [(Scripted, {"pulls": 0, "names": 0, "rounds": rounds}) for rounds in (0, 10, 11, 20)]
    runs = measured(tmp_path, drifting_clinic(10), agents, score="best-arm", runs=1).runs
    assert runs["gap"].tolist() == pytest.approx([0, 0, 0.48, 0.48])
    assert runs["wrong"].tolist() == [False, False, True, True]


class Swaps(gym.Wrapper):
    """After ten rounds, its two arms change places."""

    rounds = 0

    def step(self, action):
        self.rounds += 1
        return self.env.step(action if self.rounds <= 10 else 1 - action)


class SwapsOpenly(Swaps):
    @property
    def context_gaps(self):
        return self.unwrapped.context_gaps[:, :: 1 if self.rounds < 10 else -1]


def test_with_contexts_a_changing_model_must_show_its_gaps(tmp_path, no_output):
    """In Switching, arm 0 is 0.2 behind in one of two equally likely contexts, and arm 1 is 0.15 in the other."""
    envs = {"open": SwapsOpenly(task("Switching")), "hidden": Swaps(task("Switching"))}
    results = measured(tmp_path, envs, [(Scripted, {"pulls": 0, "names": 0})], score="simple-regret", horizon=20)
    np.testing.assert_allclose(results.curves["simple_regret_mean"], [0.1] * 10 + [0.075] * 10)
    assert results.failures["error"].str.contains("contradicts its context_gaps").tolist() == [True, True]
