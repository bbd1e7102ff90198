"""Screens of many combinations: six batches of ten from an empty log, replayed from a table of all the results."""

import importlib
import itertools
import warnings
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pandas as pd
from common import in_fresh_process, main, table, timed

from causal_gym.studies import suggest

ARYLATION = Path(__file__).parents[1] / "tests" / "data" / "trials" / "arylation.csv"
BATCHES, BATCH = 6, 10


def graph_of(screen):
    factors = screen.columns[:-1]
    states = [f"{name}: " + ", ".join(f'"{state}"' for state in sorted(set(screen[name]))) for name in factors]
    return "\n".join([f"{{{', '.join(factors)}}} -> {screen.columns[-1]}", *states])


def ours(screen, seed, **settings):
    factors, graph, rows = list(screen.columns[:-1]), graph_of(screen), []
    place = {tuple(map(str, row)): number for number, row in enumerate(screen[factors].astype(str).to_numpy())}
    for _ in range(BATCHES):
        answer = suggest(screen.iloc[rows], graph, screen.columns[-1], do=factors, batch=BATCH, seed=seed, **settings)
        rows += [place[tuple(str(arm[name]) for name in factors)] for arm in answer.next]
    return rows


def control(screen, seed):
    """A Gaussian process with a fixed kernel on one-hot factors, and the ten best of the mean plus two errors."""
    inputs = pd.get_dummies(screen.iloc[:, :-1]).astype(float)
    inputs, results = (
        ((inputs - inputs.min()) / (inputs.max() - inputs.min())).to_numpy(),
        screen.iloc[:, -1].to_numpy(),
    )
    rows = at_random(screen, seed)[:BATCH]
    for _ in range(BATCHES - 1):
        links = np.exp(-((inputs[:, None] - inputs[rows]) ** 2).sum(axis=2) / 6)
        weights = np.linalg.solve(links[rows] + 0.05 * np.eye(len(rows)), links.T).T
        scaled = (results[rows] - results[rows].mean()) / (results[rows].std() or 1)
        scores = weights @ scaled + 2 * np.sqrt((1 - (weights * links).sum(axis=1)).clip(0))
        scores[rows] = -np.inf
        rows += np.argsort(-scores)[:BATCH].tolist()
    return rows


def at_random(screen, seed):
    return np.random.default_rng(seed).choice(len(screen), BATCHES * BATCH, replace=False).tolist()


def with_baybe(screen, seed):
    """BayBE's default campaign, with the same factors and no chemical descriptors."""
    import baybe
    from baybe.parameters import CategoricalParameter, NumericalDiscreteParameter
    from baybe.searchspace import SearchSpace
    from baybe.targets import NumericalTarget

    warnings.simplefilter("ignore")
    factors, rows = list(screen.columns[:-1]), []
    kinds = [
        NumericalDiscreteParameter if screen[name].dtype.kind in "if" else CategoricalParameter for name in factors
    ]
    space = SearchSpace.from_product([kind(name, sorted(set(screen[name]))) for kind, name in zip(kinds, factors)])
    with baybe.Settings(random_seed=seed):
        campaign = baybe.Campaign(space, NumericalTarget(screen.columns[-1]))
        for _ in range(BATCHES):
            found = campaign.recommend(BATCH).merge(screen.reset_index(), on=factors)
            campaign.add_measurements(found[screen.columns])
            rows += found["index"].tolist()
    return rows


def outcome(screen, rows):
    """Whether it reached the top 1%, and its mean result."""
    results = screen.iloc[:, -1]
    return results.iloc[rows].max() >= results.quantile(0.99), results.iloc[rows].mean()


def replays(players, count):
    screen = pd.read_csv(ARYLATION)
    for name, (player, settings) in players.items():
        found = joblib.Parallel(-1)(joblib.delayed(player)(screen, seed, **settings) for seed in range(count))
        top, means = np.array([outcome(screen, rows) for rows in found]).T
        yield [name, count, f"{top.mean():.0%}", f"{means.mean():.1f} ± {means.std(ddof=1) / count**0.5:.1f}"]


def arylation():
    players = {
        "suggest --no-repeats": (ours, {"repeats": False}),
        "suggest": (ours, {}),
        "suggest --goal find --no-repeats": (ours, {"goal": "find", "repeats": False}),
        "the control": (control, {}),
        "random choice": (at_random, {}),
    }
    table(["", "replays", "reaches the top 1%", "mean yield"], replays(players, 100))


def baybe():
    """Needs `pip install baybe`."""
    table(["", "replays", "reaches the top 1%", "mean yield"], replays({"BayBE": (with_baybe, {})}, 30))


def simulated_screen(instance, sizes=None):
    """Yields from 0 to 100: a squashed sum of main effects, interactions of pairs, and each combination's own luck."""
    rng = np.random.default_rng([21, instance])
    while sizes is None or (len(sizes) < 6 and not 600 <= np.prod(sizes) <= 3000):
        sizes = [rng.integers(6, 16), *rng.integers(2, 7, rng.integers(2, 5))]
    levels, is_number = (
        np.indices(sizes).reshape(len(sizes), -1),
        (rng.random(len(sizes)) < 0.3) & (np.array(sizes) < 7),
    )
    strengths = rng.lognormal(0, 0.8, len(sizes))

    def effect(factor):
        places = np.linspace(-1, 1, sizes[factor])
        values = rng.normal() * places + rng.normal() * places**2 if is_number[factor] else rng.normal(size=len(places))
        return strengths[factor] * ((values - values.mean()) / values.std())[levels[factor]]

    main_effects = sum(map(effect, range(len(sizes))))
    pairs = sum(effect(a) * effect(b) for a, b in list(itertools.combinations(range(len(sizes)), 2)) * 3)
    parts = np.array([main_effects / main_effects.std(), pairs / pairs.std(), rng.normal(size=levels.shape[1])])
    latent = np.array([1, rng.uniform(0.2, 0.9), rng.uniform(0.1, 0.4)]) @ parts
    columns = {f"F{j}": 10 * row if is_number[j] else np.char.add("L", row.astype(str)) for j, row in enumerate(levels)}
    return pd.DataFrame(columns).assign(
        y=(100 / (1 + np.exp(rng.uniform(0, 2.5) - rng.uniform(0.7, 2) * latent))).round(3)
    )


def tuning():
    """On simulated screens. The mean result is over the control's on the same screen."""

    def played(instance, changes):
        screen = simulated_screen(instance)
        for module, constant, value in changes or ():
            mock.patch.object(importlib.import_module(f"causal_gym.{module}"), constant, value).start()
        rows = control(screen, instance) if changes is None else ours(screen, instance, repeats=False)
        mock.patch.stopall()
        return (*outcome(screen, rows), screen["y"].rank(ascending=False).iloc[rows].min())

    chain = "inference.process.chain"
    variants = {
        "the control": None,
        "the defaults": [],
        "less optimism": [("studies.suggesting.by_fit", "radius", lambda tried, *rest: tried * 0 + 0.125)],
        "more optimism": [("studies.suggesting.by_fit", "radius", lambda tried, *rest: tried * 0 + 2)],
        "factors matter alike": [(chain, "_WEIGHT", (1, 0.3))],
    }

    def of_all(changes):
        return np.array(joblib.Parallel(-1)(joblib.delayed(played)(instance, changes) for instance in range(60))).T

    def rows():
        by_control = of_all(None)
        for name, changes in variants.items():
            top, means, ranks = by_control if changes is None else of_all(changes)
            rank, share = np.exp(np.log(ranks).mean()), np.mean(means / by_control[1])
            yield [name, f"{top.mean():.0%}", f"{rank:.1f}", f"{share:.2f}"]

    table(["60 screens", "reaches the top 1%", "rank of the best found", "mean result"], rows())


def sizes():
    """Seconds for a batch of ten, after a first call that loads the libraries."""

    def seconds(log, graph):
        suggest(log.head(10), graph, "y", do=list(log.columns[:-1]))
        return min(timed(suggest, log, graph, "y", do=list(log.columns[:-1]), batch=10) for _ in range(2))

    small, large, rows = simulated_screen(0, [12, 4, 4, 3, 3]), simulated_screen(0, [10] * 6), []
    for screen, count in [(small, 200), *((large, count) for count in (200, 10_000, 25_000, 100_000))]:
        took, peak = in_fresh_process(seconds, screen.sample(count, random_state=0), graph_of(screen))
        rows.append([f"{len(screen):,}", f"{count:,}", f"{took:.1f}", f"{peak:.0f}"])
    table(["combinations", "rows", "seconds", "peak MB"], rows)


if __name__ == "__main__":
    main(arylation, baybe, tuning, sizes)
