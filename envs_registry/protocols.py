"""The protocols: frozen benchmarks, for which the package ships the scores of its own agents.

A released protocol never changes, since papers quote it by name. `benchmarks/protocols.py` remakes its scores.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from causal_gym.envs_registry import FOLDER, HORIZON
from causal_gym.envs_registry.suites import LABELS, SUITES

SCORES = FOLDER / "scores"


class Protocol(NamedTuple):
    """The first fields are as `run_benchmark` takes them. `agents` are those whose scores are stored."""

    description: str
    envs: Sequence[str] | Mapping[str, tuple[str, dict[str, Any]]]
    score: str
    horizon: int | None
    runs: int
    baseline: str
    agents: Sequence[str]
    epsilon: float | None = None
    delta: float | None = None
    seed: int = 0

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("score", "horizon", "runs", "seed", "epsilon", "delta")}


def _ids(*names: str, settings: str = "") -> list[str]:
    return [f"CausalBandit-{name}-v0{settings}" for name in names]


_TASKS, _RANDOM = _ids("Task1", "Task2", "Task3"), SUITES["random-suite"]
_BY_GRAPH, _BLIND = ("scm-hedge", "scm-ucb", "scm-ts"), ("blind-ucb", "ts", "kl-ucb", "ucb")
# The first models from instance 7,000 on with 4 to 24 arms in each context, where acting by it is worth 0.01.
_WITH_CONTEXTS = {'["V1"]': (7001, 7008, 7011, 7014, 7017), '["V1", "V2"]': (7001, 7005, 7006, 7008, 7011)}

PROTOCOLS = {
    "tasks": Protocol(
        "Tasks 1 to 3 of Wei et al., as in the default benchmark",
        _TASKS,
        score="regret",
        horizon=HORIZON,
        runs=100,
        baseline="ts",
        agents=(
            *(*_BY_GRAPH, "scm-aam", "scm-learn", *_BLIND, "gaussian-ts"),
            *("c-ucb", "c-ts", "hac-ucb", "ppo", "a2c", "dqn", "random"),
        ),
    ),
    "random-suite": Protocol(
        "20 random models, with their true graphs",
        _RANDOM,
        score="regret",
        horizon=HORIZON,
        runs=20,
        baseline="ts",
        agents=(*_BY_GRAPH, "scm-learn", *_BLIND),
    ),
    # Every intervention is on offer, because the true graph's own arms would give that graph away.
    "wrong-graphs": Protocol(
        "45 graphs that each have one wrong edge, with every intervention on offer",
        {label: (member, {"arms": "all"}) for member, label in LABELS.items() if "variables=10" not in member},
        score="regret",
        horizon=2000,
        runs=4,
        baseline="ts",
        agents=(*_BY_GRAPH, "scm-learn", *_BLIND),
    ),
    "unknown-graphs": Protocol(
        "Tasks 1 to 3 and 10 random models, with no graph and every intervention on offer",
        [f"{env}:graph=unknown" for env in (*_TASKS, *_RANDOM[:10])],
        score="regret",
        horizon=2000,
        runs=20,
        baseline="ts",
        agents=("scm-learn", "ucb-plus", "raps", *_BLIND),
    ),
    "best-arm": Protocol(
        "the cost to certify a best arm, on Tasks 1 to 3 and 20 random models",
        [*_TASKS, *_RANDOM],
        score="best-arm",
        horizon=100_000,
        runs=20,
        baseline="top-two",
        agents=("scm-top-two", "top-two"),
        epsilon=0.02,
        delta=0.05,
    ),
    "fixed-budget": Protocol(
        "the arm named after 400 pulls, on four parallel bandits of Lattimore et al.",
        [f"CausalBandit-Parallel-v0:rare={rare}" for rare in (10, 20, 30, 48)],
        score="simple-regret",
        horizon=400,
        runs=100,
        baseline="top-two",
        agents=("scm-top-two", "scm-hedge", "lattimore", "top-two", "successive-rejects", "ts"),
    ),
    "contexts": Protocol(
        "the two casinos of Bareinboim et al., and 10 random models with contexts",
        _ids("GreedyCasino", "Switching")
        + [
            f"CausalBandit-Random-v0:instance={instance}:context={context}"
            for context, instances in _WITH_CONTEXTS.items()
            for instance in instances
        ],
        score="regret",
        horizon=1000,
        runs=20,
        baseline="ts",
        agents=(*_BY_GRAPH, *_BLIND),
    ),
    "linear": Protocol(
        "12 linear models of Varici et al., in three sizes",
        [
            f"CausalBandit-LinearSEM-v0:layers={layers}:width={width}:instance={instance}"
            for layers, width in ((2, 2), (2, 3), (3, 3))
            for instance in range(4)
        ],
        score="regret",
        horizon=5000,
        runs=10,
        baseline="gaussian-ts",
        agents=("linsem-ts", "linsem-ts:noise=1", "gaussian-ts", "random"),
    ),
    "continuous": Protocol(
        "Toy, Synthetic, PSA and the four knobs, after 100 observations",
        _ids("Toy", "Synthetic", "PSA", "Continuous", settings=":observations=100"),
        score="regret",
        horizon=100,
        runs=20,
        baseline="gp-ts",
        agents=("scm-gp", "gp-ts", "cbo", "ppo", "random"),
    ),
    "variance": Protocol(
        "the cost to name a design, on four variance bandits",
        [f"VarianceBandit-{name}-v0" for name in ("Linear", "FrontDoor", "Nonlinear", "Random")],
        score="design-cost",
        horizon=None,
        runs=10,
        baseline="uniform",
        agents=("paired-se", "cs-se", "cs-lucb", "uniform", "fixed-pilot"),
        epsilon=2.0,
        delta=0.05,
    ),
}
