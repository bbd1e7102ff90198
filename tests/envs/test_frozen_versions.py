"""An id's version freezes its trajectories. If one of these changes, the id needs a new version."""

import gymnasium as gym
import numpy as np
import pytest
from helpers import is_continuous, play, reference, task

from causal_gym import agents
from causal_gym.envs_registry import DESCRIPTIONS

CASES = {env_id: {} for env_id in DESCRIPTIONS if not is_continuous(env_id)} | {
    "CausalBandit-Random-v0 large": {"variables": 14, "domain_size": 3, "arms": "atomic"}
}


CONTINUOUS = {env_id: {} for env_id in DESCRIPTIONS if is_continuous(env_id)} | {
    f"CausalBandit-FunctionNetwork-v0 {name}": {"name": name, "noise": 0.1, "samples": 3}
    for name in ("dropwave", "alpine2", "ackley", "rosenbrock")
}
AGENTS = ["SCMUCB", "SCMTS", "SCMAAM", "ThompsonSampling", "KLUCB", "UCB", "RandomAgent"]


def signature(case, arms=2):
    """Position-weighted sums of a seeded trajectory over the first arms, long enough to draw several blocks."""
    env = gym.make(case.split()[0], **CASES[case])
    env.reset(seed=0)
    arms = arms or len(getattr(env.unwrapped, "arm_costs" if "Variance" in case else "arm_means"))
    steps = [env.step(t % arms) for t in range(arms * (200 if case.startswith("Causal") else 1))]
    observations = np.concatenate(
        [np.ravel(step[0]["covariates"] if "Variance" in case else step[0]) for step in steps]
    )
    pays = np.concatenate([np.ravel(step[0]["outcome"] if "Variance" in case else step[1]) for step in steps])
    return [float(values @ np.arange(len(values))) for values in (observations, pays)]


@pytest.mark.parametrize("case", CASES)
def test_trajectories_are_unchanged(case):
    assert signature(case) == pytest.approx(reference("trajectories")[case], rel=1e-7)
    assert signature(case, arms=None) == pytest.approx(reference("trajectories")[f"{case}, every arm"], rel=1e-7)


def continuous_signature(case):
    """Position-weighted sums of the observations, rewards and regrets of seeded random actions."""
    env = gym.make(case.split()[0], **CONTINUOUS[case])
    env.reset(seed=0)
    steps = [env.step(action) for action in 2 * np.random.default_rng(0).random((30, *env.action_space.shape)) - 1]
    columns = zip(*((observation, reward, info["regret"]) for observation, reward, _, _, info in steps))
    return [float(values @ np.arange(len(values))) for values in map(np.ravel, columns)]


@pytest.mark.parametrize("case", CONTINUOUS)
def test_continuous_trajectories_are_unchanged(case):
    assert continuous_signature(case) == pytest.approx(reference("trajectories")[case], rel=1e-7)


def seeded_regret(name, agent):
    env = task(name)
    return play(env, getattr(agents, agent)(env.unwrapped.problem, seed=1), 200, seed=2)[1]


@pytest.mark.parametrize("name", ["Task1", "Task2", "Task3"])
def test_agents_keep_their_seeded_regrets(name):
    assert [seeded_regret(name, agent) for agent in AGENTS] == pytest.approx(reference("regrets")[name])
