"""`suggest` on simulated designs: how often its differences' intervals hold, and how often it stops wrongly."""

import itertools

import joblib
import numpy as np
import pandas as pd
from common import main, table
from scipy import stats
from studies import noise

from causal_gym.studies import suggest

BLOCKED = {"graph": "{trt, block} -> y", "do": "trt", "non_manipulable": "block"}


def blocked(rng, blocks=4, size=4, shape="normal", spreads=(1, 1, 1, 1)):
    """Four treatments, of which each block holds `size`."""
    arms = np.concatenate([np.roll(np.arange(4), block)[:size] for block in range(blocks)])
    means, block = rng.normal(size=4), np.repeat(np.arange(blocks), size)
    y = means[arms] + rng.normal(0, 2, blocks)[block] + np.array(spreads)[arms] * noise(shape, rng, len(arms))
    return pd.DataFrame({"trt": arms, "block": block, "y": y}), BLOCKED, lambda arm: means[arm["trt"]]


def ramped(rng, rows=200, days=10):
    """Clicks. The second page's share of the traffic grows from day to day, as the click rate does."""
    day, means = np.arange(rows) % days, np.array([0, 0.05])
    arms = (rng.random(rows) < np.linspace(0.1, 0.6, days)[day]).astype(int)
    y = (rng.random(rows) < np.linspace(0.03, 0.4, days)[day] + means[arms]).astype(int)
    return pd.DataFrame({"trt": arms, "block": day, "y": y}), BLOCKED, lambda arm: means[arm["trt"]]


def ancova(rng, rows=24, bend=0):
    arms, before, means = np.arange(rows) % 3, rng.normal(size=rows), rng.normal(size=3)
    y = means[arms] + 2 * before + bend * before**2 + rng.normal(size=rows)
    settings = {"graph": "{trt, before} -> y", "do": "trt"}
    return pd.DataFrame({"trt": arms, "before": before, "y": y}), settings, lambda arm: means[arm["trt"]]


def effects(rng, sizes, interactions=0.3, own=0.0):
    """A mean for each combination: main effects of unequal sizes, interactions of pairs, and a part of its own."""
    strengths = rng.lognormal(0, 0.7, len(sizes))
    means = own * rng.normal(size=sizes)
    for factors in [*itertools.combinations(range(len(sizes)), 1), *itertools.combinations(range(len(sizes)), 2)]:
        size = strengths[list(factors)].prod() ** (1 / len(factors)) * (interactions if len(factors) > 1 else 1)
        means += size * rng.normal(size=[count if j in factors else 1 for j, count in enumerate(sizes)])
    return means


def factorial_log(means, cells, rng):
    names = list("ABCDEF"[: means.ndim])
    log = pd.DataFrame(np.char.add("L", np.reshape(cells, (-1, means.ndim)).astype(str)), columns=names)
    states = [f"{name}: " + ", ".join(f"L{level}" for level in range(size)) for name, size in zip(names, means.shape)]
    settings = {"graph": "\n".join([f"{{{', '.join(names)}}} -> y", *states]), "do": names}
    y = [means[tuple(cell)] for cell in cells] + rng.normal(size=len(cells))
    return log.assign(y=y), settings, lambda arm: means[tuple(int(level[1:]) for level in arm.values())]


def factorial(rng, sizes, repeats=1, half=False, **truth):
    cells = [cell for cell in np.ndindex(*sizes) if not half or sum(cell) % 2] * repeats
    return factorial_log(effects(rng, sizes, **truth), cells, rng)


def composite(rng):
    """A central composite design with five centre points, on a parabola."""
    root, (a, b, c, d, e) = 2**0.5, rng.normal(0, 2, 5)
    x, z = np.array(
        [*itertools.product((-1, 1), (-1, 1)), (root, 0), (-root, 0), (0, root), (0, -root), *[(0, 0)] * 5]
    ).T

    def mean(arm):
        return (
            a * arm["x"] + b * arm["z"] - abs(c) * arm["x"] ** 2 - abs(d) * arm["z"] ** 2 + e / 2 * arm["x"] * arm["z"]
        )

    settings = {"graph": "{x, z} -> y", "do": "x+z", "ranges": {"x": (-1.5, 1.5), "z": (-1.5, 1.5)}, "batch": 4}
    return pd.DataFrame({"x": x, "z": z, "y": mean({"x": x, "z": z}) + rng.normal(size=len(x))}), settings, mean


def doses(rng):
    """Three rows at each of five doses, on a curve that is half way up somewhere from 0.1 to 30."""
    dose, half, top = np.repeat([0, 0.1, 1, 10, 100], 3), 10 ** rng.uniform(-1, 1.5), rng.uniform(2, 20)

    def mean(arm):
        return top * arm["dose"] / (arm["dose"] + half)

    settings = {"graph": "dose -> y", "do": "dose", "ranges": {"dose": (0, 100)}, "batch": 4}
    return pd.DataFrame({"dose": dose, "y": mean({"dose": dose}) + rng.normal(size=len(dose))}), settings, mean


DESIGNS = {
    "4 complete blocks": (blocked, {}),
    "8 blocks of 2": (blocked, {"blocks": 8, "size": 2}),
    "10 complete blocks, log-normal noise": (blocked, {"blocks": 10, "shape": "log-normal"}),
    "10 complete blocks, one treatment 3 times as noisy": (blocked, {"blocks": 10, "spreads": (3, 1, 1, 1)}),
    "200 clicks over 10 ramped days": (ramped, {}),
    "ANCOVA, 24 rows": (ancova, {}),
    "ANCOVA with a curved baseline": (ancova, {"bend": 1}),
    "3 x 4, three times": (factorial, {"sizes": (3, 4), "repeats": 3}),
    "3 x 4, once": (factorial, {"sizes": (3, 4)}),
    "2 x 2 x 2, twice": (factorial, {"sizes": (2, 2, 2), "repeats": 2}),
    "half of 2^5": (factorial, {"sizes": (2,) * 5, "half": True}),
    "3 x 3 x 3, once, strong interactions": (factorial, {"sizes": (3, 3, 3), "interactions": 1}),
    "3 x 4, twice, unrelated means": (factorial, {"sizes": (3, 4), "repeats": 2, "own": 3}),
    "central composite": (composite, {}),
    "doses from 0 to 100": (doses, {}),
}


def held(design, seed):
    """The share of the intervals for differences from the first row's candidate that hold, the fit, and any warning."""
    make, options = DESIGNS[design]
    log, settings, mean = make(np.random.default_rng([3, seed]), **options)
    names = settings["do"] if isinstance(settings["do"], list) else settings["do"].split("+")
    control = log[names].iloc[0].to_dict()
    answer = suggest(log, reward="y", control=control, **settings)
    rows = [row for row in answer.candidates.itertuples() if row.intervention != control]
    inside = [row.difference_low <= mean(row.intervention) - mean(control) <= row.difference_high for row in rows]
    return np.mean(inside), answer.fit == "regression", bool(answer.warnings)


def coverage():
    def rows():
        for design in DESIGNS:
            inside, by_regression, warned = np.array(
                joblib.Parallel(-1)(joblib.delayed(held)(design, s) for s in range(400))
            ).T
            fit = "regression" if by_regression.mean() > 0.5 else "cells"
            yield [design, fit, f"{inside.mean():.1%} ± {stats.sem(inside):.1%}", f"{warned.mean():.0%}"]

    table(["400 logs", "fit", "intervals that hold", "with a warning"], rows())


def daily_study(days, seed):
    """Five treatments and a batch of ten a day. In half of the studies, all rivals are just over epsilon behind."""
    rng, epsilon = np.random.default_rng([4, seed]), 0.5
    means = rng.permutation([0.51, 0, 0, 0, 0]) if seed % 2 else rng.normal(0, 0.7, 5)
    graph, log = (
        "trt -> y; trt: 0, 1, 2, 3, 4" + ("; day -> y" if days else ""),
        pd.DataFrame(columns=["trt", "day", "y"]),
    )
    settings = {"do": "trt", "goal": "find", "epsilon": epsilon, "batch": 10, "non_manipulable": ["day"] * bool(days)}
    for day in itertools.count(1):
        answer = suggest(log, graph, "y", seed=seed, ignore="day", **settings)
        if answer.stop:
            return len(log), means.max() - means[answer.best["trt"]] > epsilon
        arms, shift = np.array([arm["trt"] for arm in answer.next]), rng.normal(0, 2) * bool(days)
        label = f"day {day}" if days == "named" else day
        new = pd.DataFrame({"trt": arms, "day": label, "y": means[arms] + shift + rng.normal(size=len(arms))})
        log = pd.concat([log, new], ignore_index=True) if len(log) else new


def days():
    """The days' effects have twice the standard deviation of the noise."""
    rows = []
    for kind in (None, "named", "numbered"):
        used, wrong = np.array(joblib.Parallel(-1)(joblib.delayed(daily_study)(kind, seed) for seed in range(400))).T
        rows.append([kind or "no day effects", int(wrong.sum()), f"{used.mean():.0f} ± {stats.sem(used):.0f}"])
    table(["400 studies", "wrong stops", "rows"], rows)


def factorial_study(world, fit, seed):
    """3 x 3 x 4 combinations. A needle is 1 above the best of the rest. A pit lowers the best by 3."""
    rng, epsilon, cells = np.random.default_rng([5, seed]), 0.5, []
    means = effects(rng, (3, 3, 4)) / 2
    if world == "a needle":
        means.flat[rng.integers(means.size)] = means.max() + 1
    if world == "a pit at the top":
        means.flat[means.argmax()] -= 3
    log, settings, mean = factorial_log(means, cells, rng)
    while True:
        batch = max(12, len(log) // 8)
        answer = suggest(log, reward="y", goal="find", epsilon=epsilon, batch=batch, seed=seed, fit=fit, **settings)
        if answer.stop:
            return len(log), means.max() - mean(answer.best) > epsilon, bool(answer.warnings)
        new = factorial_log(means, [[int(level[1:]) for level in arm.values()] for arm in answer.next], rng)[0]
        log = pd.concat([log, new], ignore_index=True) if len(log) else new


def verdicts():
    def rows():
        for world, fit in itertools.product(("simple effects", "a pit at the top", "a needle"), ("auto", "cells")):
            runs = joblib.Parallel(-1)(joblib.delayed(factorial_study)(world, fit, seed) for seed in range(100))
            used, wrong, warned = np.array(runs).T
            yield [world, fit, wrong.sum(), wrong @ warned, f"{used.mean():.0f} ± {stats.sem(used):.0f}"]

    table(["100 studies", "fit", "wrong stops", "of those, with a warning", "rows"], rows())


if __name__ == "__main__":
    main(coverage, days, verdicts)
