"""`suggest` on factorials and ranges."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, cli

from causal_gym.errors import CausalGymError
from causal_gym.studies import suggest

ARYLATION = pd.read_csv(ROOT / "tests" / "data" / "trials" / "arylation.csv")
FACTORS = list(ARYLATION.columns[:-1])
SCREEN = f"{{{', '.join(FACTORS)}}} -> yield\n" + "\n".join(
    f"{name}: " + ", ".join(f'"{state}"' for state in sorted(set(ARYLATION[name]))) for name in FACTORS
)
RANGES = {"time": (70, 100), "heat": (160, 190)}


def truth(rows):
    return 60 + 10 * rows["B"] + 6 * rows["D"] - 3 * rows["E"] + 6 * rows["B"] * rows["D"]


def half_fraction():
    rows = pd.DataFrame(itertools.product((-1, 1), repeat=4), columns=list("ABCD"))
    rows["E"] = rows.prod(axis=1)
    return rows.assign(y=truth(rows) + np.random.default_rng(0).normal(size=16))


def on_five(log, **settings):
    return suggest(log, "{A, B, C, D, E} -> y", "y", do="A+B+C+D+E", **settings)


def composite():
    """Its top is at a time of 88 and a heat of 172. The second block is 4 lower."""
    steps = [*itertools.product((-1, 1), repeat=2), *[(0, 0)] * 6, (1.4, 0), (-1.4, 0), (0, 1.4), (0, -1.4)]
    log = pd.DataFrame(np.array(steps) * 10 + (85, 175), columns=list(RANGES)).assign(block=np.repeat(["I", "II"], 7))
    y = 80 - (log["time"] - 88) ** 2 / 30 - (log["heat"] - 172) ** 2 / 50 - 4 * (log["block"] == "II")
    return log.assign(y=y + np.random.default_rng(0).normal(0, 0.2, 14))


def on_surface(log, **settings):
    settings = {"do": "time+heat", "non_manipulable": "block", "ranges": RANGES, **settings}
    return suggest(log, "{time, heat, block} -> y", "y", **settings)


def test_a_half_fraction_tells_of_the_other_half():
    answer = on_five(half_fraction())
    table = answer.candidates
    means = truth(pd.DataFrame(list(table["intervention"])))
    assert answer.fit == "regression" and len(table) == 32 and (table["estimate"] - means).abs().max() < 3
    assert ((table["low"] < means) & (means < table["high"])).all() and (table["high"] - table["low"]).max() < 20
    effects = answer.effects.set_index("factors")
    clear = effects[(effects["low"] > 0) | (effects["high"] < 0)]["estimate"].to_dict()
    assert clear == pytest.approx({("B",): 20, ("D",): 12, ("E",): -6, ("B", "D"): 24}, rel=0.15)
    assert on_five(half_fraction(), fit="cells").candidates["identified"].sum() == 16


def test_auto_goes_by_cells_once_each_has_three_rows():
    log = pd.DataFrame(list(itertools.product("ab", "xy")) * 3, columns=["P", "Q"])
    log["y"] = np.random.default_rng(0).normal(size=12)
    fits = [suggest(rows, "{P, Q} -> y", "y", do="P+Q").fit for rows in (log, log[1:])]
    assert fits == ["cells", "regression"]
    assert suggest(log[:3], "P -> y", "y", do="P", ignore="Q").fit == "cells"


def test_units_direction_order_and_seed_change_no_estimate():
    log = half_fraction()
    plain = on_five(log, batch=4)
    turned = on_five(log.assign(y=5 - log["y"] / 1000).iloc[::-1], batch=4, minimise=True)
    np.testing.assert_allclose(5 - plain.candidates["estimate"] / 1000, turned.candidates["estimate"])
    np.testing.assert_allclose(-plain.effects["low"] / 1000, turned.effects["high"], atol=1e-9)
    assert plain.next == turned.next
    pd.testing.assert_frame_equal(plain.candidates, on_five(log, seed=5).candidates)


@pytest.mark.parametrize("goal", ["earn", "find"])
def test_a_range_is_searched_for_its_top(goal):
    answer = on_surface(composite(), batch=4, goal=goal)
    assert dict(answer.best) == pytest.approx({"time": 88, "heat": 172}, abs=1) and answer.adjusted_for == ("block",)
    assert all(RANGES[name][0] <= value <= RANGES[name][1] for arm in answer.next for name, value in arm.items())
    assert len(set(answer.next)) > 2 and len(answer.candidates) <= 9 + 5 and "time" not in answer.states


def test_rows_outside_a_range_teach_but_are_not_advised():
    answer = on_surface(composite(), ranges={"time": (70, 80), "heat": (160, 190)})
    assert answer.best["time"] == 80 and answer.rows == 14
    assert answer.candidates["eligible"].tolist() == [arm["time"] <= 80 for arm in answer.candidates["intervention"]]


def test_numbers_are_taken_as_numbers():
    doses = np.repeat([1, 10, 1000, 10_000], 3)
    log = pd.DataFrame({"dose": doses, "y": -((np.log10(doses) - 2) ** 2) + np.tile([-0.1, 0, 0.1], 4)})
    answer = suggest(log, "dose -> y; dose: 1, 10, 100, 1000, 10000", "y", do="dose", fit="regression")
    assert answer.best == {"dose": 100}


def test_a_first_batch_spreads_over_the_levels():
    answer = suggest(ARYLATION[:0], SCREEN, "yield", do=FACTORS, batch=12)
    shown = pd.DataFrame(list(answer.next)).nunique()
    assert shown["ligand"] >= 9 and shown["base"] == shown["solvent"] == 4 and shown.min() > 1
    assert answer.best is None and set(answer.candidates["intervention"]) == set(answer.next)


def test_a_screen_is_steered_by_its_goal_and_by_what_is_pending():
    log = ARYLATION.sample(60, random_state=0)

    def yields(log, **settings):
        arms = pd.DataFrame(list(suggest(log, SCREEN, "yield", do=FACTORS, batch=10, repeats=False, **settings).next))
        return arms.astype(str).merge(ARYLATION.astype(dict.fromkeys(FACTORS, str)))

    high, low = yields(log), yields(log, minimise=True)
    assert high["yield"].mean() > 50 and low["yield"].mean() < 10
    later = yields(pd.concat([log, high.assign(**{"yield": np.nan})]))
    assert not pd.concat([log.astype(str), high, later])[FACTORS].duplicated().any()


@pytest.mark.slow
def test_a_space_of_a_billion_is_searched_one_factor_at_a_time():
    rng, names = np.random.default_rng(0), [f"F{number}" for number in range(30)]
    log = pd.DataFrame(rng.integers(2, size=(60, 30)), columns=names)
    log["y"] = log[names[:6]] @ [3, -3, 3, -3, 3, -3] + rng.normal(0, 0.3, 60)
    answer = suggest(log, f"{{{', '.join(names)}}} -> y", "y", do=names)
    assert [answer.best[name] for name in names[:6]] == [1, 0, 1, 0, 1, 0] and len(answer.candidates) <= 62


def test_a_verdict_by_regression_says_so_and_waits_for_the_leader():
    log = half_fraction()
    waiting = on_five(log, goal="find", epsilon=15, batch=2)
    assert not waiting.stop and waiting.rests_on == () and len(set(waiting.next)) == 1 and waiting.rows_to_go <= 3
    again = pd.DataFrame(list(waiting.next))
    answer = on_five(pd.concat([log, again.assign(y=truth(again) + np.array([-1, 1]))]), goal="find", epsilon=15)
    assert answer.stop and answer.best == waiting.next[0] and answer.rests_on == ("regression",)
    assert "own trials alone it would be to go on" in answer.warnings[0] and "16 of them have no" in answer.warnings[0]


@pytest.mark.parametrize("shown", [[], [12.0]])
def test_a_verdict_waits_for_a_combination_that_is_untried_or_paid_most(shown):
    cells = [cell for cell in itertools.product("abcd", "efgh") if cell != ("a", "e")] * 2 + [("d", "h")] * 6
    log = pd.DataFrame(cells, columns=["P", "Q"])
    log["y"] = 5 * (log["P"] == "d") + 5 * (log["Q"] == "h") + np.random.default_rng(0).normal(size=len(log))
    log = pd.concat([log, pd.DataFrame({"P": "a", "Q": "e", "y": shown})])
    answer = suggest(log, "{P, Q} -> y", "y", do="P+Q", goal="find", epsilon=8)
    assert not answer.stop and answer.next == ({"P": "a", "Q": "e"},)


def test_a_verdict_that_the_cells_share_rests_on_nothing():
    log = pd.DataFrame(list(itertools.product((0, 1), repeat=2)) * 4, columns=["P", "Q"])
    log["y"] = 9 * log["P"] + 9 * log["Q"] + np.random.default_rng(0).normal(size=16)
    answer = suggest(log, "{P, Q} -> y", "y", do="P+Q", goal="find", fit="regression")
    assert answer.stop and answer.rests_on == () and not answer.warnings


def test_successes_in_a_factorial_stay_between_0_and_1():
    log = pd.DataFrame({"P": [0, 0, 1, 1, 2], "Q": [0, 1, 0, 1, 0], "won": [0, 10, 80, 100, 99], "of": 100})
    table = suggest(log, "{P, Q} -> won", "won", do="P+Q", out_of="of").candidates
    assert table["low"].min() == 0 and table["high"].max() == 1
    assert (table["estimate"] - table["observed"]).abs().max() < 0.03


def test_leaving_a_variable_alone_is_one_more_level():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"X": rng.integers(2, size=90), "do": ["X", "X", ""] * 30})
    log["y"] = log["X"] + 3 * (log["do"] == "") + rng.normal(0, 0.3, 90)
    table = suggest(log, "X -> y; X <-> y", "y", fit="regression").candidates
    assert list(table["intervention"]) == [{}, {"X": 1}, {"X": 0}]
    np.testing.assert_allclose(table["estimate"], table["observed"], atol=0.05)


def test_a_level_that_is_confounded_with_its_block_is_named():
    log = half_fraction().assign(day=lambda rows: rows["B"].map({-1: "Mon", 1: "Tue"}))
    answer = suggest(log, "{A, B, C, D, E, day} -> y", "y", do="A+B+C+D+E", non_manipulable="day", goal="find")
    assert answer.warnings[0].startswith("B=1 is wholly confounded with day") and not answer.stop
    assert {"D: 1 vs -1", "B: 1 vs -1 x D: 1 vs -1"} < set(answer.effects["effect"]) - {"B: 1 vs -1"}
    assert "B: 1 vs -1" not in set(answer.effects["effect"])


@pytest.mark.parametrize("ovens", [["low", "high"], [150, 175, 200]])
@pytest.mark.parametrize("has_range", [False, True])
def test_a_factor_that_changes_only_with_the_day_gets_no_estimate_and_no_stop(ovens, has_range):
    log = pd.DataFrame(itertools.product(ovens, [1, 2, 3] * 3), columns=["oven", "mix"])
    log["day"] = "day " + log["oven"].astype(str)
    log["y"] = 30 * (log["oven"] == ovens[1]) + 5 * log["mix"] + np.random.default_rng(0).normal(size=len(log))
    ranges = {"oven": (150, 200)} if 150 in ovens else {"mix": (1, 3)}
    settings = {"non_manipulable": "day", "goal": "find", "epsilon": 8, "batch": 4, "fit": "regression"}
    answer = suggest(log, "{oven, mix, day} -> y", "y", do="oven+mix", ranges=ranges if has_range else {}, **settings)
    assert not answer.stop and "wholly confounded with day" in answer.warnings[0]
    assert len({arm["oven"] for arm in answer.candidates.query("identified")["intervention"]}) == 1
    assert ("oven",) not in set(answer.effects["factors"]) and len({arm["oven"] for arm in answer.next}) > 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"ranges": {"time": (100, 70)}}, "range of time is reversed"),
        ({"ranges": {"time": (70, 70)}}, "range of time is empty"),
        ({"ranges": {"time": (70, np.inf)}}, "two finite numbers"),
        ({"ranges": {"time": "79"}}, "two finite numbers"),
        ({"ranges": [70, 100]}, "must map variables"),
        ({"ranges": {"tme": (70, 100)}}, "did you mean 'time'"),
        ({"ranges": {"y": (70, 100)}}, "reward y cannot be set"),
        ({"ranges": {"block": (1, 2)}}, "cannot also be non-manipulable"),
        ({"ranges": {"block": (1, 2)}, "non_manipulable": ()}, "'I' is not a number"),
        ({"fit": "cells"}, "a range needs a regression"),
        ({"fit": "regresion"}, "did you mean 'regression'"),
        ({"arms": [{"time": 85}]}, "either a list of arms or ranges"),
        ({"control": {"time": 85}}, r"control do\(time=85\) is unknown"),
        ({"control": {"time": "soon", "heat": 175}}, "must be a number"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(CausalGymError, match=cause):
        on_surface(composite(), **settings)


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda: on_five(half_fraction()), "B: 1 vs -1 x D: 1 vs -1"),
        (lambda: on_surface(composite()), "tried"),
        (lambda: on_surface(composite(), ranges={"time": (70, 100)}), "with heat="),
    ],
)
def test_the_figure_shows_the_effects_or_the_surface_and_the_next_runs(ask, words, tmp_path):
    ask().plot(tmp_path / "figure.svg")
    text = (tmp_path / "figure.svg").read_text(encoding="utf-8")
    assert words in text and "next: do(" in text


@pytest.mark.slow
def test_on_the_command_line(tmp_path):
    composite().to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "graph.txt").write_text("{time, heat, block} -> y")
    words = f"suggest {tmp_path / 'log.csv'} --graph {tmp_path / 'graph.txt'} --reward y --do time+heat".split()
    words += ["--non-manipulable", "block", "--range", "time=70:100,heat=160:190", "--control", "time=85,heat=175"]
    answer = json.loads(cli(*words, "--no-repeats", "--json").stdout)
    expected = on_surface(composite(), repeats=False, control={"time": 85, "heat": 175})
    assert answer["next"] == list(expected.next) and answer["fit"] == "regression" and answer["pending"] == 0
    assert answer["effects"][0]["estimate"] == pytest.approx(expected.effects["estimate"][0])
    shown = cli(*words).stdout
    assert "Adjusted for: block." in shown and "Differences from do(time=85, heat=175)" in shown
    assert "time: 100 vs 85" in shown and max(map(len, shown.splitlines())) <= 100


@pytest.mark.parametrize(
    ("doses", "curve"),
    [
        ([0, 0.1, 1, 10, 100], lambda dose: 100 * dose / (dose + 0.4)),
        ([0.1, 1, 10, 100], lambda dose: 100 * dose / (dose + 0.4)),
        ([0, 25, 48, 52, 75, 100], lambda dose: 50.0 * (dose > 50)),
    ],
)
def test_a_range_follows_repeats_that_no_plain_curve_fits(doses, curve):
    log = pd.DataFrame({"dose": np.repeat(doses, 4)})
    log["y"] = curve(log["dose"]) + np.random.default_rng(0).normal(0, 3, len(log))
    table = suggest(log, "dose -> y", "y", do="dose", ranges={"dose": (doses[0], 100)}).candidates.query("trials > 0")
    np.testing.assert_allclose(table["estimate"], table["observed"], atol=2)


def test_doses_are_searched_by_their_logarithms_where_the_rows_ask_for_it(tmp_path):
    log = pd.DataFrame({"dose": np.repeat([0, 0.01, 0.1, 1, 10, 100], 4)})
    noise = np.random.default_rng(0).normal(0, 3, 24)
    log["y"] = 100 * np.exp(-(np.log10(log["dose"] / 0.3 + 1e-9) ** 2) / 1.5) + noise
    answer = suggest(log, "dose -> y", "y", do="dose", ranges={"dose": (0, 100)})
    assert answer.next[0]["dose"] in (0.2, 0.5)
    answer.plot(tmp_path / "doses.svg")
    assert "<!-- 0.01 -->" in (tmp_path / "doses.svg").read_text()  # a tick


def test_repeats_in_a_screen_come_with_a_note():
    log = pd.concat([ARYLATION.sample(20, random_state=0), ARYLATION.nlargest(20, "yield")])
    again, fresh = (suggest(log, SCREEN, "yield", do=FACTORS, batch=10, repeats=each) for each in (True, False))
    assert "--no-repeats" in " ".join(again.notes) and "--no-repeats" not in " ".join(fresh.notes)
