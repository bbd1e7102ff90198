"""Agents. Each is built as `Agent(problem, *, seed=None, **settings)`, and has `act` and `update`.

Those of the catalogue are imported on first use, since between them they need Numba and scikit-learn.
"""

from typing import TYPE_CHECKING, Any

from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.base import Agent
from causal_gym.agents.catalogue import AGENTS, Listing
from causal_gym.agents.saving import load_agent, save_agent

if TYPE_CHECKING:  # only for editors and type checkers, to which an agent that is not here has the type Any
    from causal_gym.agents.causal.blind_ucb import BlindUCB as BlindUCB
    from causal_gym.agents.causal.c_ts import CTS as CTS
    from causal_gym.agents.causal.c_ucb import CUCB as CUCB
    from causal_gym.agents.causal.hac_ucb import HACUCB as HACUCB
    from causal_gym.agents.causal.kl_ucb import KLUCB as KLUCB
    from causal_gym.agents.causal.lattimore import Lattimore as Lattimore
    from causal_gym.agents.causal.random_agent import RandomAgent as RandomAgent
    from causal_gym.agents.causal.raps import RAPS as RAPS
    from causal_gym.agents.causal.scm_aam import SCMAAM as SCMAAM
    from causal_gym.agents.causal.scm_hedge import SCMHedge as SCMHedge
    from causal_gym.agents.causal.scm_learn import SCMLearn as SCMLearn
    from causal_gym.agents.causal.scm_top_two import SCMTopTwo as SCMTopTwo
    from causal_gym.agents.causal.scm_ts import SCMTS as SCMTS
    from causal_gym.agents.causal.scm_ucb import SCMUCB as SCMUCB
    from causal_gym.agents.causal.successive_rejects import SuccessiveRejects as SuccessiveRejects
    from causal_gym.agents.causal.thompson import ThompsonSampling as ThompsonSampling
    from causal_gym.agents.causal.top_two import TopTwo as TopTwo
    from causal_gym.agents.causal.ucb import UCB as UCB
    from causal_gym.agents.causal.ucb_plus import UCBPlus as UCBPlus
    from causal_gym.agents.continuous.cbo import CBO as CBO
    from causal_gym.agents.continuous.gp_ts import GPTS as GPTS
    from causal_gym.agents.continuous.scm_gp import SCMGP as SCMGP
    from causal_gym.agents.linear.gaussian_ts import GaussianTS as GaussianTS
    from causal_gym.agents.linear.linsem_ts import LinSEMTS as LinSEMTS
    from causal_gym.agents.variance.base import VarianceAgent
    from causal_gym.agents.variance.cs_lucb import CSLUCB as CSLUCB
    from causal_gym.agents.variance.cs_se import CSSE as CSSE
    from causal_gym.agents.variance.fixed_pilot import FixedPilot as FixedPilot
    from causal_gym.agents.variance.paired_se import PairedSE as PairedSE
    from causal_gym.agents.variance.uniform import Uniform as Uniform

_LAZY = {listing.class_name: listing for listing in AGENTS.values() if not listing.path.startswith("sb3.")}
_LAZY["VarianceAgent"] = Listing("variance.base.VarianceAgent", "variance", "")

__all__ = ["Agent", "BanditAgent", "VarianceAgent", "load_agent", "save_agent"]
__all__ += [name for name in _LAZY if name not in __all__]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'causal_gym.agents' has no attribute {name!r}")
    return _LAZY[name].load()


def __dir__() -> list[str]:
    return __all__
