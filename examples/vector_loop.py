"""A thousand independent runs of Thompson sampling at once, on the native vector environment."""

import gymnasium as gym
import numpy as np

import causal_gym  # noqa: F401

RUNS = 1000
envs = gym.make_vec("CausalBandit-Task3-v0", num_envs=RUNS)
rng, runs = np.random.default_rng(1), np.arange(RUNS)
wins, losses = np.ones((2, RUNS, envs.single_action_space.n))
regret, truncated = np.zeros(RUNS), np.zeros(RUNS, bool)

envs.reset(seed=0)
while not truncated.any():
    actions = rng.beta(wins, losses).argmax(axis=1)
    _, rewards, _, truncated, info = envs.step(actions)
    wins[runs, actions] += rewards
    losses[runs, actions] += 1 - rewards
    regret += info["regret"]
print(f"mean regret after 800 rounds: {regret.mean():.1f}")
