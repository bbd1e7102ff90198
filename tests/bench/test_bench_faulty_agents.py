"""Whatever an agent hands the runner costs at most its own run, and the tables keep their shape."""

import asyncio
import csv
import enum
import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import measured

from causal_gym.bench import load_results
from causal_gym.bench.running.episode import run_seeds
from causal_gym.bench.store import open_store
from causal_gym.errors import UsageError

TASK, VARIANCE = "CausalBandit-Task1-v0", "VarianceBandit-Linear-v0:paths=1"
SCORES = {"regret": TASK, "simple-regret": TASK, "best-arm": TASK, "design-cost": VARIANCE}
ODD_SEED = run_seeds(0, 0)[1]
NOT_UTF8 = os.fsdecode(b"caf\xe9")


class Mood(str, enum.Enum):  # noqa: UP042
    CALM = "calm"


class Plain:
    certified = True

    def __init__(self, problem, seed, odd=None):
        self.action = problem.naming(0) if hasattr(problem, "designs") else 0
        self.report = {}
        if odd and seed == ODD_SEED:
            vars(self).update(ODDITIES[odd])

    def act(self):
        return self.action

    def update(self, action, observation, reward):
        pass

    def recommend(self):
        return 0

    def run_diagnostics(self):
        if isinstance(self.report, BaseException):
            raise self.report
        return self.report


class Broken(Plain):
    def run_diagnostics(self):
        raise RuntimeError("my bug")


REFUSED = {
    "64 bits": {"report": {"models": 2**64}},
    "not 'unsure'": {"report": {"trusts_graph": "unsure"}},
    "not 0.5": {"report": {"trusts_graph": 0.5}},
    "not by 0": {"report": {0: 0.5}},
    "not by 'cost\\x00'": {"report": {"cost\0": 1}},
    "not by 'pulls.npy'": {"report": {"pulls.npy": 1}},
    "not by 'xxx": {"report": {"x" * 70_000: 1}},
    "a mapping": {"report": None},
    "caf\\udce9": {"report": RuntimeError(NOT_UTF8)},
    "CancelledError": {"report": asyncio.CancelledError()},
}
OURS = ["env", "agent", "run", "seconds", "arms", "pulls", "file", "allow_pickle", "trace_costs", "trace_intervals"]
ODDITIES = REFUSED | {
    "kept": {
        "report": {NOT_UTF8: NOT_UTF8, "mood": Mood.CALM, "self": "a\r=1", "=1+1": "@A1"} | dict.fromkeys(OURS, "x")
    },
    "word": {"certified": "no", "report": {"certified": "no"}},
    "nan": {"certified": np.nan, "report": {"certified": np.nan}},
    "intervals": {"intervals": lambda: [1.0, 2.0]},
}


def with_oddities(out, score, names):
    return measured(out, SCORES[score], {f"a{i}": (Plain, {"odd": odd}) for i, odd in enumerate(names)}, score=score)


@pytest.mark.parametrize("score", SCORES)
def test_junk_costs_only_its_run(tmp_path, no_output, score):
    results = with_oddities(tmp_path, score, REFUSED)
    assert results.runs["run"].tolist() == [1] * len(REFUSED)
    for cause, error in zip(REFUSED, results.failures["error"], strict=True):
        assert cause in error.splitlines()[-1]


@pytest.mark.parametrize("score", ["best-arm", "design-cost"])
def test_only_true_certifies(tmp_path, no_output, score):
    results = with_oddities(tmp_path, score, ["word", "nan"])
    assert results.failures["error"].str.contains("`certified` must be true or false").tolist() == [True, True]


def test_misshapen_intervals_cost_only_their_run(tmp_path, no_output):
    results = with_oddities(tmp_path, "design-cost", ["intervals"])
    assert "intervals() must return" in results.failures["error"][0] and results.runs["run"].tolist() == [1]


def test_a_tolerance_must_be_a_number(tmp_path):
    with pytest.raises(UsageError, match="the epsilon of lax must be a number"):
        measured(tmp_path, VARIANCE, {"lax": type("Lax", (Plain,), {"epsilon": "small"})})


@pytest.mark.parametrize("score", ["simple-regret", "design-cost"])
def test_awkward_names_and_words_are_written_as_text(tmp_path, score):
    results = with_oddities(tmp_path, score, ["kept"])
    with open(tmp_path / "runs.csv", encoding="utf-8", newline="") as file:
        row = next(csv.DictReader(file))
    expected = {"caf\\udce9": "caf\\udce9", "mood": "calm", "self": "a\n=1", "'=1+1": "'@A1", "agent": "a0", "run": "0"}
    assert {name: row[name] for name in expected} == expected and results.failures.empty


@pytest.mark.parametrize("score", SCORES)
def test_junk_that_an_earlier_release_stored_is_passed_over(tmp_path, no_output, monkeypatch, score):
    junk = [
        {"models": 2**64, "trusts_graph": "unsure", "word": NOT_UTF8, "trace_costs": [1], "trace_intervals": [[1, 2]]},
        {"models": 5, "trusts_graph": False},
        {"trusts_graph": True},
    ]
    clean = measured(tmp_path / "clean", SCORES[score], Plain, score=score, runs=3)
    with open_store(clean.folder) as store:
        add = type(store).add
    monkeypatch.setattr(
        type(store), "add", lambda store, run: add(store, replace(run, arrays=run.arrays | junk[run.run]))
    )
    measured(tmp_path / "old", SCORES[score], Plain, score=score, runs=3)
    old = load_results(tmp_path / "old")
    own = clean.runs.columns.drop("seconds")
    pd.testing.assert_frame_equal(old.runs[own], clean.runs[own])
    assert old.runs["models"].dropna().tolist() == [5] and old.runs["word"][0] == "caf\\udce9"
    assert score == "design-cost" or old.summary["distrust_rate"].tolist() == [0.5]


@pytest.mark.parametrize("score", SCORES)
def test_when_every_run_fails_the_tables_keep_their_columns(tmp_path, capsys, monkeypatch, score):
    request = {"score": score, "sweep": {"odd": [""]}}
    failed = measured(tmp_path / "failed", SCORES[score], Broken, **request)
    assert "2 of 2 runs crashed and are left out. The first: RuntimeError: my bug" in capsys.readouterr().err
    assert "my bug" in (failed.folder / "report.html").read_text() and not list(failed.figures())
    monkeypatch.setattr(type(failed), "write", lambda *arguments: None)
    fine = measured(tmp_path / "fine", SCORES[score], Plain, **request)
    for name in ("summary", "runs", "curves", "pulls"):
        table, written = getattr(failed, name), pd.read_csv(failed.folder / f"{name}.csv")
        assert table.empty and list(table) == list(written) == list(getattr(fine, name))
    assert list(failed.run_curves()) == list(fine.run_curves()) and list(failed.failures) == list(fine.failures)
    assert failed.aggregate()["ratio"].empty
