"""Logs as they are published."""

import gzip

import numpy as np
import pandas as pd
import pytest

from causal_gym.errors import CausalGymError, LimitError
from causal_gym.studies import suggest
from causal_gym.tables import reader
from causal_gym.tables.typos import is_typo

GRAPH = "{zip_code, mail} -> spend"


def clean(rows=60):
    rng = np.random.default_rng(0)
    columns = {"zip_code": rng.choice(["rural", "urban"], rows), "mail": rng.choice(["no mail", "letter"], rows)}
    return pd.DataFrame(columns).assign(spend=rng.gamma(2, 5, rows).round(2), do="mail")


def run(log, graph=GRAPH, **settings):
    return suggest(log, graph, "spend", **{"non_manipulable": "zip_code", **settings})


def assert_same(answer, log):
    pd.testing.assert_frame_equal(answer.candidates, run(log).candidates)


@pytest.mark.parametrize("name", ["log.txt", "log.txt.gz"])
@pytest.mark.parametrize("gap", [" ", "   "])
def test_spaces_gzip_and_column_numbers(tmp_path, name, gap):
    log = clean().assign(do=["mail", ""] * 30)
    lines = ["The spend by mail and zip_code, with INT", gap.join(['"Zip Code"', '"mail"', '"spend"', '"INT"'])]
    lines += [gap.join([f" {a}", f'"{b}"', str(c), "2 " if do else "0"]) for a, b, c, do in log.to_numpy()]
    text = "\n".join(lines).encode()
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    answer = run(tmp_path / name, do_column="INT")
    assert_same(answer, log)
    assert answer.notes == ("INT is read as the number of the column that was set: 2 is mail",)


def test_column_numbers_skip_row_names(tmp_path):
    clean().drop(columns="do").assign(INT=2).to_csv(tmp_path / "log.csv")
    assert_same(run(tmp_path / "log.csv", do_column="INT"), clean())


def test_a_damaged_or_huge_gzip_is_refused(tmp_path, monkeypatch):
    packed = gzip.compress(clean(2000).to_csv().encode())
    (path := tmp_path / "log.csv.gz").write_bytes(packed[:-50])
    with pytest.raises(CausalGymError, match="cannot read"):
        run(path)
    path.write_bytes(packed)
    monkeypatch.setattr(reader, "MAX_BYTES", len(packed) + 1)
    with pytest.raises(LimitError):
        run(path)


@pytest.mark.parametrize("settings", [{"do": "Mail"}, {"do": ["mail"]}, {"do_column": "set"}])
def test_other_ways_to_say_what_was_set(settings):
    assert_same(run(clean().rename(columns={"do": "set", "zip_code": "Zip.Code"}), **settings), clean())


def test_what_is_left_out_is_counted():
    log = clean().assign(id=range(60), mails_sent=1, age=np.linspace(20, 60, 60))
    log.loc[[3, 4], "spend"], log.loc[5, "mail"], log.loc[6, "do"], log.loc[7, "age"] = np.nan, "", "spend", np.nan
    answer = run(log, f"{GRAPH}; spend -> age", non_manipulable=["zip_code", "age"])
    assert_same(answer, clean().drop([3, 4, 5, 6]))
    assert answer.rows == 56 and answer.notes == (
        "left out: 2 columns that the graph lacks (id, mails_sent)",
        "hidden, for having too many distinct numbers to be states: age",
        "left out: 1 row that set the reward spend",
        "left out: 3 rows with blanks (1 in mail, 2 in spend; the first is row 3)",
    )


def test_a_hidden_measurement_still_confounds():
    log = clean().assign(age=np.linspace(20, 60, 60), do="")
    assert run(log, f"{GRAPH}; age -> {{mail, spend}}").candidates["identified"].tolist() == [True, False, False]


def test_many_blanks_give_a_warning():
    log = clean()
    log.loc[:14, "spend"] = np.nan
    assert "25% of the rows have blanks" in run(log).warnings[0]


def test_a_misspelt_label_is_no_arm_unless_it_is_declared():
    log = clean()
    log.loc[9, ["mail", "spend"]] = "lettre", 500
    answer = run(log)
    assert_same(answer, clean().drop(9))
    assert "row 9, column mail: 'lettre' looks like a misspelling of 'letter'" in answer.warnings[0]
    assert run(log, f"{GRAPH}; mail: no mail, letter, lettre").rows == 60


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        *[(typo, "placebo", True) for typo in ("placbo", "placeboo", "plcaebo", "placibo", "placebo.", "pla cebo")],
        ("Mens Email", "Mens E-Mail", True),
        ("lwo", "low", True),
        *[(*pair.split("/"), False) for pair in ("drug A/drug B", "dose 10/dose 20", "II/III", "mens/womens")],
        *[(*pair.split("/"), False) for pair in ("PIP2/PIP3", "date/rate", "HER2+/HER2-", "dose <5/dose >5")],
    ],
)
def test_typos(first, second, expected):
    assert is_typo(first, second) == is_typo(second, first) == expected


@pytest.mark.parametrize(
    ("log", "settings", "cause"),
    [
        (clean().drop(columns="do"), {}, "give --do A"),
        (clean(), {"do": "mail"}, "--do is for a log with no column do"),
        (clean(), {"do": "mail", "do_column": "do"}, "not both"),
        (clean().drop(columns="do"), {"do": "male"}, "did you mean 'mail'"),
        (clean().drop(columns="do"), {"do": "spend"}, "cannot be set"),
        (clean().drop(columns="do"), {"do_column": "mail"}, "give --do mail"),
        (clean().assign(INT=9), {"do_column": "INT"}, "no column 9"),
        (clean().assign(INT=4), {"do_column": "INT"}, "which the graph lacks"),
        (clean().rename(columns={"mail": "mial"}), {}, "mail is missing; the nearest is 'mial'"),
        (clean().assign(spent=1), {}, "did you mean 'spend'"),
        (clean().assign(spend=np.nan), {}, "every row has a blank"),
        (clean().assign(spend=[*range(59), "12 euros"]), {}, "'12 euros' is not a number"),
    ],
)
def test_what_cannot_be_read_is_named(log, settings, cause):
    with pytest.raises(CausalGymError, match=cause):
        run(log, **settings)
