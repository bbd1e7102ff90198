"""Finding the best arm, the baselines that are told part of the truth, and the search that chose top-two's settings."""

import time
import warnings

import joblib
import numpy as np
import pandas as pd
from common import main, play, table, task
from hedge import TASKS, TUNING, dropping_edges, measure, with_error
from wrong_graphs import random_settings

from causal_gym.agents import CUCB, SCMTS, SCMTopTwo
from causal_gym.bench.request.players import resolve_player
from causal_gym.bench.request.tasks import resolve_tasks
from causal_gym.bench.running.episode import run_seeds
from causal_gym.bench.scoring.base import Rules
from causal_gym.bench.scoring.best_arm import CAP, BestArm
from causal_gym.inference import Inference
from causal_gym.models import make_model

PAIR = ["scm-top-two", "top-two"]


class BlindToCosts(SCMTopTwo):
    def __init__(self, problem, *, seed):
        super().__init__(problem.with_costs({}), seed=seed)


class TheirUCB(CUCB):
    """UCB with C-UCB's bonus, as Bilodeau et al. run it."""

    def choose(self):
        return self.named_by(self.upper_bounds(self.reward_sums, self.pulls))


def certify(envs, agents, runs, cap=CAP, epsilon=0.02):
    """A row for each run, as `bench --score best-arm` would play it. Nothing is stored or drawn."""
    rules = Rules(cap, epsilon, 0.05)

    def some(each, agent, numbers):
        warnings.simplefilter("ignore")
        env, player, rows = each.make(), resolve_player(agent).offered(rules._asdict()), []
        for run in numbers:
            env_seed, agent_seed = run_seeds(0, run)
            result = BestArm().play(env, player.build(env, agent_seed), rules, env_seed, run)
            rows.append({"env": each.label, "agent": getattr(agent, "__name__", agent), **result})
        return rows

    parts = [range(runs)[start : start + 10] for start in range(0, runs, 10)]
    jobs = [joblib.delayed(some)(each, a, part) for a in agents for each in resolve_tasks(envs) for part in parts]
    return pd.DataFrame([row for rows in joblib.Parallel(-1, batch_size=1)(jobs) for row in rows])


def geometric_mean(values):
    return np.exp(np.log(values).mean())


def verdicts(runs):
    return [f"{len(runs):,}", int(runs["wrong"].sum()), int((~runs["certified"]).sum())]


def near_tied_models(gap):
    """Every arm but the best is `gap` behind it, or more. In the last two, a hidden cause misleads about X."""

    def coin(given, *heads):
        return {"given": given, "probabilities": [[1 - chance, chance] for chance in heads]}

    apart = {"A": {"probabilities": [0.25] * 4}, "Y": coin(["A"], 0.5 + gap, 0.5, 0.5, 0.5)}
    confounded = coin(["X", "U"], 0.3, 0.7, 0.3 + gap, 0.7 + gap)
    instrument = {"Z": {"probabilities": [0.5, 0.5]}, "X": coin(["Z", "U"], 0.1, 0.3, 0.7, 0.9)}
    mediated = {"X": coin(["U"], 0.2, 0.8), "M": coin(["X"], 0.25, 0.75)}
    mediated["Y"] = coin(["M", "U"], 0.3, 0.6, 0.3 + 2 * gap, 0.6 + 2 * gap)
    settings = {"reward": "Y", "noise": {"U": 0.5}}
    return {
        "four unrelated arms": make_model(reward="Y", equations=apart, states={"A": 4}),
        "an instrument": make_model(equations=instrument | {"Y": confounded}, **settings),
        "a front door": make_model(equations=mediated, non_manipulable=["M"], **settings),
    }


def near_ties():
    rows = []
    for epsilon, gap, runs in [(0.02, 0.021, 50), (0.1, 0.101, 400)]:
        results = certify(near_tied_models(gap), PAIR, runs, epsilon=epsilon)
        for agent, own in results.groupby("agent", sort=False):
            worst = own.groupby("env")["wrong"].mean().max()
            rows.append([epsilon, gap, agent, *verdicts(own), f"{worst:.1%}", f"{own['cost'].mean():,.0f}"])
    table(["epsilon", "gap", "agent", "runs", "wrong", "uncertified", "on the worst model", "mean pulls"], rows)


def wrong_graphs():
    dropped = dropping_edges(TASKS)
    cases = [("Tasks 1 to 3, an edge dropped", dropped, 20), ("wrong-graph-suite", "wrong-graph-suite", 4)]
    cases += [(name, f"CausalBandit-{name}-v0", 20) for name in ("NonBenign", "Replay")]
    rows = []
    for name, envs, count in cases:
        runs = certify(envs, ["scm-top-two"], count, cap=5000)
        withheld, by_env = runs[~runs["trusts_graph"]], runs.groupby("env")["wrong"].mean()
        rows.append([name, len(runs), f"{runs['certified'].mean():.0%}", f"{runs['wrong'].mean():.1%}"])
        rows[-1] += [f"{by_env.max():.0%} ({by_env.idxmax()})", f"{len(withheld) / len(runs):.0%}"]
        rows[-1].append(f"{(withheld['gap'] <= 0.02).mean():.0%}")
    table(["cap of 5,000", "runs", "certified", "wrong", "on the worst", "withheld", "of which right"], rows)


def costs():
    rows = []
    for env in TASKS:
        variables = resolve_tasks(env)[0].make().unwrapped.problem.variables
        priced = [(env, {"arms": "atomic", "costs": dict.fromkeys(variables, 20)})]
        runs = certify(priced, [*PAIR, BlindToCosts], 60, cap=10**6)
        paid = [own["cost"] for _, own in runs.groupby("agent", sort=False)]
        rows.append([env, *map(with_error, paid), f"{paid[0].mean() / paid[2].mean():.2f}", *verdicts(runs)])
    table(["", *PAIR, "blind to costs", "ratio", "runs", "wrong", "uncertified"], rows)


def told():
    agents, rows = [TheirUCB, "c-ucb", "hac-ucb", "c-ts", "scm-hedge", "blind-ucb"], []
    for name, horizon in [("Benign", 3000), ("NonBenign", 5000)]:
        runs = measure(f"CausalBandit-{name}-v0", agents, horizon, 100)
        rows.append([name, *(with_error(own["regret"]) for _, own in runs.groupby("agent", sort=False))])
    table(["", "UCB with that bonus", *agents[1:]], rows)


def speed():
    """CPU time, in turns. A run of scm-ts lasts as long as the run that it is compared with."""
    rows = []
    for each in resolve_tasks([*TASKS, "random-suite"]):
        env, seconds, rounds = each.make(), np.zeros(2), 0
        for run in range(21 if each.label in TASKS else 4):
            ours, theirs = (agent(env.unwrapped.problem, seed=run) for agent in (SCMTopTwo, SCMTS))
            clock = [time.process_time()]
            played = BestArm().play(env, ours, Rules(3000, 0.02, 0.05), run, run)["rounds"]
            clock.append(time.process_time())
            play(env, theirs, played, run)
            if run:  # the first one loads the kernels
                seconds, rounds = seconds + np.diff([*clock, time.process_time()]), rounds + played
        rows.append([each.label, *(1e6 * seconds / rounds), seconds[0] / seconds[1]])
    ratios = np.array([row[-1] for row in rows[3:]])
    shown = [[label, f"{ours:.0f}", f"{theirs:.0f}", f"{ratio:.1f}"] for label, ours, theirs, ratio in rows[:3]]
    spread = f"{geometric_mean(ratios):.1f}, at worst {ratios.max():.1f}, and above 5 on {(ratios > 5).sum()}"
    table(["µs a round until it certifies", "scm-top-two", "scm-ts", "ratio"], [*shown, ["suite", "", "", spread]])

    env, cells = task("Task3"), []
    agent = SCMTopTwo(env.unwrapped.problem, seed=0)
    env.reset(seed=0)
    for end in (500, 5000, 50_000):
        started, rounds = time.process_time(), end - agent.rounds
        play(env, agent, rounds)
        cells.append(f"{1e6 * (time.process_time() - started) / rounds:.0f}")
    table(["Task 3, µs a round up to", "500", "5,000", "50,000"], [["scm-top-two", *cells]])


def tuning():
    """Quick models only: a gap of at least 0.06, and few response types."""
    envs = []
    for settings in random_settings(TUNING, 14):
        env = task("Random", **settings).unwrapped
        if np.sort(env.arm_gaps)[1] >= 0.06 and Inference(env.problem).likelihood.type_count < 1500:
            envs.append(("CausalBandit-Random-v0", settings))
    rows = []
    for agent in [*PAIR, "scm-top-two:prior=0.1", "scm-top-two:prior=2"]:
        rows.append([agent, f"{geometric_mean(certify(envs, [agent], 12).groupby('env')['cost'].mean()):.0f}"])
    table(["agent", "geometric mean of pulls"], rows)


if __name__ == "__main__":
    main(near_ties, wrong_graphs, costs, told, speed, tuning)
