"""The agents that need no graph, or doubt theirs."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import draw_log, model_on, play, task

from causal_gym import check_agent
from causal_gym.agents import RAPS, BlindUCB, SCMLearn, SCMTopTwo, UCBPlus, load_agent, save_agent
from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.errors import DataError, LimitError, UsageError
from causal_gym.graphs import CausalGraph
from causal_gym.models import make_model, make_problem


@pytest.mark.parametrize("agent_class", [SCMLearn, SCMTopTwo, UCBPlus, RAPS])
def test_they_keep_the_interface_with_no_graph(agent_class):
    check_agent(agent_class, "CausalBandit-Task1-v0:graph=unknown", rounds=15)


def mean_regret(env, agent_class, rounds, runs):
    return np.mean([play(env, agent_class(env.unwrapped.problem, seed=i), rounds, i)[1] for i in range(runs)])


def test_it_recovers_the_arm_that_a_dropped_confounder_hides():
    assert mean_regret(task("Task1", graph="V1 -> V2 -> V3", arms="all"), SCMLearn, 4000, 12) < 60


def test_with_no_graph_it_is_far_ahead_of_the_control():
    env = task("Task3", graph="unknown")
    assert mean_regret(env, SCMLearn, 600, 2) < 0.3 * mean_regret(env, BlindUCB, 600, 2)


@pytest.mark.slow
def test_it_mostly_finds_a_best_arm_that_only_leaving_variables_alone_can_show():
    assert mean_regret(task("Task2", graph="unknown"), SCMLearn, 2000, 20) < 200  # any other arm costs over 500


@pytest.mark.slow
def test_it_plays_twenty_variables():
    env = task("FewParents", variables=19, parents=2, arms="up-to-2", instance=100)
    agent = SCMLearn(env.unwrapped.problem, seed=0)
    assert play(env, agent, 1000, 0)[1] < 0.3 * mean_regret(env, BlindUCB, 1000, 1)
    assert set(agent.learned_graph().parents("Y")) == set(env.unwrapped.model.graph.parents("Y"))


def test_a_log_teaches_it_the_graph_and_the_best_arm():
    env = task("Task3", graph="unknown").unwrapped
    agent = SCMLearn(env.problem, seed=0)
    agent.observe(draw_log(env.model, env.model.problem("up-to-2").arms, 100, 0))
    assert agent.learned_graph() == env.model.graph
    assert env.arm_gaps[agent.recommend()] < 0.02 and play(env, agent, 100, 0)[1] < 3


def test_asking_changes_nothing():
    env = task("Task2", graph="unknown")
    quiet, asked = (SCMLearn(env.unwrapped.problem, seed=0) for _ in range(2))
    for seed in range(3):
        asked.recommend(), asked.learned_graph()
        assert play(env, asked, 37, seed)[0] == play(env, quiet, 37, seed)[0]


def test_it_acts_against_its_intent_with_no_graph():
    env = task("GreedyCasino", graph="unknown").unwrapped
    problem, (observation, _) = env.problem, env.reset(seed=0)
    agent = SCMLearn(problem, seed=0)
    for _ in range(600):
        action = agent.act(problem.next_context(observation))
        observation, reward, *_ = env.step(action)
        agent.update(action, observation, reward)
    assert [env.context_gaps[i, agent.recommend(context)] for i, context in enumerate(problem.contexts)] == [0, 0]


def test_own_rewards_overrule_graphs_that_cannot_fit_them():
    """Sachs's cells have feedback, and by the likeliest graphs setting PKA high would pay 0.52."""
    env = task("Replay", graph="unknown").unwrapped
    agent = SCMLearn(env.problem, seed=0)
    for arm, rows in env.model.rows.items():
        agent.beliefs.add_log({env.problem.ordered(arm): rows})
    assert agent.beliefs.means() == pytest.approx(env.arm_means, abs=0.035)
    assert env.problem.arms.index({"PKA": 3}) in agent.beliefs.misfits()


def certified_run(env, seed, **settings):
    agent = SCMTopTwo(env.unwrapped.problem, seed=seed, **settings)
    env.reset(seed=seed)
    while not agent.certified and agent.rounds < 5000:
        play(env, agent, 1)
    return agent


def test_doubt_certifies_the_best_arm_under_a_wrong_graph():
    env = task("Task1", graph="V1 -> V2 -> V3", arms="all")
    for seed in range(3):
        agent = certified_run(env, seed, doubt=0.25)
        assert agent.certified and env.unwrapped.arm_gaps[agent.recommend()] == 0
        assert ("V2", "V3") in agent.learned_graph().bidirected
    assert SCMTopTwo(env.unwrapped.problem).learned_graph() is None


def test_one_better_variant_among_many_is_not_lost_for_the_size_of_its_table():
    equations = {"T": {"probabilities": [1 / 8] * 8}, "Y": {"given": ["T"], "probabilities": [0.3] * 7 + [0.4]}}
    env = CausalBanditEnv(make_model(reward="Y", equations=equations, states={"T": 8}), graph="unknown")
    agents = [certified_run(env, seed) for seed in range(4)]
    assert [env.problem.arms[agent.recommend()] for agent in agents] == [{"T": 7}] * 4
    told = CausalBanditEnv(env.model, arms="all")
    assert [told.problem.arms[certified_run(told, seed, doubt=0.001).recommend()] for seed in range(2)] == [
        {"T": 7}
    ] * 2


def test_no_amount_of_observing_certifies_an_effect_in_doubt():
    model = model_on(CausalGraph.parse("X -> Y"), "Y", 1)
    trusting, doubting = (SCMTopTwo(model.problem("all"), seed=0, doubt=doubt) for doubt in (0, 0.25))
    for agent in (trusting, doubting):
        agent.observe(draw_log(model, [{}], 20_000, 0))
    assert trusting.certified and not doubting.certified


def test_a_certificate_over_graphs_avoids_a_dear_variable_that_does_not_matter():
    model = make_model(
        reward="Y",
        equations={
            "X": {"probabilities": 0.5},
            "Z": {"probabilities": 0.5},
            "Y": {"given": ["X"], "probabilities": [0.2, 0.8]},
        },
    )
    free, dear = (CausalBanditEnv(model, graph="unknown", costs={"Z": cost}) for cost in (0, 50))
    shares = []
    for env in (free, dear):
        agent = certified_run(env, 0, epsilon=0.1)
        assert env.problem.arms[agent.recommend()]["X"] == 1
        shares.append(agent.pulls @ ["Z" in arm for arm in env.problem.arms] / agent.rounds)
    assert shares[1] < shares[0]


def test_what_is_out_of_reach_is_refused_before_any_round():
    chain = CausalGraph.parse(" -> ".join(f"V{i}" for i in range(23)))
    with pytest.raises(LimitError, match="at most 22 variables"):
        SCMLearn(make_problem(chain, "V22"))
    with pytest.raises(LimitError, match="discrete variables"):
        SCMLearn(make_problem(CausalGraph.parse("X -> Y"), "Y", numeric=True))
    with pytest.raises(LimitError, match="too many states"):
        SCMLearn(make_problem(CausalGraph.parse("A -> B -> Y"), "Y", domains={"A": range(200), "B": range(200)}))
    with pytest.raises(UsageError, match="doubt"):
        SCMLearn(task("Task1").unwrapped.problem, doubt=1.5)
    with pytest.raises(UsageError, match="delta"):
        SCMTopTwo(task("Task1").unwrapped.problem, doubt=0.25, delta=1e-6)


def test_a_saved_row_that_is_out_of_range_is_refused(tmp_path):
    agent = SCMLearn(task("Task1", graph="unknown").unwrapped.problem, seed=0)
    agent.observe(pd.DataFrame({"V1": [0], "V2": [1], "V3": [1]}))
    save_agent(agent, path := tmp_path / "agent.npz")
    assert load_agent(path).problem == agent.problem
    with np.load(path) as stored:
        arrays = dict(stored)
    np.savez(path, **arrays | {"row_codes": arrays["row_codes"] + 100})
    with pytest.raises(DataError, match="damaged"):
        load_agent(path)


@pytest.mark.parametrize(("parents", "kept"), [(1, 31), (2, 320)])
def test_ucb_plus_keeps_the_papers_number_of_arms_and_plays_only_those(parents, kept):
    env = task("FewParents", parents=parents)
    agent = UCBPlus(env.unwrapped.problem, seed=0, parents=parents, horizon=2000)
    actions = set(play(env, agent, 500, 0)[0])
    assert len(agent.kept) == kept and actions < set(agent.kept)  # some are only ever seen, and never pulled


def copying_model(graph):
    """Each variable is nearly always 0, unless one of its parents is 1."""
    equations = {}
    for name in graph.variables:
        parents = list(graph.parents(name))
        chances = [0.001] + [0.999] * (2 ** len(parents) - 1)
        equations[name] = {"given": parents, "probabilities": chances if parents else 0.001}
    return make_model(reward="Y", equations=equations)


def searched(env, seed):
    agent = RAPS(env.problem, seed=seed, batch=3, gap=1, shift=1)
    env.reset(seed=seed)
    while not agent.progress.is_done:
        play(env, agent, 1)
    return agent


def formula(graph):
    others = [name for name in graph.variables if name != "Y"]
    return sum(1 / (1 + len((graph.ancestors([x]) ^ graph.ancestors(["P"])) - {x})) for x in others)


def mean_probes_over_all_turns(graph):
    counts = []
    for turns in itertools.permutations(set(graph.variables) - {"Y"}):
        candidates = set(turns)
        counts.append(0)
        for name in filter(candidates.__contains__, turns):
            counts[-1] += 1
            effects = graph.descendants([name])
            candidates -= (set(turns) - effects | {name}) if "Y" in effects else effects
    return np.mean(counts)


@pytest.mark.parametrize(
    ("text", "is_tree"), [("A -> B -> P -> Y; A -> C -> D; P -> E; F", True), ("A -> P -> Y; P -> E; F -> E", False)]
)
def test_raps_probes_as_its_formula_says_unless_paths_meet(text, is_tree):
    graph = CausalGraph.parse(text)
    expected = mean_probes_over_all_turns(graph)
    assert expected == pytest.approx(formula(graph) + (0 if is_tree else 1 / 4))
    env = CausalBanditEnv(copying_model(graph), graph="unknown", arms="up-to-2")
    found = pd.DataFrame([searched(env, seed).run_diagnostics() for seed in range(200)])
    assert found["probes"].mean() == pytest.approx(expected, abs=3 * found["probes"].sem())
    assert (found["parents_found"] == "P").mean() > 0.99


def test_raps_finds_each_parent_and_then_plays_only_them():
    env = CausalBanditEnv(copying_model(CausalGraph.parse("A -> P -> Q -> Y; P -> Y; B -> C")), graph="unknown")
    agent = searched(env, 0)
    assert agent.progress.parents == ["Q", "P"]
    assert {frozenset(env.problem.arms[arm]) for arm in play(env, agent, 50)[0]} == {frozenset("PQ")}
    with pytest.raises(LimitError, match="every arm that sets one variable"):
        RAPS(task("FewParents").unwrapped.problem)
