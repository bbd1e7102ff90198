"""Settings that keep the graph from an agent, or give it only the arms that its own graph suggests."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import cli, draw_log, measured, task

from causal_gym.agents import BanditAgent, SCMLearn
from causal_gym.agents.catalogue import AGENTS
from causal_gym.bench import load_results
from causal_gym.bounds import lai_robbins
from causal_gym.errors import CausalGymError, LimitError, ModelError, UsageError
from causal_gym.graphs import CausalGraph


@pytest.mark.parametrize("name", ["Task1", "Task3", "Random", "Custom", "GreedyCasino", "Replay"])
def test_an_unknown_graph_leaves_the_same_system_in_another_order(name):
    hidden = task(name, graph="unknown").unwrapped
    plain = task(name, **({} if name == "Replay" else {"arms": "all"})).unwrapped
    problem = hidden.problem
    assert problem.graph is None and problem.variables != plain.problem.variables
    assert dict(zip(problem.arms, hidden.arm_means)) == pytest.approx(dict(zip(plain.problem.arms, plain.arm_means)))
    hidden.reset(seed=0)
    arm = len(problem.arms) - 1
    steps = [hidden.step(arm) for _ in range(2000)]
    assert all(problem.rewards(np.array([problem.checked(arm, each[0])])) == each[1] for each in steps[:50])
    assert np.mean([each[1] for each in steps]) == pytest.approx(hidden.arm_means[arm], abs=0.04)


def test_ones_own_log_is_replayed_with_no_graph():
    model = task("Task1").unwrapped.model
    log = draw_log(model, [{}, {"V1": 0}], 100, 0).assign(name=lambda log: log.index.map("row {}".format))
    with pytest.warns(UserWarning, match="left out.*name"):
        env = task("Replay", log=log, graph="unknown", reward="V3").unwrapped
    assert env.problem.graph is None and env.arm_means == pytest.approx(log.groupby("do")["V3"].mean().tolist())


def test_the_shuffle_is_frozen_and_says_nothing_of_the_reward():
    assert task("Task3", graph="unknown").unwrapped.problem.variables == ("V3", "V4", "V5", "V6", "V1", "V7", "V2")
    problems = [task("Random", graph="unknown", instance=i, variables=4).unwrapped.problem for i in range(30)]
    assert {problem.reward_column for problem in problems} == {0, 1, 2, 3}


def test_an_unknown_graph_passes_gymnasiums_checks_and_renders():
    check_env(task("Task2", graph="unknown", render_mode="rgb_array").unwrapped)
    assert gym.make_vec("CausalBandit-Task2-v0", 3, graph="unknown").problem.graph is None


@pytest.mark.parametrize("arms", ["pomis", "mis", "told"])
def test_menus_that_need_the_graph_are_refused(arms):
    with pytest.raises(UsageError, match="needs the graph"):
        task("Task1", graph="unknown", arms=arms)


@pytest.mark.parametrize("name", ["scm-hedge", "scm-ucb", "scm-ts", "scm-aam", "lattimore", "c-ucb"])
def test_an_agent_that_needs_a_graph_says_what_to_use(name):
    with pytest.raises(LimitError, match="scm-learn"):
        AGENTS[name].load()(task("Task1", graph="unknown", arms="atomic").unwrapped.problem)


def test_up_to_k_is_every_small_intervention():
    every = task("Task2", arms="all").unwrapped.problem.arms
    for size in (1, 2, 9):
        assert task("Task2", arms=f"up-to-{size}").unwrapped.problem.arms == tuple(a for a in every if len(a) <= size)
    for typed in ("up-to-0", "up-to-k", "up-to--1"):
        with pytest.raises(ModelError, match="whole number"):
            task("Task2", arms=typed)


def test_told_arms_come_from_the_told_graph_and_regret_from_the_best_of_all():
    env = task("Task1", graph="V1 -> V2 -> V3", arms="told").unwrapped
    assert env.problem.arms == ({"V2": 0}, {"V2": 1})
    env.reset(seed=0)
    best = task("Task1", arms="all").unwrapped.arm_means.max()
    assert [env.step(arm)[4]["regret"] for arm in (0, 1)] == pytest.approx(best - env.arm_means)
    envs = gym.make_vec("CausalBandit-Task1-v0", 2, graph="V1 -> V2 -> V3", arms="told")
    envs.reset(seed=0)
    assert envs.step(np.arange(2))[4]["regret"] == pytest.approx(best - env.arm_means) and env.arm_gaps.min() > 0.2
    assert task("Task3", arms="told").unwrapped.problem == task("Task3").unwrapped.problem
    with pytest.raises(ModelError, match="no arm"):
        lai_robbins(env)


def test_told_arms_with_a_context_have_the_regret_of_that_context():
    settings = {"instance": 4, "variables": 4, "context": ["V1"]}
    told, every = (
        task("Random", arms="told", graph="V1; V2; V3; V4", **settings),
        task("Random", arms="all", **settings),
    )
    assert told.unwrapped.problem.arms == ({},)
    assert told.unwrapped.context_gaps == pytest.approx(every.unwrapped.context_gaps[:, :1])
    assert told.unwrapped.context_gaps.max() > 0


def test_few_parents_follows_its_recipe():
    env = task("FewParents")
    assert (env.spec.max_episode_steps, env.action_space.n, env.unwrapped.problem.graph) == (2000, 1512, None)
    models = [task("FewParents", instance=i, parents=2, set_size=1).unwrapped.model for i in range(60)]
    assert {len(model.graph.parents("Y")) for model in models} == {2}
    assert np.mean([len(model.graph.directed) - 2 for model in models]) == pytest.approx(28 * 2 / 8, abs=0.8)
    edges = [edge for model in models for edge in model.graph.directed if edge[1] != "Y"]
    assert np.mean([cause < effect for cause, effect in edges]) == pytest.approx(0.5, abs=0.08)
    # Two rows of a table share 0.3 of their weight, and a flat Dirichlet's entry has the variance 1/18.
    tables = [each.table.reshape(-1, 3) for model in models for name, each in model.mechanisms.items() if name != "Y"]
    differences = [table[0] - table[1] for table in tables if len(table) > 1]
    assert np.var(differences) == pytest.approx(2 * 0.7**2 / 18, rel=0.15)
    assert task("FewParents", graph=None, arms="pomis").action_space.n == 3


@pytest.mark.parametrize("settings", [{"parents": 9}, {"set_size": 0}, {"states": 1}, {"variables": 60}])
def test_few_parents_refuses_bad_settings(settings):
    with pytest.raises(CausalGymError, match=r"parents|set_size|states"):
        task("FewParents", **settings)


class Guesser(BanditAgent):
    def __init__(self, problem, *, seed=None, guess="V1 -> V2 -> V3"):
        super().__init__(problem, seed=seed)
        self.guess = guess

    def choose(self):
        return 0

    def learned_graph(self):
        return CausalGraph.parse(self.guess) if "V" in self.guess else self.guess


@pytest.mark.parametrize("score", ["regret", "simple-regret"])
def test_a_learnt_graph_is_scored_by_pairs(score, tmp_path, no_output):
    guesses = ["V1 -> V2 -> V3; V1 <-> V3", "V2 -> V1; V2 -> V3", "V1 -> V3; V3 -> V2", "V1; V2; V3"]
    agents = [*((Guesser, {"guess": guess}) for guess in guesses), "ts"]
    results = measured(tmp_path, "CausalBandit-Task1-v0:graph=unknown", agents, score=score)
    assert results.summary["edge_errors"].tolist() == pytest.approx([0, 1, 3, 2, np.nan], nan_ok=True)
    assert results.summary["parents_right"].tolist()[:4] == [1, 1, 0, 0]
    assert results.runs["edge_errors"].tolist()[:8] == [0, 0, 1, 1, 3, 3, 2, 2]


def test_a_learnt_graph_that_is_none_costs_only_its_runs(tmp_path, no_output):
    results = measured(tmp_path, "CausalBandit-Task1-v0", [(Guesser, {"guess": "no idea"}), "ts"])
    assert "must return a CausalGraph" in results.failures["error"][0] and len(results.runs) == 2


def test_tables_mark_the_agents_that_were_given_the_true_graph(tmp_path):
    envs = ["CausalBandit-Task1-v0", "CausalBandit-Task1-v0:graph=unknown"]
    summary = measured(tmp_path, envs, [SCMLearn, "ts"]).summary
    assert summary["given_graph"].tolist() == ["true graph", "no graph", "no graph", "no graph"]
    assert load_results(tmp_path).runs["given_graph"].tolist() == list(
        itertools.chain(["true graph"] * 2, ["no graph"] * 6)
    )
    page, paper = ((tmp_path / name).read_text(encoding="utf-8") for name in ("report.html", "summary.tex"))
    assert "scm-learn†" in page and "ts†" not in page and "true graph, in 1 of the 2 environments" in page
    assert r"scm-learn\dag{}" in paper and "edge errors" in page


def test_describe_says_what_agents_are_not_told():
    assert "Agents are told no graph" in cli("describe", "CausalBandit-Task1-v0:graph=unknown", "--no-bounds").stdout
    told = cli("describe", "CausalBandit-Task1-v0", "--arms", "told", "--set", "graph=V1 -> V2 -> V3").stdout
    assert "The best intervention is no arm. It pays 0.266 more" in told
