"""The interface of a score. The runner, the store and the report know scores by nothing else."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import gymnasium as gym
import pandas as pd
from matplotlib.figure import Figure

from causal_gym.bench.outcome import Outcome

if TYPE_CHECKING:
    from causal_gym.bench.results import Results

Env = gym.Env[Any, Any]
Facts = Mapping[str, Any]  # what the store keeps of an environment


class Rules(NamedTuple):
    """What the benchmark fixes for every run."""

    horizon: int | None


class Column(NamedTuple):
    title: str
    style: str = ""


class Tables(NamedTuple):
    """One agent's results on one environment."""

    summary: dict[str, Any]
    runs: pd.DataFrame
    curves: dict[str, Any]


class Score(ABC):
    """Plays a run, summarises many, and names its columns and figures.

    Attributes:
        name: as the store has it.
        measure: the column of the runs that ranks agents. Lower is better.
        shown: the measure's title and format.
        columns: the columns of the summary that the terminal shows.
        shares: true-or-false or fractional columns of the runs, whose means the report shows, with their titles.
        captions: by the stem of each figure's file.
        default_horizon: for an environment that has none of its own.
    """

    name: ClassVar[str]
    measure: ClassVar[str]
    shown: ClassVar[Column]
    columns: ClassVar[dict[str, Column]]
    shares: ClassVar[dict[str, str]] = {}
    captions: ClassVar[dict[str, str]] = {}
    default_horizon: ClassVar[int | None] = None

    @abstractmethod
    def play(self, env: Env, agent: Any, rules: Rules, seed: int, run: int) -> dict[str, Any]:
        """One run's measurements, as values and arrays. Single values become columns of the runs."""

    @abstractmethod
    def summarise(self, outcomes: Iterable[Outcome], env: Facts, horizon: Any) -> Tables:
        """From at least one finished run."""

    def figures(self, results: Results) -> Iterator[tuple[str, Figure]]:
        return iter(())

    def heading(self, horizon: Any) -> str:
        """What follows an environment's name, above its table."""
        return ""
