"""`suggest` through measured stages. `peers` needs Ax and BayBE."""

import logging
import warnings

import joblib
import numpy as np
import pandas as pd
from common import main, table, task
from continuous import of_one_range, with_error
from continuous_tuning import random_model

from causal_gym.studies import suggest

KNOBS = ["K0", "K1", "K2", "K3"]
FIRST, BATCH, BATCHES = 16, 8, 6


def run(model, settings, rng):
    """A row of results for each row of settings."""
    wide = settings.reindex(columns=model.variables).to_numpy(float)
    return pd.DataFrame(model.draw(wide, 1, rng), columns=model.variables)


def by_suggest(model, log, rng, graph=None, **settings):
    """Each campaign returns the whole log, and the settings that it would use from then on."""
    settings |= {"do": KNOBS, "ranges": model.ranges, "batch": BATCH}
    for number in range(BATCHES + 1):
        answer = suggest(log, graph or model.graph, "Y", seed=number, **settings)
        log = log if number == BATCHES else pd.concat([log, run(model, pd.DataFrame(map(dict, answer.next)), rng)])
    return log, answer.best


def by_ax(model, log, rng):
    from ax import Client, RangeParameterConfig

    logging.disable(logging.WARNING)
    client = Client(random_seed=int(rng.integers(2**31)))
    client.configure_experiment([RangeParameterConfig(name, (-1, 1), "float") for name in KNOBS])
    client.configure_optimization("Y")
    for row in log.to_dict("records"):
        client.complete_trial(client.attach_trial({name: row[name] for name in KNOBS}), {"Y": row["Y"]})
    for _ in range(BATCHES):
        trials = {}
        while len(trials) < BATCH:
            trials |= client.get_next_trials(BATCH - len(trials))
        log = pd.concat([log, new := run(model, pd.DataFrame(trials.values()), rng)])
        for trial, result in zip(trials, new["Y"]):
            client.complete_trial(trial, {"Y": result})
    return log, client.get_best_parameterization()[0]


def by_baybe(model, log, rng):
    import baybe
    from baybe.parameters import NumericalContinuousParameter
    from baybe.searchspace import SearchSpace
    from baybe.targets import NumericalTarget

    space = SearchSpace.from_product([NumericalContinuousParameter(name, (-1, 1)) for name in KNOBS])
    with baybe.Settings(random_seed=int(rng.integers(2**31))):
        campaign = baybe.Campaign(space, NumericalTarget("Y"))
        campaign.add_measurements(log[[*KNOBS, "Y"]])
        for _ in range(BATCHES):
            log = pd.concat([log, new := run(model, campaign.recommend(BATCH), rng)])
            campaign.add_measurements(new[[*KNOBS, "Y"]])
        means = campaign.posterior_stats(log[KNOBS].reset_index(drop=True))["Y_mean"]
    return log, log[KNOBS].iloc[means.argmax()].to_dict()


def campaigns(players, count):
    """Every player gets the same 16 random runs to begin with."""

    def gaps(player, settings, seed):
        warnings.simplefilter("ignore")
        env, rng = task("Continuous").unwrapped, np.random.default_rng(seed)
        first = run(env.model, pd.DataFrame(rng.uniform(-1, 1, (FIRST, 4)).round(2), columns=KNOBS), rng)
        log, best = player(env.model, first, rng, **settings)
        found = env.optimum.mean - env.model.means([*log[KNOBS][FIRST:].to_dict("records"), best])
        return found[-1], found[:-1].mean()

    def rows():
        for name, player in players.items():
            found = np.array(joblib.Parallel(-1)(joblib.delayed(gaps)(*player, seed) for seed in range(count))).T
            yield [name, count, *(with_error(each, 2) for each in found)]

    table(["", "campaigns", "gap of the final choice", "mean gap of the advised runs"], rows())


def knobs():
    flat = {"graph": "{K0, K1, K2, K3} -> Y"}
    campaigns({"with the stages": (by_suggest, {}), "without them": (by_suggest, flat)}, 24)


def peers():
    campaigns({"BayBE": (by_baybe, {}), "Ax": (by_ax, {})}, 12)


def coverage():
    """Of the 95% intervals of differences from the middle of the ranges. Logs have 60 random runs, and a true graph."""

    def held(model, seed, graph=None, observations=0):
        rng, names = np.random.default_rng(seed), list(model.ranges)
        settings = pd.DataFrame({name: rng.uniform(*ends, 60).round(2) for name, ends in model.ranges.items()})
        seen = run(model, pd.DataFrame(index=range(observations)), rng).assign(do="")
        log, middle = pd.concat([run(model, settings, rng).assign(do="+".join(names)), seen]), dict.fromkeys(names, 0)
        fixed = [name for name in model.variables if name not in (*names, "Y")]
        shared = {"ranges": model.ranges, "control": middle, "non_manipulable": fixed, "arms": "all-at-once"}
        answer = suggest(log, graph or model.graph, "Y", **shared)
        found = answer.candidates.query("eligible and difference_low < difference_high")
        truth = model.means(list(found["intervention"])) - model.means([middle])
        is_held = (found["difference_low"] <= truth) & (truth <= found["difference_high"])
        return is_held.mean(), np.abs(found["difference"] - truth).mean(), not answer.trusts_graph

    staged = (each for each in map(random_model, range(1000, 1200)) if any(name[0] == "S" for name in each.variables))
    confounded = of_one_range(U="normal()", X="U + normal(0, 0.5)", M="X + normal(0, 0.3)", Y="M - 2 * U")
    blurred = of_one_range(U="sin(2 * X) + normal(0, 0.1)", M="U + normal(0, 0.7)", Y="U + normal(0, 0.5)")
    skewed = of_one_range(M="exp(X / 2 + normal(0, 0.5))", Y="2 * M - M^2 / 2 + normal(0, 0.5)")
    cases = {
        "four knobs": ([task("Continuous").unwrapped.model] * 30, {}),
        "random models": (list(staged)[:30], {}),
        "a log-normal stage": ([skewed] * 30, {}),
        "a confounder reverses the slope of 300 observations": ([confounded] * 30, {"observations": 300}),
        "a stage is measured with much error, and drawn as exact": ([blurred] * 30, {"graph": "X -> M; M -> Y"}),
    }

    def rows():
        for label, (models, settings) in cases.items():
            jobs = (joblib.delayed(held)(model, seed, **settings) for seed, model in enumerate(models))
            share, error, doubts = np.mean(joblib.Parallel(-1)(jobs), axis=0)
            yield [label, f"{share:.0%}", f"{error:.2f}", f"{doubts:.0%}"]

    table(["30 logs", "intervals that hold", "mean error", "warns"], rows())


if __name__ == "__main__":
    main(knobs, peers, coverage)
