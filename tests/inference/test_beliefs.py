"""Every form of beliefs keeps one interface, and the two main rules play on any of them."""

import importlib.util
import math
import sys

import numpy as np
import pytest
from helpers import ROOT, feed, play, task
from scipy import stats

from causal_gym import check_agent
from causal_gym.agents import SCMTS, SCMUCB, BlindUCB, GaussianTS, SCMHedge, SCMTopTwo, TopTwo, load_agent, save_agent
from causal_gym.bench.scoring.turns import actor
from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.errors import AgentError, GraphWarning, LimitError
from causal_gym.inference.beliefs.forms import graph_beliefs, own_beliefs
from causal_gym.inference.beliefs.pooled import Pooled
from causal_gym.inference.contests.base import NormalContest, Question
from causal_gym.models import make_model, make_problem

SPEC = importlib.util.spec_from_file_location("own_beliefs", ROOT / "examples" / "own_beliefs.py")
SPEC.loader.exec_module(example := sys.modules.setdefault(SPEC.name, importlib.util.module_from_spec(SPEC)))


def mediated(unit=1.0, origin=0.0, arms=4, direct=0.0, **settings):
    """X acts through M, and by `direct` also past it. C moves the reward, and can be a context."""
    means = [origin + unit * (m * (1 - 2 * c / 3) - direct * x) for c in (0, 1) for x in range(arms) for m in (0, 1)]
    equations = {
        "C": {"probabilities": 0.5},
        "X": {"probabilities": [1 / arms] * arms},
        "M": {"given": ["X"], "probabilities": np.linspace(0.1, 0.9, arms)},
        "Y": {"given": ["C", "X", "M"], "means": means, "sd": 0.5 * unit},
    }
    model = make_model(reward="Y", equations=equations, states={"X": arms}, non_manipulable=["C", "M"])
    return CausalBanditEnv(model, arms=[{"X": x} for x in range(arms)], graph="X -> M -> Y; C -> Y", **settings)


def actions(env, agent, rounds, seed=0):
    act, (observation, _), taken = actor(env, agent), env.reset(seed=seed), []
    for _ in range(rounds):
        taken.append(act(observation))
        observation, reward, *_ = env.step(taken[-1])
        agent.update(taken[-1], observation, reward)
    return taken


FORMS = {
    "own": own_beliefs,
    "by the graph": lambda problem: graph_beliefs(problem, 0.25, 1024),
    "pooled": Pooled,
    "a user's": example.Additive,
}


@pytest.mark.parametrize(
    ("form", "numeric"), [*((form, False) for form in FORMS), ("own", True), ("by the graph", True)]
)
def test_a_form_closes_in_on_the_true_means(form, numeric):
    env = mediated() if numeric else task("Task1").unwrapped
    beliefs, arms, none = FORMS[form](env.problem), len(env.problem.arms), np.zeros(len(env.problem.arms))
    env.reset(seed=0)
    for arm in list(range(arms)) * 300:
        observation, reward, *_ = env.step(arm)
        beliefs.add_pull(arm, env.problem.checked(arm, observation), reward)
    low, high = (beliefs.bounds(np.full(arms, radius), none) for radius in (-6.0, 6.0))
    assert np.all((low < env.arm_means) & (env.arm_means < high) & (high - low < 0.3))
    assert np.all((low < beliefs.means()) & (beliefs.means() < high))
    assert np.all(beliefs.bounds(np.full(arms, 6.0), none + 300) < high)
    draws = np.array([beliefs.draw(np.random.default_rng(seed)) for seed in range(100)])
    np.testing.assert_allclose(draws.std(axis=0), (high - low) / 2 / math.sqrt(12), rtol=0.35)


def test_a_numeric_bound_is_students():
    rewards = np.random.default_rng(0).normal(7, 3, 2000)
    own = own_beliefs(mediated().problem)
    own.add_rows(("X",), np.zeros((2000, 4), np.int64), rewards)
    expected = stats.ttest_1samp(rewards, 0).confidence_interval(0.95).high
    bounds = own.bounds(np.full(4, stats.norm.ppf(0.975) ** 2 / 2), np.zeros(4))
    assert bounds[0] == pytest.approx(expected, abs=3e-4) and bounds[1] > 1e6


def test_the_default_contest_is_won_at_the_normal_evidence():
    means, errors = np.array([1.0, 0.6, 0.0]), np.array([0.1, 0.2, 0.1])
    evidence = (0.4 + 0.1) ** 2 / (2 * (0.1**2 + 0.2**2))
    for needed in (0.99 * evidence, 1.01 * evidence):
        contest = NormalContest(Question(0.1, needed, slice(0, 3), np.zeros(3)), means, errors, np.full(3, 9.0))
        assert (contest.leader, contest.is_won) == (0, needed < evidence)
    assert contest.gains(np.zeros(3)).argmax() == 1


@pytest.mark.parametrize("agent_class", [example.AdditiveHedge, example.AdditiveTopTwo])
def test_both_rules_play_a_users_form_and_save_it(agent_class, tmp_path):
    check_agent(agent_class, "CausalBandit-GreedyCasino-v0", rounds=15)
    env = task("Task1").unwrapped
    agent = agent_class(env.problem, seed=0)
    play(env, agent, 500, seed=0)
    assert env.arm_gaps[agent.recommend()] == 0 and getattr(agent, "certified", True)
    save_agent(agent, tmp_path / "agent.npz")
    assert play(env, load_agent(tmp_path / "agent.npz", agent_class), 50, seed=1) == play(env, agent, 50, seed=1)


@pytest.mark.parametrize("context", [[], ["C"]])
@pytest.mark.parametrize("agent_class", [SCMHedge, SCMTopTwo, BlindUCB, TopTwo, SCMUCB, SCMTS])
def test_units_origins_and_saving_change_no_choice(agent_class, context, tmp_path):
    runs = []
    for unit, origin in ((1, 0), (1e-9, 0), (3700, -1e6)):
        env = mediated(unit, origin, context=context)
        settings = {"epsilon": 0.1 * unit} if agent_class in (SCMTopTwo, TopTwo) else {}
        agent = agent_class(env.problem, seed=0, **settings)
        first = actions(env, agent, 70)
        if origin:
            save_agent(agent, tmp_path / "agent.npz")
            agent = load_agent(tmp_path / "agent.npz")
        runs.append([*first, *actions(env, agent, 30, seed=1), agent.recommend((0,))])
    assert runs[0] == runs[1] == runs[2]


def test_a_mediator_is_worth_much_with_a_numeric_reward():
    env = mediated(arms=12)
    hedge, blind = (
        sum(play(env, each(env.problem, seed=s), 500, s)[1] for s in range(3)) for each in (SCMHedge, GaussianTS)
    )
    assert hedge < 0.6 * blind


@pytest.mark.parametrize("numeric", [True, False])
def test_top_two_certifies_an_arm_for_each_context(numeric):
    env = mediated(context=["C"]) if numeric else task("GreedyCasino").unwrapped
    agent = SCMTopTwo(env.problem, seed=0, epsilon=0.05)
    for seed in range(30):
        if not agent.certified:
            actions(env, agent, 50, seed)
    assert agent.certified and [agent.recommend((c,)) for c in (0, 1)] == env.context_means.argmax(axis=1).tolist()


@pytest.mark.parametrize("agent_class", [SCMHedge, SCMTopTwo])
def test_numeric_rewards_that_contradict_the_graph_overrule_it(agent_class):
    env = mediated(direct=0.5)
    agent = agent_class(env.problem, seed=0)
    with pytest.warns(GraphWarning, match="graph"):
        feed(env, [agent], 100, seed=0)
        agent.act()
    assert not agent.trusts_graph and agent.recommend() == env.arm_means.argmax() == 0


def test_too_many_arms_for_a_numeric_reward_are_refused():
    graph = task("Parallel", causes=12).unwrapped.problem.graph
    with pytest.raises(LimitError, match="at most 2,048 arms"):
        SCMHedge(make_problem(graph, "Y", numeric=True))


@pytest.mark.parametrize("agent_class", [SCMTopTwo, TopTwo])
def test_a_default_epsilon_that_dwarfs_the_reward_is_named(agent_class):
    env = mediated(unit=1e-4)
    agent = agent_class(env.problem, seed=0)
    with pytest.warns(UserWarning, match="the default, which is large beside the spread of Y"):
        feed(env, [agent], 10, seed=0)
        assert agent.certified


def test_a_subclass_of_the_control_need_not_pass_its_results_on():
    class Quiet(BlindUCB):
        def learn(self, arm, values, reward):
            pass

    env = task("Task1")
    usual, quiet = (play(env, each(env.unwrapped.problem, seed=0), 100, 0) for each in (BlindUCB, Quiet))
    assert usual == quiet


@pytest.mark.parametrize("agent_class", [SCMHedge, BlindUCB])
def test_an_arm_with_one_unlucky_row_is_tried_again(agent_class):
    env = mediated(unit=0.01, arms=2)
    agent = agent_class(env.problem.with_graph("X -> Y; C; M"), seed=0)
    agent.update(1, [0, 1, 0], -20.0)
    for reward in np.random.default_rng(0).normal(0, 0.01, 40):
        agent.update(0, [0, 0, 0], reward)
    agent.rounds += 500
    assert agent.act() == 1


@pytest.mark.parametrize("agent_class", [SCMTopTwo, TopTwo])
def test_an_arm_that_has_never_varied_is_not_ruled_out_on_anothers_spread(agent_class):
    agent = agent_class(mediated(arms=2).problem.with_graph("X -> Y; C; M"), seed=0, epsilon=0.5)
    for reward in np.random.default_rng(0).normal(5, 0.5, 20):
        agent.update(0, [0, 0, 0], reward)
    while not agent.certified:
        assert agent.act() == 1
        agent.update(1, [0, 1, 0], 0.0)
    assert 30 <= agent.pulls[1] <= 32


@pytest.mark.parametrize(
    ("slip", "cause"), [(np.abs, "a lower bound where the radius is negative"), (lambda r: r * np.nan, "and not NaN")]
)
def test_slips_in_a_users_bounds_are_named(slip, cause):
    class Slipshod(example.Additive):
        def bounds(self, radii, awaited):
            return list(super().bounds(slip(radii), awaited))

    class Search(SCMTopTwo):
        def make_beliefs(self, problem):
            return Slipshod(problem)

    with pytest.raises(AgentError, match=cause):
        Search(task("Task1").unwrapped.problem, seed=0).act()


def test_units_change_no_draw_of_a_context():
    shown = []
    for unit in (1, 0.1, 1e-4, 3, 1e-6):
        env = mediated(unit, origin=0.3 * unit, context=["C"])
        env.reset(seed=0)
        shown.append([env.step(1)[0].tolist() for _ in range(100)])
    assert shown == shown[:1] * 5
