"""What `suggest` gives for a paper, and what it says of its own verdict."""

import numpy as np
import pandas as pd
import pytest
from helpers import draw_log, task
from scipy import stats

from causal_gym.errors import CausalGymError
from causal_gym.studies import suggest

ENDS = ["difference", "difference_low", "difference_high"]
GATES = pd.DataFrame({"gate": [30, 40], "kept": [8502, 8279], "players": [44_700, 45_489]})


def on_gates(log=GATES, **settings):
    return suggest(log, "gate -> kept", "kept", **{"do": "gate", "out_of": "players", **settings})


def plain(means, rows, seed=0):
    arms = np.repeat(np.arange(len(means)), rows)
    return pd.DataFrame(
        {"X": np.array(list("abcdefgh"))[arms], "Y": np.random.default_rng(seed).normal(np.array(means)[arms])}
    )


def ask(log, graph="X -> Y", **settings):
    return suggest(log, graph, "Y", do="X", **settings)


@pytest.mark.parametrize("scale", [1, 10_000])
def test_successes_out_of_a_total_give_the_textbook_interval(scale):
    answer = on_gates(GATES * [1, scale, scale], control={"gate": "40"}, goal="find")
    rates = GATES["kept"] / GATES["players"]
    gap, width = rates[0] - rates[1], 1.96 * np.sqrt((rates * (1 - rates) / GATES["players"]).sum() / scale)
    np.testing.assert_allclose(
        answer.candidates.loc[0, ENDS].to_numpy(float) - gap, [0, -width, width], atol=width / 200
    )
    assert answer.rows == 90_189 * scale and answer.candidates["trials"].tolist() == [44_700 * scale, 45_489 * scale]
    assert answer.stop and answer.epsilon < gap and answer.rests_on == () and not answer.warnings


@pytest.mark.parametrize("graph", ["X -> Y", "{X, B} -> Y"])
@pytest.mark.parametrize("values", [2, 5])
def test_a_count_is_so_many_rows(graph, values):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"X": rng.integers(3, size=200), "B": rng.integers(4, size=200), "Y": rng.integers(values, size=200)}
    )
    counted = pd.concat([rows.value_counts().reset_index(), pd.DataFrame([{"X": 0, "B": 0, "Y": 1, "count": 0}])])
    settings = {"goal": "find", "batch": 5, "non_manipulable": ["B"] * ("B" in graph), "ignore": "B"}
    short, long = ask(counted, graph, count="Count", **settings), ask(rows, graph, **settings)
    pd.testing.assert_frame_equal(short.candidates, long.candidates)
    assert (short.next, short.rows, short.epsilon) == (long.next, 200, pytest.approx(long.epsilon))


def test_counted_means_are_not_taken_for_rows_without_a_word():
    answer = ask(pd.DataFrame({"X": ["a", "b"], "Y": [10.2, 10.3], "n": 500}), count="n", goal="find")
    assert not answer.stop and any("If the values are means" in text for text in answer.warnings)


@pytest.mark.parametrize(
    ("changes", "settings", "cause"),
    [
        ({"kept": [-1, 5]}, {}, "row 0, column kept: the count -1 is negative"),
        ({"players": [44_700, 8000]}, {}, "row 1, column kept: the count 8279 is more than its total, 8000"),
        ({"kept": [0.19, 0.18]}, {}, "0.19 is not a whole number"),
        ({"players": [np.nan, 45_489]}, {}, "column players: the count is missing"),
        ({"players": ["many", 45_489]}, {}, "'many' is not a number"),
        ({"players": [10**13, 45_489]}, {}, "more than the limit"),
        ({"kept": 0, "players": 0}, {}, "every count is 0"),
        ({"kept": [0, 1], "players": [3, -3]}, {"count": "players", "out_of": None}, "the count -3 is negative"),
        ({}, {"out_of": "player"}, "player"),
        ({}, {"count": "players"}, "the same column"),
        ({}, {"out_of": "gate"}, "gate is a variable of the graph"),
        ({}, {"reward_values": [0, 1]}, "counts successes"),
        ({}, {"control": {"gate": 50}}, "the control's gate: unknown state '50'"),
        ({}, {"control": {"gat": 30}}, "did you mean 'gate'"),
        ({}, {"control": {}}, r"control do\(\) is unknown"),
        ({}, {"control": "30"}, "control must map"),
    ],
)
def test_bad_counts_and_controls_are_named(changes, settings, cause):
    with pytest.raises(CausalGymError, match=cause):
        on_gates(GATES.assign(**changes), **settings)


@pytest.mark.parametrize("minimise", [False, True])
def test_a_difference_in_a_plain_trial_is_welchs(minimise):
    log = plain([0, 1], [200, 300])
    answer = ask(log, control={"X": "A"}, minimise=minimise)
    welch = stats.ttest_ind(log["Y"][200:], log["Y"][:200], equal_var=False).confidence_interval()
    found = answer.candidates.set_index("trials")[ENDS]
    np.testing.assert_allclose(found.loc[300], [np.mean(welch), *welch], atol=0.002)
    assert found.loc[200].tolist() == [0, 0, 0]
    assert (ask(log, minimise=minimise).candidates["difference"][1] > 0) == minimise


def test_differences_by_the_graph_cover():
    env, held = task("Task1").unwrapped, []
    truth = dict(zip(env.problem.arms, env.arm_means - env.arm_means[0]))
    for seed in range(60):
        answer = suggest(
            draw_log(env.model, env.problem.arms, 25, seed), env.problem.graph, "V3", control=env.problem.arms[0]
        )
        rows = [row for row in answer.candidates.itertuples() if row.intervention != env.problem.arms[0]]
        held += [row.difference_low <= truth[row.intervention] <= row.difference_high for row in rows]
    assert np.mean(held) >= 0.93


def test_a_verdict_says_when_it_rests_on_the_graph():
    log = plain([0, 3], 20).assign(do=["X", *[""] * 39])
    answer = suggest(log, "X -> Y", "Y", goal="find")
    assert answer.stop and answer.rests_on == ("graph",)
    assert "own trials alone it would be to go on" in answer.notes[-1] and "1 of them has no trials" in answer.notes[-1]
    assert ask(log.drop(columns="do"), goal="find").rests_on == ()


@pytest.mark.parametrize("graph", ["X -> Y", "{X, B} -> Y"])
@pytest.mark.parametrize("means", [[0, 2], [0, 1, 2]])
@pytest.mark.parametrize("huge", [8, 50, 1e6])
def test_a_huge_result_is_named_and_never_demotes_its_arm(graph, means, huge):
    log = plain(means, 6).assign(B=lambda rows: rows.index % 6)
    settings = {"non_manipulable": ["B"] * ("B" in graph), "ignore": "B"}
    before = ask(log, graph, **settings)
    log.loc[len(log) - 2, "Y"] = huge
    after = ask(log, graph, **settings)
    assert before.best == after.best == {"X": log["X"].iloc[-1]} and not before.warnings
    assert huge < 50 or after.warnings[0].startswith(f"row {len(log) - 2} is an outlier")


def test_small_trials_are_warned_of_only_for_a_reason():
    assert sum(bool(ask(plain([0, 1, 2], 5, seed)).warnings) for seed in range(40)) <= 2
    skewed = plain([0, 0, 0, 0], 20).assign(Y=lambda rows: np.exp(rows["Y"]))
    assert "Y is skewed" in ask(skewed).warnings[0]
    assert "often has the same value" in ask(skewed.assign(Y=skewed["Y"].where(skewed["Y"] > 2, 0))).warnings[0]


def test_the_default_epsilon_follows_the_rate_of_a_rare_outcome():
    log = plain([0, 0], 5000)
    spend = log.assign(Y=np.where(log["Y"] > 2.3, 50 * log["Y"], 0))
    assert ask(spend, goal="find").epsilon == pytest.approx(0.04 * spend["Y"].mean())
    assert ask(spend.assign(Y=3 - spend["Y"]), goal="find").epsilon == pytest.approx(0.04 * spend["Y"].mean())
    assert ask(log, goal="find").epsilon == pytest.approx(log["Y"].std() / 20)


@pytest.mark.parametrize("goal", ["earn", "find"])
@pytest.mark.parametrize("finished", [0, 2])
def test_pending_rows_spread_the_next_batch(goal, finished):
    graph = "X -> Y; X: a, b, c, d, e, f, g, h"
    log = pd.concat([plain([0, 0], finished), pd.DataFrame({"X": list("abcde"), "Y": np.nan})])
    answer = ask(log, graph, goal=goal, batch=3)
    assert {arm["X"] for arm in answer.next} == set("fgh") and (answer.pending, answer.rows) == (5, 2 * finished)


@pytest.mark.parametrize("goal", ["earn", "find"])
@pytest.mark.parametrize("fit", ["cells", "regression"])
def test_without_repeats_the_candidates_can_run_out(goal, fit):
    log = pd.concat([plain([0, 5], 3), pd.DataFrame({"X": ["c"], "Y": np.nan})])
    answer = ask(log, "X -> Y; X: a, b, c, d, e", goal=goal, fit=fit, batch=4, repeats=False)
    assert sorted(arm["X"] for arm in answer.next) == ["d", "e"] and "has 2 of 4 runs" in answer.warnings[-1]


def test_the_figure_shows_an_advised_run_that_ranks_low(tmp_path):
    log = pd.DataFrame({"X": np.repeat(np.arange(45), 3), "Y": np.random.default_rng(0).normal(size=135)})
    ask(log, "X -> Y; X: " + ", ".join(map(str, range(46)))).plot(tmp_path / "figure.svg")
    assert "next: do(X=45)" in (tmp_path / "figure.svg").read_text(encoding="utf-8")
