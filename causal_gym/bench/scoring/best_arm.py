"""What an agent pays until it certifies an arm within epsilon of the best, and whether it was right."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from causal_gym.agents.bandit import DELTA, EPSILON
from causal_gym.agents.base import Playable
from causal_gym.bench.outcome import Outcome
from causal_gym.bench.result_tables import ResultTables
from causal_gym.bench.scoring.base import Column, Env, Facts, Rules, Tables
from causal_gym.bench.scoring.budget import BudgetScore, Spending
from causal_gym.bench.scoring.diagnostics import checked_flag, with_diagnostics
from causal_gym.bench.scoring.distrust import distrust_summary
from causal_gym.bench.scoring.learning import graph_scores
from causal_gym.bench.scoring.plots import draw_curve, panels, pooled_envs

CAP = 100_000
_WIDE = 30  # costs that differ by more than this factor are drawn on a log scale
_SHARES = ("certified_share", "wrong_share")


class BestArm(BudgetScore):
    name, measure = "best-arm", "cost"
    shown = Column("cost to certify", ",.0f")
    columns: ClassVar = {
        "cost_mean": Column("mean", ",.0f"),
        "cost_median": Column("median", ",.0f"),
        "wrong_rate": Column("wrong", ".1%"),
        "certified_rate": Column("certified", ".1%"),
    }
    headings: ClassVar = {
        "summary": "horizon cost_mean cost_se cost_median wrong_rate certified_rate epsilon delta",
        "runs": "cost rounds certified wrong recommended gap epsilon delta",
        "curves": "cost certified_share wrong_share",
        "run_curves": "",
    }
    shares: ClassVar = {"wrong": "wrong", "certified": "certified"}
    captions: ClassVar = {"certified": "Runs that have certified an arm, against their cost"}
    horizon_words = "a cap of {:,}"
    default_horizon, heeds_env_horizon = CAP, False
    needs_of_agents = ("recommend", "certified")
    fixed_rules: ClassVar = {"epsilon": EPSILON, "delta": DELTA}
    baseline = "top-two"

    def play(self, env: Env, agent: Playable, rules: Rules, seed: int, run: int) -> dict[str, Any]:
        """A run that reaches its cap has certified nothing, so it is not wrong. Its `gap` is still recorded."""
        spending = Spending(env, agent, rules.horizon, seed)
        while not (certified := _is_certified(agent)) and spending.pull():
            pass
        (gap,) = spending.gaps_of([answer := spending.answer()])
        measured = {
            "cost": spending.cost,
            "rounds": spending.pulls.sum(),
            "certified": certified,
            "wrong": certified and gap > (rules.epsilon or 0) * (1 + 1e-9),
            "recommended": spending.actions.as_column(answer.arms),
            "gap": gap,
            "epsilon": rules.epsilon,
            "delta": rules.delta,
            "pulls": spending.pulls,
        }
        return with_diagnostics(measured | graph_scores(env, agent), agent)

    def summarise(self, outcomes: Iterable[Outcome], env: Facts, horizon: int) -> Tables:
        runs = pd.DataFrame([outcome.row() for outcome in outcomes])
        summary = {
            "horizon": horizon,
            "cost_mean": runs["cost"].mean(),
            "cost_se": runs["cost"].sem(),
            "cost_median": runs["cost"].median(),
            "wrong_rate": runs["wrong"].mean(),
            "certified_rate": runs["certified"].mean(),
            "epsilon": runs["epsilon"].iloc[0],
            "delta": runs["delta"].iloc[0],
        }
        return Tables(summary | distrust_summary(runs), runs, _shares_by_cost(runs))

    def notes(self, summary: pd.DataFrame) -> list[str]:
        from scipy.special import bdtrc  # slow to import

        notes = super().notes(summary)
        capped = ((1 - summary["certified_rate"]) * summary["runs"]).groupby(summary["agent"], sort=False).sum()
        for agent, runs in capped[capped > 0].items():
            notes.append(
                f"{agent} reached the cap in {runs:,.0f} of its runs. They count as uncertified, at the cost paid, so "
                "its mean understates the cost to certify"
            )
        wrong = (summary["wrong_rate"] * summary["runs"]).round()
        too_often = summary[bdtrc(wrong - 1, summary["runs"], summary["delta"]) < 0.01]
        for agent, envs in too_often.groupby("agent", sort=False)["env"]:
            where = envs.iloc[0] + f" and {len(envs) - 1:,} other environments" * (len(envs) > 1)
            notes.append(f"{agent} was wrong on {where} more often than delta allows, so its cost misleads")
        for rule in self.fixed_rules:
            own = summary.get(f"agent.{rule}", summary[rule])
            for agent in summary["agent"][own.notna() & (own != summary[rule])].unique():
                notes.append(f"{agent} has its own {rule}, and is still graded by the benchmark's")
        return notes

    def figures(self, results: ResultTables) -> Iterator[tuple[str, Figure]]:
        figure = Figure(layout="constrained")
        for axes, _, lines in panels(figure, _curves_to_draw(results)):
            paid = pd.concat([curve["cost"] for _, curve in lines])
            is_wide = paid.max() > _WIDE * paid.min() > 0
            ends = (paid.min() / 1.3, paid.max() * 1.3) if is_wide else (0, max(paid.max(), 1) * 1.05)
            for style, curve in lines:
                costs = [ends[0], *curve["cost"], ends[1]]
                certified, wrong = (np.r_[0, curve[name], curve[name].iloc[-1]] for name in _SHARES)
                draw_curve(axes, costs, certified, style, drawstyle="steps-post")
                axes.fill_between(costs, wrong, step="post", color=style["color"], alpha=0.25, linewidth=0)
            axes.set(xscale="log" if is_wide else "linear", xlim=ends, ylim=(-0.02, 1.02))
            axes.set(xlabel="cost paid", ylabel="share certified (shaded: wrongly)")
        yield "certified", figure

    def heading(self, settings: Mapping[str, Any]) -> str:
        return f", cost to certify with epsilon {settings['epsilon']:g} and delta {settings['delta']:g}"


def _shares_by_cost(runs: pd.DataFrame) -> dict[str, Any]:
    by_cost = runs.groupby("cost")[["certified", "wrong"]].sum().cumsum() / len(runs)
    return {"cost": by_cost.index, **{f"{name}_share": np.array(by_cost[name]) for name in by_cost}}


def _curves_to_draw(results: ResultTables) -> pd.DataFrame:
    """For many environments, the shares are of all their runs together."""
    shared, title = pooled_envs(results.summary)
    if not shared:
        return results.curves
    by_agent = results.runs[results.runs["env"].isin(shared)].groupby("agent", sort=False)
    return pd.concat(pd.DataFrame({"env": title, "agent": agent} | _shares_by_cost(runs)) for agent, runs in by_agent)


def _is_certified(agent: Any) -> bool:
    return checked_flag("certified", agent.certified or False)
