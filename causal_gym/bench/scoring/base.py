"""The interface of a score. The runner, the store and the report know scores by nothing else."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
import pandas as pd
from matplotlib.figure import Figure

from causal_gym.agents.base import Playable
from causal_gym.bench.outcome import Outcome
from causal_gym.bench.result_tables import ResultTables

Env = gym.Env[Any, Any]
Facts = Mapping[str, Any]  # what the store keeps of an environment


class Rules(NamedTuple):
    """What the benchmark fixes for every run."""

    horizon: int | None
    epsilon: float | None = None  # how far from the best a right answer may be
    delta: float | None = None  # the chance of a wrong answer that agents are allowed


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
        measure: the column of the runs that ranks agents. Lower is better. The summary has its `_mean` and `_se`.
        shown: the measure's title and format.
        columns: the columns of the summary that the terminal shows.
        headings: the names of its own columns in `summary`, `runs`, `curves` and `run_curves`, for tables with no rows.
        shares: true-or-false or fractional columns of the runs, whose means the report shows, with their titles.
        captions: by the stem of each figure's file.
        default_horizon: for an environment that has none of its own. With one, a run must last that long.
        heeds_env_horizon: otherwise the default horizon applies to every environment.
        horizon_words: what the horizon is, with a place for its value.
        needs_of_agents: the methods and attributes that it uses, beyond `act` and `update`.
        needs_info: the keys that it reads in each step's info.
        grades_answers: whether it needs a tolerance, which by default comes from the agents.
        fixed_rules: rules that are the same throughout a folder, with their defaults.
        draws_references: whether its figures show the kind's `references`.
        baseline: the agent that an aggregate divides by, if that one ran.
    """

    name: ClassVar[str]
    measure: ClassVar[str]
    shown: ClassVar[Column]
    columns: ClassVar[dict[str, Column]]
    headings: ClassVar[dict[str, str]]
    shares: ClassVar[dict[str, str]] = {}
    captions: ClassVar[dict[str, str]] = {}
    default_horizon: ClassVar[int | None] = None
    heeds_env_horizon: ClassVar[bool] = True
    horizon_words: ClassVar[str] = "{:,} rounds"
    needs_of_agents: ClassVar[tuple[str, ...]] = ()
    needs_info: ClassVar[tuple[str, ...]] = ()
    grades_answers: ClassVar[bool] = False
    fixed_rules: ClassVar[dict[str, float]] = {}
    draws_references: ClassVar[bool] = False
    baseline: ClassVar[str | None] = None

    @abstractmethod
    def play(self, env: Env, agent: Playable, rules: Rules, seed: int, run: int) -> dict[str, Any]:
        """One run's measurements, as values and arrays. Single values become columns of the runs.

        `pulls`, if it is there, counts the pulls of each arm.
        """

    @abstractmethod
    def summarise(self, outcomes: Iterable[Outcome], env: Facts, horizon: Any) -> Tables:
        """From at least one finished run."""

    def check(self, env: Env, horizon: Any) -> None:  # noqa: B027
        """Before any run: refuse an environment that cannot be scored with this horizon, or warn of it."""

    def run_curve(self, outcome: Outcome, horizon: Any) -> dict[str, Any]:
        """The columns of one run's own curve, if it has one."""
        return {}

    def thinned(self, curves: dict[str, Any]) -> dict[str, Any]:
        """As much of the curves as a protocol ships."""
        return curves

    def notes(self, summary: pd.DataFrame) -> list[str]:
        """What a reader of the summary must know."""
        return []

    def figures(self, results: ResultTables) -> Iterator[tuple[str, Figure]]:
        return iter(())

    def heading(self, settings: Mapping[str, Any]) -> str:
        """What follows an environment's name, above its table."""
        return ""
