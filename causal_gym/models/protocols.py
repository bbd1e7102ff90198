"""The little that a bandit environment and `BanditAgent` ask of a model, whatever its variables hold."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from causal_gym._common import Floats, Ints


class Sampler(Protocol):
    def draw(self, arms: Ints, rng: np.random.Generator) -> NDArray[Any]:
        """One fresh row of observed values for each entry of `arms`, a position in the menu."""


class BanditProblem(Protocol):
    """What an agent may know."""

    @property
    def arms(self) -> Sequence[Any]: ...

    def rewards(self, rows: NDArray[Any]) -> Floats:
        """What each row of observed values pays."""

    def checked(self, arm: int, observation: Any) -> list[Any]:
        """The observation's values. Raises `DataError` if the arm cannot have shown them."""

    def checked_reward(self, reward: Any) -> float:
        """Raises `DataError` if no arm can pay it."""


class BanditModel(Protocol):
    """The truth. An arm may be anything that its methods understand, and `{}` leaves the system alone."""

    def problem(self, arms: Any) -> BanditProblem: ...

    def means(self, interventions: Sequence[Any]) -> Floats: ...

    def sampler(self, menu: Sequence[Any]) -> Sampler: ...
