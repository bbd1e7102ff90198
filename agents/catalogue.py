"""The table of built-in agents. Exports, the command line and saved agents all go by it."""

import importlib
from typing import NamedTuple


class Listing(NamedTuple):
    path: str  # under causal_gym.agents
    kind: str  # or several, joined by "and"
    description: str
    reads_graph: bool = False

    @property
    def class_name(self) -> str:
        return self.path.rpartition(".")[2]

    def load(self) -> type:
        """Import it now. Each agent needs only some of the slow imports."""
        module = importlib.import_module(f"causal_gym.agents.{self.path.rpartition('.')[0]}")
        agent_class: type = getattr(module, self.class_name)
        return agent_class


AGENTS = {
    "scm-hedge": Listing(
        "causal.scm_hedge.SCMHedge",
        "causal",
        "uses the graph, and checks it on the arms offered; the one to pick",
        reads_graph=True,
    ),
    "scm-learn": Listing(
        "causal.scm_learn.SCMLearn",
        "causal",
        "learns the graph as it plays, from a doubtful one or from none",
        reads_graph=True,
    ),
    "scm-ucb": Listing(
        "causal.scm_ucb.SCMUCB",
        "causal",
        "optimism over the causal model, for a graph known to be true",
        reads_graph=True,
    ),
    "scm-ts": Listing("causal.scm_ts.SCMTS", "causal", "Thompson sampling over the causal model", reads_graph=True),
    "scm-aam": Listing(
        "causal.scm_aam.SCMAAM", "causal", "approximate allocation matching (Wei et al.)", reads_graph=True
    ),
    "scm-top-two": Listing(
        "causal.scm_top_two.SCMTopTwo",
        "causal",
        "finds and certifies the best arm for the least cost",
        reads_graph=True,
    ),
    "top-two": Listing("causal.top_two.TopTwo", "causal", "scm-top-two's rule without the graph; the control"),
    "blind-ucb": Listing("causal.blind_ucb.BlindUCB", "causal", "scm-ucb's exploration without the graph; the control"),
    "ts": Listing("causal.thompson.ThompsonSampling", "causal", "Thompson sampling; ignores the graph"),
    "kl-ucb": Listing("causal.kl_ucb.KLUCB", "causal", "KL-UCB; ignores the graph"),
    "ucb": Listing("causal.ucb.UCB", "causal", "UCB1; ignores the graph"),
    "successive-rejects": Listing(
        "causal.successive_rejects.SuccessiveRejects", "causal", "for a fixed budget (Audibert et al.); no graph"
    ),
    "lattimore": Listing(
        "causal.lattimore.Lattimore", "causal", "for independent causes (Lattimore et al.)", reads_graph=True
    ),
    "c-ucb": Listing("causal.c_ucb.CUCB", "causal", "causal UCB (Lu et al.); told part of the truth", reads_graph=True),
    "c-ts": Listing(
        "causal.c_ts.CTS", "causal", "causal Thompson sampling (Lu et al.); told the same", reads_graph=True
    ),
    "hac-ucb": Listing(
        "causal.hac_ucb.HACUCB", "causal", "c-ucb until a test fails (Bilodeau et al.); told the same", reads_graph=True
    ),
    "ucb-plus": Listing("causal.ucb_plus.UCBPlus", "causal", "UCB on random arms (Shahverdikondori et al.); no graph"),
    "raps": Listing("causal.raps.RAPS", "causal", "finds the reward's parents first (Konobeev et al.); no graph"),
    "linsem-ts": Listing(
        "linear.linsem_ts.LinSEMTS", "linear", "Thompson sampling of the weights (Varici et al.)", reads_graph=True
    ),
    "gaussian-ts": Listing(
        "linear.gaussian_ts.GaussianTS", "causal and linear", "Thompson sampling for any numbers; ignores the graph"
    ),
    "scm-gp": Listing(
        "continuous.scm_gp.SCMGP", "continuous", "a regression for each variable; the one to pick", reads_graph=True
    ),
    "gp-ts": Listing("continuous.gp_ts.GPTS", "continuous", "scm-gp's rule without the graph; the control"),
    "cbo": Listing(
        "continuous.cbo.CBO", "continuous", "causal Bayesian optimisation (Aglietti et al.)", reads_graph=True
    ),
    "random": Listing("causal.random_agent.RandomAgent", "causal and linear and continuous", "uniformly random play"),
    "ppo": Listing("sb3.PPO", "causal and linear and continuous", "stable-baselines3's PPO (the sb3 extra)"),
    "a2c": Listing("sb3.A2C", "causal and linear", "stable-baselines3's A2C (the sb3 extra)"),
    "dqn": Listing("sb3.DQN", "causal and linear", "stable-baselines3's DQN (the sb3 extra)"),
    "paired-se": Listing("variance.paired_se.PairedSE", "variance", "elimination on paired rows; the one to pick"),
    "cs-se": Listing("variance.cs_se.CSSE", "variance", "successive elimination (Malek and Chiappa)"),
    "cs-lucb": Listing("variance.cs_lucb.CSLUCB", "variance", "leader and challenger (Malek and Chiappa)"),
    "uniform": Listing("variance.uniform.Uniform", "variance", "every design in turn"),
    "fixed-pilot": Listing("variance.fixed_pilot.FixedPilot", "variance", "one pilot of everything; certifies nothing"),
}
# The classes that a listed one gives for a continuous problem, whose actions cannot be tallied.
_FOR_RANGES = {"continuous.random_values.RandomValues": "random", "sb3.PPOInRanges": "ppo"}


def path_of(agent_class: type) -> str:
    return f"{agent_class.__module__}.{agent_class.__qualname__}"


def name_of(agent_class: type) -> str | None:
    """The command-line name of a built-in class."""
    names = {listing.path: name for name, listing in AGENTS.items()} | _FOR_RANGES
    return {f"causal_gym.agents.{path}": name for path, name in names.items()}.get(path_of(agent_class))
