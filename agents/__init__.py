"""Agents. Each is built as `Agent(problem, *, seed=None, **settings)`, and has `act` and `update`."""

from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.base import Agent
from causal_gym.agents.causal.kl_ucb import KLUCB
from causal_gym.agents.causal.random_agent import RandomAgent
from causal_gym.agents.causal.scm_aam import SCMAAM
from causal_gym.agents.causal.scm_ts import SCMTS
from causal_gym.agents.causal.scm_ucb import SCMUCB
from causal_gym.agents.causal.thompson import ThompsonSampling
from causal_gym.agents.causal.ucb import UCB
from causal_gym.agents.saving import load_agent, save_agent
from causal_gym.agents.variance.base import VarianceAgent
from causal_gym.agents.variance.cs_lucb import CSLUCB
from causal_gym.agents.variance.cs_se import CSSE
from causal_gym.agents.variance.fixed_pilot import FixedPilot
from causal_gym.agents.variance.paired_se import PairedSE
from causal_gym.agents.variance.uniform import Uniform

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
