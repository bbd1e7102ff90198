"""`suggest` through numeric mediators, on models whose means are known in closed form."""

import numpy as np
import pandas as pd
import pytest

from causal_gym.studies import suggest

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CHAIN = {"graph": "x -> m; m -> y", "reward": "y", "ranges": {"x": (-2, 2)}, "control": {"x": -2}}


def slope(answer):
    """The estimate and the interval of x at 2, less x at -2."""
    return answer.effects.set_index("effect").loc["x: 2 vs -2", ["estimate", "low", "high"]].tolist()


def chain(rng, rows=40, direct=0.0):
    x = rng.uniform(-2, 2, rows).round(2)
    m = x + rng.normal(0, 1.5, rows)
    return pd.DataFrame({"x": x, "m": m, "y": m + direct * x + rng.normal(0, 0.3, rows), "do": "x"})


def test_a_noisy_stage_smooths_the_curve_as_theory_says():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 600).round(1)
    m = x + rng.normal(0, 0.8, 600)
    answer = suggest(pd.DataFrame({"x": x, "m": m, "y": np.cos(m) + rng.normal(0, 0.1, 600)}), do="x", **CHAIN)
    table = answer.candidates
    truth = np.cos([arm["x"] for arm in table["intervention"]]) * np.exp(-(0.8**2) / 2)
    assert answer.through == ("m",) and answer.trusts_graph and "learnt through m" in answer.notes[0]
    assert np.abs(table["estimate"] - truth).mean() < 0.06 and table.eval("low < @truth < high").mean() > 0.85


def test_rows_that_only_saw_the_stage_teach_what_it_does():
    rng = np.random.default_rng(1)
    m = rng.normal(0, 2, 140)
    x = np.append(np.linspace(-2, 2, 12), np.zeros(128))
    m[:12] = x[:12] + rng.normal(0, 0.05, 12)
    source = np.append(np.zeros(12), m[12:]).round(1)  # in the other rows, something else moved the stage
    log = pd.DataFrame({"x": x, "w": source, "m": m, "y": m + rng.normal(0, 2, 140), "do": "x+w"})
    settings = CHAIN | {"ranges": {"x": (-2, 2), "w": (-1, 1)}, "control": None}
    (_, low, high), (_, plain_low, plain_high) = (
        slope(suggest(log, **settings | {"graph": f"{{x, w}} -> m; m -> y{mark}"})) for mark in ("", "; m [latent]")
    )
    assert low < 4 < high and high - low < 0.6 * (plain_high - plain_low)


@pytest.mark.parametrize("graph", ["x -> m; m -> y; x <-> y", "x -> y; x <-> y"])
def test_observations_whose_slope_is_reversed_do_not_mislead(graph):
    rng = np.random.default_rng(2)
    hidden, is_set = rng.normal(size=500), np.arange(500) < 80
    x = np.where(is_set, rng.uniform(-2, 2, 500), hidden + rng.normal(0, 0.3, 500)).round(1)
    m = x + rng.normal(0, 0.2, 500)
    log = pd.DataFrame({"x": x, "m": m, "y": m - 2 * hidden, "do": np.where(is_set, "x", "")})
    assert np.polyfit(x[~is_set], log["y"][~is_set], 1)[0] < -0.7
    answer = suggest(log, **CHAIN | {"graph": graph})
    assert slope(answer)[1] < 4 < slope(answer)[2] and slope(answer)[1] > 0 and answer.trusts_graph


def test_a_path_that_the_graph_lacks_brings_a_warning_and_the_plain_regression():
    answer = suggest(chain(np.random.default_rng(3), 120, direct=-2), **CHAIN)
    assert "the mean of y is about" in answer.warnings[0] and not answer.trusts_graph and not answer.through
    assert slope(answer)[1] < -4 < slope(answer)[2]


def test_categories_blocks_and_less_is_better():
    rng = np.random.default_rng(4)
    trt, day = np.arange(90) % 3, np.where(np.arange(90) % 3 == 0, rng.integers(2, size=90), rng.integers(4, size=90))
    m = np.array([0, 1, 3])[trt] + rng.normal(0, 0.5, 90)
    log = pd.DataFrame({"trt": np.array(list("ABC"))[trt], "day": day, "m": m, "y": rng.normal(-2 * m + 5 * day)})
    settings = {"do": "trt", "non_manipulable": "day", "minimise": True, "control": {"trt": "A"}, "goal": "find"}
    cells = suggest(log, "trt -> m; {m, day} -> y", "y", **settings)
    assert not cells.through and any("--fit regression learns through" in note for note in cells.notes)
    answer = suggest(log, "trt -> m; {m, day} -> y", "y", fit="regression", **settings)
    table = answer.candidates
    assert answer.through == ("m",) and answer.stop and answer.best == {"trt": "C"}
    assert table["difference"].tolist() == pytest.approx([-6, -2, 0], abs=0.8)
    assert table["estimate"].iloc[-1] == pytest.approx(5 * day.mean(), abs=0.8)


def test_gaps_in_a_stage_are_noted_and_many_hide_it():
    log = chain(np.random.default_rng(5), 60).astype({"m": object})
    log.loc[[3, 9], "m"] = ["< limit", None]
    answer = suggest(log, **CHAIN)
    assert answer.through == ("m",) and answer.rows == 60 and "m has no number in 2 of the rows" in answer.notes[0]
    log.loc[20:27, "m"] = None
    answer = suggest(log, **CHAIN)
    assert not answer.through and answer.rows == 60 and any("over 10%" in note for note in answer.notes)


def test_with_no_experiment_under_confounding_it_says_why_the_stage_is_unused():
    answer = suggest(chain(np.random.default_rng(6)).assign(do=""), **CHAIN | {"graph": "x -> m; m -> y; x <-> m"})
    assert not answer.through and any("needs more rows" in note for note in answer.notes)


def test_a_stage_whose_noise_depends_on_the_setting_is_not_taken_for_the_average_noise():
    # The means are 10 - 1.5^2 - 0.3^2 and 10 - 2^2. With one size of noise for both, B would lead by 2.25.
    rng, is_b = np.random.default_rng(7), np.arange(120) % 2
    m = rng.normal(8.5 + 1.5 * is_b, 0.3 + 1.7 * is_b)
    log = pd.DataFrame({"x": np.where(is_b, "B", "A"), "m": m, "y": rng.normal(10 - (m - 10) ** 2, 0.5)})
    answer = suggest(log, "x -> m; m -> y", "y", do="x", fit="regression")
    table = answer.candidates
    assert answer.through == ("m",) and answer.best == {"x": "A"}
    assert (table["low"] < [7.66, 6]).all() and (table["high"] > [7.66, 6]).all()


def test_settings_that_depend_on_the_block_do_not_contradict_the_graph():
    rng, day = np.random.default_rng(8), np.arange(90) % 2
    x = (rng.uniform(0, 2, 90) * np.where(rng.random(90) < 0.15 + 0.7 * day, 1, -1)).round(1)
    m = rng.normal(x + 4 * day, 0.3)
    log = pd.DataFrame({"x": x, "day": day, "m": m, "y": rng.normal(m, 0.3), "do": "x"})
    answer = suggest(log, **CHAIN | {"graph": "{x, day} -> m; m -> y"}, non_manipulable="day")
    assert answer.trusts_graph and slope(answer)[0] == pytest.approx(4, abs=0.5)


@pytest.mark.parametrize("rows", [0, 1, 3, 200])
def test_what_a_range_affects_is_a_stage_however_few_numbers_it_shows(rows):
    answer = suggest(chain(np.random.default_rng(9), rows).round({"m": 0}), **CHAIN)
    assert set(answer.next[0]) == {"x"} and answer.through == ("m",) * (rows > 1)


def test_the_plotted_band_is_the_tables():
    answer = suggest(chain(np.random.default_rng(10)), **CHAIN)
    at_end = next(row for row in answer.candidates.itertuples() if row.intervention == {"x": -2})
    assert (answer._surface.low[0], answer._surface.high[0]) == pytest.approx((at_end.low, at_end.high))
