import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import cli, draw_log, task
from scipy.special import rel_entr

from causal_gym.agents import SCMAAM, SCMTS, SCMUCB, SCMHedge
from causal_gym.errors import CausalGymError
from causal_gym.models import make_model
from causal_gym.models.frozen import FrozenDict
from causal_gym.studies import suggest

TASK1, CROPS = task("Task1").unwrapped, task("Custom").unwrapped
CROP_GRAPH = f"{CROPS.problem.graph}\n" + "\n".join(f"{v}: {', '.join(s)}" for v, s in CROPS.problem.domains.items())


def crop_log():
    return draw_log(CROPS.model, [{}, *CROPS.problem.arms[:7]], 15, seed=0)


def for_crops(log, graph=CROP_GRAPH, reward="harvest=good", **settings):
    return suggest(log, graph, reward, non_manipulable=["pests"], **settings)


@pytest.mark.parametrize(
    ("name", "agent_class"), [("scm-hedge", SCMHedge), ("scm-ucb", SCMUCB), ("scm-ts", SCMTS), ("scm-aam", SCMAAM)]
)
@pytest.mark.parametrize("seed", range(4))
def test_same_decision_as_an_agent_fed_the_same_rows(name, agent_class, seed):
    env = task("Task2").unwrapped
    log = draw_log(env.model, env.problem.arms, 2, seed)
    agent = agent_class(env.problem, seed=seed)
    for row, values in enumerate(log[list(env.problem.variables)].to_numpy()):
        agent.update(row // 2, values, values[-1])
    suggestion = suggest(log, env.problem.graph, "V5", agent=name, seed=seed, batch=4)
    assert suggestion.next == tuple(env.problem.arms[agent.act()] for _ in range(4))


@pytest.mark.parametrize("rows", [10, 150])
def test_intervals_cover_and_a_true_graph_is_not_doubted(rows):
    truth, covered, alarms = dict(zip(TASK1.problem.arms, TASK1.arm_means)), [], 0
    truth[FrozenDict({})] = TASK1.model.means([{}])[0]
    for seed in range(120):
        suggestion = suggest(draw_log(TASK1.model, [{}, *TASK1.problem.arms], rows, seed), TASK1.problem.graph, "V3")
        covered += [row.low <= truth[row.intervention] <= row.high for row in suggestion.candidates.itertuples()]
        alarms += bool(suggestion.warnings)
    assert 0.93 <= np.mean(covered) <= 0.99 and alarms <= 3


def test_a_long_log_finds_the_best_and_says_what_is_ruled_out():
    suggestion = suggest(
        draw_log(TASK1.model, [{"V1": 1, "V2": 0}, *TASK1.problem.arms], 20_000, 0), TASK1.problem.graph, "V3"
    )
    assert suggestion.best == suggestion.next[0] == {"V1": 0} and suggestion.ruled_out == (("V1", "V2"), ())
    np.testing.assert_allclose(suggestion.candidates["estimate"], [0.773, 0.507, 0.493, 0.493, 0.227], atol=0.01)


@pytest.mark.parametrize(
    ("graph", "cause"),
    [("V1 -> V2 -> V3", "V3 and V1 are associated given V2"), ("V2 -> V3; V2 <-> V3; V1", "V1 and V3 are associated")],
)
def test_missing_edges_are_noticed(graph, cause):
    assert cause in " ".join(suggest(draw_log(TASK1.model, [{}, *TASK1.problem.arms], 200, 0), graph, "V3").warnings)


def test_a_broken_instrument_is_noticed():
    model = make_model(reward="Y", noise={"U": 0.5, "E": 0.1}, equations={"Z": "U", "X": "E", "Y": "Z"})
    warnings = suggest(draw_log(model, [{}], 500, 0), "Z -> X -> Y; X <-> Y", "Y").warnings
    assert warnings == (
        "the data contradict the graph: no hidden cause of X, Y explains them, so an edge may be missing",
    )


@pytest.mark.parametrize("text", ["", "V1,V2,V3,do\n"])
def test_empty_log_proposes_a_start(tmp_path, text):
    (tmp_path / "log.csv").write_text(text)
    suggestion = suggest(tmp_path / "log.csv", TASK1.problem.graph, "V3", batch=4)
    assert suggestion.best is None and len(set(suggestion.next)) >= 3 and suggestion.candidates["estimate"].isna().all()
    np.testing.assert_allclose(suggestion.candidates[["low", "high"]], [[0, 1]] * 4, atol=1e-4)


def test_states_come_from_the_log_unless_declared():
    log = pd.DataFrame(
        {"dose": [10, 2, 2.5], "pill": ["b", "A", "a"], "flag": [1, 1, 1], "ok": ["yes", "No", "no"], "do": ""}
    )
    suggestion = suggest(log, "{dose, pill, flag} -> ok", "ok")
    assert suggestion.states == {"dose": (2, 2.5, 10), "pill": ("a", "b"), "flag": (0, 1), "ok": ("no", "yes")}
    assert suggest(log, "{dose, pill, flag} -> ok; ok: yes, no", "ok").pays == {"yes": 1, "no": 0}
    with pytest.raises(CausalGymError, match="Name the one that pays"):
        suggest(log, "{dose, ok, flag} -> pill", "pill")


@pytest.mark.parametrize("form", ["semicolons", "messy", "xlsx"])
def test_logs_as_people_save_them(tmp_path, form):
    log, path = crop_log(), tmp_path / ("log.xlsx" if form == "xlsx" else "log.csv")
    if form == "xlsx":
        log.to_excel(path, index=False, startrow=2)
    elif form == "semicolons":
        path.write_bytes(("\ufeffField log\n\n" + log.to_csv(index=False, sep=";")).replace("\n", "\r\n").encode())
    else:
        path.write_text(log.to_csv(index=False).upper().replace(",", " , ").replace("+", " + ").replace("\n", "\n\n"))
    before, ours, clean = path.read_bytes(), for_crops(path), for_crops(log)
    pd.testing.assert_frame_equal(ours.candidates, clean.candidates)
    assert ours.next == clean.next and path.read_bytes() == before


@pytest.mark.parametrize(
    ("row", "column", "value", "cause"),
    [
        (3, "watering", "hevy", "row 5, column watering: unknown state 'hevy' .did you mean 'heavy'"),
        (3, "do", "fertilizer", "row 5, column do: unknown variable 'fertilizer' .did you mean 'fertiliser'"),
        (3, "pest", "few", "row 1: unknown column 'pest' .did you mean 'pests'"),
    ],
)
def test_bad_cells_are_named(tmp_path, row, column, value, cause):
    log = crop_log()
    log.loc[row, column] = value
    log.to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(CausalGymError, match=f"log.csv, {cause}"):
        for_crops(tmp_path / "log.csv")


@pytest.mark.parametrize("column", ["do", "pests"])
def test_missing_column(column):
    with pytest.raises(CausalGymError, match=f"the column {column} is missing"):
        for_crops(crop_log().drop(columns=column))


def test_command_line_with_a_dagitty_export(tmp_path):
    graph = 'dag {\nbb="0,0,1,1"\nU [latent,pos="0.5,0.1"]\nV1 -> V2\nV2 -> V3\nU -> V2\nU -> V3\n}\n'
    (tmp_path / "graph.txt").write_text(graph)
    draw_log(TASK1.model, TASK1.problem.arms, 100, 0).assign(note="x").to_csv(tmp_path / "log.csv", index=False)
    options = ["--graph", "graph.txt", "--reward", "V3", "--ignore", "note", "--batch", 2, "--plot", "p.png", "--json"]
    answer = json.loads(cli("suggest", "log.csv", *options, cwd=tmp_path).stdout)
    assert answer["best"] == {"V1": 0} and answer["next"] == [{"V1": 0}] * 2 and (tmp_path / "p.png").exists()


def log_of(cause, reward):
    return pd.DataFrame({"X": cause, "Y": reward, "do": "X"})


def saved(tmp_path, log, form):
    path = tmp_path / f"log.{form}"
    if form != "frame":
        (log.to_csv if form == "csv" else log.to_excel)(path, index=False)
    return log if form == "frame" else path


def by_state(suggestion, column="estimate"):
    return {arm["X"]: value for arm, value in zip(suggestion.candidates["intervention"], suggestion.candidates[column])}


@pytest.mark.parametrize("kind", [None, "category"])
@pytest.mark.parametrize(
    ("cell", "reward", "paid"),
    [
        *[(cell, "Y", 0) for cell in ("no", "N", "FALSE", False, "f", "control", 0)],
        *[(cell, "Y", 1) for cell in ("Yes", True, 1)],
        ("no", "Y=yes", 0),
        ("no", "Y=no", 1),
        (False, "Y=True", 0),
        ("good", "Y=good", 1),
        (7, "Y=7", 1),
    ],
)
def test_a_reward_that_has_shown_one_state_may_still_pay_anything(cell, reward, paid, kind):
    log = log_of("red", pd.Series([cell] * 30, dtype=kind))
    suggestion = suggest(log, "X -> Y; X: red, blue", reward)
    assert (by_state(suggestion, "low")["blue"], by_state(suggestion, "high")["blue"]) == pytest.approx(
        (0, 1), abs=1e-3
    )
    assert by_state(suggestion)["red"] == pytest.approx(paid, abs=0.01) and suggestion.assumed == ("Y",)
    assert paid == 1 or suggestion.next == ({"X": "blue"},)


def test_only_a_declaration_narrows_the_range_of_a_reward():
    log = log_of("red", [0.4, 0.6] * 10)
    for declaration, ends in (("", (-np.inf, np.inf)), ("; Y: 0.4, 0.6", (0.4, 0.6))):
        suggestion = suggest(log, "X -> Y; X: red, blue" + declaration, "Y")
        assert [by_state(suggestion, end)["blue"] for end in ("low", "high")] == pytest.approx(ends, abs=1e-3)


def test_a_paying_state_must_be_seen_implied_or_the_only_one_known():
    with pytest.raises(CausalGymError, match=r"unknown state 'high'.*declare it in the graph"):
        suggest(log_of("red", ["low"]), "X -> Y", "Y=high")
    assert suggest(log_of([], []), "X -> Y", "Y=yes").pays == {"no": 0, "yes": 1}
    assert suggest(log_of([], []), "X -> Y", "Y=high").pays == {"not high": 0, "high": 1}


@pytest.mark.parametrize(("cell", "other"), [("no", "yes"), ("No", "Yes"), ("TRUE", "FALSE"), (False, True), (0, 1)])
def test_a_cause_that_has_shown_one_answer_has_the_other_to_try(cell, other):
    assert suggest(log_of(cell, [0, 0, 1] * 10), "X -> Y", "Y").next == ({"X": other},)


@pytest.mark.parametrize("cell", ["F", "control", "red"])
def test_no_state_is_invented_for_other_causes(cell):
    assert suggest(log_of(cell, [0, 1]), "X -> Y", "Y").states["X"] == (cell,)


@pytest.mark.parametrize(
    ("levels", "ordered", "states"),
    [([7, 3, 5], False, (3, 5, 7)), ([7, 3, 5], True, (7, 3, 5)), (["1.1", "1.10", "2"], False, ("1.1", "1.10", "2"))],
)
def test_a_categoricals_levels_are_its_states(levels, ordered, states):
    log = log_of(pd.Categorical(levels[:2] * 20, levels, ordered), [0, 0, 1, 1] * 10)
    suggestion = suggest(log, "X -> Y", "Y")
    assert suggestion.states["X"] == suggest(log[:0], "X -> Y", "Y").states["X"] == states
    assert str(suggestion.next[0]["X"]) == str(levels[2]) and suggestion.assumed == ("Y",)


@pytest.mark.parametrize("form", ["frame", "csv", "xlsx"])
@pytest.mark.parametrize("declaration", ["", "; Y: True, False", "; Y: 0, 1"])
@pytest.mark.parametrize(("reward", "mean"), [("Y", 0.75), ("Y=True", 0.75), ("Y=1", 0.75), ("Y=false", 0.25)])
def test_booleans(tmp_path, form, declaration, reward, mean):
    log = log_of([True] * 20 + [False] * 20, [True] * 15 + [False] * 15 + [True] * 10)
    suggestion = suggest(saved(tmp_path, log, form), "X -> Y" + declaration, reward, arms=[{"X": True}, {"X": 0}])
    estimates = {str(state): value for state, value in by_state(suggestion).items()}
    assert estimates == pytest.approx({"True": mean, "False": 0.5}, abs=0.005)


GRADES = ["low"] * 6 + ["mid"] * 2 + ["high"] * 2 + ["low"] + ["mid"] * 3 + ["high"] * 6
GRADED = log_of(["a"] * 100 + ["b"] * 100, np.repeat(GRADES, 10))
PAYS = {"low": 0, "mid": 0.5, "high": 1}


@pytest.mark.parametrize("agent", ["scm-hedge", "scm-ucb", "scm-ts", "scm-aam"])
@pytest.mark.parametrize(
    ("rewards", "declaration", "values"),
    [
        (GRADED["Y"], "", PAYS),
        (GRADED["Y"], "", {"HIGH": 1, "none": 0, "Low": 0, "mid": 0.5}),
        (GRADED["Y"], "; Y: mid, high, low", PAYS),
        (GRADED["Y"], "; Y: low, mid, high", [0, 0.5, 1]),
        (pd.Categorical(GRADED["Y"], list(PAYS), ordered=True), "", [0, 0.5, 1]),
        (GRADED["Y"].map({"low": 2, "mid": 9, "high": 10}), "", np.array([0, 0.5, 1])),
        (GRADED["Y"].map({"low": 2, "mid": 9.5, "high": 10}), "", {10: 1, 9.5: 0.5, "2": 0}),
    ],
)
def test_reward_values_give_the_means_found_by_counting(rewards, declaration, values, agent):
    suggestion = suggest(GRADED.assign(Y=rewards), "X -> Y" + declaration, "Y", reward_values=values, agent=agent)
    assert by_state(suggestion) == pytest.approx({"a": 0.3, "b": 0.75}, abs=0.002)
    assert suggestion.best == suggestion.next[0] == {"X": "b"}


def test_a_list_pays_no_and_then_yes():
    assert suggest(log_of("a", ["yes"]), "X -> Y", "Y", reward_values=[0.9, 0.1]).pays == {"no": 0.9, "yes": 0.1}


@pytest.mark.parametrize(
    ("log", "declaration", "reward", "values", "cause"),
    [
        (GRADED, "", "Y", [0, 0.5, 1], "high, low, mid, whose order is not known"),
        (GRADED.astype("category"), "", "Y", [0, 0.5, 1], "order is not known"),
        (log_of("a", ["treated", "untreated"]), "", "Y", [0, 1], "order is not known"),
        (log_of("a", [1, 2]), "", "Y", [0, 0.5, 1], "one for each state of Y so far: 1, 2"),
        (log_of("a", [3]), "", "Y", [0.5], "would pay the same"),
        (GRADED, "", "Y=high", [0, 0.5, 1], "not both"),
        (GRADED, "", "Y=high", PAYS, "not both"),
        (GRADED, "", "Y", {"low": 0, "high": 1}, "row 60, column Y: unknown state 'mid'.*must name every state"),
        (GRADED, "; Y: low, mid, high", "Y", {"low": 0, "high": 1}, "no value for these states of Y: mid"),
        (GRADED, "; Y: low, mid, high", "Y", PAYS | {"hihg": 1}, "did you mean 'high'"),
        (GRADED, "", "Y", PAYS | {"LOW": 1}, "twice"),
        (GRADED, "", "Y", PAYS | {"high": 2}, "outside"),
    ],
)
def test_doubtful_reward_values_are_refused(log, declaration, reward, values, cause):
    with pytest.raises(CausalGymError, match=cause):
        suggest(log, "X -> Y" + declaration, reward, reward_values=values)


@pytest.mark.slow
def test_reward_values_on_the_command_line(tmp_path):
    (tmp_path / "graph.txt").write_text("X -> Y")
    command = ["suggest", saved(tmp_path, GRADED, "csv"), "--graph", tmp_path / "graph.txt", "--reward", "Y", "--json"]
    answer = json.loads(cli(*command, "--reward-values", "low=0, mid = .5,high=1").stdout)
    assert answer["pays"] == PAYS and answer["best"] == {"X": "b"}
    for values, cause in (("0,0.5,1", "order"), ("low=0,0.5,1", "every state"), ("low=0,low=1", "twice")):
        assert cause in cli(*command, "--reward-values", values).stderr


@pytest.mark.parametrize(
    ("trials", "successes", "expected"),
    [((400, 400), (120, 300), 1), ((400, 8), (240, 4), 1), ((400, 300), (240, 30), 0), ((400, 0), (390, 0), 1)],
)
def test_scm_aam_decides_as_algorithm_1_worked_by_hand(trials, successes, expected):
    """Without confounding, an arm's index is the largest mean within the divergence 1.1 ln t of its own rows."""

    def index(wins, count):
        means = np.linspace(1e-6, 1 - 1e-6, 10_001)
        divergence = count * (rel_entr(wins / count, means) + rel_entr(1 - wins / count, 1 - means))
        return means[divergence <= 1.1 * np.log(sum(trials) + 1)].max()

    assert expected == np.argmax([index(wins, count) if count else np.inf for wins, count in zip(successes, trials)])
    rewards = np.concatenate([np.arange(count) < wins for wins, count in zip(successes, trials)]).astype(int)
    suggestion = suggest(log_of(np.repeat([0, 1], trials), rewards), "X -> Y", "Y", agent="scm-aam")
    assert suggestion.next == ({"X": expected},)


@pytest.mark.parametrize("states", [("1.1", "1.10"), ("01", "1"), ("2.5", "2.50"), (str(2**60), str(2**60 + 1))])
def test_labels_that_are_the_same_number(tmp_path, states):
    path = saved(tmp_path, log_of(np.repeat(states, 20), np.repeat([0, 1], 20)), "csv")
    with pytest.raises(CausalGymError, match=f"row 22, column X: '{states[1]}' and '{states[0]}' are the same number"):
        suggest(path, "X -> Y", "Y")
    apart = suggest(path, f"X -> Y; X: {', '.join(states)}", "Y")
    assert str(apart.best["X"]) == states[1] and apart.candidates["trials"].tolist() == [20, 20]
    assert suggest(path, f"X -> Y; X: {states[0]}", "Y").candidates["trials"].tolist() == [40]
    with pytest.raises(CausalGymError, match="stored as a number"):
        suggest(log_of(float(states[0]), [0, 1]), f"X -> Y; X: {', '.join(states)}", "Y")


@pytest.mark.parametrize(
    ("cells", "states"),
    [
        (["1", "1.0", "2.00"], (1, 2)),
        (["2.50", "1.25", "3.00"], (1.25, 2.5, 3)),
        (["1.9", "1.10", "2"], ("1.10", "1.9", "2")),
    ],
)
def test_formatting_makes_no_new_state(cells, states):
    suggestion = suggest(log_of(cells, ["0.5", "0.50", "1"]), "X -> Y", "Y")
    assert suggestion.states == {"X": states}


@pytest.mark.parametrize("form", ["frame", "csv", "xlsx"])
def test_integer_names(tmp_path, form):
    log = pd.DataFrame({0: [0, 1] * 10, 1: [0, 0, 1, 1] * 5, 2: [0, 0, 1, 1] * 5, 3: "note", "do": [1] * 19 + [None]})
    log, graph = saved(tmp_path, log, form), "{0, 1} -> 2"
    suggestion = suggest(log, graph, 2, ignore=3, non_manipulable=0)
    assert suggestion.best == {"1": 1} and suggestion.candidates["trials"].tolist() == [9, 1, 10]
    listed = suggest(log, graph, np.int64(2), ignore=[3], non_manipulable=[0], arms=[{1: 0}, {1: 1}])
    pd.testing.assert_frame_equal(listed.candidates.iloc[:, :-1], suggestion.candidates.iloc[:, :-1])
    assert listed.candidates["eligible"].tolist() == [True, False, True]


@pytest.mark.parametrize("kind", [float, "category"])
@pytest.mark.parametrize("count", [51, 6000])
def test_measurements_are_not_states(count, kind):
    with pytest.raises(CausalGymError, match=f"column X: it has {count:,} values, and the limit is 50"):
        suggest(log_of(pd.Series(np.arange(count) / 7, dtype=kind), 0), "X -> Y", "Y")


def workbook(path, do):
    book = openpyxl.Workbook()
    for row in [["A", "Y", "do"], [], *([1, 1, cell] for cell in do), [0, 0]]:
        book.active.append(row)
    for cells in ("A1:A2", "B1:B2", "C1:C2", *(["C3:C6"] if None in do else [])):
        book.active.merge_cells(cells)
    book.save(path)
    return path


def test_merged_cells_hold_for_each_row_and_uncalculated_formulas_are_refused(tmp_path):
    found = suggest(workbook(tmp_path / "merged.xlsx", ["A", None, None, None]), "A -> Y; A <-> Y", "Y")
    assert dict(zip(map(str, found.candidates["intervention"]), found.candidates["trials"])) == {
        "{}": 1,
        "{'A': 0}": 0,
        "{'A': 1}": 4,
    }
    with pytest.raises(CausalGymError, match=r"row 4, column do: .*UNCALCULATED"):
        suggest(workbook(tmp_path / "formula.xlsx", ["A", "=C3"]), "A -> Y; A <-> Y", "Y")


@pytest.mark.parametrize("levels", [["yes", "no"], [2, 1]])
def test_a_list_of_values_is_refused_where_two_orders_disagree(levels):
    log = pd.DataFrame({"A": [0, 1], "Y": pd.Categorical(levels, levels, ordered=True), "do": "A"})
    with pytest.raises(CausalGymError, match="ambiguous"):
        suggest(log, "A -> Y", "Y", reward_values=[0, 1])
