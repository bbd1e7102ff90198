"""Cumulative pseudo-regret: what an agent loses against the best arm while it learns."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from causal_gym._common import Ints
from causal_gym._terminal import tell
from causal_gym.agents.base import Playable
from causal_gym.bench.outcome import Outcome
from causal_gym.bench.result_tables import ResultTables
from causal_gym.bench.scoring.base import Column, Env, Facts, Rules, Score, Tables
from causal_gym.bench.scoring.diagnostics import with_diagnostics
from causal_gym.bench.scoring.distrust import distrust_notes, distrust_summary
from causal_gym.bench.scoring.learning import graph_scores
from causal_gym.bench.scoring.plots import draw_band, draw_curve, panels, with_runs
from causal_gym.bench.scoring.turns import actions_of, actor
from causal_gym.envs_registry import HORIZON

_MAX_CHECKPOINTS, _SHIPPED_POINTS = 1000, 40


class Regret(Score):
    name = measure = "regret"
    shown = Column("cumulative pseudo-regret", ",.1f")
    columns: ClassVar = {
        "regret_mean": Column("mean", ".1f"),
        "regret_se": Column("s.e.", ".1f"),
        "regret_median": Column("median", ".1f"),
        "regret_max": Column("worst", ".1f"),
    }
    headings: ClassVar = {
        "summary": "horizon regret_mean regret_se regret_median regret_max",
        "runs": "ends_on_best regret optimal_share",
        "curves": "round regret_mean regret_se optimal_share",
        "run_curves": "round regret optimal_share",
    }
    shares: ClassVar = {"optimal_share": "optimal pulls"}
    captions: ClassVar = {
        "regret": "Regret",
        "regret_log_time": "Regret in log time",
        "optimal_pulls": "Share of optimal pulls",
    }
    default_horizon = HORIZON
    needs_info = ("regret",)
    draws_references = True
    baseline = "ts"

    def check(self, env: Env, horizon: int) -> None:
        if getattr(env.get_wrapper_attr("problem"), "costs", None):
            tell("note: regret counts rounds and ignores costs. The scores simple-regret and best-arm count them")

    def play(self, env: Env, agent: Playable, rules: Rules, seed: int, run: int) -> dict[str, Any]:
        """Regret and optimal pulls at the checkpoints, and whether the last tenth favours a best arm."""
        horizon = rules.horizon or HORIZON
        marks = checkpoints(horizon).tolist()
        regrets: list[float] = []
        optimals: list[int] = []
        arms, arm_of = len(env.get_wrapper_attr("problem").arms), actions_of(env).arm_of
        pulls, late_pulls = [0] * arms, [0] * arms
        latest_regrets = [0.0] * arms  # the best arm may change as a user's environment runs
        late = horizon - max(horizon // 10, 1)
        regret, optimal = 0.0, 0
        act, step, update = actor(env, agent), env.step, agent.update
        observation, _ = env.reset(seed=seed)
        for t in range(1, horizon + 1):
            action = act(observation)
            observation, reward, _, _, info = step(action)
            update(action, observation, reward)
            lost = info["regret"]
            regret += lost
            optimal += lost == 0
            pulls[arm := arm_of(action)] += 1
            if t > late:
                late_pulls[arm] += 1
                latest_regrets[arm] = lost
            if t == marks[len(regrets)]:
                regrets.append(regret)
                optimals.append(optimal)
        measured = {
            "regret": np.array(regrets, float),
            "optimal_pulls": np.array(optimals),
            "ends_on_best": latest_regrets[np.argmax(late_pulls)] == 0,
            "pulls": np.array(pulls),
        }
        return with_diagnostics(measured | graph_scores(env, agent), agent)

    def summarise(self, outcomes: Iterable[Outcome], env: Facts, horizon: int) -> Tables:
        """Curves stream through Welford's sums, so memory does not grow with runs times rounds."""
        rounds = checkpoints(horizon)
        mean, squares, optimal = np.zeros((3, len(rounds)))
        rows = []
        for count, outcome in enumerate(outcomes, 1):
            regret, optimal_pulls = outcome.arrays["regret"], outcome.arrays["optimal_pulls"]
            surprise = regret - mean
            mean += surprise / count
            squares += surprise * (regret - mean)
            optimal += optimal_pulls
            rows.append(outcome.row() | {"regret": regret[-1], "optimal_share": optimal_pulls[-1] / horizon})
        runs = pd.DataFrame(rows)
        error = np.sqrt(squares / (len(runs) - 1) / len(runs)) if len(runs) > 1 else np.full(len(rounds), np.nan)
        summary = {
            "horizon": horizon,
            "regret_mean": mean[-1],
            "regret_se": error[-1],
            "regret_median": runs["regret"].median(),
            "regret_max": runs["regret"].max(),
        } | distrust_summary(runs)
        share = optimal / len(runs) / rounds
        return Tables(summary, runs, {"round": rounds, "regret_mean": mean, "regret_se": error, "optimal_share": share})

    def run_curve(self, outcome: Outcome, horizon: int) -> dict[str, Any]:
        rounds = checkpoints(horizon)
        return {
            "round": rounds,
            "regret": outcome.arrays["regret"],
            "optimal_share": outcome.arrays["optimal_pulls"] / rounds,
        }

    def thinned(self, curves: dict[str, Any]) -> dict[str, Any]:
        rounds = curves["round"]
        wanted = [space(1, rounds[-1], _SHIPPED_POINTS // 2) for space in (np.linspace, np.geomspace)]
        kept = np.unique(np.searchsorted(rounds, np.round(wanted)))
        return {name: values[kept] for name, values in curves.items()}

    def notes(self, summary: pd.DataFrame) -> list[str]:
        return distrust_notes(summary)

    def figures(self, results: ResultTables) -> Iterator[tuple[str, Figure]]:
        curves = with_runs(results, self.measure)
        yield "regret", regret_figure(curves)
        yield "regret_log_time", regret_figure(curves, results.bounds)
        yield "optimal_pulls", optimal_figure(curves)

    def heading(self, settings: Mapping[str, Any]) -> str:
        return f", regret after {settings['horizon']:,} rounds"


def checkpoints(horizon: int) -> Ints:
    """The rounds at which curves are kept: all of a short run, else enough for linear and log axes."""
    if horizon <= _MAX_CHECKPOINTS:
        return np.arange(1, horizon + 1)
    spaced = [space(1, horizon, _MAX_CHECKPOINTS // 2) for space in (np.linspace, np.geomspace)]
    return np.unique(np.round(spaced).astype(np.int64))


def regret_figure(curves: pd.DataFrame, bounds: Mapping[str, Any] | None = None) -> Figure:
    """Mean cumulative pseudo-regret with a pointwise 95% band. With `bounds`, in log time beside their slopes."""
    figure = Figure(layout="constrained")
    for axes, env, lines in panels(figure, curves):
        for style, curve in lines:
            draw_band(axes, curve, "round", "regret", style)
        axes.set(xlabel="round", ylabel="mean regret, with 95% band")
        if bounds is not None:
            axes.set_xscale("log")
            _draw_slopes(axes, bounds.get(env, {}), curves["round"].max())
        axes.set_ylim(bottom=0)
    return figure


def optimal_figure(curves: pd.DataFrame) -> Figure:
    figure = Figure(layout="constrained")
    for axes, _, lines in panels(figure, curves):
        for style, curve in lines:
            draw_curve(axes, curve["round"], curve["optimal_share"], style)
        axes.set(xlabel="round", ylabel="share of pulls so far on a best arm", ylim=(0, 1.02))
    return figure


def _draw_slopes(axes: Axes, constants: Mapping[str, Any], horizon: int) -> None:
    # A small gap makes a constant huge, and it must not squash the curves.
    top = axes.get_ylim()[1]
    for key, label, dashes in (("lower_bound", "lower bound", "--"), ("lai_robbins", "Lai-Robbins", ":")):
        if constants.get(key) is not None:
            ends = [0, constants[key] * math.log(horizon)]
            axes.plot([1, horizon], ends, dashes, color="black", linewidth=1, label=f"slope of {label}")
    axes.set_ylim(top=top)
    if constants.get("note"):
        note = textwrap.fill(f"No lower bound: {constants['note']}", 48, max_lines=3)
        axes.text(0.03, 0.97, note, transform=axes.transAxes, va="top", fontsize=7, parse_math=False)
