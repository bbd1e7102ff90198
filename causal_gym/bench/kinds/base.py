"""The interface of a kind of bandit. The runner, `check_agent` and `describe` know kinds by nothing else."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
from matplotlib.figure import Figure

from causal_gym.bench.scoring.base import Env, Score
from causal_gym.errors import UsageError, nearest
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.drawing import graph_figure


class Kind(ABC):
    """What is particular to one kind of bandit.

    Attributes:
        name: as the store and the table of agents have it.
        problem_class: of the environments' `problem`.
        scores: each score that applies, with its default agents. The first is the default score.
        truths: parts of the truth that an agent gets by naming them as parameters. Each is a method of the environment.
        takes_any_result: whether agents must take results for arms that they did not choose, and in any order.
    """

    name: ClassVar[str]
    problem_class: ClassVar[type]
    scores: ClassVar[dict[Score, tuple[str, ...]]]
    truths: ClassVar[tuple[str, ...]] = ()
    takes_any_result: ClassVar[bool] = False

    @abstractmethod
    def facts(self, env: Env) -> dict[str, Any]:
        """What is stored: `reward`, `arms`, `arm_labels`, a `fingerprint` of the truth, and what scores need."""

    @abstractmethod
    def description(self, env: Env, bounds: bool) -> dict[str, Any]:
        """What `describe --json` prints."""

    @abstractmethod
    def show(self, description: Mapping[str, Any]) -> None:
        """Print that for people."""

    def graph(self, env: Env) -> CausalGraph:
        """The one to show to people."""
        graph: CausalGraph = attribute_of(env, "problem").graph
        return graph

    def figure(self, env: Env) -> Figure:
        """What `describe --plot` draws."""
        return graph_figure(self.graph(env), self.facts(env)["reward"])

    def references(self, env: Env) -> dict[str, Any] | None:
        """What theory says of an environment, for a score's figures."""
        return None

    def env_settings(self, agent_class: type, settings: Mapping[str, Any]) -> dict[str, Any]:
        """What an environment must be made with for this agent."""
        return {}

    def default_agents(self, score: Score, env: Env) -> tuple[str, ...]:
        return self.scores[score]

    def score(self, name: str | None = None) -> Score:
        for score in self.scores:
            if name in (None, score.name):
                return score
        names = [score.name for score in self.scores]
        hint = f". Did you mean {close}?" if (close := nearest(name, names)) else ""
        raise UsageError(f"{self.name} bandits have no score {name!r}: choose from {', '.join(names)}{hint}")


def attribute_of(env: Env, name: str) -> Any:
    """From the outermost wrapper that has it, or else None."""
    try:
        return env.get_wrapper_attr(name)
    except AttributeError:
        return None


def check_discrete_actions(env: Env) -> None:
    arms = len(attribute_of(env, "problem").arms)
    if getattr(env.action_space, "n", None) != arms:
        raise UsageError(f"its action space must be Discrete({arms}), a position in problem.arms")


def fingerprint(names: Any, numbers: Iterable[Any]) -> str:
    """Numbers count in single precision, so that rounding on another machine does not matter."""
    digest = hashlib.sha256(json.dumps(names).encode())
    for array in numbers:
        digest.update(np.asarray(array, "<f4").tobytes())
    return digest.hexdigest()
