"""Regret of the causal bandit agents. Runs are stored under results/, so an interrupted script resumes."""

import itertools

import numpy as np
from common import RESULTS, main, table, task

from causal_gym.bench import run_benchmark


def bench(folder, envs, agents, **settings):
    return run_benchmark(envs, agents, out=RESULTS / folder, **{"bounds": False, **settings})


def tails():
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
    main(tails, arm_sets)
