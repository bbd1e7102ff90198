"""Agents. Each is built as `Agent(problem, *, seed=None, **settings)`, and has `act` and `update`."""

from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.base import Agent
from causal_gym.agents.kl_ucb import KLUCB
from causal_gym.agents.random_agent import RandomAgent
from causal_gym.agents.scm_aam import SCMAAM
from causal_gym.agents.scm_ts import SCMTS
from causal_gym.agents.scm_ucb import SCMUCB
from causal_gym.agents.thompson import ThompsonSampling
from causal_gym.agents.ucb import UCB

__all__ = ["KLUCB", "SCMAAM", "SCMTS", "SCMUCB", "UCB", "Agent", "BanditAgent", "RandomAgent", "ThompsonSampling"]
