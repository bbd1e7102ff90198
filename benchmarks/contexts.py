"""Contexts and intent: the two casinos, and random models."""

import itertools

import numpy as np
from common import main, table, task
from hedge import measure, with_error

AGENTS = ["scm-hedge", "scm-ucb", "scm-ts", "blind-ucb", "ts"]


def casinos():
    agents, rows = [*AGENTS, "ts:use_context=false"], []
    for name, observations in itertools.product(("GreedyCasino", "Switching"), (0, 200)):
        env = [(f"CausalBandit-{name}-v0", {"observations": observations})]
        runs = measure(env, agents[:3] if observations else agents, 1000, 400)
        rows.append([name, observations, *(with_error(own["regret"]) for _, own in runs.groupby("agent", sort=False))])
    table(["", "observations", *agents], rows)


def contextual_models(contexts, count):
    """The first random models of six variables, from instance 7,000 on, with 4 to 24 arms in each context.

    The context is their first variables. Acting by it must be worth at least 0.01.
    """
    found = []
    for instance in itertools.count(7000):
        settings = {"instance": instance, "context": [f"V{number + 1}" for number in range(contexts)]}
        env = task("Random", **settings).unwrapped
        worth = env.context_chances @ env.context_means.max(axis=1) - env.arm_means.max()
        if 4 <= len(env.problem.arms) <= 24 and worth >= 0.01:
            found.append(("CausalBandit-Random-v0", settings))
        if len(found) == count:
            return found


def random_models():
    rows = []
    for contexts in (1, 2):
        means = measure(contextual_models(contexts, 12), AGENTS, 2000, 10).pivot_table("regret", "env", "agent")
        ratios = means[AGENTS[:-1]].div(means["ts"], axis=0)
        rows.append([contexts, *(f"{np.exp(np.log(own).mean()):.2f}, {own.max():.2f}" for _, own in ratios.items())])
        rows[-1].append((ratios["scm-hedge"] > ratios["blind-ucb"]).sum())
    table(["context variables", *AGENTS[:-1], "hedge behind the control, of 12"], rows)


if __name__ == "__main__":
    main(casinos, random_models)
