"""Tables as people save them, and the types that a data frame declares."""

import csv
import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from causal_gym.errors import DataError
from causal_gym.graphs.sources import load_graph
from causal_gym.studies import select, suggest
from causal_gym.tables.experiments import read_experiments
from causal_gym.tables.logs import read_log
from causal_gym.tables.pilot import read_costs, read_treatment, read_variable
from causal_gym.tables.reader import read_table


def saved(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    return tmp_path / "t.csv"


TITLES = {
    "none": ("", 0),
    "wrapped": ('"Pilot\nof 2026",\n\n', 2),
    "wrapped around the names": ('"Columns:\na,b\n"\n', 1),
    "unclosed quote": ('"Pilot, by age\n\n', 2),
    "unclosed quote in a later cell": ('Pilot,"by age\n', 1),
    "more lines than are searched": ('"' + "note\n" * 80 + '"\n', 1),
}
HEADERS = [
    "id,smoker,a,b,notes",
    '"id","smoker","a","b","notes"',
    'id,"smoker\n(0/1)",a,b,notes',
    '"the\n\nid" , "smoker\n""now""" ,"a\n",b,"notes,\nif any"',
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("title", TITLES)
def test_line_breaks_shift_neither_columns_nor_row_numbers(tmp_path, title, header, separator, line_end):
    title, above = TITLES[title]
    text = f'{title}{header}\n7,0,1,2,"two\nlines"\n\n8,1,3,4,\n'.replace(",", separator).replace("\n", line_end)
    table = read_table(saved(tmp_path, text), ["a", "b"])
    assert (table.column("a").numbers().tolist(), table.column("b").numbers().tolist()) == ([1, 3], [2, 4])
    assert table.rows.tolist() == [above + 2, above + 4]


@pytest.mark.parametrize("seed", range(30))
def test_whatever_a_csv_writer_quotes_is_read_back(tmp_path, seed):
    rng, text = np.random.default_rng(seed), io.StringIO()
    notes = ["".join(rng.choice(list('xy ,;\t"\n'), 6)) for _ in range(6)]
    rows = [notes[:2], [notes[2], "a", notes[3], "b"], [notes[4], 1, notes[5], 2], ["", 3, "", 4]]
    csv.writer(text, delimiter=",;\t"[seed % 3]).writerows(rows)
    table = read_table(saved(tmp_path, text.getvalue()), ["a", "b"])
    assert (table.column("a").numbers().tolist(), table.column("b").numbers().tolist(), table.rows.tolist()) == (
        [1, 3],
        [2, 4],
        [3, 4],
    )


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ('a,b,"c\nd"\n1,2,"x\ny"\nsix,2,\n', "row 4, column a: 'six' is not a number"),
        ('a,b,"c\nd"\n1,2,"x\ny"\n1,2,3,4\n', "row 4: it has more cells"),
        ('a,b,"c\nd"\n1,2,"x\ny"\n1,2,3,4,5,6,7,8,9\n', "row 4: it has more cells"),
        ('a,b,"c\nd"\n1,2,"x\ny"\n1,2,"z\n1,2,\n', "row 4: it has an unclosed quote"),
        ('b,"c\nd"\n1,2\n', "row 2: the column a is missing; the header has b, c d"),
        ('a,b,"c\n1,2,3\n', "row 2: look for an unclosed quote"),
        ('id,"smoker\n("yes")",a,b,notes\n7,0,1,2,\n', "look for an unclosed quote"),
    ],
)
def test_messages_give_a_spreadsheets_row_numbers(tmp_path, rest, cause):
    with pytest.raises(DataError, match=cause):
        read_table(saved(tmp_path, '"Pilot\nof 2026"\n' + rest), ["a", "b"]).column("a").numbers()


def written(tmp_path, frame, form):
    path = tmp_path / f"t.{form}"
    if form != "frame":
        (frame.to_csv if form == "csv" else frame.to_excel)(path, index=False)
    return frame if form == "frame" else path


ERRORS = ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#GETTING_DATA"]
ERRORS += ["#WERT!", "#¡VALOR!", "Err:502"]


@pytest.mark.parametrize("form", ["csv", "xlsx"])
@pytest.mark.parametrize("error", [*ERRORS, "#N/A", "#NV"])
def test_spreadsheet_errors_are_missing_values(tmp_path, error, form):
    frame = pd.DataFrame({"a": [1.5, error, 2], "b": ["#sale!", error, "red"]})
    table = read_table(written(tmp_path, frame, form), ["a", "b"])
    np.testing.assert_array_equal(table.column("a").numbers(), [1.5, np.nan, 2])
    np.testing.assert_array_equal(read_variable(table.column("b")).values, [0, np.nan, 1])
    with pytest.raises(DataError, match="row 2, column cost: age needs a cost"):
        read_costs(written(tmp_path, pd.DataFrame({"variable": ["age"], "cost": [error]}), form))


@pytest.mark.parametrize("form", ["csv", "xlsx"])
@pytest.mark.parametrize("column", ["X", "do"])
def test_a_failed_formula_in_a_log_is_neither_a_state_nor_an_observation(tmp_path, column, form):
    log = pd.DataFrame({"X": ["red", "blue"], "Y": [0, 1], "do": "X"})
    log.loc[1, column] = "#REF!"
    if column == "do":
        with pytest.raises(DataError, match=r"row 3, column do: .*#REF!"):
            suggest(written(tmp_path, log, form), "X -> Y", "Y")
    else:
        answer = suggest(written(tmp_path, log, form), "X -> Y", "Y")
        assert (answer.rows, answer.states["X"]) == (1, ("red",)) and "1 in X; the first is row 3" in answer.notes[0]


SITES = "site -> drug -> score; site -> score"


def trial():
    """Within each site, treated minus control is exactly 1. The sites' means do not follow their numbers."""
    sizes, means = {1: (30, 60), 2: (60, 20), 10: (30, 60)}, {1: 0, 2: -6, 10: 1}
    rows = [(s, d, means[s] + d + e) for s in sizes for d in (0, 1) for e in [-0.5, 0.5] * sizes[s][d]]
    return pd.DataFrame(rows, columns=["site", "drug", "score"])


def designs(table, graph=SITES, treatment="drug"):
    return select(table, graph, treatment, "score", {"site": 1}, learner="linear").designs


CATEGORICALS = {
    "integers": lambda site: site.astype("category"),
    "floats": lambda site: site.astype(float).astype("category"),
    "text": lambda site: site.astype(str).astype("category"),
    "nullable": lambda site: site.astype("Int64").astype("category"),
    "ordered": lambda site: pd.Categorical(site, [10, 1, 2], ordered=True),
    "unused levels": lambda site: pd.Categorical(site, range(200)),
    "intervals": lambda site: pd.cut(site, [0, 1, 5, 10]),
    "versions": lambda site: site.map({1: "1.1", 2: "1.10", 10: "1.2"}).astype("category"),
}


@pytest.mark.parametrize("kind", CATEGORICALS)
def test_a_categorical_covariate_is_not_fitted_as_a_number(kind):
    found = designs(trial().assign(site=lambda table: CATEGORICALS[kind](table["site"])))
    assert found["effect"][0] == pytest.approx(1, abs=0.03)
    assert found["variance"][0] == pytest.approx(designs(trial(), SITES + "; site: 1, 2, 10")["variance"][0], rel=0.02)


def test_a_categorical_may_have_gaps():
    table = read_table(pd.DataFrame({"a": pd.Categorical(pd.array([10, None, 2], "Int64")), "b": 1}), ["a"])
    variable = read_variable(table.column("a"))
    np.testing.assert_array_equal(variable.values, [1, np.nan, 0])
    assert variable.categories == ("2", "10")


def test_a_categorical_mediator_may_have_more_values_than_a_numeric_one():
    numeric = pd.DataFrame({"a": np.arange(25)})
    assert not read_variable(read_table(numeric, ["a"]).column("a")).is_finite
    assert read_variable(read_table(numeric.astype("category"), ["a"]).column("a")).is_finite


def test_numbers_in_a_text_file_declare_nothing(tmp_path):
    assert read_variable(read_table(saved(tmp_path, "a\n1\n2\n10\n"), ["a"]).column("a")).values.tolist() == [1, 2, 10]


@pytest.mark.parametrize("kind", [int, float, bool, "boolean", "Int64", str])
def test_a_categorical_treatment_or_outcome_gives_what_its_numbers_give(kind):
    plain = trial().assign(score=lambda table: (table["score"] > 0.7).astype(int))
    typed = plain.astype({"drug": kind, "score": kind}).astype({"drug": "category", "score": "category"})
    pd.testing.assert_frame_equal(designs(typed), designs(plain))


@pytest.mark.parametrize("form", ["frame", "csv", "xlsx"])
@pytest.mark.parametrize("states", [(), ("False", "True"), ("TRUE", "FALSE"), ("0", "1")])
@pytest.mark.parametrize(("treated", "value"), [(None, 1), ("True", 1), ("1", 1), ("false", 0), ("0", 0)])
def test_boolean_treatments(tmp_path, form, states, treated, value):
    frame = pd.DataFrame({"drug": pd.array([True, False, None], "boolean"), "row": [1, 2, 3]})
    table = read_table(written(tmp_path, frame, form), ["drug"])
    np.testing.assert_array_equal(read_treatment(table.column("drug"), states, treated), [value, 1 - value, np.nan])


def test_select_takes_a_boolean_treated_state():
    table = trial().astype({"drug": bool, "site": "category"})
    assert designs(table, treatment="drug=True")["effect"][0] == pytest.approx(1, abs=0.03)
    assert designs(table, treatment="drug=False")["effect"][0] == pytest.approx(-1, abs=0.03)


def test_a_treatment_that_hides_a_third_version_is_refused(tmp_path):
    table = read_table(saved(tmp_path, "drug\n1.1\n1.2\n1.10\n"), ["drug"])
    with pytest.raises(DataError, match=r"row 4, column drug: '1\.10' and '1\.1' are the same number"):
        read_treatment(table.column("drug"), (), "1.2")


def test_full_width_characters_make_no_new_state():
    wide = {code: code + 0xFEE0 for code in b"red10"}
    log = pd.DataFrame({"A": ["red", "red".translate(wide), "blue"], "B": ["10", "10".translate(wide), "2"]})
    states = suggest(log.assign(Y=0, do=""), "{A, B} -> Y", "Y").states
    assert states["A"] == ("blue", "red") and states["B"] == (2, 10)


def paid_log(rewards):
    return pd.DataFrame({"Y": rewards, "X": np.arange(len(rewards)) % 2, "do": ["X"] * (len(rewards) - 1) + [""]})


@pytest.mark.filterwarnings("ignore:.*against the order")
@pytest.mark.parametrize(
    ("rewards", "graph", "reward", "values", "paid"),
    [
        ([2.5, -1, 7], "X -> Y", "Y", None, None),
        (np.linspace(0, 1, 51), "X -> Y", "Y", None, None),
        (np.linspace(0, 1, 50), "X -> Y", "Y", None, np.linspace(0, 1, 50)),
        ([0.25, 0.5, 0.25], "X -> Y", "Y", None, [0.25, 0.5, 0.25]),
        ([2, 5, 2], "X -> Y; Y: 5, 2", "Y", None, [1, 0, 1]),
        ([2, 5, 7], "X -> Y", "Y=5", None, [0, 1, 0]),
        ([2, 5, 7], "X -> Y", "Y", [0, 0.5, 1], [0, 0.5, 1]),
    ],
)
def test_a_replayed_reward_is_numeric_only_if_it_cannot_be_states(rewards, graph, reward, values, paid):
    read = read_experiments(paid_log(rewards), load_graph(graph), reward, values, ())
    assert read.is_numeric == (paid is None)
    assert [*read.outcomes["X",], *read.outcomes[()]] == list(rewards if paid is None else paid)
    if read.is_numeric:
        assert read.domains == {"Y": (), "X": (0, 1)} and read.reward_values == ()
        assert read.log["X",][:2].tolist() == [[0, 0], [0, 1]]


@pytest.mark.parametrize(
    ("states", "values", "rows", "paid"),
    [((), (), [[0, 0], [1, 0]], [5, 2]), ((2, 5), (0.25, 1), [[0, 1], [1, 0]], [1, 0.25])],
)
def test_a_log_comes_with_what_each_row_paid(states, values, rows, paid):
    problem = SimpleNamespace(
        variables=("X", "Y"), domains={"X": (0, 1), "Y": states}, reward="Y", reward_values=values
    )
    log, outcomes = read_log(paid_log([5, 2, 2]), problem)
    assert (log["X",].tolist(), outcomes["X",].tolist()) == (rows, paid)
    with pytest.raises(DataError, match="row 1, column Y: the cell is missing"):
        read_log(paid_log([5, None, 2]), problem)
