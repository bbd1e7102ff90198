"""Tables as people save them, and the types that a data frame declares."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

from causal_gym.errors import DataError
from causal_gym.studies import suggest
from causal_gym.tables.pilot import read_costs, read_variable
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
    assert (table.numbers("a").tolist(), table.numbers("b").tolist()) == ([1, 3], [2, 4])
    assert table.rows.tolist() == [above + 2, above + 4]


@pytest.mark.parametrize("seed", range(30))
def test_whatever_a_csv_writer_quotes_is_read_back(tmp_path, seed):
    rng, text = np.random.default_rng(seed), io.StringIO()
    notes = ["".join(rng.choice(list('xy ,;\t"\n'), 6)) for _ in range(6)]
    rows = [notes[:2], [notes[2], "a", notes[3], "b"], [notes[4], 1, notes[5], 2], ["", 3, "", 4]]
    csv.writer(text, delimiter=",;\t"[seed % 3]).writerows(rows)
    table = read_table(saved(tmp_path, text.getvalue()), ["a", "b"])
    assert (table.numbers("a").tolist(), table.numbers("b").tolist(), table.rows.tolist()) == ([1, 3], [2, 4], [3, 4])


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
        read_table(saved(tmp_path, '"Pilot\nof 2026"\n' + rest), ["a", "b"]).numbers("a")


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
    np.testing.assert_array_equal(table.numbers("a"), [1.5, np.nan, 2])
    np.testing.assert_array_equal(read_variable(table, "b").values, [0, np.nan, 1])
    with pytest.raises(DataError, match="row 2, column cost: age needs a cost"):
        read_costs(written(tmp_path, pd.DataFrame({"variable": ["age"], "cost": [error]}), form))


@pytest.mark.parametrize("form", ["csv", "xlsx"])
@pytest.mark.parametrize("column", ["X", "do"])
def test_a_failed_formula_in_a_log_is_neither_a_state_nor_an_observation(tmp_path, column, form):
    log = pd.DataFrame({"X": ["red", "blue"], "Y": [0, 1], "do": "X"})
    log.loc[1, column] = "#REF!"
    with pytest.raises(DataError, match=f"row 3, column {column}: .*#REF!"):
        suggest(written(tmp_path, log, form), "X -> Y", "Y")
