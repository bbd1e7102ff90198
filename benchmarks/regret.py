"""Regret of the causal bandit agents. Runs are stored under results/, so an interrupted script resumes."""

import itertools
import math

import numpy as np
from common import RESULTS, main, table, task

from causal_gym.bench import run_benchmark
from causal_gym.bench.scoring.plots import with_runs
from causal_gym.bench.scoring.regret import regret_figure

TASKS = [f"CausalBandit-Task{number}-v0" for number in (1, 2, 3)]


def bench(folder, envs, agents, **settings):
    return run_benchmark(envs, agents, out=RESULTS / folder, **{"bounds": False, **settings})


def mean_table(results, first="agent"):
    cells = results.summary.set_index(["agent", "env"]).apply(
        lambda r: f"{r.regret_mean:.1f} ± {r.regret_se:.1f}", axis=1
    )
    envs, agents = results.summary["env"].unique(), results.summary["agent"].unique()
    table([first, *envs], [[agent, *(cells[agent, env] for env in envs)] for agent in agents])


def ratios(results):
    """Each agent's mean regret over Thompson sampling's, by environment."""
    means = results.summary.pivot(index="env", columns="agent", values="regret_mean")
    return means.div(means["ts"], axis=0)


def tasks():
    results = bench("tasks", [*TASKS, "CausalBandit-Task3Code-v0"], None, runs=400, bounds=True)
    mean_table(results)
    curves = with_runs(results.curves, results.summary)
    regret_figure(curves[curves["env"].isin(TASKS)]).savefig(RESULTS / "regret.png", dpi=90)
    print(ratios(results).round(3).to_string(), end="\n\n")
    aam = results.runs.query("agent == 'scm-aam'").groupby("env", sort=False)
    table(
        ["SCM-AAM", "median", "runs above 100", "decisions with an empty set"],
        [
            [env, f"{r.regret.median():.1f}", f"{(r.regret > 100).mean():.0%}", f"{r.empty_share.mean():.1%}"]
            for env, r in aam
        ],
    )


def suite():
    short = ratios(bench("suite-800", "random-suite", ["scm-ts", "ts"], runs=20))["scm-ts"]
    table(
        ["800 rounds", "geometric mean ratio", "worst"],
        [["scm-ts", f"{np.exp(np.log(short).mean()):.2f}", f"{short.max():.2f}"]],
    )
    # The suite keeps gaps of at least 0.02, so the tail is also measured on instances with any gap.
    settings = {"variables": 5, "density": 0.3, "confounding": 0.25}
    usable = (i for i in itertools.count(100) if 7 <= task("Random", instance=i, **settings).action_space.n <= 40)
    any_gap = [f"CausalBandit-Random-v0:instance={i}" for i in itertools.islice(usable, 20)]
    rows = []
    for name, envs, shared in (("suite", "random-suite", None), ("any-gap", any_gap, settings)):
        runs = bench(f"{name}-5000", envs, ["scm-ucb", "ts"], runs=20, horizon=5000, env_settings=shared).runs
        for agent, regret in runs.groupby("agent")["regret"]:
            rows.append([name, agent, *(f"{x:.0f}" for x in (regret.mean(), regret.quantile(0.99), regret.max()))])
    table(["5,000 rounds", "agent", "mean", "99th percentile", "worst"], rows)


def long_runs():
    results = bench("long", TASKS, ["scm-ucb", "ts"], runs=100, horizon=20_000, bounds=True)
    table(
        ["env", "agent", "runs that end on the best arm", "regret / ln T", "lower bound", "Lai-Robbins"],
        [
            [env, agent, runs.ends_on_best.sum(), f"{runs.regret.mean() / math.log(20_000):.2f}"]
            + [f"{results.bounds[env][key]:.3f}" for key in ("lower_bound", "lai_robbins")]
            for (env, agent), runs in results.runs.groupby(["env", "agent"])
        ],
    )


def arm_sets():
    """Lee and Bareinboim's comparison. Regret is from the best of all interventions, on the menu or not."""
    choices, rows = ("pomis", "mis", "all", "all-at-once"), []
    for name in ("Task1", "Markovian", "XYZWST"):
        envs = [f"CausalBandit-{name}-v0:arms={arms}" for arms in choices]
        summary = bench(f"arms-{name}", envs, ["ts", "kl-ucb"], runs=30, horizon=5000).summary
        best = np.array([task(name, arms=arms).unwrapped.arm_means.max() for arms in choices])
        for agent, part in summary.groupby("agent", sort=False):
            regrets = part["regret_mean"] + 5000 * (best.max() - best)
            rows.append([name, agent, *(f"{mean:.0f} ± {se:.0f}" for mean, se in zip(regrets, part["regret_se"]))])
    table(["5,000 rounds", "agent", *choices], rows)


if __name__ == "__main__":
    main(tasks, suite, long_runs, arm_sets)
