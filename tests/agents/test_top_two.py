"""The two top-two agents, and the evidence that they go by."""

import copy
import itertools
import math
import pickle
import warnings

import casadi
import numpy as np
import pytest
from helpers import draw_log, feed, play, small_model, task
from scipy import optimize, special

from causal_gym import agents
from causal_gym.agents import SCMTopTwo, TopTwo, load_agent, save_agent
from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.errors import GraphWarning, UsageError
from causal_gym.inference import Inference
from causal_gym.inference.contests.duels import duels
from causal_gym.inference.likelihood.circuit import exposures
from causal_gym.inference.likelihood.contrast import Contrast
from causal_gym.inference.sample import RowSample
from causal_gym.models import make_model

BOTH = [SCMTopTwo, TopTwo]


def certify(env, agent, seed, cap=20_000):
    env.reset(seed=seed)
    while not agent.certified and agent.rounds < cap:
        play(env, agent, 1)
    return agent


def coins(*means):
    """One cause with a value for each arm, so that the graph shares nothing."""
    rows = [[1 - mean, mean] for mean in means]
    equations = {"A": {"probabilities": [1 / len(means)] * len(means)}, "Y": {"given": ["A"], "probabilities": rows}}
    return CausalBanditEnv(make_model(reward="Y", equations=equations, states={"A": len(means)}))


@pytest.mark.parametrize("values", [[0, 1], [0, 0.3, 0.4, 1]])
@pytest.mark.parametrize("seed", range(4))
def test_duels_agree_with_a_general_solver(values, seed):
    values, margin = np.array(values, float), 0.1 * seed
    counts = np.random.default_rng(seed).integers(0, 30, (2, len(values))) + 0.5
    counts = counts[np.argsort(-counts @ values / counts.sum(axis=1))]
    fitted = counts / counts.sum(axis=1, keepdims=True)

    def chances(logits):
        return special.softmax(logits.reshape(2, -1), axis=1)

    found = optimize.minimize(
        lambda logits: (counts * np.log(fitted / chances(logits))).sum(),
        np.log(fitted).ravel(),
        constraints={"type": "ineq", "fun": lambda logits: np.diff(chances(logits) @ values) - margin},
        tol=1e-12,
    )
    duel = duels(counts, values, 0, margin)
    assert duel.evidence[1] == pytest.approx(found.fun, rel=1e-4, abs=1e-6)
    rates = special.rel_entr(fitted, chances(found.x)).sum(axis=1)
    assert [duel.leader_rates[1], duel.own_rates[1]] == pytest.approx(rates, rel=1e-3, abs=1e-6)


def largest_lead_by_response_types(rows, leader, arm, radius):
    """For Z -> X -> Y with X <-> Y and the arms do(Z=0), do(Z=1), do(X=0), do(X=1). It is a convex program."""
    types = list(itertools.product(itertools.product((0, 1), repeat=2), repeat=2))

    def outcome(k, x_of, y_of):
        x = x_of[k] if k < 2 else k - 2
        return x, y_of[x]

    seen, counts = np.unique(rows, axis=0, return_counts=True)
    produces = np.array([[outcome(k, *kind) == (x, y) for kind in types] for k, x, y in seen], float)
    lead = np.array([outcome(arm, *kind)[1] - outcome(leader, *kind)[1] for kind in types], float)

    p = casadi.SX.sym("p", 16)
    fit = casadi.dot(counts, casadi.log(produces @ p))

    def largest(objective, least_fit):
        program = {"x": p, "f": -objective, "g": casadi.vertcat(casadi.sum1(p), fit)}
        solver = casadi.nlpsol("solver", "ipopt", program, {"ipopt": {"print_level": 0, "sb": "yes"}, "print_time": 0})
        found = solver(x0=1 / 16, lbx=0, lbg=[1, least_fit], ubg=[1, np.inf])
        assert solver.stats()["success"]
        return -float(found["f"])

    return largest(casadi.dot(lead, p), largest(fit, -np.inf) - radius)


@pytest.mark.parametrize("pulls", [(40, 40, 40, 40), (300, 100, 0, 3), (5, 0, 200, 30)])
def test_the_largest_lead_agrees_with_ipopt(pulls):
    env, rows = task("Task1"), []
    inference = Inference(env.unwrapped.problem)
    env.reset(seed=sum(pulls))
    for arm in np.repeat(range(4), pulls).tolist():
        inference.add(arm, observation := env.step(arm)[0])
        rows.append([arm, *observation[1:]])
    contrast = Contrast(inference.likelihood)
    contrast.refit(inference.counts)
    for leader, arm in itertools.permutations(range(4), 2):
        expected = largest_lead_by_response_types(rows, leader, arm, 5.0)
        assert contrast.careful(leader, arm, 5.0).sizes[0] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("position", range(6))
def test_exposures_are_the_expected_counts(position):
    model = small_model(position)
    env = CausalBanditEnv(model, arms="atomic")
    inference, expected = Inference(env.problem), []
    for arm, intervention in enumerate(env.problem.arms):
        joint, counts = model.distribution(intervention), np.zeros_like(inference.counts)
        for values in np.argwhere(joint > 0):
            counts[inference.likelihood.terms(arm, values[None])[0]] += joint[tuple(values)]
        expected.append(counts)
    chances = Contrast(inference.likelihood).refit(1e6 * sum(expected))
    assert exposures(inference.likelihood, chances) * chances == pytest.approx(np.array(expected), abs=1e-5)


@pytest.mark.parametrize("agent_class", BOTH)
@pytest.mark.parametrize("seed", range(3))
def test_a_certificate_has_the_evidence_that_it_claims(agent_class, seed):
    env = coins(0.7, 0.5, 0.45)
    agent = certify(env, agent_class(env.problem, seed=seed, epsilon=0.05, delta=0.1), seed)
    leader, wins, losses = agent.recommend(), agent.reward_sums, agent.pulls - agent.reward_sums

    def fit(arm, mean):
        return special.xlogy(wins[arm], mean) + special.xlogy(losses[arm], 1 - mean)

    grid, best = np.linspace(1e-6, 0.95 - 1e-6, 20_000), [fit(arm, wins[arm] / agent.pulls[arm]) for arm in range(3)]
    evidence = [best[leader] + best[k] - (fit(leader, grid) + fit(k, grid + 0.05)).max() for k in {0, 1, 2} - {leader}]
    needed = math.log((1 + math.log(agent.rounds)) / 0.1)
    assert needed - 0.05 < min(evidence) < needed + 1


@pytest.mark.parametrize("agent_class", BOTH)
def test_tied_arms_are_certified_and_a_lone_arm_at_once(agent_class):
    env = coins(0.6, 0.6, 0.2)
    agent = certify(env, agent_class(env.problem, seed=0, epsilon=0.15), 0)
    assert agent.certified
    assert agent.recommend() < 2
    lone = task("Task1", arms=[{"V1": 0}])
    agent = agent_class(lone.unwrapped.problem, seed=0)
    assert play(lone, agent, 30, seed=0)[0] == [0] * 30
    assert agent.certified


def test_it_observes_where_that_is_cheaper_than_setting_either_contender():
    model = make_model(reward="Y", noise={"U": 0.5, "V": 0.3}, equations={"X": "U", "Y": "X ^ V"})
    arms = [{}, {"X": 0}, {"X": 1}]
    env = CausalBanditEnv(model, arms=arms, costs={"X": 20})
    agent = certify(env, SCMTopTwo(env.problem, seed=0), 0)
    assert agent.recommend() == 2
    assert agent.pulls[0] > 0.9 * agent.rounds


def test_the_graph_saves_pulls():
    env = task("Task2")
    with_graph, without = (
        sum(certify(env, each(env.unwrapped.problem, seed=seed), seed).rounds for seed in range(10)) for each in BOTH
    )
    assert with_graph < 0.8 * without


def test_it_runs_and_certifies_on_a_wide_graph():
    env = task("Parallel").unwrapped
    agent = certify(env, SCMTopTwo(env.problem, seed=0), 0, cap=3000)
    assert (agent.uses_likelihood, agent.certified, env.arm_gaps[agent.recommend()]) == (False, True, 0)
    assert agent.pulls.argmax() == env.problem.arms.index({})


def test_contradicting_rewards_withhold_the_certificate():
    env = task("NonBenign").unwrapped
    agent = SCMTopTwo(env.problem, seed=0)
    with pytest.warns(GraphWarning, match="certifies nothing") as caught:
        certify(env, agent, 0, cap=1500)
    assert (len(caught), agent.certified, agent.trusts_graph) == (1, False, False)
    assert env.arm_gaps[agent.recommend()] == 0


def test_a_contradiction_that_no_mean_shows_withholds_it_too():
    model = make_model(reward="Y", noise={"U": 0.5, "V": 0.1}, equations={"X": "U", "Y": "X ^ V", "W": "X"})
    log = draw_log(model, [{"X": 0}, {"X": 1}], 200, seed=0)
    right, wrong = (SCMTopTwo(model.problem().with_graph(graph), seed=0) for graph in ("X -> Y; X -> W", "X -> Y; W"))
    right.observe(log)
    with pytest.warns(GraphWarning, match="W.*may be missing"):
        wrong.observe(log)
    assert (right.certified, wrong.certified, wrong.recommend()) == (True, False, right.recommend())


def test_a_sample_keeps_every_row_until_it_is_full():
    problem = task("Parallel", causes=20).unwrapped.problem
    sample, rows = RowSample(problem), np.random.default_rng(0).integers(0, 2, (20_000, 21))
    sample.add_rows(("X1",), np.tile(rows[:3], (50, 1)), np.zeros(150))
    assert sorted(sample.joined_with({}, {})[0]["X1",].tolist()) == sorted(rows[:3].tolist() * 50)
    for row in rows.tolist():
        sample.add((), row, 0.0)
    assert len(np.unique(sample.joined_with({}, {})[0][()], axis=0)) == 4096 - 3


@pytest.mark.parametrize("agent_class", BOTH)
@pytest.mark.parametrize(("name", "settings"), [("Task2", {}), ("Parallel", {"causes": 20}), ("NonBenign", {})])
@pytest.mark.filterwarnings("ignore::causal_gym.errors.GraphWarning")
def test_saved_at_any_time_it_continues(agent_class, name, settings, tmp_path):
    env = task(name, **settings)
    agent = agent_class(env.unwrapped.problem, seed=0)
    env.reset(seed=0)
    for rounds in (0, 40, 150):
        play(env, agent, rounds)
        save_agent(agent, tmp_path / "agent.npz")
        twin, twins_env = load_agent(tmp_path / "agent.npz"), copy.deepcopy(env)
        assert (agent.certified, agent.recommend()) == (twin.certified, twin.recommend())
        assert play(env, agent, 30) == play(twins_env, twin, 30)


@pytest.mark.parametrize("agent_class", BOTH)
def test_a_batch_is_spread(agent_class):
    env = task("Task1")
    agent = agent_class(env.unwrapped.problem, seed=0)
    feed(env, [agent], 10, seed=0)
    assert len({agent.act() for _ in range(100)}) > 1


@pytest.mark.parametrize("settings", [{"epsilon": -0.1}, {"delta": 0}, {"delta": 1}, {"epsilon": "small"}])
@pytest.mark.parametrize("agent_class", BOTH)
def test_bad_settings_are_refused(agent_class, settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        agent_class(task("Task1").unwrapped.problem, **settings)


@pytest.mark.parametrize(
    "name",
    [
        "SCMTopTwo",
        "TopTwo",
        "SCMHedge",
        "SCMUCB",
        "SCMTS",
        "SCMAAM",
        "BlindUCB",
        "ThompsonSampling",
        "UCB",
        "RandomAgent",
    ],
)
def test_every_agent_recommends_and_asking_changes_nothing(name):
    env = task("Task1")
    asked, left = (getattr(agents, name)(env.unwrapped.problem, seed=0) for _ in range(2))
    assert asked.recommend() in range(4)
    for seed in range(5):
        feed(env, [asked, left], 20, seed)
        asked.recommend()
        assert play(env, asked, 3, seed) == play(env, left, 3, seed)
    assert asked.recommend() == env.unwrapped.arm_means.argmax()


@pytest.mark.parametrize("name", ["SCMTopTwo", "SCMHedge", "SCMUCB", "SCMTS"])
def test_causal_agents_recommend_an_arm_that_they_only_observed(name):
    model = make_model(reward="Y", noise={"U": 0.5, "V": 0.2}, equations={"X": "U", "Y": "X ^ V"})
    agent = getattr(agents, name)(model.problem("all"), seed=0)
    agent.observe(draw_log(model, [{}], 300, seed=0))
    assert agent.problem.arms[agent.recommend()] == {"X": 1}


@pytest.mark.slow
def test_the_wrong_rate_holds_just_past_epsilon():
    env = coins(0.5, 0.39, 0.39)
    with warnings.catch_warnings(action="ignore", category=GraphWarning):
        done = [certify(env, SCMTopTwo(env.problem, seed=seed, epsilon=0.1), seed) for seed in range(300)]
    assert all(agent.certified for agent in done)
    assert np.mean([agent.recommend() != 0 for agent in done]) < 0.05


def test_memory_does_not_grow():
    env = task("Task1")
    agent = SCMTopTwo(env.unwrapped.problem, seed=0)
    feed(env, [agent], 100, seed=0)
    size = len(pickle.dumps(agent))
    play(env, agent, 3000)
    assert len(pickle.dumps(agent)) < size + 200


def test_a_graph_in_which_no_arm_matters_gives_a_warning():
    problem = task("Task1").unwrapped.problem
    with pytest.warns(GraphWarning, match="no arm affects V3"):
        SCMTopTwo(problem.with_graph("V1 -> V2; V3"), seed=0)
