"""The interface that every agent keeps."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Protocol, cast

import numpy as np

from causal_gym._common import whole_number
from causal_gym._signatures import settings_of
from causal_gym._state import State as State
from causal_gym._state import Stateful
from causal_gym.graphs import CausalGraph

_AGENT_STREAM = 0xA6E17


class Agent(Stateful, ABC):
    """Built as `Agent(problem, *, seed=None, **settings)`, then asked to `act` and told what happened.

    Only those two methods are required. The rest have defaults, which also serve a class that does not inherit them.

    Attributes:
        own_settings: parameters that a benchmark must not fill, though they are called `horizon` or `epsilon`.
        always_shares: whether a variance agent needs an environment with `unions=True`.
    """

    own_settings: ClassVar[tuple[str, ...]] = ()
    always_shares = False
    _compiles: ClassVar[bool] = False  # whether its first run on a new install waits for the large kernels
    # Attributes that the constructor and `restore_state` rebuild between them, so that saving need not look at them.
    _rebuilt: ClassVar[tuple[str, ...]] = ()

    def __init__(self, problem: Any, *, seed: int | None = None) -> None:
        self.problem = problem
        # The key keeps this stream apart from that of an environment that was given the same seed.
        stream = np.random.SeedSequence(
            seed if seed is None else whole_number("seed", seed, 0), spawn_key=[_AGENT_STREAM]
        )
        self._entropy = cast(int, stream.entropy)
        self.rng = np.random.default_rng(stream)

    @abstractmethod
    def act(self) -> Any:
        """The next action."""

    @abstractmethod
    def update(self, action: Any, observation: Any, reward: float) -> None:
        """Learn from what the environment returned for `action`."""

    def run_diagnostics(self) -> dict[str, Any]:
        """Numbers, flags or words about the run so far. Each becomes a column of `runs.csv`."""
        return {name: getattr(self, name) for name in ("certified", "empty_share") if hasattr(self, name)}

    def learned_graph(self) -> CausalGraph | None:
        """For an agent that learns the graph: what it takes that to be now. Benchmarks score it."""
        return None

    def answer_tolerance(self) -> float | None:
        """For an agent that names an answer: how far from the best it allows that to be."""
        return None if "epsilon" in getattr(self, "own_settings", ()) else getattr(self, "epsilon", None)

    def behaviour_version(self) -> int:
        """Raise it when a release changes what this agent, with these settings, does. Stored runs then stay apart."""
        return 1

    def saved_settings(self) -> dict[str, Any]:
        """Keywords that build this agent again. By default, the attributes that are named after its parameters."""
        names = settings_of(type(self)).defaults.keys() - {"problem", "seed"}
        return {name: getattr(self, name) for name in sorted(names) if hasattr(self, name)}

    def saved_state(self) -> State:
        """What it has learnt, as arrays and other plain data. The names are part of the saved format."""
        return super().saved_state() | {"random_state": self.rng.bit_generator.state}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        """Take `saved_state()`, when newly built with the same problem, seed and settings."""
        super().restore_state(state)
        self.rng.bit_generator.state = state["random_state"]


class Playable(Protocol):
    """Any agent, whether or not it inherits from `Agent`."""

    def act(self) -> Any: ...

    def update(self, action: Any, observation: Any, reward: Any) -> None: ...


def ask(agent: Playable, method: str) -> Any:
    """Call one of `Agent`'s optional methods, or its default if the agent's class has none."""
    return getattr(type(agent), method, getattr(Agent, method))(agent)
