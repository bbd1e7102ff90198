"""How far `suggest` and `select` can be trusted: coverage, wrong stops, long logs, and the screening of designs."""

import tempfile
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from common import in_fresh_process, main, table, task, timed
from own_data import draw_log
from scipy import stats

from causal_gym.graphs import CausalGraph, find_designs
from causal_gym.studies import select, suggest

MEANS = np.array([10.0, 11.0, 12.0, 13.0])
SPREADS = {"equal": np.ones(4), "unequal": np.array([0.3, 1.0, 3.0, 9.0])}
BUYING = 0.15  # the share of a mostly-zero outcome's rows that are not zero


def noise(shape, rng, size):
    """With mean 0 and variance 1."""
    if shape == "normal":
        return rng.normal(size=size)
    return (rng.lognormal(0, 0.5, size) - np.exp(0.125)) / np.sqrt(np.expm1(0.25) * np.exp(0.25))


def plain_trial(shape, spreads, rows, rng):
    """A log, its graph, and each arm's true mean."""
    arms = np.repeat(np.arange(4), rows)
    if shape == "mostly zero":
        paid = (rng.random(len(arms)) < BUYING) * rng.lognormal(0, 0.75, len(arms)) * spreads[arms]
        return pd.DataFrame({"X": arms, "Y": paid}), "X -> Y", BUYING * np.exp(0.75**2 / 2) * spreads
    return pd.DataFrame({"X": arms, "Y": MEANS[arms] + spreads[arms] * noise(shape, rng, len(arms))}), "X -> Y", MEANS


def mediated_trial(shape, spreads, rows, rng):
    """The arms share what they learn of the mediator's four states."""
    laws, arms = 0.1 + 0.6 * np.eye(4), np.repeat(np.arange(4), rows)
    states = (rng.random((len(arms), 1)) > laws.cumsum(axis=1)[arms, :-1]).sum(axis=1)
    log, _, means = plain_trial(shape, spreads, len(arms), rng)
    paid = log["Y"].to_numpy().reshape(4, -1)[states, np.arange(len(arms))]
    return pd.DataFrame({"X": arms, "M": states, "Y": paid}), "X -> M -> Y; M: 0, 1, 2, 3", laws @ means


def intervals(trial, shape, spreads, rows, seed):
    """By arm: whether its interval holds the truth, its width over Student's, and its rows that are not 0."""
    log, graph, truth = trial(shape, SPREADS[spreads], rows, np.random.default_rng([rows, seed]))
    if log["Y"].isin([0, 1]).all():
        return []
    answer = suggest(log, graph, "Y", do="X", non_manipulable=[*log.columns[1:-1]])
    found = []
    for row in answer.candidates.itertuples():
        own = log["Y"][log["X"] == row.intervention["X"]]
        student = 2 * stats.t.ppf(0.975, rows - 1) * own.sem() or np.nan
        is_inside = row.low <= truth[row.intervention["X"]] <= row.high
        found.append([is_inside, (row.high - row.low) / student, (own != 0).sum()])
    return found


def coverage():
    rows = []
    for trial in (plain_trial, mediated_trial):
        for shape, sizes in (
            ("normal", (3, 10, 30, 100)),
            ("log-normal", (3, 10, 30, 100)),
            ("mostly zero", (10, 30, 70, 200)),
        ):
            for spreads in SPREADS:
                cells, ratios, when_full = [], [], []
                for size in sizes:
                    jobs = (joblib.delayed(intervals)(trial, shape, spreads, size, seed) for seed in range(400))
                    inside, widths, paying = np.array([r for part in joblib.Parallel(-1)(jobs) for r in part]).T
                    is_full = (paying >= 10) & (size >= 30)
                    cells.append(f"{inside.mean():.1%}")
                    ratios += widths[is_full].tolist()
                    when_full += inside[is_full].tolist()
                name = trial.__name__.removesuffix("_trial")
                rows.append(
                    [
                        name,
                        shape,
                        spreads,
                        ", ".join(map(str, sizes)),
                        *cells,
                        f"{np.mean(when_full):.1%}",
                        f"{np.median(ratios):.2f}, {max(ratios):.2f}",
                    ]
                )
    table(
        ["trial", "outcome", "spreads", "rows an arm", *[""] * 4, "with enough rows", "width over t: median, most"],
        rows,
    )


class NumericWorld:
    """Five arms. In a near tie all the others are just over epsilon behind the best."""

    graph, reward, epsilon = "X -> Y; X: 0, 1, 2, 3, 4", "Y", 0.25

    def __init__(self, shape, rng):
        self.shape, self.arms = shape, [{"X": arm} for arm in range(5)]
        self.means = rng.permutation([0.26, 0, 0, 0, 0]) if rng.random() < 0.5 else rng.normal(0, 0.5, 5)
        self.spreads = np.exp(rng.uniform(-0.7, 0.4, 5))
        self.means += 1.5 - min(self.means.min() + 1, 0)

    def draw(self, arms, rng):
        if self.shape == "mostly zero":
            paid = (
                (rng.random(len(arms)) < 0.3) * self.means[arms] / 0.3 * (1 + 0.4 * noise("log-normal", rng, len(arms)))
            )
        else:
            paid = self.means[arms] + self.spreads[arms] * noise(self.shape, rng, len(arms))
        return pd.DataFrame({"X": arms, "Y": paid, "do": "X"})


class TaskWorld:
    epsilon = 0.02

    def __init__(self, name, rng):
        self.env = task(name).unwrapped
        self.graph, self.reward = self.env.problem.graph, self.env.problem.reward
        self.arms, self.means = list(self.env.problem.arms), self.env.arm_means

    def draw(self, arms, rng):
        return draw_log(self.env.model, self.arms, arms, rng)


def study(make_world, kind, follows, seed):
    """Rows until the verdict is to stop, whether it is wrong, and the guess at half way over the rows then left."""
    world, rng = make_world(kind, np.random.default_rng([1, seed])), np.random.default_rng([2, seed])
    log, guesses = world.draw(np.zeros(0, int), rng), {}
    while True:
        batch = min(max(10, len(log) // 10), 1000)
        answer = suggest(log, world.graph, world.reward, goal="find", epsilon=world.epsilon, batch=batch, seed=seed)
        if answer.stop:
            half = min(guesses, key=lambda rows: abs(rows - len(log) / 2))
            gap = world.means.max() - world.means[world.arms.index(answer.best)]
            return len(log), gap > world.epsilon, (guesses[half] or np.nan) / (len(log) - half)
        guesses[len(log)] = answer.rows_to_go
        even = (len(log) + np.arange(batch)) % len(world.arms)
        drawn = world.draw(np.array([*map(world.arms.index, answer.next)]) if follows else even, rng)
        log = pd.concat([log, drawn], ignore_index=True) if len(log) else drawn


def stopping():
    cases = [(NumericWorld, shape, 150) for shape in ("normal", "log-normal")] + [(NumericWorld, "mostly zero", 100)]
    rows = []
    for make_world, kind, count in [*cases, (TaskWorld, "Task1", 50), (TaskWorld, "Task2", 50)]:
        following, even = (
            np.array(joblib.Parallel(-1)(joblib.delayed(study)(make_world, kind, follows, s) for s in range(count)))
            for follows in (True, False)
        )
        cells = [f"{runs[:, 0].mean():,.0f} ± {stats.sem(runs[:, 0]):.0f}" for runs in (following, even)]
        guess = "{:.1f} ({:.1f} to {:.1f})".format(*np.nanquantile(following[:, 2], [0.5, 0.1, 0.9]))
        rows.append([kind, count, int(following[:, 1].sum()), int(even[:, 1].sum()), *cells, guess])
    table(["outcome", "studies", "wrong", "even: wrong", "rows", "even: rows", "guess over truth"], rows)


def long_logs():
    rng, count, rows = np.random.default_rng(0), 1_000_000, []
    env = task("Task3").unwrapped
    discrete = draw_log(env.model, env.problem.arms, np.arange(count) % 12, 0)
    numeric, graph, _ = mediated_trial("log-normal", SPREADS["unequal"], count // 4, rng)
    cases = {
        "Task 3": (discrete, env.problem.graph, "V7"),
        "a numeric reward": (numeric.assign(do="X"), graph, "Y"),
        "and a hidden measurement": (numeric.assign(do="X", age=rng.normal(size=count)), f"{graph}; age -> Y", "Y"),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (log, *arguments) in cases.items():
            log.to_csv(path := Path(folder, "log.csv"), index=False)
            seconds, peak = in_fresh_process(timed, suggest, path, *arguments)
            rows.append([name, f"{seconds:.1f}", f"{peak:.0f}"])
    table(["a million rows", "seconds", "peak MB"], rows)


def screening():
    """Nine optional predictors give 512 designs, which can all be estimated for comparison."""

    def excess(seed):
        rng, names = np.random.default_rng(seed), [f"P{number}" for number in range(9)]
        pilot = pd.DataFrame(rng.normal(size=(1000, 10)), columns=["C", *names])
        pilot["X"] = (rng.random(1000) < 1 / (1 + np.exp(-0.5 * pilot["C"]))).astype(int)
        pilot["Y"] = pilot["X"] + pilot["C"] + pilot[names] @ rng.uniform(0, 1, 9) + rng.normal(size=1000)
        graph = f"C -> {{X -> Y}}; {{{', '.join(names)}}} -> Y"
        settings = {"costs": {"C": 1} | dict(zip(names, rng.lognormal(0, 1, 9))), "row_cost": 10, "learner": "linear"}
        with warnings.catch_warnings(action="ignore"):
            every, capped = (select(pilot, graph, "X", "Y", max_designs=cap, **settings).designs for cap in (512, 16))
        first = find_designs(CausalGraph.parse(graph), "X", "Y", max_designs=16).designs
        unscreened = every[every["covariates"].isin([design.covariates for design in first])]
        return [kept["cost_variance"].min() / every["cost_variance"].min() for kept in (capped, unscreened)]

    ratios = np.array(joblib.Parallel(-1)(map(joblib.delayed(excess), range(10)))).T
    rows = [
        [name, (own == 1).sum(), f"{own.max():.2f}"] for name, own in zip(("screened", "in the graph's order"), ratios)
    ]
    table(["16 of 512 designs", "pilots of 10 that keep the best", "worst cost over the best"], rows)


if __name__ == "__main__":
    main(coverage, stopping, long_logs, screening)
