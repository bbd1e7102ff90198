"""Simple regret: the gap of the arm that an agent recommends when its budget is spent."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from causal_gym._common import Ints
from causal_gym.agents.base import Playable
from causal_gym.bench.outcome import Outcome
from causal_gym.bench.result_tables import ResultTables
from causal_gym.bench.scoring.base import Column, Env, Facts, Rules, Tables
from causal_gym.bench.scoring.budget import Answer, BudgetScore, Spending
from causal_gym.bench.scoring.diagnostics import with_diagnostics
from causal_gym.bench.scoring.distrust import distrust_summary
from causal_gym.bench.scoring.learning import graph_scores
from causal_gym.bench.scoring.plots import draw_band, panels, with_runs
from causal_gym.envs_registry import HORIZON

_CHECKPOINTS = 20


class SimpleRegret(BudgetScore):
    name, measure = "simple-regret", "simple_regret"
    shown = Column("simple regret", ".4f")
    columns: ClassVar = {
        "simple_regret_mean": Column("mean", ".4f"),
        "simple_regret_se": Column("s.e.", ".4f"),
        "best_rate": Column("names a best arm", ".1%"),
    }
    headings: ClassVar = {
        "summary": "horizon simple_regret_mean simple_regret_se best_rate",
        "runs": "simple_regret names_best recommended cost",
        "curves": "cost simple_regret_mean simple_regret_se",
        "run_curves": "cost simple_regret",
    }
    shares: ClassVar = {"names_best": "names a best arm"}
    captions: ClassVar = {"simple_regret": "Simple regret as the budget is spent"}
    default_horizon = HORIZON
    baseline = "top-two"

    def play(self, env: Env, agent: Playable, rules: Rules, seed: int, run: int) -> dict[str, Any]:
        """The gap of the arm that it names as its spending reaches each checkpoint, and at the end."""
        marks = checkpoints(rules.horizon or HORIZON).tolist()
        spending, named = Spending(env, agent, marks[-1], seed), list[Answer]()
        while spending.pull():
            while len(named) < len(marks) - 1 and spending.cost >= marks[len(named)]:
                named.append(spending.answer())
        named += [spending.answer()] * (len(marks) - len(named))
        gaps = spending.gaps_of(named)
        measured = {
            "simple_regret": gaps[-1],
            "names_best": gaps[-1] == 0,
            "recommended": spending.actions.as_column(named[-1].arms),
            "cost": spending.cost,
            "gaps": np.array(gaps),
            "pulls": spending.pulls,
        }
        return with_diagnostics(measured | graph_scores(env, agent), agent)

    def summarise(self, outcomes: Iterable[Outcome], env: Facts, horizon: int) -> Tables:
        rows, by_run = zip(*((outcome.row(), outcome.arrays["gaps"]) for outcome in outcomes))
        runs, gaps = pd.DataFrame(rows), pd.DataFrame(by_run)
        summary = {
            "horizon": horizon,
            "simple_regret_mean": runs["simple_regret"].mean(),
            "simple_regret_se": runs["simple_regret"].sem(),
            "best_rate": runs["names_best"].mean(),
        }
        curves = {"cost": checkpoints(horizon), "simple_regret_mean": gaps.mean(), "simple_regret_se": gaps.sem()}
        return Tables(summary | distrust_summary(runs), runs, curves)

    def run_curve(self, outcome: Outcome, horizon: int) -> dict[str, Any]:
        return {"cost": checkpoints(horizon), "simple_regret": outcome.arrays["gaps"]}

    def figures(self, results: ResultTables) -> Iterator[tuple[str, Figure]]:
        figure = Figure(layout="constrained")
        for axes, _, lines in panels(figure, with_runs(results, self.measure, "cost")):
            for style, curve in lines:
                draw_band(axes, curve, "cost", "simple_regret", style)
            axes.set(xlabel="cost paid", ylabel="mean simple regret, with 95% band")
            axes.set_ylim(bottom=0)
        yield "simple_regret", figure

    def heading(self, settings: Mapping[str, Any]) -> str:
        return f", simple regret with a budget of {settings['horizon']:,}"


def checkpoints(budget: int) -> Ints:
    return np.unique(np.ceil(budget * np.arange(1, _CHECKPOINTS + 1) / _CHECKPOINTS).astype(np.int64))
