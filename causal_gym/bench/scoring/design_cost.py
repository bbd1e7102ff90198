"""The cost of naming a design, and whether the answer was right."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from causal_gym.agents.base import Playable
from causal_gym.bench.naming import Naming
from causal_gym.bench.outcome import Outcome
from causal_gym.bench.result_tables import ResultTables
from causal_gym.bench.scoring.base import Column, Env, Facts, Rules, Score, Tables
from causal_gym.bench.scoring.diagnostics import checked_flag, diagnostics_of, with_diagnostics
from causal_gym.bench.scoring.plots import panels
from causal_gym.errors import AgentError


class DesignCost(Score):
    name, measure = "design-cost", "cost"
    shown = Column("cost paid", ",.0f")
    columns: ClassVar = {
        "rows_median": Column("median rows", ",.0f"),
        "cost_median": Column("median cost", ",.0f"),
        "wrong_rate": Column("wrong", ".1%"),
        "epsilon": Column("epsilon", "g"),
        "certified_rate": Column("certified", ".1%"),
        "learner": Column("learner"),
    }
    headings: ClassVar = {
        "summary": "rows_median cost_median wrong_rate certified_rate learner cost_mean cost_se epsilon",
        "runs": "rows cost wrong certified excess epsilon",
        "curves": "cost design estimate lower upper truth true_rank",
        "run_curves": "round cost",
    }
    shares: ClassVar = {"wrong": "wrong", "certified": "certified"}
    captions: ClassVar = {"cost": "Cost against the number of designs", "intervals": "Intervals over time"}
    needs_info = ("rows", "cost", "excess")
    grades_answers = True
    baseline = "uniform"

    def play(self, env: Env, agent: Playable, rules: Rules, seed: int, run: int) -> dict[str, Any]:
        """Rows, cost and the verdict. The first run also keeps any `intervals()` each time the cost grows by 2%."""
        rows, cost, terminated, truncated = 0, 0.0, False, False
        read_intervals = getattr(agent, "intervals", None) if run == 0 else None
        costs, intervals, spending = [0.0], [], []
        problem = env.get_wrapper_attr("problem")
        pulls = np.zeros(len(problem.designs), np.int64)
        env.reset(seed=seed)
        while not (terminated or truncated):
            action = agent.act()
            observation, reward, terminated, truncated, info = env.step(action)
            agent.update(action, observation, reward)
            rows, cost = rows + info["rows"], cost + info["cost"]
            spending.append(cost)
            if info["rows"]:
                pulls[problem.decode(action)[0]] += 1
            if read_intervals and (cost > 1.02 * costs[-1] or terminated or truncated):
                costs.append(cost)
                intervals.append(np.array(read_intervals(), float))
                if intervals[-1].shape != (3, len(pulls)):
                    raise AgentError(f"intervals() must return the estimates, lows and highs of {len(pulls)} designs")
        measured = {
            "rows": rows,
            "cost": cost,
            "wrong": not terminated or bool(info["excess"] > (rules.epsilon or 0) + 1e-9),
            "certified": terminated and checked_flag("certified", diagnostics_of(agent).get("certified") or False),
            "excess": info["excess"],
            "epsilon": rules.epsilon or 0.0,
            "pulls": pulls,
            "spending": np.array(spending, float),
        }
        trace = {"trace_costs": costs[1:], "trace_intervals": np.array(intervals, float)} if intervals else {}
        return with_diagnostics(measured | trace, agent)

    def summarise(self, outcomes: Iterable[Outcome], env: Facts, horizon: int | None) -> Tables:
        rows, truth = [], np.array(env["cost_variances"])
        costs, intervals = np.zeros(0), np.zeros((0, 3, len(truth)))
        for outcome in outcomes:
            rows.append(outcome.row())
            if np.shape(outcome.arrays.get("trace_intervals", ()))[1:] == intervals.shape[1:]:
                costs, intervals = outcome.arrays["trace_costs"], outcome.arrays["trace_intervals"]
        runs = pd.DataFrame(rows)
        summary = {
            "rows_median": runs["rows"].median(),
            "cost_median": runs["cost"].median(),
            "wrong_rate": runs["wrong"].mean(),
            "certified_rate": runs["certified"].mean(),
            "learner": next(iter(runs["learner"].mode()), "") if "learner" in runs else "",
            "cost_mean": runs["cost"].mean(),
            "cost_se": runs["cost"].sem(),
            "epsilon": runs["epsilon"].max() if "epsilon" in runs else np.nan,
        }
        moment, design = np.nonzero(np.isfinite(intervals[:, 2]))
        curves = {"cost": costs[moment], "design": np.array(env["designs"])[design]}
        curves |= dict(zip(("estimate", "lower", "upper"), intervals[moment, :, design].T))
        curves |= {"truth": truth[design], "true_rank": truth.argsort().argsort()[design]}
        return Tables(summary, runs, curves)

    def run_curve(self, outcome: Outcome, horizon: int | None) -> dict[str, Any]:
        spending = outcome.arrays.get("spending")
        return {} if spending is None else {"round": np.arange(1, len(spending) + 1), "cost": spending}

    def thinned(self, curves: dict[str, Any]) -> dict[str, Any]:
        """One run's intervals are no score."""
        return {name: values[:0] for name, values in curves.items()}

    def notes(self, summary: pd.DataFrame) -> list[str]:
        if summary["epsilon"].isna().any():
            return ["rows with no epsilon were stored by version 0.1.0, which graded each agent by its own"]
        if summary["epsilon"].nunique() > 1:
            return ["stored runs keep their grades, so epsilon differs between rows. A new folder grades all alike"]
        return []

    def figures(self, results: ResultTables) -> Iterator[tuple[str, Figure]]:
        yield "cost", cost_figure(results.runs, results.settings["envs"])
        if len(results.curves):
            yield "intervals", interval_figure(results.curves)


def cost_figure(runs: pd.DataFrame, envs: Sequence[Facts]) -> Figure:
    """Median cost against the number of designs. Environments that differ only in `paths` share a panel."""
    counts = runs["env"].map({env["label"]: env["arms"] for env in envs})
    shared = {env["label"]: Naming(**env["naming"]).label(without="paths") for env in envs}
    table = runs.assign(designs=counts, env=runs["env"].map(shared))
    figure = Figure(layout="constrained")
    for axes, _, lines in panels(figure, table):
        for position, (style, own) in enumerate(lines):
            low, middle, high = (own.groupby("designs")["cost"].quantile(q) for q in (0.1, 0.5, 0.9))
            across = middle.index * (1 + 0.015 * (position - (len(lines) - 1) / 2))
            axes.plot(across, middle, **style)
            axes.vlines(across, low, high, color=style["color"], alpha=0.6)
        axes.set_yscale("log" if (runs["cost"] > 0).all() else "linear")
        axes.set(xscale="log", xlabel="designs", ylabel="cost paid: median, 10% to 90%")
        axes.set_xticks(sorted(set(counts)), map(str, sorted(set(counts))))
        axes.set_xticks([], minor=True)
    return figure


def interval_figure(curves: pd.DataFrame) -> Figure:
    """The first run's intervals as it spends, for the best few designs of the first few environments."""
    shown = curves[curves["env"].isin(curves["env"].unique()[:4]) & (curves["true_rank"] < 6)]
    ranks = shown["true_rank"].map(lambda rank: f"true rank {rank + 1}")
    one_env = shown["env"].nunique() == 1
    table = shown.assign(env=shown["agent"] + " on " + shown["env"], agent=shown["design"] if one_env else ranks)
    figure = Figure(layout="constrained")
    for axes, _, lines in panels(figure, table.sort_values("true_rank", kind="stable")):
        for style, own in lines:
            axes.plot(own["cost"], own["estimate"], markevery=0.1, **style)
            axes.fill_between(own["cost"], own["lower"], own["upper"], color=style["color"], alpha=0.15, linewidth=0)
            axes.axhline(own["truth"].iloc[0], color=style["color"], linestyle=":", linewidth=1)
        axes.set(xlabel="cost paid in the first run", ylabel="cost times variance (dotted: truth)")
        axes.set_ylim(0, 1.6 * max(own["truth"].iloc[0] for _, own in lines))
        axes.locator_params(axis="x", nbins=4)
    return figure
