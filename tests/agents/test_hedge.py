import math
import warnings

import numpy as np
import pytest
from helpers import draw_log, feed, measured, play, task
from scipy import integrate, optimize, special, stats

from causal_gym.agents import SCMTS, SCMUCB, BlindUCB, SCMHedge, load_agent, save_agent
from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.errors import GraphWarning
from causal_gym.graphs import CausalGraph
from causal_gym.inference.beliefs.own import OwnRewards
from causal_gym.inference.check import GraphCheck
from causal_gym.inference.kl import kl_bounds
from causal_gym.models import make_model
from causal_gym.studies import suggest

pytestmark = pytest.mark.filterwarnings("ignore:scm-hedge has stopped")

NO_INSTRUMENT = "V1; V2 -> V3; V2 <-> V3"  # Task 1 without V1 -> V2, so that its two arms on V1 look alike
CASES = {"narrow": ("Task2", {}), "wide": ("Parallel", {"causes": 25}), "between": ("Parallel", {"causes": 9})}


def mean_regret(env, agent_class, rounds, runs):
    return np.mean([play(env, agent_class(env.unwrapped.problem, seed=s), rounds, s)[1] for s in range(runs)])


@pytest.mark.parametrize("radius", [-3, -0.01, 0.5, 8])
def test_kl_bounds_match_a_root_finder(radius):
    sums, pulls = np.array([0.125, 3, 700]), np.array([0.25, 10, 1000])

    def root(mean, count):
        def excess(q):
            return count * (special.rel_entr(mean, q) + special.rel_entr(1 - mean, 1 - q)) - abs(radius)

        end = 1 - 1e-15 if radius > 0 else 1e-15
        return end if excess(end) < 0 else optimize.brentq(excess, mean, end, xtol=1e-14)

    bounds = kl_bounds(sums, pulls, np.full(3, float(radius)))
    np.testing.assert_allclose(bounds, list(map(root, sums / pulls, pulls)), atol=1e-9)


def test_the_evidence_matches_an_integral():
    wrong = integrate.quad(lambda p: stats.beta.pdf(p, 1.1, 1.9) * p**14 * (1 - p) ** 6, 0, 1, epsabs=0)[0]
    own = OwnRewards(task("Task1", arms=[{"V1": 0}, {"V1": 1}]).unwrapped.problem)
    own.sums[:], own.rows[:] = [5, 14], [10, 20]
    assert GraphCheck(own, own)._doubt_of(np.array([0.5, 0.3])) == pytest.approx(
        (math.log(0.5 + 0.5 * wrong / (0.3**14 * 0.7**6)), 1, 20, 0.7, 0.3)
    )


def test_with_no_margin_it_is_the_control():
    env = task("Task3")
    hedge, control = SCMHedge(env.unwrapped.problem, seed=1, margin=0), BlindUCB(env.unwrapped.problem, seed=1)
    env.reset(seed=1)
    for _ in range(300):
        indices, arm = control.indices(), hedge.act()
        assert indices[arm] == indices.max()
        result = env.step(arm)[:2]
        hedge.update(arm, *result)
        control.update(arm, *result)


def test_a_true_graph_beats_the_control():
    env = task("Task3")
    assert mean_regret(env, SCMHedge, 400, 8) < 0.7 * mean_regret(env, BlindUCB, 400, 8)


def test_a_wrong_graph_costs_little_and_is_reported_once():
    env = task("Task1", graph=NO_INSTRUMENT)
    agent = SCMHedge(env.unwrapped.problem, seed=0)
    assert agent.trusts_graph and agent.distrust_reason is None
    feed(env, [agent], 100, seed=0)
    with pytest.warns(
        GraphWarning, match=r"stopped trusting .* do\(V1=\d\) paid 0\.\d+ on average in 100 pulls"
    ) as said:
        play(env, agent, 200)
    assert len(said) == 1 and not agent.trusts_graph and "V1=" in agent.distrust_reason
    assert mean_regret(env, SCMHedge, 1500, 6) < 0.25 * mean_regret(env, SCMUCB, 1500, 6)


def test_an_arm_that_a_wrong_graph_hides_is_found():
    """The graph says that do(V1=0) changes nothing, and 2,000 observations agree with all that it says."""
    env = task("Task1", graph="V1; V2 -> V3", arms=[{"V1": 0}, {"V2": 1}]).unwrapped
    log = draw_log(env.model, [{"V2": 1}], 2000, seed=0)
    log = log.reindex([*log.index, *range(2000, 4000)]).fillna({"V1": 1, "V2": 0, "V3": 0, "do": ""})
    for agent_class, finds in ((SCMHedge, True), (SCMUCB, False)):
        agent = agent_class(env.problem, seed=0)
        agent.observe(log)
        assert (play(env, agent, 400, seed=0)[0][-100:].count(0) > 90) == finds


def test_the_prior_alone_raises_no_doubt():

    equations = {"V0": "0"} | {f"V{i}": f"V{i - 1}" for i in range(1, 30)}
    env = CausalBanditEnv(make_model(reward="V29", equations=equations), arms=[{"V0": 0}, {"V0": 1}])
    with warnings.catch_warnings(action="error", category=GraphWarning):
        assert play(env, SCMHedge(env.problem, seed=0), 600, seed=0)[1] < 10


def test_a_wide_graph_is_learnt_by_observing():
    env = task("Parallel", causes=40)
    agent = SCMHedge(env.unwrapped.problem, seed=0)
    assert agent.inference is None and not agent.uses_likelihood
    assert mean_regret(env, SCMHedge, 500, 6) < 0.6 * mean_regret(env, BlindUCB, 500, 6)


def test_the_likelihood_takes_over_once_its_table_can_be_filled():
    env = task("Parallel", causes=9).unwrapped
    agent = SCMHedge(env.problem, seed=0)
    agent.observe(draw_log(env.model, [{}], 4 * 2**9 - 10, seed=0))
    assert not agent.uses_likelihood
    actions = play(env, agent, 400, seed=0)[0]
    assert agent.uses_likelihood and actions.count(env.arm_means.argmax()) > 200


@pytest.mark.parametrize("agent_class", [SCMUCB, SCMTS])
def test_the_trusting_agents_warn_of_tables_that_no_run_fills(agent_class):
    with pytest.warns(GraphWarning, match=r"Y given X1, .* and 4 more has 4,096 strata.*scm-hedge"):
        agent_class(task("Parallel", causes=12).unwrapped.problem)
    with warnings.catch_warnings(action="error"):
        agent_class(task("Parallel", causes=6).unwrapped.problem)


@pytest.mark.parametrize("case", CASES)
def test_a_saved_hedge_goes_on_as_it_would_have(case, tmp_path):
    env = task(CASES[case][0], **CASES[case][1])
    agent = SCMHedge(env.unwrapped.problem, seed=0, margin=2)
    play(env, agent, 70, seed=0)
    agent.act()
    save_agent(agent, tmp_path / "agent.npz")
    assert play(env, load_agent(tmp_path / "agent.npz"), 150, seed=1) == play(env, agent, 150, seed=1)


@pytest.mark.parametrize("case", CASES)
def test_a_log_teaches_what_its_pulls_would(case):
    env = task(CASES[case][0], **CASES[case][1]).unwrapped
    log, (pulled, shown) = draw_log(env.model, env.problem.arms, 3, seed=0), (SCMHedge(env.problem) for _ in "ab")
    for position, row in enumerate(log[list(env.problem.variables)].to_numpy()):
        pulled.update(position // 3, row, row[env.problem.reward_column])
    shown.observe(log)
    for name, value in pulled.saved_state().items():
        if name not in ("random_state", "doubt", "tested_at"):  # it weighs pulls only when it next chooses
            np.testing.assert_equal(shown.saved_state()[name], value, name)


def test_saved_straight_after_a_log_it_keeps_its_distrust(tmp_path):
    env = task("NonBenign").unwrapped
    agent = SCMHedge(env.problem, seed=0)
    agent.observe(draw_log(env.model, env.problem.arms, 50, seed=0))
    save_agent(agent, tmp_path / "agent.npz")
    assert not load_agent(tmp_path / "agent.npz").trusts_graph


@pytest.mark.parametrize("agent_class", [SCMHedge, BlindUCB])
def test_a_batch_is_spread(agent_class):
    agent = agent_class(task("Task2").unwrapped.problem, seed=0)
    assert len({agent.act() for _ in range(40)}) == 8


def test_on_a_wide_graph_a_batch_observes_most_and_the_next_tries_what_was_never_seen():
    env = task("Parallel", causes=25, rare=5).unwrapped
    agent = SCMHedge(env.problem, seed=0)
    env.reset(seed=0)
    batch = [agent.act() for _ in range(40)]
    for arm in batch:
        agent.update(arm, *env.step(arm)[:2])
    unseen = set(np.flatnonzero(agent.pool.rows == 0))
    assert np.bincount(batch).argmax() == 0 and unseen and unseen <= {agent.act() for _ in range(20)}


def test_a_benchmark_records_the_distrust(tmp_path, capsys):
    envs = ["CausalBandit-Markovian-v0", "CausalBandit-Markovian-v0:graph=X1; X2; Y; Z1; Z2"]
    results = measured(tmp_path, envs, "scm-hedge", horizon=1000)
    assert results.summary["distrust_rate"].tolist() == [0, 1]
    assert results.runs["distrust_reason"].str.contains("paid").tolist() == [False, False, True, True]
    assert "stopped trusting the graph in 2 of its 4 runs" in capsys.readouterr().err


def test_suggest_hedges_by_default_and_takes_any_width():
    env = task("Task1").unwrapped
    doubting = suggest(draw_log(env.model, env.problem.arms, 100, 0), NO_INSTRUMENT, "V3", arms=env.problem.arms)
    assert doubting.next == ({"V1": 0},) and "without the graph" in doubting.warnings[-1]

    env = task("Parallel").unwrapped
    log = draw_log(env.model, [{}], 200, seed=0)
    found = suggest(log, env.problem.graph, "Y", arms="atomic").candidates
    assert found["estimate"].isna().sum() == 2
    assert found["estimate"][found["intervention"] == {"X1": 0}].item() == pytest.approx(log.Y[log.X1 == 0].mean())


@pytest.mark.parametrize("causes", [3, 25])
def test_a_log_that_contradicts_the_graph_shows_at_once(causes):
    env = task("Parallel", causes=causes).unwrapped
    (paying,) = env.problem.arms[env.arm_means.argmax()]
    others = [edge for edge in env.problem.graph.directed if paying not in edge]
    log = draw_log(env.model, [{}, {paying: 1}], 300, seed=0)
    for graph, is_true in ((env.problem.graph, True), (CausalGraph(env.problem.variables, others), False)):
        agent = SCMHedge(env.problem.with_graph(graph), seed=0)
        agent.observe(log)
        assert (agent.trusts_graph, agent.distrust_reason is None) == (is_true, is_true)


@pytest.mark.parametrize("setting", [{"prior": 8}, {"radius": 6}, {"patience": 0.05}])
def test_its_settings_apply_on_a_wide_graph(setting):
    env = task("Parallel", causes=25)
    usual, other = (play(env, SCMHedge(env.unwrapped.problem, seed=0, **each), 200, 0) for each in ({}, setting))
    assert usual != other
