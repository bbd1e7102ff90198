"""What programs and people add to a table: marks, rows that are not data, units, and a workbook's formulas."""

import datetime
import re
import zipfile

import gymnasium as gym
import numpy as np
import openpyxl
import pandas as pd
import pytest

from causal_gym.agents import SCMUCB
from causal_gym.bench.kinds.causal import CausalKind
from causal_gym.errors import DataError, LimitError
from causal_gym.studies import select, suggest
from causal_gym.tables.pilot import read_costs, read_variable
from causal_gym.tables.reader import read_table
from causal_gym.tables.states import of_one_kind

A, B = "A,10\nA,12\nA,17\n", "B,20\nB,23\nB,21\n"
HEADER = "x,y\n"


def saved(tmp_path, text):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    return tmp_path / "t.csv"


def sheet(tmp_path, rows, *edits):
    """A workbook, in whose XML each (pattern, replacement) of `edits` is made."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "plain.xlsx")
    with zipfile.ZipFile(tmp_path / "plain.xlsx") as plain, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as edited:
        for name in plain.namelist():
            content = plain.read(name).decode()
            for pattern, replacement in edits:
                content = re.sub(pattern, replacement, content)
            edited.writestr(name, content)
    return tmp_path / "t.xlsx"


def column_of(cells):
    return read_table(pd.DataFrame({"x": "A", "y": cells}), ["x", "y"])


def means(answer):
    return {row.intervention["x"]: row.observed for row in answer.candidates.itertuples()}


def replay(log, graph="x -> y"):
    return gym.make("CausalBandit-Replay-v0", log=log, graph=graph, reward="y", min_rows=1).unwrapped


@pytest.mark.parametrize("levels", [["-", "+"], ["-", "0", "+"], ["--", "-", "+", "++"], ["None", "low", "high"]])
def test_labels_that_look_like_marks(levels):
    log = pd.DataFrame({"x": levels * 2, "y": np.arange(2 * len(levels)) + 2})
    assert means(suggest(log, "x -> y", "y", do="x")) == pytest.approx(log.groupby("x")["y"].mean().to_dict())
    assert set(replay(log.assign(y=1, do="x")).problem.domains["x"]) == set(levels)
    assert not np.isnan(read_variable(read_table(log, ["x"]).column("x")).values).any()


@pytest.mark.parametrize("mark", [".a", ".z", "._", ".A", "#NULL!", r"\N", "None", "-", "--", "\u2013", "\u2014", "*"])
def test_marks_among_numbers(mark):
    np.testing.assert_array_equal(column_of(["1.5", mark, "$2"]).column("y").numbers(), [1.5, np.nan, 2])


@pytest.mark.parametrize("label", ["NA", "-", "#REF!"])
def test_a_mark_is_a_label_once_it_is_declared_as_the_warning_says(label):
    log = pd.DataFrame({"x": ["EU", label] * 2, "y": [2, 5, 4, 7]})
    plain = suggest(log, "x -> y", "y", do="x")
    assert means(plain) == {"EU": 3}
    declaration = re.search(r"in the graph: '(x: .*), \.\.\.'", plain.warnings[0])[1]
    assert means(suggest(log, f"x -> y; {declaration}, EU", "y", do="x")) == {"EU": 3, label: 6}
    assert means(suggest(log.astype({"x": "category"}), "x -> y", "y", do="x")) == {"EU": 3, label: 6}


ASIDES = {
    **{
        word: f"{A}{B}{word},103\n" for word in ("Total", "SUM", "Grand Total", "Total:", "Total (n=6)", "Summe", "All")
    },
    "a stale total": f"{A}{B}Total,90\n",
    "statistics": f"{A}{B}\nMean,17.17\nSD,5.2\nMin,10\nMax,23\n",
    "an average and a note": f"{A}{B}Average,17\nSource: the lab's notebook\n",
    "a total first": f"Total,103\n{A}{B}",
    "rows added below a total": f"{A}Total,39\n{B}",
    "subtotals": f"{A}Subtotal,39\n{B}Subtotal,64\nTotal,103\n",
    "totals of groups": f"{A}Total,39\n{B}Total,64\n",
    "means of groups": f"{A}Mean,13\n{B}Mean,21.3\n",
    "a spreadsheet's subtotals": f"{A}A Total,39\n{B}B Total,64\nGrand Total,103\n",
    "a total in any language": f"{A}{B}Razem,103\n",
    "such a total first": f"Σ,103\n{A}{B}",
    "subtotals in any language": f"{A}A Ergebnis,39\n{B}B Ergebnis,64\nRazem,103\n",
    "one such label for each group": f"{A}Wynik,39\n{B}Wynik,64\n",
    "the last group's total": f"{A}{B}B Result,64\n",
    "named means of groups": f"{A}Mean A,13\n{B}Mean B,21.3\n",
    "the header and its units again": f"name,kg\n{A}x,y\nname,kg\n{B}",
    "footnotes": f"{A}{B}* estimated\nMeasured in the second week,\n",
    "a footnote with a comma": f"{A}{B}Total,103\nIn grams, when dry\n",
    "sections": f"Week 1\n{A}Week 2\n{B}",
    "the header again": f"{A}X,Y\n{B}x,y\n",
    "units": f"(name),mg/m2\n{A}{B}",
    "one unit": f",kg\n{A}{B}",
    "questions": f'Which?,How many?\n"{{""ImportId"":""Q1""}}","{{""ImportId"":""Q2""}}"\n{A}{B}',
}


@pytest.mark.parametrize("kind", ASIDES)
def test_rows_that_are_not_data_are_left_out_with_a_note(tmp_path, kind):
    table = read_table(saved(tmp_path, HEADER + ASIDES[kind]), ["x", "y"])
    assert table.column("y").numbers().tolist() == [10, 12, 17, 20, 23, 21] and set(table.column("x").cells) <= {
        "A",
        "B",
        "",
    }
    assert table.notes and all(note.startswith("left out: row ") for note in table.notes)


@pytest.mark.parametrize(
    "rows",
    [
        f"{A}Total,30\nTotal,39\nTotal,31\n",
        "A,0\nA,0\nTotal,0\nA,1\nA,0\nTotal,1\n",
        f"{A}Average,13\n{B}Average,15\n",
        f"{A}{B}Total Care,30\n",
        f"{A}{B}Max,30\n",
        f"{A}{B}Total Care,17\n",
        "A,10\nSubtotal,20\nTotal,14\nA,9\nSubtotal,21\nTotal,15\n",
        f"{A}{B}C,\n",
        f"C,NA\n{A}{B}",
    ],
)
def test_treatments_that_look_like_asides_stay(tmp_path, rows):
    table = read_table(saved(tmp_path, HEADER + rows), ["x", "y"])
    assert len(table) == rows.count("\n") and not table.notes


def test_a_total_is_told_from_a_treatment_of_that_name(tmp_path):
    path = saved(tmp_path, f"{HEADER}{A}Total,30\nTotal,32\nTotal,101\n")
    assert means(suggest(path, "x -> y", "y", do="x")) == {"A": 13, "Total": 31}
    path = saved(tmp_path, f"{HEADER}{A}Total,30\n")
    assert means(suggest(path, "x -> y; x: A, Total", "y", do="x")) == {"A": 13, "Total": 30}


@pytest.mark.parametrize("label", ["Total", ""])
def test_select_leaves_out_a_total_in_a_column_that_it_does_not_use(label):
    pilot = pd.DataFrame({"id": "p", "x": np.arange(60) % 2, "y": np.random.default_rng(0).normal(5, size=60)})
    total = pd.DataFrame([[label, 30, pilot["y"].sum()]], columns=pilot.columns, index=[60])
    found = select(pd.concat([pilot, total]), "x -> y", "x", "y", {}, row_cost=1, learner="linear")
    assert found.designs["effect"][0] == pytest.approx(pilot.groupby("x")["y"].mean().diff()[1], abs=1e-6)
    assert found.rows_used == 60 and "row 60" in found.warnings[0]


def test_costs_replay_and_observe_warn_of_a_total(tmp_path):
    costs = saved(tmp_path, "variable,cost\nage,$1\nbmi,$2\ntotal,$3\n")
    assert read_costs(costs, ["age", "total"])[1] == {"age": 1, "bmi": 2, "total": 3}
    with pytest.warns(UserWarning, match="row 4"):
        assert read_costs(costs, ["age"])[1] == {"age": 1, "bmi": 2}
    log = saved(tmp_path, "x,y,do\nA,0,x\nA,1,x\nB,1,x\nTotal,2,\n")
    with pytest.warns(UserWarning, match="row 5"):
        env = replay(log)
    assert env.arm_means.tolist() == [0.5, 1]
    with pytest.warns(UserWarning, match="row 5"):
        SCMUCB(env.problem, seed=0).observe(log)
    with pytest.raises(DataError, match=r"Rename it or remove it$"):
        SCMUCB(env.problem, seed=0).observe(pd.DataFrame({"x": ["A"], "y": 1, "remark": "late"}))


@pytest.mark.parametrize("quote", ['"', ""])
@pytest.mark.parametrize("separator", " \t,;")
def test_rs_row_names(tmp_path, separator, quote):
    text = "'x' 'y'\n'1' 0 12\n'2' 1 NA\n'5' 1 7\n".replace("'", quote).replace(" ", separator)
    table = read_table(saved(tmp_path, text), ["x", "y"])
    np.testing.assert_array_equal(
        [table.column("x").numbers(), table.column("y").numbers()], [[0, 1, 1], [12, np.nan, 7]]
    )


@pytest.mark.parametrize("text", ["x,y\nA,1,5\nB,2,5\n", "id,x,y\n1,A,1,5\n2,B,2,5\n", 'x,y\n"A",1,5\n"B",2,5\n'])
def test_a_bare_decimal_comma_is_not_taken_for_row_names(tmp_path, text):
    with pytest.raises(DataError, match="decimal comma"):
        read_table(saved(tmp_path, text), ["x", "y"])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,151.88", "-$5", "$-6", "($7.50)", " $(8.00)", " $ -   ", "9"], [1151.88, -5, -6, -7.5, -8, 0, 9]),
        (["$1,200", "$950"], [1200, 950]),
        (["1.234,50\u00a0€", "-3 €", "€4", "(5 €)"], [1234.5, -3, 4, -5]),
        (["892 €", "1.502 €"], [892, 1502]),
        (["R$ 1.502", "R$ 87"], [1502, 87]),
        (["1,502 kr", "892 kr"], [1502, 892]),
        (["0,874 €", "1,502 €"], [0.874, 1.502]),
        (["$3.459", "$3.5"], [3.459, 3.5]),
        (["USD 1,112", "USD 2,000"], [1112, 2000]),
        (["₹1,10,500", "₹87,500"], [110500, 87500]),
        (["CHF 1\u2019101.89", "CHF 5"], [1101.89, 5]),
        (["1.400", 1.2, 2], [1.4, 1.2, 2]),
        (["12 EUR", "EUR 3.5"], [12, 3.5]),
        (["(1,200.5)", "3"], [-1200.5, 3]),
        (["12.3%", "57 %", "(1.1%)", "0"], [0.123, 0.57, -0.011, 0]),
        (["12,3%", "100%"], [0.123, 1]),
    ],
)
def test_amounts(cells, values):
    assert column_of(cells).column("y").numbers().tolist() == values


@pytest.mark.parametrize("cells", [["$5", "5 €"], ["US$5", "CA$6"], ["5%", "7"], ["5%", "$7"]])
def test_mixed_units_are_refused(cells):
    with pytest.raises(DataError, match=r"row 1, column y: .* differ in currency or unit"):
        column_of(cells).column("y").numbers()


def test_a_treatment_keeps_its_unit_in_its_name():
    log = pd.DataFrame({"x": ["5%", "10%"] * 2, "y": ["10%", "20%", "30%", "40%"]})
    assert means(suggest(log, "x -> y", "y", do="x")) == pytest.approx({"5%": 0.2, "10%": 0.3})


def test_a_strict_workbook(tmp_path):
    strict = [
        ("schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml"),
        ("schemas.openxmlformats.org/officeDocument/2006", "purl.oclc.org/ooxml/officeDocument"),
    ]
    table = read_table(sheet(tmp_path, [["x", "y"], [1, 2.5], ["#REF!", 4]], *strict), ["x", "y"])
    assert table.column("x").cells == [1, "#REF!"] and table.column("y").numbers().tolist() == [2.5, 4]


@pytest.mark.parametrize(
    ("results", "is_stale", "values"),
    [(["", ""], 1, [np.nan] * 2), ([0, 0], 1, [np.nan] * 2), ([0, 0], 0, [0, 0]), ([0, 3], 1, [0, 3])],
)
def test_a_formula_counts_only_if_it_was_calculated(tmp_path, results, is_stale, values):
    edits = [(rf"(A{row}</f>)<v ?/?>(</v>)?", rf"\1<v>{result}</v>") for row, result in enumerate(results, 2)]
    edits.append(('fullCalcOnLoad="1"', f'fullCalcOnLoad="{is_stale}"'))
    table = read_table(sheet(tmp_path, [["x", "y"], [0, "=A2"], [3, "=A3"]], *edits), ["x", "y"])
    np.testing.assert_array_equal(table.column("y").numbers(), values)


def test_text_in_a_workbook_reads_as_it_does_in_csv(tmp_path):
    rows = [["x", "y"], ["a\r\nb", "$1,200.50"], ["007", " 3 "], ["NA", "(4)"], ["None", ".a"], ["1.10", "1,234"]]
    pd.DataFrame(rows).to_csv(tmp_path / "t.csv", header=False, index=False)
    for path in (tmp_path / "t.csv", sheet(tmp_path, rows, (r"a(\r|&#13;)", "a_x000D_"))):
        table = read_table(path, ["x", "y"])
        assert read_variable(table.column("y")).values[[0, 1, 2, 4]].tolist() == [1200.5, 3, -4, 1234]
        assert set(table.column("x").cells.texts) == {"a b", "007", "NA", "None", "1.10"}


def test_a_stray_cell_in_a_sheets_far_corner_is_refused(tmp_path):
    with pytest.raises(LimitError, match="stray"):
        read_table(sheet(tmp_path, [["x", "y"], [1, 2]], ('r="B2"', 'r="XFD1048576"')), ["x", "y"])


@pytest.mark.parametrize(
    ("states", "expected"),
    [(("-1", 0, "0.5"), (-1, 0, 0.5)), ((1, "1.0"), ("1", "1.0")), ((5, "none"), ("5", "none")), (("01",), ("01",))],
)
def test_states_are_of_one_kind(states, expected):
    assert of_one_kind(states) == expected


DOSES = pd.DataFrame({"x": [-1, 0, 0.5] * 2, "y": [0, 1, 1, 0, 0, 1], "do": "x"})


def test_a_dose_may_be_named_as_text():
    answer = suggest(DOSES, "x -> y", "y", arms=[{"x": "0.5"}, {"x": 0}])
    assert answer.states["x"] == (-1, 0, 0.5) and answer.best == {"x": 0.5}


@pytest.mark.parametrize(
    ("graph", "stored"), [("x -> y", "d38f2d7438c5b8da"), ('x -> y; x: "-1", 0, "0.5"', "f0b30870ce2ab53e")]
)
def test_replay_keeps_the_fingerprint_that_version_0_2_stored(graph, stored):
    env = replay(DOSES, graph)
    assert env.problem.domains["x"] == (-1, 0, 0.5)
    assert CausalKind().facts(env)["fingerprint"].startswith(stored)


@pytest.mark.parametrize("slip", ["A.", "<b>A</b>&nbsp;", "\x1b[32mA\x1b[0m"])
def test_leftover_markup_makes_no_new_treatment(tmp_path, slip):
    answer = suggest(saved(tmp_path, f"{HEADER}{slip},99\n{A}{B}"), "x -> y", "y", do="x")
    assert answer.states["x"] == ("A", "B") and "misspelling of 'A'" in answer.warnings[0]


@pytest.mark.parametrize("levels", [["none", "10", "20"], ["None", "$5", "$10"], ["Nil", 60, 120]])
def test_no_dose_is_a_state_but_no_reward_is_missing(levels):
    log = pd.DataFrame({"x": levels * 3, "y": [9, 2, 3, 7, 4, 5, "None", 3, 4]})
    assert means(suggest(log, "x -> y", "y", do="x")) == dict(zip(map(str, levels), [8, 3, 4]))
    assert len(replay(log.assign(y=1, do="x")).problem.domains["x"]) == 3
    assert len(read_variable(read_table(log, ["x"]).column("x")).categories) == 3


@pytest.mark.parametrize("mark", ["(blank)", "--", "\u2014", "NA"])
def test_a_mark_for_a_treatment_is_left_out_with_a_warning(tmp_path, mark):
    answer = suggest(saved(tmp_path, f"{HEADER}{A * 2}{mark},30\n{B * 2}"), "x -> y", "y", do="x")
    assert answer.states["x"] == ("A", "B") and f"may be a candidate's. {mark!r}" in answer.warnings[0]


@pytest.mark.parametrize(
    ("rows", "label", "is_kept"),
    [
        (f"{A}A Total,15\n{B}", "A Total", True),
        (f"{A}{B}Count,6\n", "Count", True),
        (f"New,30\n{A}{B}", "New", True),
        (f"{B}{A}C,39\n", "C", True),
        (f"{A}{B}Mean,17.17\nLSD (5%),1.3\n", "LSD (5%)", True),
        (f"{A}{B}Total,30\n", "Total", False),
        (f"D,pending\n{A}{B}", "D", False),
    ],
)
def test_a_row_in_doubt_is_named_in_a_warning(tmp_path, rows, label, is_kept):
    answer = suggest(saved(tmp_path, HEADER + rows), "x -> y", "y", do="x", goal="find")
    assert (label in answer.states["x"]) == is_kept
    assert any(f"('{label}, " in warning for warning in answer.warnings)


@pytest.mark.parametrize("cells", [["1.502 €", "2.100 €"], ["1,502 €", "3 €"], ["1.400", 1079, 967]])
def test_three_digits_that_nothing_explains_are_refused(cells):
    with pytest.raises(DataError, match=r"row 0, column y: .* or a thousands separator"):
        column_of(cells).column("y").numbers()


def test_semicolons_do_not_make_decimals_of_money(tmp_path):
    table = read_table(saved(tmp_path, "x;y\nA;€874\nB;€1,502\n"), ["x", "y"])
    assert table.column("y").numbers().tolist() == [874, 1502]


def test_an_amount_that_cannot_be_read_is_named():
    with pytest.raises(DataError, match="row 0, column y: '10-' is not a number"):
        suggest(pd.DataFrame({"x": "A", "y": [f"{y}-" for y in range(10, 30)]}), "x -> y", "y", do="x")


@pytest.mark.parametrize("declared", ["1, 2", "2, 1"])
def test_two_declared_numbers_pay_as_they_stand(declared):
    log = pd.DataFrame({"x": ["a", "b"] * 4, "y": [1, 2, 1, 2, 1, 2, 2, 1]})
    answer = suggest(log, f"x -> y; y: {declared}", "y", do="x")
    assert means(answer) == pytest.approx({"a": 1.25, "b": 1.75})
    assert any("against the order" in warning for warning in answer.warnings) == (declared == "2, 1")


def test_replay_warns_that_the_second_of_two_falling_numbers_pays():
    with pytest.warns(UserWarning, match="2 pays 0, and 1 pays 1"):
        env = replay(pd.DataFrame({"x": ["a", "b"], "y": [1, 2], "do": "x"}), "x -> y; y: 2, 1")
    assert env.arm_means.tolist() == [1, 0]


def test_rs_escaped_quotes(tmp_path):
    table = read_table(saved(tmp_path, '"x" "y"\n"1" "5\\" pot" 1\n"2" "a \\"b\\"" 2\n'), ["x", "y"])
    assert table.column("x").cells == ['5" pot', 'a "b"']


@pytest.mark.parametrize(("declares", "time"), [(False, " 00:00:00"), (True, " 00:00:00"), (True, "")])
def test_a_workbooks_dates_are_states_with_or_without_midnight(tmp_path, declares, time):
    path = sheet(tmp_path, [["x", "y"], [datetime.date(2026, 1, 1), 3], [datetime.date(2026, 1, 2), 5]])
    first, second = f"2026-01-01{time}", f"2026-01-02{time}"
    graph = f'x -> y; x: "{first}", "{second}"' if declares else "x -> y"
    assert means(suggest(path, graph, "y", do="x")) == {first: 3, second: 5}
