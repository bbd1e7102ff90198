"""`suggest` with blocks, days and baseline measurements."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import ROOT
from scipy import stats

from causal_gym.errors import CausalGymError
from causal_gym.studies import suggest

TRIALS = ROOT / "tests" / "data" / "trials"
ENDS = ["difference", "difference_low", "difference_high"]


def row_of(answer, **arm):
    (row,) = (row for _, row in answer.candidates.iterrows() if row["intervention"] == arm)
    return row


def by_days(log, graph="{trt, day} -> y", **settings):
    return suggest(log, graph, "y", **{"do": "trt", "non_manipulable": "day", **settings})


def daily(days=8, means=(0, 1, 2), seed=0, label="day {}".format):
    rng, day = np.random.default_rng(seed), np.repeat(np.arange(days), len(means))
    y = np.tile(means, days) + rng.normal(0, 5, days)[day] + rng.normal(size=len(day))
    return pd.DataFrame({"trt": np.tile(list("ABCDE"[: len(means)]), days), "day": list(map(label, day + 1)), "y": y})


def test_yates_oats():
    graph, control = "{gen, nitro, block} -> yield", {"gen": "victory", "nitro": 0}
    answer = suggest(
        TRIALS / "yates.oats.txt", graph, "yield", do="gen+nitro", non_manipulable="block", control=control
    )
    row = row_of(answer, gen="Marvellous", nitro=0.6)
    assert (row["difference_high"] - row["difference"]) / stats.t.ppf(0.975, 55) == pytest.approx(9.2, abs=0.01)
    assert (answer.fit, answer.adjusted_for, answer.warnings) == ("cells", ("block",), ())

    frame = pd.read_csv(TRIALS / "yates.oats.txt", sep="\t").rename(columns={"yield": "y"})
    fit = smf.ols("y ~ block + C(gen, Treatment('Victory')) * C(nitro)", frame).fit()
    term, effects = "C(gen, Treatment('Victory'))[T.Marvellous]:C(nitro)[T.0.6]", answer.effects.set_index("effect")
    ours = effects.loc["gen: Marvellous vs Victory x nitro: 0.6 vs 0", ["estimate", "low", "high"]]
    np.testing.assert_allclose(ours.to_numpy(float), [fit.params[term], *fit.conf_int().loc[term]])
    means = frame.groupby("nitro")["y"].mean()
    assert effects.loc["nitro: 0.4 vs 0", "estimate"] == pytest.approx(means[0.4] - means[0])


def test_incomplete_blocks_reorder_the_raw_means():
    answer = suggest(TRIALS / "cochran.bib.txt", "{gen, loc} -> yield", "yield", do="gen", non_manipulable="loc")
    row = row_of(answer, gen="G01")
    assert answer.best == {"gen": "G13"} and row["observed"] == answer.candidates["observed"].max()
    assert row["difference"] == pytest.approx(-2.38, abs=0.005)
    assert (row["difference_high"] - row["difference"]) / stats.t.ppf(0.975, 27) == pytest.approx(3.5, abs=0.005)


@pytest.mark.parametrize("fixed", [(), "before"])
@pytest.mark.parametrize("minimise", [False, True])
def test_a_baseline_measurement_gives_the_analysis_of_covariance(fixed, minimise):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"trt": rng.choice(list("ABC"), 40), "before": rng.normal(80, 5, 40)})
    log["y"] = log["before"] + 3 * (log["trt"] == "B") + rng.normal(size=40)
    settings = {"do": "trt", "non_manipulable": fixed, "control": {"trt": "A"}, "minimise": minimise}
    answer, fit = suggest(log, "{trt, before} -> y", "y", **settings), smf.ols("y ~ trt + before", log).fit()
    expected = [fit.params["trt[T.B]"], *fit.conf_int().loc["trt[T.B]"]]
    np.testing.assert_allclose(row_of(answer, trt="B")[ENDS].to_numpy(float), expected)
    assert row_of(answer, trt="C")["estimate"] == pytest.approx(fit.predict(log.assign(trt="C")).mean())
    assert answer.adjusted_for == ("before",) and (answer.best == {"trt": "B"}) != minimise


def test_a_blank_baseline_makes_no_effect_of_an_imbalance():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"trt": np.tile(["A", "B"], 50), "before": rng.normal(np.tile([0, 3], 50))})
    log["y"] = 2 * log["before"] + rng.normal(size=100)
    log.loc[:29, "before"] = np.nan
    answer = suggest(log, "{trt, before} -> y", "y", do="trt", control={"trt": "A"})
    fit = smf.ols("y ~ trt + before", log).fit()
    assert answer.rows == 70 and row_of(answer, trt="B")["difference"] == pytest.approx(fit.params["trt[T.B]"])
    assert "30 in before" in answer.notes[0] and answer.warnings[0].startswith("30% of the rows have blanks")


@pytest.mark.parametrize("label", [int, "day {}".format])
def test_a_block_that_is_written_once_for_each_group_is_asked_about(label):
    log = daily(label=label)
    log["day"] = log["day"].mask(log["day"].duplicated())
    assert any("If day is written only on the first row" in warning for warning in by_days(log).warnings)


def test_a_word_among_baselines_is_named():
    log = daily().assign(before=["about 3", *np.linspace(0, 1, 23)])
    with pytest.raises(CausalGymError, match="column before: 'about 3' is not a number"):
        by_days(log, "{trt, day, before} -> y", non_manipulable=["day", "before"])


def test_a_first_row_in_capitals_is_not_taken_for_a_total():
    log = daily().replace({"trt": {"A": "old", "B": "new", "C": "newer"}})
    log.loc[0, "trt"] = "OLD"
    assert not by_days(log).warnings


def test_ages_are_a_measurement_though_they_repeat():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"trt": np.tile(["A", "B"], 60), "age": rng.normal(50, 8, 120).round()})
    log["y"] = log["age"] + rng.normal(size=120)
    answer = by_days(log, "{trt, age} -> y", non_manipulable="age", control={"trt": "A"})
    assert row_of(answer, trt="B")["difference"] == pytest.approx(smf.ols("y ~ trt + age", log).fit().params.iloc[1])
    assert answer.notes[0].startswith("read as measurements")


@pytest.mark.parametrize("is_measured", [False, True])
def test_a_mediator_is_never_adjusted_for(is_measured):
    log = daily(days=30)
    log["m"] = (log["trt"] == "C") + is_measured * np.random.default_rng(0).normal(0, 0.1, 90)
    log["y"] += 5 * log["m"]
    answer = by_days(log, "trt -> {m -> y}; day -> y", non_manipulable=["day", "m"], control={"trt": "A"})
    total = smf.ols("y ~ trt + day", log).fit().params["trt[T.C]"]
    assert answer.adjusted_for == ("day",) and row_of(answer, trt="C")["difference"] == pytest.approx(total)


@pytest.mark.parametrize("days", [8, 70])
def test_days_may_be_named_or_numbered_and_many(days):
    named, numbered = (by_days(daily(days, label=label), goal="find") for label in ("day {}".format, int))
    pd.testing.assert_frame_equal(named.candidates, numbered.candidates)
    assert "read as categories, since their numbers repeat: day" in numbered.notes and named.next == numbered.next
    fit = smf.ols("y ~ trt + day", daily(days)).fit()
    assert row_of(named, trt="A")["difference"] == pytest.approx(-fit.params["trt[T.C]"])


def test_what_the_blocks_add_changes_no_difference_and_no_decision():
    log = daily(means=(0, 0.3, 0.5))
    shifted = log.assign(y=7 * (log["y"] + 1000 * log["day"].str[-1].astype(int)))
    first, second = (by_days(each, goal="find", batch=6) for each in (log, shifted))
    np.testing.assert_allclose(7 * first.candidates[ENDS], second.candidates[ENDS], atol=1e-6)
    assert first.next == second.next and 7 * first.epsilon == pytest.approx(second.epsilon)


def ramped(rows, gains, seed=0):
    """B's share rises with the week, as the reward falls. `gains` are what B adds in each week."""
    rng, week = np.random.default_rng(seed), np.arange(rows) % 2
    is_b = rng.random(rows) < np.array([0.1, 0.6])[week]
    chances = np.array([0.6, 0.2])[week] + is_b * np.array(gains)[week]
    return pd.DataFrame({"trt": np.where(is_b, "B", "A"), "day": week, "y": (rng.random(rows) < chances) * 1})


@pytest.mark.parametrize("goal", ["earn", "find"])
def test_an_uneven_allocation_is_no_contradiction(goal):
    answer = by_days(ramped(4000, (0.1, 0.1)), goal=goal, batch=10)
    assert answer.candidates["observed"].is_monotonic_increasing  # the raw means say A
    assert answer.best == {"trt": "B"} and answer.trusts_graph and not answer.warnings
    assert answer.stop if goal == "find" else answer.next.count({"trt": "B"}) == 9


def test_where_effects_differ_by_block_a_mean_averages_over_the_blocks():
    log = ramped(8000, (0.3, -0.1))
    table = log.pivot_table("y", "day", "trt")
    answer = by_days(log)
    assert row_of(answer, trt="A")["difference"] == pytest.approx((table["A"] - table["B"]).mean())
    holed = by_days(pd.concat([log, pd.DataFrame({"trt": "A", "day": 2, "y": [0, 1]})]))
    assert "not every candidate has rows" in holed.warnings[0] and "may not hold for another day" in answer.warnings[0]


def test_observations_count_once_the_covariate_is_known():
    log = ramped(4000, (0.1, 0.1)).assign(do=["trt"] * 4 + [""] * 3996)
    answer = by_days(log, "day -> {trt -> y}", do=None, goal="find")
    assert answer.stop and answer.best == {"trt": "B"} and answer.rests_on == ("graph",)
    assert row_of(answer)["estimate"] == pytest.approx(log["y"].mean(), abs=0.005)
    assert not by_days(log, "day -> {trt -> y}; trt <-> y", do=None, goal="find").stop


def test_a_front_door_still_serves_beside_a_block():
    rng = np.random.default_rng(0)
    hidden, day = rng.integers(2, size=(2, 6000))
    trt = np.where(np.arange(6000) < 20, 0, hidden ^ (rng.random(6000) < 0.3))
    m = trt ^ (rng.random(6000) < 0.2)
    y = (rng.random(6000) < 0.1 + 0.4 * m + 0.3 * hidden + 0.1 * day) * 1
    log = pd.DataFrame({"trt": trt, "m": m, "day": day, "y": y, "do": ["trt"] * 20 + [""] * 5980})
    answer = by_days(log, "trt -> m -> y; trt <-> y; day -> y", do=None, non_manipulable=["m", "day"])
    assert row_of(answer, trt=1)["estimate"] == pytest.approx(0.62, abs=0.03)


@pytest.mark.parametrize("goal", ["earn", "find"])
@pytest.mark.parametrize("graph", ["{trt, day} -> y", "{trt, day} -> y; trt: A, B, C, D, E, F"])
def test_each_batch_holds_a_comparison(goal, graph):
    advised = {arm["trt"] for arm in by_days(daily(means=(0, 0, 9)), graph, goal=goal, batch=3).next}
    assert len(advised) > 1 and advised & set("ABC")


def test_a_treatment_that_is_confounded_with_its_block_is_named():
    log = pd.concat([daily(means=(0, 3)), pd.DataFrame({"trt": "C", "day": "late", "y": [90.0, 91, 92, 93]})])
    answer = by_days(log, goal="find", batch=4, epsilon=1)
    assert answer.warnings[0].startswith("do(trt=C) is wholly confounded with day") and not answer.stop
    assert answer.best == {"trt": "B"} and not row_of(answer, trt="C")["identified"]
    assert {arm["trt"] for arm in answer.next} >= {"B", "C"}


def test_none_is_best_if_each_had_a_day_of_its_own():
    log = daily().assign(day=lambda rows: "day " + rows["trt"])
    answer = by_days(log, goal="find", batch=3)
    assert answer.best is None and {arm["trt"] for arm in answer.next} == set("ABC")


def test_main_effects_stand_where_blocks_hide_an_interaction():
    log = pd.DataFrame(list(np.ndindex(3, 2, 2, 2)), columns=["repeat", *"NPK"])
    log["day"] = 2 * log.pop("repeat") + (log["N"] + log["P"] + log["K"]) % 2
    log["y"] = 5 * log["N"] + 3 * log["day"] + np.random.default_rng(0).normal(size=24)
    effects = by_days(log, "{N, P, K, day} -> y", do="N+P+K", fit="cells").effects.set_index("effect")
    fit = smf.ols("y ~ C(day) + (n + p + k) ** 2", log.assign(**{x.lower(): log[x] - 0.5 for x in "NPK"})).fit()
    for ours, theirs in {"N: 1 vs 0": "n", "K: 1 vs 0": "k", "N: 1 vs 0 x P: 1 vs 0": "n:p"}.items():
        expected = [fit.params[theirs], *fit.conf_int().loc[theirs]]
        np.testing.assert_allclose(effects.loc[ours, ["estimate", "low", "high"]].to_numpy(float), expected)


def test_an_unmarked_block_is_asked_about():
    answer = by_days(daily(), non_manipulable=())
    assert any("Is that a block" in text and "--non-manipulable day" in text for text in answer.warnings)


def test_rows_that_are_alone_in_their_block_are_noted():
    assert "alone in its day compares nothing, and the log has 1" in by_days(daily().iloc[:-2]).notes[0]


def test_following_the_advice_through_days_that_differ():
    wrong, rows = 0, []
    for seed in range(12):
        rng, means, log = np.random.default_rng(seed), {"A": 0, "B": 0, "C": 1.1}, daily(0)
        settings = {"goal": "find", "epsilon": 0.5, "batch": 8}
        while not (answer := by_days(log, "{trt, day} -> y; trt: A, B, C", **settings)).stop:
            arms = [arm["trt"] for arm in answer.next]
            y = rng.normal(list(map(means.get, arms))) + rng.normal(0, 4)
            new = pd.DataFrame({"trt": arms, "day": len(log), "y": y})
            log = pd.concat([log, new]) if len(log) else new
        wrong, rows = wrong + (answer.best != {"trt": "C"}), [*rows, len(log)]
    assert wrong == 0 and np.mean(rows) < 60


def test_segments_are_adjusted_too():
    log = pd.concat([daily().assign(site="x"), daily(means=(2, 1, 0), seed=1).assign(site="z")])
    answer = by_days(log, "{trt, day, site} -> y", context="site", control={"trt": "B"})
    assert [each.best["trt"] for each in answer.segments] == ["C", "A"] and answer.adjusted_for == ("day",)
    pd.testing.assert_frame_equal(answer.segments[0].candidates, by_days(daily(), control={"trt": "B"}).candidates)
    each = [row_of(segment, trt="A")["difference"] for segment in answer.segments]
    assert row_of(answer, trt="A")["difference"] == pytest.approx(np.mean(each))


def test_too_many_blocks_are_refused():
    with pytest.raises(CausalGymError, match="2,001 categories, and the limit is 2,000"):
        by_days(daily(2001, means=(0, 1)))
