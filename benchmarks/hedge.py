"""SCM-Hedge on true graphs, wrong graphs, wide graphs and real data, and the search that chose its settings."""

import warnings

import joblib
import numpy as np
import pandas as pd
from common import main, table
from wrong_graphs import faults, true_envs, wrong_envs

from causal_gym.bench.kinds.causal import CausalKind
from causal_gym.bench.request.players import resolve_player
from causal_gym.bench.request.tasks import resolve_tasks
from causal_gym.bench.running.episode import run_seeds
from causal_gym.bench.scoring.base import Rules
from causal_gym.bench.scoring.regret import Regret
from causal_gym.models import make_model

TASKS = [f"CausalBandit-Task{number}-v0" for number in (1, 2, 3)]
RIVALS = ["scm-hedge", "scm-ucb", "blind-ucb", "ts"]
TUNING = 1000  # the first instance of the random models that agents are tuned on, which the suites do not meet


def measure(envs, agents, horizon, runs):
    """A row for each run, with the seeds that `bench` would give it. Nothing is stored or drawn."""

    def pair(task, agent):
        warnings.simplefilter("ignore")
        env, rows = task.make(horizon), []
        player = resolve_player(agent).offered({"horizon": horizon}, CausalKind.truths)
        for run in range(runs):
            env_seed, agent_seed = run_seeds(0, run)
            built = player.build(env, agent_seed)
            result = Regret().play(env, built, Rules(horizon), env_seed, run)
            row = {"env": task.label, "agent": getattr(agent, "__name__", agent), "regret": result["regret"][-1]}
            row |= {name: result[name] for name in ("edge_errors", "parents_right") if name in result}
            rows.append(row | {"ends_on_best": result["ends_on_best"], "trusts": result.get("trusts_graph", True)})
        return rows

    jobs = [joblib.delayed(pair)(task, agent) for agent in agents for task in resolve_tasks(envs)]
    return pd.DataFrame([row for rows in joblib.Parallel(-1, batch_size=1)(jobs) for row in rows])


def over_ts(runs):
    means = runs.pivot_table("regret", "env", "agent", sort=False)
    return means.div(means["ts"], axis=0)


def summary(ratios):
    return [f"{np.exp(np.log(ratios).mean()):.2f}", f"{ratios.max():.2f}"]


def with_error(regrets):
    return f"{regrets.mean():.1f} ± {regrets.sem():.1f}"


def distrusted(runs):
    return f"{1 - runs['trusts'][runs['agent'] == 'scm-hedge'].mean():.1%}"


def without_an_edge(env):
    wrong = faults(resolve_tasks(env)[0].make().unwrapped.problem.graph)
    graphs = wrong["edge"] | wrong["confounder"]
    return {f"{env} with {fault}": (env, {"graph": str(graph)}) for fault, graph in graphs.items()}


def dropping_edges(envs):
    return {label: entry for env in envs for label, entry in without_an_edge(env).items()}


def rare_rewards():
    """Eight pages with click rates of 1 to 5%, whose arms have nothing to share."""
    click = {"given": ["page"], "probabilities": [[1 - rate, rate] for rate in np.linspace(0.01, 0.05, 8)]}
    equations = {"page": {"probabilities": [1 / 8] * 8}, "click": click}
    runs = measure(make_model(reward="click", equations=equations, states={"page": 8}), RIVALS, 5000, 100)
    table(["5,000 rounds", *RIVALS], [["regret", *runs.groupby("agent")["regret"].apply(with_error)[RIVALS]]])


def greedier_control():
    """The control with the hedge's own prior and patience, in case those explain its gain."""
    control, rows = "blind-ucb:prior=1:patience=32", []
    for suite, horizon, count in (("random-suite", 800, 20), ("wrong-graph-suite", 4000, 10)):
        rows.append([suite, *summary(over_ts(measure(suite, [control, "ts"], horizon, count))[control])])
    table([f"{control} over ts", "geometric mean", "worst"], rows)


def wide_and_real():
    cases = [
        ("CausalBandit-Parallel-v0:causes=12", 800, RIVALS),
        ("CausalBandit-Parallel-v0", 800, ["scm-hedge", "blind-ucb", "ts"]),
        ("CausalBandit-Parallel-v0:rare=48", 800, ["scm-hedge", "blind-ucb", "ts"]),
        ("CausalBandit-Replay-v0", 2000, RIVALS),
    ]
    rows = []
    for env, horizon, agents in cases:
        runs = measure(env, agents, horizon, 100)
        cells = runs.groupby("agent")["regret"].apply(with_error)
        rows.append([env, horizon, *(cells.get(agent, "refused") for agent in RIVALS)])
        rows[-1] += [f"{over_ts(runs)['scm-hedge'].item():.2f}", distrusted(runs)]
    table(["env", "rounds", *RIVALS, "scm-hedge over ts", "distrust"], rows)


def long_runs():
    tasks = dropping_edges(TASKS)
    rows = []
    for name, envs, count in (("the tasks, less an edge", tasks, 6), ("wrong-graph-suite", "wrong-graph-suite", 2)):
        runs = measure(envs, ["scm-hedge"], 20_000, count)
        rows.append([name, f"{runs['ends_on_best'].sum()} of {len(runs)}", f"{runs['regret'].mean():.0f}"])
    table(["20,000 rounds", "ends on the best arm", "regret"], rows)


def tuning():
    """Settings around the defaults, the last being SCM-UCB's, and the control with the hedge's prior and patience."""
    changes = ["margin=1", "margin=2.5", "prior=0.25", "radius=1", "prior=0.25:radius=0.5:patience=4"]
    agents = ["scm-hedge", *(f"scm-hedge:{change}" for change in changes), "blind-ucb", "blind-ucb:prior=1:patience=32"]
    true = over_ts(measure(true_envs(TUNING, 8), [*agents, "ts"], 800, 8))
    wrong = over_ts(measure(wrong_envs(TUNING, 4), [*agents, "ts"], 4000, 3))
    rows = [[agent, *summary(true[agent]), *summary(wrong[agent])] for agent in agents]
    table(["over ts", "true graphs", "worst", "wrong graphs", "worst"], rows)


if __name__ == "__main__":
    main(rare_rewards, greedier_control, wide_and_real, long_runs, tuning)
