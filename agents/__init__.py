"""Agents. Each is built as `Agent(problem, *, seed=None, **settings)`, and has `act` and `update`."""

from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.base import Agent
from causal_gym.agents.cs_lucb import CSLUCB
from causal_gym.agents.cs_se import CSSE
from causal_gym.agents.fixed_pilot import FixedPilot
from causal_gym.agents.kl_ucb import KLUCB
from causal_gym.agents.paired_se import PairedSE
from causal_gym.agents.random_agent import RandomAgent
from causal_gym.agents.saving import load_agent, save_agent
from causal_gym.agents.scm_aam import SCMAAM
from causal_gym.agents.scm_ts import SCMTS
from causal_gym.agents.scm_ucb import SCMUCB
from causal_gym.agents.thompson import ThompsonSampling
from causal_gym.agents.ucb import UCB
from causal_gym.agents.uniform import Uniform
from causal_gym.agents.variance import VarianceAgent

__all__ = [
    "CSLUCB",
    "CSSE",
    "KLUCB",
    "SCMAAM",
    "SCMTS",
    "SCMUCB",
    "UCB",
    "Agent",
    "BanditAgent",
    "FixedPilot",
    "PairedSE",
    "RandomAgent",
    "ThompsonSampling",
    "Uniform",
    "VarianceAgent",
    "load_agent",
    "save_agent",
]
