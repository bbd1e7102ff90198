"""Bayesian networks as bandits, prior observations, and `suggest`. Needs the `networks` extra."""

import importlib.resources

import joblib
import numpy as np
import pandas as pd
from common import RESULTS, main, play, table, task

from causal_gym import register_model
from causal_gym.agents import SCMAAM, SCMTS, SCMUCB
from causal_gym.bench import run_benchmark
from causal_gym.models.discrete.sampling import AncestralSampler
from causal_gym.studies import suggest

NETWORKS = importlib.resources.files("pgmpy") / "utils" / "example_models"


def draw_log(model, interventions, arms, seed):
    values = AncestralSampler(model, interventions).draw(arms, np.random.default_rng(seed))
    return pd.DataFrame(values, columns=model.variables).assign(
        do=np.array(["+".join(arm) for arm in interventions])[arms]
    )


def networks():
    register_model("Sachs-v0", NETWORKS / "sachs.bif.gz", reward="Akt=HIGH", hidden=["PKA"])
    register_model("Alarm-v0", NETWORKS / "alarm.bif.gz", reward="BP=NORMAL", arms="atomic")
    agents = ["scm-hedge", "scm-ucb", "scm-ts", "blind-ucb", "ts"]
    summary = run_benchmark(["Sachs-v0", "Alarm-v0"], agents, runs=30, bounds=False, out=RESULTS / "networks").summary
    table(
        ["network", "agent", "regret", "seconds a run"],
        [
            [r.env, r.agent, f"{r.regret_mean:.1f} ± {r.regret_se:.1f}", f"{r.seconds_per_run:.2f}"]
            for r in summary.itertuples()
        ],
    )


def prior_observations():
    def regret(agent_class, rows, seed):
        env = task("Task3").unwrapped
        agent = agent_class(env.problem, seed=seed)
        agent.observe(draw_log(env.model, [{}], np.zeros(rows, int), 10_000 + seed))
        return play(env, agent, 800, seed)

    def cell(agent_class, rows):
        regrets = joblib.Parallel(-1)(joblib.delayed(regret)(agent_class, rows, seed) for seed in range(100))
        return f"{np.mean(regrets):.1f} ± {np.std(regrets, ddof=1) / 10:.1f}"

    table(
        ["Task 3", "none", "1,000 observations"],
        [[a.__name__, cell(a, 0), cell(a, 1000)] for a in (SCMUCB, SCMTS, SCMAAM)],
    )


def coverage():
    def covered(name, rows, adaptive, seed):
        env = task(name).unwrapped
        arms = env.problem.arms
        if adaptive:
            agent, records = SCMUCB(env.problem, seed=seed), []
            env.reset(seed=seed)
            for _ in range(rows):
                observation, reward, *_ = env.step(action := agent.act())
                agent.update(action, observation, reward)
                records.append([*observation, "+".join(arms[action])])
            log = pd.DataFrame(records, columns=[*env.problem.variables, "do"])
        else:
            log = draw_log(env.model, arms, np.arange(rows) % len(arms), seed)
        suggestion, truth = suggest(log, env.problem.graph, env.problem.reward), dict(zip(arms, env.arm_means))
        inside = [row.low <= truth[row.intervention] <= row.high for row in suggestion.candidates.itertuples()]
        return np.mean(inside), bool(suggestion.warnings)

    rows = []
    for name in ("Task1", "Task2", "Task3"):
        settings = [(24, False), (240, False), (2400, False), (240, True)]
        results = np.array(
            [joblib.Parallel(-1)(joblib.delayed(covered)(name, *s, seed) for seed in range(100)) for s in settings]
        )
        rows.append(
            [name, *(f"{share:.1%}" for share in results[:, :, 0].mean(axis=1)), f"{results[:, :, 1].mean():.1%}"]
        )
    table(["95% intervals", "24 rows", "240", "2,400", "240 chosen by SCM-UCB", "false alarms"], rows)


if __name__ == "__main__":
    main(networks, prior_observations, coverage)
