"""Plain stable-baselines3, with each copy of the environment in its own process."""

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv

if __name__ == "__main__":
    # The prefix makes each worker import causal_gym, which registers the id.
    envs = make_vec_env("causal_gym:CausalBandit-Task1-v0", n_envs=2, seed=0, vec_env_cls=SubprocVecEnv)
    # A bandit's reward is immediate, so gamma is 0, and short rollouts let it learn within an episode.
    model = PPO("MlpPolicy", envs, gamma=0, n_steps=32, learning_rate=3e-3, seed=0).learn(1600)
    action, _ = model.predict(np.zeros(3, int), deterministic=True)
    arm = envs.get_attr("problem")[0].arms[action]
    print("PPO prefers do(" + ", ".join(f"{name}={value}" for name, value in arm.items()) + ")")
    envs.close()
