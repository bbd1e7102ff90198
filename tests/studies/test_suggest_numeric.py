"""`suggest` with rewards that are measurements."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import cli
from scipy import stats

from causal_gym.inference.spreads import are_unequal
from causal_gym.studies import suggest


def trial(**rewards):
    return pd.DataFrame([(arm, paid, "X") for arm, own in rewards.items() for paid in own], columns=["X", "Y", "do"])


def by_arm(answer):
    table = answer.candidates
    return table.set_axis([",".join(map(str, arm.values())) for arm in table["intervention"]])


def mediated(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(3, size=rows)
    m = (rng.random(rows) < 0.2 + 0.3 * x).astype(int)
    return pd.DataFrame({"X": x, "M": m, "Y": 5 + 2 * m + rng.normal(size=rows), "do": "X"})


def test_small_rewards_are_compared_in_their_own_units():
    answer = suggest(trial(a=[0.010, 0.011, 0.010], b=[0.013, 0.014, 0.014]), "X -> Y", "Y")
    assert answer.best == {"X": "b"} and answer.pays == {} and not answer.warnings
    np.testing.assert_allclose(answer.candidates[["estimate", "observed"]].T, [[0.041 / 3, 0.031 / 3]] * 2)


@pytest.mark.parametrize("declared", ["0.010, 0.011, 0.013, 0.014", "10, 11, 13, 14"])
def test_declared_numbers_stay_discrete_in_their_own_units(declared):
    states = declared.split(", ")
    log = trial(a=[states[0], states[1]] * 20, b=[states[2], states[3]] * 20)
    table = by_arm(suggest(log, f"X -> Y; X: a, b, c; Y: {declared}", "Y"))
    numbers = np.array(states, float)
    np.testing.assert_allclose(table["estimate"][["a", "b"]], [numbers[:2].mean(), numbers[2:].mean()], rtol=1e-3)
    np.testing.assert_allclose(table.loc["c", ["low", "high"]].astype(float), numbers[[0, 3]], rtol=1e-3)


def test_an_untried_arm_is_unbounded_and_is_tried_next(tmp_path):
    trial(a=[0.40, 0.41]).to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "graph.txt").write_text("X -> Y; X: a, b")
    command = ["suggest", "log.csv", "--graph", "graph.txt", "--reward", "Y", "--json", "--plot", "p.png"]
    answer = json.loads(cli(*command, cwd=tmp_path).stdout)
    untried = answer["candidates"][1]
    assert [untried[key] for key in ("estimate", "low", "high", "observed", "identified")] == [None] * 4 + [False]
    assert (answer["best"], answer["next"], answer["stop"]) == ({"X": "a"}, [{"X": "b"}], False)


def test_a_small_factorial_trial_has_the_intervals_of_its_analysis_of_variance():
    log = pd.DataFrame([*itertools.product((0, 1), repeat=3)] * 3, columns=["A", "B", "D"])
    log["Y"] = 50 + 6 * log["A"] + np.random.default_rng(0).normal(0, 5, 24)
    table = suggest(log, "{A, B, D} -> Y", "Y", do="A+B+D").candidates
    fit = smf.ols("Y ~ A * B * D", log).fit().get_prediction(pd.DataFrame(map(dict, table["intervention"])))
    np.testing.assert_allclose(table[["low", "high"]], fit.conf_int())


def test_large_arms_have_students_intervals_whatever_their_spreads():
    rng = np.random.default_rng(0)
    rewards = {"a": rng.normal(3, 0.1, 4000), "b": (rng.random(20_000) < 0.02) * rng.lognormal(4, 0.5, 20_000)}
    table = by_arm(suggest(trial(**rewards), "X -> Y", "Y"))
    for arm, own in rewards.items():
        expected = stats.ttest_1samp(own, 0).confidence_interval()
        assert table["high"][arm] - own.mean() == pytest.approx(expected.high - own.mean(), rel=0.002)


def test_an_arm_that_has_only_paid_nothing_is_not_certain():
    paid = np.random.default_rng(0).lognormal(size=12)
    table = by_arm(suggest(trial(a=[0] * 30, b=[0] * 28 + [*paid]), "X -> Y", "Y"))
    assert table["high"]["a"] > 0.5 * (table["high"]["b"] - table["estimate"]["b"])


def test_arms_share_through_a_mediator_as_the_delta_method_says():
    log = mediated(30_000, 0)
    table = by_arm(suggest(log, "X -> M -> Y", "Y", non_manipulable="M"))
    rewards = log.groupby("M")["Y"].agg(["mean", "sem"])
    for arm, own in log.groupby("X")["M"]:
        weights = np.array([1 - own.mean(), own.mean()])
        variance = weights**2 @ rewards["sem"] ** 2 + (rewards["mean"].diff()[1] * own.sem()) ** 2
        row = table.loc[str(arm)]
        assert row["estimate"] == pytest.approx(weights @ rewards["mean"])
        assert row["high"] - row["estimate"] == pytest.approx(1.96 * variance**0.5, rel=0.002)


def test_observations_identify_only_what_is_not_confounded():
    log = mediated(500, 0).assign(do="")
    table = by_arm(suggest(log, "X -> M -> Y", "Y"))
    np.testing.assert_allclose(table["estimate"][["0", "1"]], log.groupby("M")["Y"].mean())
    answer = suggest(log.drop(columns="X"), "M -> Y; M <-> Y", "Y")
    assert answer.best == {} and answer.candidates["identified"].tolist() == [True, False, False]


def test_a_graph_too_wide_for_tables_shares_by_the_do_calculus():
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.integers(2, size=(400, 30))).add_prefix("C")
    graph = f"{{{', '.join(log)}}} -> Y"
    log["Y"] = 3 * log["C7"] + rng.normal(size=400)
    answer = suggest(log, graph, "Y", do="", arms="atomic")
    assert answer.best == {"C7": 1} and answer.candidates["estimate"][0] == pytest.approx(
        log["Y"][log["C7"] == 1].mean()
    )


def test_a_missing_edge_sends_it_back_to_what_was_observed():
    log = mediated(900, 0)
    log["Y"] -= 2 * log["X"]
    answer = suggest(log, "X -> M -> Y", "Y", non_manipulable="M", goal="find")
    assert not answer.trusts_graph and answer.best == {"X": 0} and answer.stop and "Y averaged" in answer.warnings[0]
    np.testing.assert_allclose(answer.candidates["estimate"], log.groupby("X")["Y"].mean())
    assert answer.candidates["model"].is_monotonic_increasing


def test_an_effect_of_the_reward_raises_no_false_alarm():
    log = mediated(5000, 0)
    assert suggest(log.assign(Z=(log["Y"] > 5.3).astype(int)), "X -> M -> Y -> Z", "Y").contradictions == ()


@pytest.mark.parametrize("settings", [{}, {"agent": "scm-ts"}, {"goal": "find"}, {"goal": "find", "costs": {"X": 3}}])
@pytest.mark.parametrize("rows", [4, 20, 400])
def test_units_change_no_decision(settings, rows):
    def run(factor, shift, **more):
        log = mediated(rows, rows)
        log["Y"] = shift + factor * log["Y"]
        return suggest(log, "X -> M -> Y; X: 0, 1, 2; M: 0, 1", "Y", arms="atomic", batch=12, **settings, **more)

    plain = run(1, 0)
    for factor, shift in ((1e-9, 0), (1e200, 0), (3.7, -1e4), (-1, 0), (-0.01, 5)):
        other = run(factor, shift, minimise=factor < 0)
        assert (other.next, other.best, other.stop) == (plain.next, plain.best, plain.stop)
        assert other.rows_to_go == plain.rows_to_go
        ends = (other.candidates[["low", "high"][:: int(np.sign(factor))]] - shift) / factor
        np.testing.assert_allclose(ends, plain.candidates[["low", "high"]], rtol=1e-6)


def test_minimising_a_binary_reward_is_paying_for_zero():
    log = trial(a=[1] * 30 + [0] * 10, b=[1] * 10 + [0] * 30)
    least, most = suggest(log, "X -> Y", "Y", minimize=True, batch=5), suggest(log, "X -> Y", "Y=0", batch=5)
    assert least.best == most.best == {"X": "b"} and least.next == most.next
    np.testing.assert_allclose(least.candidates[["estimate", "low"]], 1 - most.candidates[["estimate", "high"]])


def test_intervals_cover_skewed_rewards_with_unequal_spreads():
    inside, spreads = [], {"a": 1, "b": 3, "c": 10, "d": 30}
    for seed in range(150):
        rng = np.random.default_rng(seed)
        log = trial(**{arm: spread * rng.lognormal(0, 0.5, 30) for arm, spread in spreads.items()})
        table = by_arm(suggest(log, "X -> Y", "Y"))
        inside += [table["low"][arm] < spread * np.exp(0.125) < table["high"][arm] for arm, spread in spreads.items()]
    assert 0.93 <= np.mean(inside) <= 0.98


def test_bartletts_test_agrees_with_scipy():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        groups = [rng.normal(0, spread, rows) for spread, rows in ((1, 4), (2, 9), (3, 6))]
        ours = are_unequal(np.array([own.var(ddof=1) for own in groups]), np.array([3.0, 8, 5]))
        assert ours == (stats.bartlett(*groups).pvalue < 0.05)
