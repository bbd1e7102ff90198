"""The causal bandit ids: `CausalBanditEnv`, whose docstring is their specification, on models from each source."""

from collections.abc import Iterable
from typing import Any, TypedDict, Unpack

from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.envs_registry import BENIGN_HORIZON, FOLDER, TASKS
from causal_gym.graphs.sources import UNKNOWN, GraphSource
from causal_gym.models import load_model, random_model
from causal_gym.models.discrete.benign import BENIGN_GRAPH, benign_model, non_benign_model
from causal_gym.models.discrete.few_parents import arms_of_size, few_parents_model
from causal_gym.models.discrete.parallel import parallel_model
from causal_gym.models.discrete.problem import Arms, Costs


class _BesideArms(TypedDict, total=False):
    graph: GraphSource | None
    costs: Costs | None
    context: Iterable[str] | None
    context_draws: str | None
    observations: int
    render_mode: str | None


class _Settings(_BesideArms, total=False):
    """The keywords of `CausalBanditEnv`, which holds their defaults."""

    arms: Arms | None


class TaskEnv(CausalBanditEnv):
    """A built-in task: the model file that `envs_registry.TASKS` gives for `task`."""

    def __init__(self, task: str, **settings: Unpack[_Settings]) -> None:
        super().__init__(load_model(FOLDER / TASKS[task][0]), **settings)


class CustomEnv(CausalBanditEnv):
    """`CausalBandit-Custom-v0`: your own model.

    ## Arguments
    - `model`: a TOML or BIF file, a `CausalModel`, or a pgmpy network. By default, a made-up crop trial.
    - `reward`: `"Y"`, or `"Y=state"` to pay 1 for that state. By default, the model's own.
    - `hidden`: variables that agents do not see. What they share becomes confounding.
    - `non_manipulable`: variables that agents see but cannot set.
    """

    def __init__(
        self,
        model: Any = None,
        *,
        reward: str | None = None,
        hidden: Iterable[str] | None = None,
        non_manipulable: Iterable[str] | None = None,
        **settings: Unpack[_Settings],
    ) -> None:
        loaded = load_model(FOLDER / "crops.toml" if model is None else model, reward=reward)
        configured = loaded.configured(hidden=hidden or (), non_manipulable=non_manipulable or ())
        super().__init__(configured, **settings)


class RandomEnv(CausalBanditEnv):
    """`CausalBandit-Random-v0`: the model that `random_model` makes from these settings.

    ## Arguments
    - `instance`: the seed of the graph and the mechanisms. The seed of `reset` affects only the draws.
    - `variables`: how many are observed, from 2 to 200. The last is the reward.
    - `density`: the chance of each extra edge. A variable has at most 3 parents.
    - `confounding`: the chance that a pair shares a hidden cause. A variable has at most 3.
    - `domain_size`: each variable's number of states, from 2 to 8.
    """

    def __init__(
        self,
        *,
        instance: int = 0,
        variables: int = 6,
        density: float = 0.4,
        confounding: float = 0.25,
        domain_size: int = 2,
        **settings: Unpack[_Settings],
    ) -> None:
        model = random_model(
            instance, variables=variables, density=density, confounding=confounding, domain_size=domain_size
        )
        super().__init__(model, **settings)


class ParallelEnv(CausalBanditEnv):
    """`CausalBandit-Parallel-v0` (Lattimore, Lattimore and Reid, 2016): independent binary causes X1, X2, ... of Y.

    The graph makes all of them parents of Y. Y is a fair coin unless one particular rare cause is 1. The default arms
    are atomic.

    ## Arguments
    - `causes`: how many, from 1 to 999.
    - `rare`: how many of them are never 1 unless set. The others are fair coins.
    - `gap`: what that one cause adds to Y's chance, from 0 to 0.5.
    - `instance`: the seed that shuffles the causes.
    """

    def __init__(
        self,
        *,
        causes: int = 50,
        rare: int = 2,
        gap: float = 0.3,
        instance: int = 0,
        arms: Arms = "atomic",
        **settings: Unpack[_BesideArms],
    ) -> None:
        super().__init__(parallel_model(instance, causes, rare, gap), arms=arms, **settings)


class FewParentsEnv(CausalBanditEnv):
    """`CausalBandit-FewParents-v0` (Shahverdikondori, Etesami and Kiyavash, 2026): find the reward's few parents.

    X1, X2, ... stand in a random causal order, in which each forward edge has the chance 2 / `variables`. Each row of a
    variable's table is 0.3 times a distribution of that variable's own plus 0.7 times a fresh one, both flat Dirichlet
    draws. The reward Y is binary, with a uniform mean for each joint value of its parents. Nothing is hidden.

    The graph is unknown, unless `graph` is given; None gives the true one. The default horizon is 2,000.

    ## Arguments
    - `variables`: how many there are besides the reward, from 1 to 100.
    - `states`: how many each has, from 2 to 8.
    - `parents`: how many of them are the reward's.
    - `set_size`: how many each arm sets, unless `arms` is given.
    - `instance`: the seed of the graph and the mechanisms.
    """

    def __init__(
        self,
        *,
        variables: int = 8,
        states: int = 3,
        parents: int = 1,
        set_size: int = 3,
        instance: int = 0,
        arms: Arms | None = None,
        **settings: Unpack[_BesideArms],
    ) -> None:
        model = few_parents_model(instance, variables, states, parents)
        settings.setdefault("graph", UNKNOWN)
        super().__init__(model, arms=arms_of_size(model, set_size) if arms is None else arms, **settings)


class BenignEnv(CausalBanditEnv):
    """The benign instance of Bilodeau et al. (2022): `A -> Z -> Y`, and an arm for each of A's 20 values.

    Z is 1 with chance 0.0005 under the last arm, and 0.9995 under the rest. Y is 1 with chance 0.5 if Z is 1, and
    0.5 + sqrt(20 ln T / T) otherwise. T is the default horizon of 3,000, and another horizon leaves the gap as it is.
    """

    def __init__(self, **settings: Unpack[_Settings]) -> None:
        super().__init__(benign_model(BENIGN_HORIZON), **settings)


class NonBenignEnv(CausalBanditEnv):
    """Their instance that is not benign. Agents are told `A -> Z -> Y`, unless `graph` is given, but A acts on Y too.

    Under the first ten arms, Z is 1 with chance 3/4, and Y with chance 1/12 or 11/12 for Z = 0 or 1. Under the other
    ten, these are 7/8, and 5/6 or 1/6. The default horizon is 5,000.
    """

    def __init__(self, **settings: Unpack[_Settings]) -> None:
        if settings.get("graph") is None:
            settings["graph"] = BENIGN_GRAPH
        super().__init__(non_benign_model(), **settings)
