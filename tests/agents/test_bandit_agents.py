import copy
import math
import pickle

import numpy as np
import pytest
from helpers import play, small_model, task
from scipy import optimize, special, stats

from causal_gym.agents import (
    KLUCB,
    SCMAAM,
    SCMTS,
    SCMUCB,
    UCB,
    BlindUCB,
    RandomAgent,
    SCMHedge,
    SCMTopTwo,
    ThompsonSampling,
    TopTwo,
)
from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.errors import DataError, UsageError

AGENTS = [BlindUCB, SCMHedge, UCB, KLUCB, ThompsonSampling, RandomAgent, SCMAAM, SCMUCB, SCMTS, SCMTopTwo, TopTwo]
PROBLEM = task("Task1").unwrapped.problem


@pytest.mark.parametrize("agent_class", AGENTS)
def test_first_choices_are_uniform(agent_class):
    firsts = [agent_class(PROBLEM, seed=seed).act() for seed in range(400)]
    assert stats.chisquare(np.bincount(firsts, minlength=4)).pvalue > 1e-3


@pytest.mark.parametrize("agent_class", [a for a in AGENTS if a is not RandomAgent])
def test_reordering_arms_leaves_regret_alone(agent_class):
    envs = [task("Task1", arms=arms) for arms in (PROBLEM.arms, PROBLEM.arms[::-1])]
    regrets = [[play(e, agent_class(e.unwrapped.problem, seed=s), 25, s)[1] for s in range(150)] for e in envs]
    assert stats.ttest_ind(*regrets).pvalue > 1e-3


@pytest.mark.parametrize("agent_class", AGENTS)
def test_seeds_repeat_and_copies_continue(agent_class):
    def start():
        env = task("Task2")
        agent = agent_class(env.unwrapped.problem, seed=3)
        return play(env, agent, 60, seed=3), (env, agent)

    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    (first, pair), (second, _) = start(), start()
    twins = [copy.deepcopy(pair), pickle.loads(pickle.dumps(pair))]
    assert first == second
    assert play(*twins[0], 100) == play(*twins[1], 100) == play(*pair, 100)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


def test_agent_and_environment_streams_differ_for_one_seed():
    env = task("Task1")
    env.reset(seed=0)
    assert not set(RandomAgent(PROBLEM, seed=0).rng.random(500)) & set(np.random.default_rng(0).random(500))


@pytest.mark.parametrize("agent_class", AGENTS)
@pytest.mark.parametrize(
    ("action", "observation", "reward", "error", "cause"),
    [
        (-1, [0, 0, 1], 1, UsageError, "outside the action space"),
        (0, [1, 0, 1], 1, DataError, r"V1 = 1, which contradicts its arm, do\(V1=0\)"),
        (0, [0, 2, 1], 1, DataError, "V2 = 2, outside"),
        (0, [0, 0.5, 1], 1, DataError, "V2 = 0.5, outside"),
        (0, [0, 0], 1, DataError, "one value for each"),
        (0, [0, 0, 1], 1.5, DataError, r"outside \[0, 1\]"),
        (0, [0, 0, 1], math.nan, DataError, r"outside \[0, 1\]"),
    ],
)
def test_bad_update_is_refused_and_changes_nothing(agent_class, action, observation, reward, error, cause):
    agent = agent_class(PROBLEM, seed=0)
    before = pickle.dumps(agent)
    with pytest.raises(error, match=cause):
        agent.update(action, np.array(observation), reward)
    assert pickle.dumps(agent) == before


@pytest.mark.parametrize("agent_class", AGENTS)
def test_memory_does_not_grow(agent_class):
    env = task("Task1")
    agent = agent_class(PROBLEM, seed=0)
    play(env, agent, 500, seed=0)
    early = len(pickle.dumps(agent))
    play(env, agent, 2500)
    assert len(pickle.dumps(agent)) <= early + 100


@pytest.mark.parametrize("agent_class", [a for a in AGENTS if a is not RandomAgent])
def test_learns_fractional_rewards(agent_class):
    env = CausalBanditEnv(small_model(5))
    random_regret = 1500 * (env.arm_means.max() - env.arm_means.mean())
    regrets = [play(env, agent_class(env.problem, seed=seed), 1500, seed)[1] for seed in range(3)]
    assert np.mean(regrets) < 0.6 * random_regret


def with_tallies(agent_class, sums, pulls):
    agent = agent_class(PROBLEM, seed=0)
    for arm, (total, count) in enumerate(zip(sums, pulls)):
        for _ in range(count):
            agent.update(arm, [arm % 2, arm % 2, 0], total / count)
    return agent


def test_ucb_index():
    indices = with_tallies(UCB, [1, 0, 3, 2], [2, 1, 4, 8]).indices(16)
    np.testing.assert_allclose(
        indices, np.array([0.5, 0, 0.75, 0.25]) + np.sqrt(2 * np.log(16) / np.array([2, 1, 4, 8]))
    )


@pytest.mark.parametrize("t", [2, 50, 10**6])
@pytest.mark.parametrize("pulls", [1, 7, 2000])
def test_kl_ucb_index_matches_a_root_finder(t, pulls):
    means, level = [0, 0.3, 0.99, 1], math.log(1 + t * math.log(t) ** 2) / pulls

    def root(mean):
        def excess(q):
            return special.rel_entr(mean, q) + special.rel_entr(1 - mean, 1 - q) - level

        return 1 if mean == 1 or excess(1 - 1e-15) < 0 else optimize.brentq(excess, mean, 1 - 1e-15, xtol=1e-14)

    indices = with_tallies(KLUCB, [mean * pulls for mean in means], [pulls] * 4).indices(t)
    np.testing.assert_allclose(indices, [root(mean) for mean in means], atol=1e-9)


def test_thompson_sampling_plays_arms_by_their_posterior_chance():
    agent = ThompsonSampling(task("Task1", arms=PROBLEM.arms[:2]).unwrapped.problem, seed=0)
    agent.update(0, [0, 0, 1], 1.0)
    # A Beta(2, 1) draw beats a uniform one with probability 2/3.
    assert np.mean([agent.act() == 0 for _ in range(6000)]) == pytest.approx(2 / 3, abs=0.02)
