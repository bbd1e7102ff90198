"""One agent's runs on one environment, as a summary row, a table of runs, and columns of curves."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from causal_gym.bench.episode import Outcome
from causal_gym.bench.loops import checkpoints

Tables = tuple[dict[str, Any], pd.DataFrame, dict[str, Any]]


def identity(outcome: Outcome) -> dict[str, Any]:
    return {name: getattr(outcome, name) for name in ("env", "agent", "run", "env_seed", "agent_seed")}


def causal_tables(outcomes: Iterable[Outcome], horizon: int) -> Tables:
    """Curves stream through Welford's sums, so memory does not grow with runs times rounds."""
    rounds = checkpoints(horizon)
    mean, squares, optimal = np.zeros((3, len(rounds)))
    rows = []
    for count, outcome in enumerate(outcomes, 1):
        regret = outcome.arrays["regret"]
        surprise = regret - mean
        mean += surprise / count
        squares += surprise * (regret - mean)
        optimal += outcome.arrays["optimal_pulls"]
        rows.append(
            _run_row(outcome) | {"regret": regret[-1], "optimal_share": outcome.arrays["optimal_pulls"][-1] / horizon}
        )
    runs = pd.DataFrame(rows)
    error = np.sqrt(squares / (len(runs) - 1) / len(runs)) if len(runs) > 1 else np.full(len(rounds), np.nan)
    summary = _effort(runs) | {
        "horizon": horizon,
        "regret_mean": mean[-1],
        "regret_se": error[-1],
        "regret_median": runs["regret"].median(),
        "regret_max": runs["regret"].max(),
    }
    share = optimal / len(runs) / rounds
    return summary, runs, {"round": rounds, "regret_mean": mean, "regret_se": error, "optimal_share": share}


def variance_tables(outcomes: Iterable[Outcome], env: Mapping[str, Any]) -> Tables:
    rows, truth = [], np.array(env["cost_variances"])
    costs, intervals = np.zeros(0), np.zeros((0, 3, len(truth)))
    for outcome in outcomes:
        rows.append(_run_row(outcome))
        if "trace_costs" in outcome.arrays:
            costs, intervals = outcome.arrays["trace_costs"], outcome.arrays["trace_intervals"]
    runs = pd.DataFrame(rows)
    summary = _effort(runs) | {
        "rows_median": runs["rows"].median(),
        "cost_median": runs["cost"].median(),
        "wrong_rate": runs["wrong"].mean(),
        "certified_rate": runs["certified"].mean(),
        "learner": next(iter(runs["learner"].mode()), "") if "learner" in runs else "",
    }
    moment, design = np.nonzero(np.isfinite(intervals[:, 2]))
    curves = {"cost": costs[moment], "design": np.array(env["designs"])[design]}
    curves |= dict(zip(("estimate", "lower", "upper"), intervals[moment, :, design].T))
    return summary, runs, curves | {"truth": truth[design], "true_rank": truth.argsort().argsort()[design]}


def _run_row(outcome: Outcome) -> dict[str, Any]:
    scalars = {name: value.item() for name, value in outcome.arrays.items() if value.ndim == 0}
    return identity(outcome) | {"seconds": outcome.seconds} | scalars


def _effort(runs: pd.DataFrame) -> dict[str, Any]:
    return {"runs": len(runs), "seconds_per_run": runs["seconds"].mean()}
