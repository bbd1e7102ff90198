"""Contexts and intent: the two casinos."""

import itertools

from common import main, table
from hedge import measure, with_error

AGENTS = ["scm-hedge", "scm-ucb", "scm-ts", "blind-ucb", "ts"]


def casinos():
    agents, rows = [*AGENTS, "ts:use_context=false"], []
    for name, observations in itertools.product(("GreedyCasino", "Switching"), (0, 200)):
        env = [(f"CausalBandit-{name}-v0", {"observations": observations})]
        runs = measure(env, agents[:3] if observations else agents, 1000, 400)
        rows.append([name, observations, *(with_error(own["regret"]) for _, own in runs.groupby("agent", sort=False))])
    table(["", "observations", *agents], rows)


if __name__ == "__main__":
    main(casinos)
