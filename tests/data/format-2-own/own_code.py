"""The agents and the wrapper whose runs version 0.2.0 stored beside this file."""

import gymnasium as gym

from causal_gym.agents import UCB


def fixed(arm):
    class Fixed(UCB):
        def choose(self):
            return arm

    return Fixed


def tax(regret):
    return 2 * regret


class Taxed(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.tax = tax

    def step(self, action):
        *rest, info = self.env.step(action)
        return *rest, info | {"regret": self.tax(info["regret"])}
