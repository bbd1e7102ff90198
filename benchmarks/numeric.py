"""A normal reward on discrete causes: 12 arms that act through one mediator, as in Lu et al. (2020)."""

import numpy as np
from best_arm import PAIR, certify, geometric_mean, verdicts
from common import main, table
from hedge import measure

from causal_gym.models import make_model

AGENTS = ["scm-hedge", "blind-ucb", "gaussian-ts", "ucb", "c-ucb", "c-ts"]


def mediated(chances, means, sd):
    equations = {
        "X": {"probabilities": [1 / len(chances)] * len(chances)},
        "M": {"given": ["X"], "probabilities": chances},
        "Y": {"given": ["M"], "means": means, "sd": sd},
    }
    states = {"X": len(chances), "M": len(means)}
    return make_model(reward="Y", equations=equations, states=states, non_manipulable=["M"])


def random_models(sd, first=0, count=8):
    """The mediator has two to four states, whose means are evenly spaced from 0 to 1."""
    models = {}
    for instance in range(first, first + count):
        states = 2 + instance % 3
        chances = np.random.default_rng(instance).dirichlet(np.ones(states), 12)
        models[f"instance {instance}"] = mediated(chances, np.linspace(0, 1, states), sd)
    return models


def regrets():
    rows = []
    for sd in (0.25, 1):
        means = measure(random_models(sd), AGENTS, 2000, 8).pivot_table("regret", "env", "agent")
        ratios = means.div(means["gaussian-ts"], axis=0)
        rows.append([sd, *(f"{geometric_mean(ratios[agent]):.2f}" for agent in AGENTS)])
        rows[-1] += [f"{ratios['scm-hedge'].max():.2f}", f"{means['gaussian-ts'].mean():.0f}"]
    table(["sd; regret over gaussian-ts", *AGENTS, "the hedge's worst model", "gaussian-ts's regret"], rows)


def certificates():
    """In the near ties, all rivals are just over epsilon behind. In the second, the best arm is also the noisiest."""
    chances = [[0.3, 0.7], *[[0.505, 0.495]] * 11]
    apart = {
        "X": {"probabilities": [0.25] * 4},
        "Y": {"given": ["X"], "means": [0.205, 0, 0, 0], "sd": [2, *[0.3] * 3]},
    }
    cases = [
        ("random models", random_models(1), 10),
        ("near ties", {"mediated": mediated(chances, [0, 1], 1)}, 200),
        ("a noisy best arm", {"apart": make_model(reward="Y", equations=apart, states={"X": 4})}, 200),
    ]
    rows = []
    for name, models, count in cases:
        for agent, runs in certify(models, PAIR, count, epsilon=0.2).groupby("agent", sort=False):
            rows.append([name, agent, *verdicts(runs), f"{runs['cost'].mean():,.0f}"])
    table(["epsilon 0.2", "agent", "runs", "wrong", "uncertified", "mean pulls"], rows)


if __name__ == "__main__":
    main(regrets, certificates)
