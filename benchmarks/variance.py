"""Cost, error rates and speed of the variance bandit agents, and the speed of `select`."""

import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
from common import RESULTS, in_fresh_process, main, table, timed
from threadpoolctl import threadpool_limits

from causal_gym.agents import CSSE, Uniform
from causal_gym.bench import run_benchmark
from causal_gym.studies import select


def reference():
    names = ["uniform", "cs-lucb", "cs-se", "cs-se:share=true", "paired-se", "fixed-pilot"]
    costs([f"{name}:learner=linear" for name in names], "variance")


def costs(agents, folder):
    summary = run_benchmark("VarianceBandit-Linear-v0", agents, runs=200, out=RESULTS / folder).summary
    table(
        ["agent", "median rows", "median cost", "wrong", "certified"],
        [
            [
                r.agent,
                f"{r.rows_median:,.0f}",
                f"{r.cost_median:,.0f}",
                f"{r.wrong_rate:.1%}",
                f"{r.certified_rate:.0%}",
            ]
            for r in summary.itertuples()
        ],
    )


def designs():
    """More paths bring near ties, so every agent has epsilon = 2."""
    for name, learner in (("Linear", "linear"), ("Nonlinear", "spline")):
        envs = [f"VarianceBandit-{name}-v0:paths={paths}" for paths in (2, 3, 4, 5)]
        agents = [f"{agent}:epsilon=2:learner={learner}" for agent in ("uniform", "cs-lucb", "cs-se", "paired-se")]
        results = run_benchmark(envs, agents, runs=8, out=RESULTS / f"designs-{name}")
        rows = [
            [agent.split(":")[0], *(f"{cost:,.0f}" for cost in part["cost_median"])]
            for agent, part in results.summary.groupby("agent", sort=False)
        ]
        table([f"{name}: median cost", "5 designs", "9", "17", "33"], rows)
        runs = results.runs
        print(f"{runs.wrong.sum()} wrong and {(~runs.certified).sum()} not certified, of {len(runs)} runs\n")


def wrong_rates(instances=range(20), folder="wrong"):
    """The default learner beside the linear one. Instances from 100 up are for tuning."""
    families = {
        "Nonlinear": [f"VarianceBandit-Nonlinear-v0:instance={i}" for i in instances],
        "Random": [f"VarianceBandit-Random-v0:instance={i}" for i in instances],
        "Random, overlap=0.02": [f"VarianceBandit-Random-v0:instance={i}:overlap=0.02" for i in instances],
    }
    rows = []
    for position, (family, envs) in enumerate(families.items()):
        agents = ["paired-se:epsilon=0.5", "paired-se:epsilon=0.5:learner=linear"]
        runs = run_benchmark(envs, agents, runs=10, out=RESULTS / f"{folder}-{position}").runs
        for agent, own in runs.groupby("agent", sort=False):
            misled = own["wrong"] & own["certified"]
            rows.append(
                [
                    family,
                    "linear" if "linear" in agent else "auto",
                    f"{misled.sum()} of {len(own)}",
                    f"{misled.groupby(own['env']).sum().max()} of 10",
                    (~own["certified"]).sum(),
                    f"{own['cost'].median():,.0f}",
                    f"{own['seconds'].mean():.1f}",
                ]
            )
    header = ["instances", "learner", "wrongly certified", "worst instance", "uncertified", "median cost", "seconds"]
    table(header, rows)


def tuning():
    wrong_rates(range(100, 120), "tuning")


def finish(env, agent, seed):
    env.reset(seed=seed)
    terminated = False
    while not terminated:
        action = agent.act()
        observation, reward, terminated, _, _ = env.step(action)
        agent.update(action, observation, reward)


def speed():
    rows = []
    for budget in (250_000, 1_000_000, 4_000_000):
        # A tie, so that the agent spends its whole budget.
        env = gym.make("VarianceBandit-Linear-v0", costs={"Z2": 1.179176}, budget=budget)
        agent = Uniform(env.unwrapped.problem, seed=0, delta=1e-9, learner="linear")
        with threadpool_limits(1):
            seconds = timed(finish, env, agent, 0)
        rows.append(
            [f"{agent.portfolio.rows.sum():,}", f"{seconds:.2f}", f"{seconds / agent.portfolio.rows.sum() * 1e6:.1f}"]
        )
    table(["rows bought", "seconds", "µs a row"], rows)

    env, seconds = gym.make("VarianceBandit-Linear-v0"), []

    def draw_and_fit_once(portfolio):
        for design, count in enumerate(portfolio.rows):
            covariates, x, y = env.unwrapped.model.draw(count, np.random.default_rng(0))
            batch = {"covariates": covariates, "observed": np.ones(7), "treatment": x, "outcome": y}
            portfolio.estimators[design](portfolio.rows_for(design, batch))

    with threadpool_limits(1):
        for seed in range(10):
            agent = CSSE(env.unwrapped.problem, seed=seed, learner="linear")
            seconds.append([timed(finish, env, agent, seed), timed(draw_and_fit_once, agent.portfolio)])
    run, once = np.mean(seconds, axis=0)
    table(
        ["a CS-SE run", "drawing and fitting once", "ratio"], [[f"{run:.3f} s", f"{once:.3f} s", f"{run / once:.1f}"]]
    )


def selecting():
    env = gym.make("VarianceBandit-Linear-v0", paths=5).unwrapped
    rng = np.random.default_rng(0)
    covariates, x, y = env.model.draw(100_000, rng)
    extra = rng.normal(size=len(y))
    pilot = pd.DataFrame(covariates, columns=env.problem.covariates).assign(P=extra, X=x, Y=y + extra)
    graph, costs = f"{env.problem.graph}; P -> Y", {**env.problem.costs, "P": 1}
    with tempfile.TemporaryDirectory() as folder:
        pilot.to_csv(path := Path(folder, "pilot.csv"), index=False)
        seconds, peak = in_fresh_process(lambda: timed(select, path, graph, "X", "Y", costs, max_designs=50))
    table(["rows", "designs", "seconds", "peak MB"], [["100,000", 50, f"{seconds:.1f}", f"{peak:.0f}"]])


if __name__ == "__main__":
    main(reference, wrong_rates, tuning, designs, speed, selecting)
