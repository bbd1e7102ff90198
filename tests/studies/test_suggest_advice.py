"""What `suggest` names best, when it stops trusting the graph, and when it says to stop."""

import numpy as np
import pandas as pd
import pytest
from helpers import cli, draw_log, task

from causal_gym.envs.replay import _sachs_rows
from causal_gym.envs_registry import FOLDER
from causal_gym.errors import CausalGymError
from causal_gym.studies import suggest

TASK1 = task("Task1").unwrapped


def row_of(answer, **arm):
    return next(row for row in answer.candidates.itertuples() if row.intervention == arm)


@pytest.mark.parametrize("goal", ["earn", "find"])
def test_on_sachs_what_was_observed_overrules_the_graph(goal):
    answer = suggest(_sachs_rows(), FOLDER / "sachs-graph.txt", "Erk=1", arms="atomic", goal=goal)
    mek = row_of(answer, Mek=1)
    assert answer.best == answer.candidates["intervention"][0] == {"Mek": 1} and not answer.stop
    assert (mek.observed, mek.model) == pytest.approx((0.707, 0.295), abs=5e-4) and mek.low < 0.707 < mek.high
    assert row_of(answer, PKA=1).observed == 1 and not row_of(answer, Raf=1).identified
    assert all("Erk" in warning for warning in answer.warnings[:3])
    assert f"3 of {len(answer.contradictions)} contradictions" in answer.warnings[3]


def test_a_contradiction_that_cannot_reach_the_reward_leaves_the_graph_in_use():
    log = draw_log(TASK1.model, TASK1.problem.arms, 100, 0).assign(A=np.arange(400) % 2, B=np.arange(400) % 2)
    answer = suggest(log, f"{TASK1.problem.graph}; A; B", "V3")
    assert answer.trusts_graph and "B and A are associated" in answer.warnings[0]


def test_tried_arms_stay_and_an_unidentified_mean_is_never_best():
    rng = np.random.default_rng(0)
    mail = rng.integers(2, size=20_000)
    visit = (rng.random(20_000) < 0.1 + 0.1 * mail).astype(int)
    log = pd.DataFrame({"mail": mail, "visit": visit, "buy": visit * (rng.random(20_000) < 0.1)})
    answer = suggest(log, "mail -> visit -> buy; visit <-> buy", "buy", do="mail", arms="pomis")
    assert answer.best == {"mail": 1} and not row_of(answer, visit=1).identified and row_of(answer, visit=1).high > 0.7
    answer = suggest(log, "mail -> visit -> buy", "buy", do="mail")
    assert answer.best == {"visit": 1} and row_of(answer, mail=1).observed == log["buy"][mail == 1].mean()
    answer = suggest(log, "mail -> visit -> buy", "buy", do="mail", arms=[{"mail": 0}])
    assert answer.best == {"mail": 0} and not row_of(answer, mail=1).eligible


def follow(draw, graph, reward, **settings):
    """The log and the answer once the verdict is to stop, and each guess of the rows to go."""
    log, guesses = pd.DataFrame(), {}
    for _ in range(100):
        answer = suggest(log, graph, reward, goal="find", batch=max(10, len(log) // 4), **settings)
        if answer.stop:
            return log, answer, guesses
        guesses[len(log)] = answer.rows_to_go
        log = pd.concat([log, draw(answer.next)], ignore_index=True)
    raise AssertionError("it never stopped")


def test_finding_a_numeric_best_spends_its_rows_on_the_contenders():
    rng, means = np.random.default_rng(0), np.array([0, 0, 0, 2, 2.4])

    def draw(arms):
        chosen = [arm["X"] for arm in arms]
        return pd.DataFrame({"X": chosen, "Y": rng.normal(means[chosen]), "do": "X"})

    log, answer, guesses = follow(draw, "X -> Y; X: 0, 1, 2, 3, 4", "Y", epsilon=0.1)
    assert answer.best == {"X": 4} and (log["X"] >= 3).mean() > 0.6 and guesses[0] is None
    assert answer.rows_to_go == 0 and answer.epsilon == 0.1


def test_finding_a_discrete_best():
    seeds = iter(range(1000))
    _, answer, _ = follow(lambda arms: draw_log(TASK1.model, arms, 1, next(seeds)), TASK1.problem.graph, "V3")
    assert answer.best == {"V1": 0} and answer.epsilon == pytest.approx(0.05 * 0.47, abs=0.002)


def two_arms(rows, gap):
    wobble = np.resize([-1.0, 1.0], rows)
    return pd.DataFrame({"X": np.repeat([0, 1], rows), "Y": np.r_[wobble, wobble + gap], "do": "X"})


def test_the_stop_and_the_rows_to_go_follow_the_closed_form():
    """With unit variance and n rows an arm, the evidence is n (gap + epsilon)^2 / 4."""
    needed = next(n for n in range(1, 10_000) if n * 0.1**2 / 4 > np.log((1 + np.log(2 * n)) / 0.05))

    def run(share):
        return suggest(two_arms(2 * int(share * needed / 2), 0.06), "X -> Y", "Y", goal="find", epsilon=0.04)

    assert run(1.02).stop and not run(0.98).stop and run(0.5).rows_to_go == pytest.approx(needed, rel=0.05)


@pytest.mark.parametrize("numeric", [True, False])
def test_costs_turn_it_to_observing(numeric):
    log = pd.DataFrame({"X": [0, 0, 1, 1] * 20, "Y": [0, 1 + numeric, 0, 1] * 20, "do": ""})
    free, dear = (suggest(log, "X -> Y", "Y", goal="find", batch=9, costs={"x": cost}) for cost in (0, 50))
    assert set(map(str, dear.next)) == {"{}"} and any(free.next)


def test_an_epsilon_in_large_units_stops_nothing_while_only_zeros_were_seen():
    for rows in (0, 40):
        log = pd.DataFrame({"X": [0, 1] * rows, "Y": 0, "do": "X"})
        assert not suggest(log, "X -> Y", "Y", goal="find", epsilon=5).stop


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"goal": "fnid"}, "did you mean 'find'"),
        ({"goal": "find", "costs": {"Z": 1}}, "unknown variable 'Z'"),
        ({"goal": "find", "costs": {"X": -1}}, "at least 0"),
        ({"goal": "find", "delta": 1}, "delta must be"),
        ({"goal": "find", "epsilon": -1}, "epsilon must be"),
    ],
)
def test_bad_settings(settings, cause):
    with pytest.raises(CausalGymError, match=cause):
        suggest(two_arms(4, 1), "X -> Y", "Y", **settings)


def test_the_table_fits_a_hundred_columns(tmp_path):
    long = "a variable with a very long name " * 3
    two_arms(40, 1e5).rename(columns={"X": long}).drop(columns="do").to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "graph.txt").write_text(f"{long} -> Y")
    options = ["--graph", "graph.txt", "--reward", "Y", "--do", long, "--goal", "find", "--minimize"]
    shown = cli("suggest", "log.csv", *options, cwd=tmp_path).stdout
    assert max(map(len, shown.splitlines())) <= 100 and "100,000.00" in shown and "Stop, and use" in shown


@pytest.mark.parametrize(("declared", "stops"), [("", False), ("; Y: 0, 1", True)])
def test_a_reward_that_has_never_varied_may_be_any_size(declared, stops):
    log = pd.DataFrame({"X": [0, 1] * 100, "Y": 0, "do": "X"})
    answer = suggest(log, f"X -> Y{declared}", "Y", goal="find", epsilon=0.3)
    assert answer.stop == stops == (not answer.warnings)


def test_one_small_purchase_says_little_of_the_spread():
    log = pd.DataFrame({"X": [0, 1] * 100, "Y": [0.5] + [0] * 199, "do": "X"})
    assert not suggest(log, "X -> Y", "Y", goal="find", epsilon=0.3).stop


@pytest.mark.parametrize("numeric", [True, False])
def test_a_reversed_edge_is_noticed(numeric):
    log = pd.DataFrame({"X": np.repeat([0, 1], 60), "do": "X"})
    log["Y"] = np.random.default_rng(0).normal(1.2 * log["X"] - 0.6)
    answer = suggest(log if numeric else log.assign(Y=(log["Y"] > 0) * 1), "Y -> X", "Y", goal="find")
    assert not answer.trusts_graph and answer.best == {"X": 1} and "direction of its edges" in " ".join(answer.warnings)


def test_a_new_label_is_kept_in_a_series_and_otherwise_holds_the_verdict():
    def run(*labels):
        log = two_arms(200, 2).replace({"X": dict(enumerate(labels))})
        log.loc[0, "X"] = labels[2]
        return suggest(log, "X -> Y", "Y", goal="find")

    assert len(run("sprayA", "sprayB", "sprayC").candidates) == 3
    assert not (answer := run("water", "nitrate", "nitrite")).stop and "will not say stop" in answer.warnings[1]


def test_the_verdict_trusts_the_graph_whenever_the_table_does():
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.integers(2, size=(4000, 18))).add_prefix("C")
    graph = "{" + ", ".join(log) + "} -> Y; A; B"
    log = log.assign(Y=(rng.random(4000) < 0.2 + 0.6 * log.C0) * 1, A=rng.integers(2, size=4000))
    answer = suggest(log.assign(B=log.A), graph, "Y", do="", goal="find", epsilon=0.05, arms="atomic")
    assert answer.contradictions and answer.trusts_graph and answer.stop and answer.best == {"C0": 1}


def test_the_rows_to_go_include_the_least_that_a_verdict_needs():
    log = pd.DataFrame(
        {"X": np.repeat(list("ABCDEFGH"), 2), "Y": np.repeat([90, *range(0, 35, 5)], 2) + np.tile([-1, 1], 8)}
    )
    assert suggest(log, "X -> Y", "Y", do="X", goal="find", epsilon=3).rows_to_go == 8  # a third row for each
    assert suggest(log[:4], "X -> Y", "Y", do="X", goal="find", epsilon=3).rows_to_go == 6  # ten in all


def front_door_log(rows=4000):
    rng = np.random.default_rng(0)
    hidden = rng.integers(2, size=rows)
    x = hidden ^ (rng.random(rows) < 0.25)
    m = x ^ (rng.random(rows) < 0.2)
    return pd.DataFrame({"X": x, "M": m, "Y": (rng.random(rows) < 0.1 + 0.5 * m + 0.3 * hidden) * 1})


@pytest.mark.parametrize(("origin", "unit", "minimise"), [(1, 1, False), (250, -100, True), (0.2, 0.5, False)])
def test_the_front_door_serves_any_two_values(origin, unit, minimise):
    log = front_door_log()
    cells, shares = log.groupby(["M", "X"])["Y"].mean().unstack(), log["X"].value_counts(normalize=True)
    formula = log[log["X"] == 1]["M"].value_counts(normalize=True) @ (cells @ shares)
    log["Y"] = origin + unit * log["Y"]
    answer = suggest(log, "X -> M -> Y; X <-> Y", "Y", do="", non_manipulable="M", minimise=minimise, goal="find")
    assert answer.best == {"X": 1} and answer.stop
    assert row_of(answer, X=1).estimate == pytest.approx(origin + unit * formula, abs=0.002 * abs(unit))


@pytest.mark.parametrize("goal", ["earn", "find"])
def test_two_values_that_were_only_seen_bound_no_untried_candidate(goal):
    log = pd.DataFrame({"X": ["A", "B"] * 40, "Y": [20, 30] * 40})
    answer = suggest(log, "X -> Y; X <-> Y\nX: A, B, C", "Y", do="X", goal=goal, arms=[{"X": x} for x in "ABC"])
    assert not answer.stop and answer.next == ({"X": "C"},) and row_of(answer, X="C").high == np.inf


@pytest.mark.parametrize("numeric", [True, False])
@pytest.mark.parametrize("stray", [["A"], ["A", "B"], ["A", "A", "A"]])
def test_a_few_rows_in_a_new_segment_barely_move_the_choice_for_all(numeric, stray):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"region": np.repeat(["north", "south"], 200), "page": ["A", "B"] * 200})
    log = pd.concat([log, pd.DataFrame({"region": "west", "page": stray})], ignore_index=True)
    spend = rng.normal(10 + 2 * (log["page"] == "B"))
    log["spend"] = spend if numeric else (spend > 11) * 1
    answer = suggest(log, "{region, page} -> spend", "spend", do="page", goal="find", context="region")
    assert answer.best == {"page": "B"} and answer.gain["estimate"] == pytest.approx(0, abs=0.02)
    assert any("cannot yet judge do(page=B)" in note for note in answer.notes) == ("B" not in stray)


def test_a_candidate_that_may_be_noisier_than_the_rest_is_tried_again():
    steady = np.random.default_rng(0).normal(0, 0.1, 20_000)
    log = pd.DataFrame({"X": ["steady"] * 20_000 + ["wild"] * 2, "Y": [*steady, -3, -3.1]})
    assert suggest(log, "X -> Y", "Y", do="X").next == ({"X": "wild"},)
