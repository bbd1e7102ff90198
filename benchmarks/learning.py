"""Unknown and doubted graphs: SCM-Learn, its baselines, certificates over graphs, and `suggest`."""

import time

import numpy as np
import pandas as pd
from best_arm import certify, geometric_mean
from common import in_fresh_process, main, play, table, task
from hedge import TASKS, dropping_edges, measure, with_error

from causal_gym.agents import BlindUCB, SCMLearn, ThompsonSampling
from causal_gym.bench.request.tasks import resolve_tasks
from causal_gym.envs_registry import FOLDER
from causal_gym.envs_registry.suites import LABELS, SUITES
from causal_gym.graphs import CausalGraph
from causal_gym.models import make_model
from causal_gym.studies import suggest

RANDOM = SUITES["random-suite"][:10]  # those of 5 and 7 variables
SMALL = [member for member in SUITES["random-suite"] if "variables=10" not in member]
SMALL_AND_WRONG = {label: member for member, label in LABELS.items() if "variables=10" not in member}


def with_settings(envs, **more):
    """By label. `envs` is a list of ids, or a mapping from labels to ids or to pairs of an id and its settings."""
    entries = envs.items() if isinstance(envs, dict) else zip(envs, envs)
    pairs = {label: (env, {}) if isinstance(env, str) else env for label, env in entries}
    return {label: (env, settings | more) for label, (env, settings) in pairs.items()}


def by_model(runs, column="regret"):
    """The mean for each model and agent, over all the graphs that it was told."""
    return runs.assign(model=runs["env"].str.partition(" with ")[0]).pivot_table(column, "model", "agent")


def own_menus():
    """A user's arms come from the graph that they drew, or are all there are. Regret is from the best of all."""
    chain = {"Task 1 told V1 -> V2 -> V3": (TASKS[0], {"graph": "V1 -> V2 -> V3"})}
    groups = [chain, *(dropping_edges([env]) for env in TASKS), SMALL_AND_WRONG]
    rows = {}
    for envs, count in zip(groups, [60, 10, 6, 3, 2]):
        told = measure(with_settings(envs, arms="told"), ["scm-hedge", "scm-ucb", "blind-ucb", "ts"], 4000, count)
        every = measure(with_settings(envs, arms="all"), ["scm-learn", "blind-ucb", "ts"], 4000, count)
        for menu, runs in (("told", told), ("all", every)):
            for agent, own in runs.groupby("agent", sort=False):
                rows.setdefault(f"{agent}, {menu}", []).append(f"{own['regret'].mean():,.0f}")
        lacking = sum(
            each.make().unwrapped.arm_gaps.min() > 0 for each in resolve_tasks(with_settings(envs, arms="told"))
        )
        rows.setdefault("told menus with no best arm", []).append(f"{lacking} of {len(envs)}")
    header = ["4,000 rounds", *chain, *TASKS, "wrong-graph-suite, up to 7 variables"]
    table(header, [[name, *cells] for name, cells in rows.items()])


def few_parents():
    rows = []
    for parents in (1, 2):
        envs = [("CausalBandit-FewParents-v0", {"instance": instance, "parents": parents}) for instance in range(40)]
        runs = measure(envs, ["scm-learn", f"ucb-plus:parents={parents}", "blind-ucb"], 2000, 2)
        means, learnt = runs.pivot_table("regret", "env", "agent", sort=False), runs[runs["agent"] == "scm-learn"]
        rows.append([parents, *(with_error(means[agent]) for agent in means), f"{learnt['parents_right'].mean():.0%}"])
    table(["parents", "scm-learn", "ucb-plus", "blind-ucb", "scm-learn's parents are right"], rows)


def certificates():
    """`top-two` takes minutes on the largest menus, so it stops at 20,000 pulls. That understates what it needs."""
    small = by_model(certify(with_settings(TASKS[:2], arms="all"), ["top-two"], 20), "cost")
    large = by_model(certify(with_settings([TASKS[2], *SMALL], arms="all"), ["top-two"], 1, cap=20_000), "cost")
    needed, rows = pd.concat([small, large])["top-two"], []
    print(f"top-two reached its cap on {(needed == 20_000).sum()} of {len(needed)} models\n")
    cases = {
        "Tasks 1 and 2, an edge dropped": (dropping_edges(TASKS[:2]), 12),
        "Task 3, an edge dropped": (dropping_edges(TASKS[2:]), 3),
        "wrong-graph-suite, up to 7 variables": (SMALL_AND_WRONG, 3),
        "all those models, with true graphs": (with_settings([*TASKS, *SMALL]), 3),
    }
    for name, (envs, count) in cases.items():
        runs = certify(with_settings(envs, arms="all"), ["scm-top-two:doubt=0.25"], count, cap=int(2 * needed.max()))
        in_time = runs["certified"] & (runs["cost"] <= 2 * needed[runs["env"].str.partition(" with ")[0]].to_numpy())
        ratios, wrong = by_model(runs, "cost").iloc[:, 0] / needed, runs.groupby("env")["wrong"].mean()
        rows.append([name, len(runs), f"{runs['wrong'].sum()}", f"{wrong.max():.0%} ({wrong.idxmax()})"])
        rows[-1] += [
            f"{in_time.mean():.1%}",
            f"{geometric_mean(ratios.dropna()):.2f}",
            f"{ratios.max():.2f} ({ratios.idxmax()})",
        ]
    table(["", "runs", "wrong", "on the worst graph", "within the cap", "pulls over top-two's", "at worst"], rows)


def needles():
    """One cell of a table pays 0.4 and all others 0.3, so that the table's size speaks against its edges."""
    even, rows = {size: {"probabilities": [1 / size] * size} for size in (2, 8)}, []
    chances = [0.3] * 7 + [0.4]
    models = {
        "eight variants": ({"T": even[8], "Y": {"given": ["T"], "probabilities": chances}}, {"T": 8}),
        "three switches": (dict.fromkeys("ABC", even[2]) | {"Y": {"given": [*"ABC"], "probabilities": chances}}, {}),
    }
    for name, (equations, states) in models.items():
        model = make_model(reward="Y", equations=equations, states=states)
        envs = [("CausalBandit-Custom-v0", {"model": model, "graph": "unknown"})]
        found = certify(envs, ["scm-top-two", "top-two"], 30).groupby("agent", sort=False)
        played = measure(envs, ["scm-learn", "blind-ucb", "ts"], 6000, 20).groupby("agent", sort=False)
        rows.append([name, *(f"{own['wrong'].sum()} wrong, {own['cost'].mean():,.0f} pulls" for _, own in found)])
        rows[-1] += [with_error(own["regret"]) for _, own in played]
    table(["no graph", "scm-top-two", "top-two", "regret: scm-learn", "blind-ucb", "ts"], rows)


def sachs():
    counts = pd.read_csv(FOLDER / "sachs-counts.csv", comment="#")
    published, rows = set(CausalGraph.parse((FOLDER / "sachs-graph.txt").read_text()).directed), []
    for seed in range(5):
        answer = suggest(counts, reward="P38=1", count="count", seed=seed)
        chances = answer.edges.set_index(["cause", "effect"])["probability"]
        likely = set(chances.index[chances > 0.5])
        rows.append(
            [
                seed,
                len(likely & published),
                len(likely - published),
                chances.between(0.05, 0.95).sum(),
                len(answer.confounded),
            ]
        )
    table(["seed", "of the 17 published edges", "others", "between 5% and 95%", "confounded pairs"], rows)


def random_log(env, rows, seed):
    env.reset(seed=seed)
    problem, arms = env.problem, np.random.default_rng(seed).integers(len(env.problem.arms), size=rows)
    log = pd.DataFrame([env.step(arm)[0] for arm in arms], columns=problem.variables)
    return log.assign(do=["+".join(problem.arms[arm]) for arm in arms])


def logs():
    """`suggest` with no graph, on random experiments that set up to two variables of the binary random models."""
    rows = []
    for size in (100, 2000):
        held, chances, is_true = [], [], []
        for seed, member in enumerate(2 * RANDOM):
            env = resolve_tasks([(member, {"arms": "up-to-2"})])[0].make().unwrapped
            answer = suggest(random_log(env, size, seed), reward=env.problem.reward, seed=seed)
            known = answer.candidates[answer.candidates["identified"]]
            means = env.model.means(list(known["intervention"]))
            held.append(((known["low"] <= means) & (means <= known["high"])).mean())
            chances += list(answer.edges["probability"])
            is_true += [edge in env.model.graph.directed for edge in zip(answer.edges["cause"], answer.edges["effect"])]
        bands = pd.Series(is_true).groupby(pd.cut(chances, [0, 0.1, 0.5, 0.9, 1]), observed=False).agg(["sum", "size"])
        rows.append([size, f"{np.mean(held):.1%}", *(f"{true} of {count}" for true, count in bands.to_numpy())])
    table(["rows", "95% intervals that hold", "true edges: under 10%", "10 to 50%", "50 to 90%", "over 90%"], rows)


def timed_runs(name, settings, agents):
    """Each agent's CPU seconds and regret for 2,000 rounds, in turns."""
    env, found = task(name, graph="unknown", **settings).unwrapped, np.zeros((len(agents), 2))
    for agent in agents:
        play(env, agent(env.problem, seed=0), 5, 0)  # loads the kernels
    for seed in range(5):
        for position, agent in enumerate(agents):
            started = time.process_time()
            regret = play(env, agent(env.problem, seed=seed), 2000, seed)
            found[position] += time.process_time() - started, regret
    return found / 5


def speed():
    (ours, _), (theirs, _) = timed_runs("Task3", {}, [SCMLearn, ThompsonSampling])
    table(
        ["Task 3: seconds of scm-learn", "of ts", "ratio"], [[f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.1f}"]]
    )
    cases = {
        "Random, sparse": ("Random", {"variables": 20, "density": 0.1, "confounding": 0.03}),
        "Random, the default density": ("Random", {"variables": 20}),
        "FewParents, 2 parents": ("FewParents", {"variables": 19, "parents": 2}),
    }
    rows = []
    for label, (name, settings) in cases.items():
        found, peak = in_fresh_process(timed_runs, name, settings | {"arms": "up-to-2"}, [SCMLearn, BlindUCB])
        rows.append([label, f"{found[0, 0] / ours:.1f}", f"{peak:.0f}", f"{found[0, 1]:.0f}", f"{found[1, 1]:.0f}"])
    table(["20 variables, up-to-2", "time over Task 3's", "peak MB", "regret", "blind-ucb's"], rows)


if __name__ == "__main__":
    main(own_menus, few_parents, certificates, needles, sachs, logs, speed)
