"""Results never mix: other code, other agents and other tolerances get other labels, and all else resumes."""

import argparse
import contextlib
import importlib
import os
import shutil
import sqlite3
import sys
import types

import gymnasium as gym
import pandas as pd
import pytest
from helpers import DATA, measured

from causal_gym._digest import digest
from causal_gym.agents import UCB
from causal_gym.bench import load_results
from causal_gym.bench.store import open_store
from causal_gym.errors import UsageError

TASK1, VARIANCE = "CausalBandit-Task1-v0", "VarianceBandit-Linear-v0:paths=1"
pytestmark = pytest.mark.usefixtures("no_output")

HELPER = "def shift():\n    return 0\n"
AGENT = '''
import numpy as np
import my_helper

OFFSETS = {"first": 0}
CALLS, NOISE = [], np.random.default_rng()

class Base:
    def update(self, action, observation, reward):
        CALLS.append(0)

class Mine(Base):
    """Plays one arm."""
    step = 0

    def __init__(self, problem, seed, arm=0):
        self.arm = arm

    def act(self):
        import my_late_helper
        NOISE.random()
        return self.arm + self.step + OFFSETS["first"] + my_helper.shift() + my_late_helper.shift()  # the sum

class Unrelated:
    size = 1
'''


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Writes a user's three modules, with one replacement in one of them, and forgets any that were loaded."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    modules = {"my_agent": AGENT, "my_helper": HELPER, "my_late_helper": HELPER}

    def write(module=None, old="", new=""):
        for name, text in modules.items():
            assert name != module or old in text
            (tmp_path / f"{name}.py").write_text(text.replace(old, new) if name == module else text)
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    write()
    yield write
    write()


def regrets(results):
    return results.summary.set_index("agent")["regret_mean"].round(2).to_dict()


@pytest.mark.parametrize(
    "change",
    [
        ("my_agent", "self.arm = arm", "self.arm = arm + 1"),
        ("my_agent", "arm=0", "arm=1"),
        ("my_agent", "step = 0", "step = 1"),
        ("my_agent", '"first": 0', '"first": 1'),
        ("my_helper", "0", "1"),
        ("my_late_helper", "0", "1"),
    ],
)
def test_an_edited_agent_runs_afresh_beside_its_old_runs(tmp_path, edit, capsys, change):
    before = measured(tmp_path / "out", TASK1, ["my_agent.Mine", "ucb"]).runs
    edit(*change)
    after = measured(tmp_path / "out", TASK1, ["my_agent.Mine", "ucb"])
    assert "my_agent.Mine has changed" in capsys.readouterr().err
    assert (regrets(after)["my_agent.Mine"], regrets(after)["my_agent.Mine (v2)"]) == (0, round(30 * 0.546, 2))
    pd.testing.assert_frame_equal(after.runs[: len(before)], before)
    edit()
    assert measured(tmp_path / "out", TASK1, "my_agent.Mine", runs=3).summary["runs"].tolist() == [3, 2, 2]


@pytest.mark.parametrize(
    "change",
    [
        None,
        (),
        ("my_agent", "the sum", "a total\n\n"),
        ("my_agent", "one arm", "it"),
        ("my_agent", "size = 1", "size = 2"),
    ],
)
def test_words_unrelated_code_and_the_agents_own_traces_are_no_edit(tmp_path, edit, capsys, change):
    before = measured(tmp_path / "out", TASK1, "my_agent.Mine").runs
    if change is not None:
        edit(*change)
    pd.testing.assert_frame_equal(measured(tmp_path / "out", TASK1, "my_agent.Mine").runs, before)
    assert not capsys.readouterr().err


@pytest.mark.slow
def test_workers_do_not_keep_the_old_code(tmp_path, edit):
    measured(tmp_path / "out", TASK1, "my_agent.Mine", jobs=2, runs=4)
    edit("my_agent", "step = 0", "step = 1")
    assert measured(tmp_path / "out", TASK1, "my_agent.Mine", jobs=2, runs=4).runs["regret"][4:].min() > 16


@pytest.mark.slow
def test_workers_run_the_code_that_is_loaded_not_its_file(tmp_path, edit):
    measured(tmp_path / "out", TASK1, "my_agent.Mine")
    (tmp_path / "my_agent.py").write_text(AGENT.replace("step = 0", "step = 1"))
    assert regrets(measured(tmp_path / "out", TASK1, "my_agent.Mine", jobs=2, runs=4)) == {"my_agent.Mine": 0}
    sys.modules["my_agent"].OFFSETS["first"] = 1
    assert regrets(measured(tmp_path / "out", TASK1, "my_agent.Mine", jobs=2))["my_agent.Mine (v2)"] > 16


@pytest.mark.parametrize(
    "source",
    [
        "import my_helper\nclass A:\n    kept = my_helper",
        "import my_helper\ndef A():\n    return getattr(my_helper, 'shift')()",
        "def A():\n    from my_helper import shift",
        "def A():\n    import between",
        "import functools, my_helper\n@functools.singledispatch\ndef A(x): pass\nA.register(int, my_helper.shift)",
        "import my_helper\ndef A(): pass\nA.arm = my_helper.shift()",
        "import functools, my_helper\nclass D:\n    def __init__(self, f): functools.update_wrapper(self, f)\n"
        "    def __call__(self): return my_helper.shift()\n@D\ndef A(): pass",
    ],
)
def test_an_edit_is_noticed_however_the_code_reaches_it(tmp_path, edit, source):
    (tmp_path / "reaching.py").write_text(source)
    (tmp_path / "between.py").write_text("import my_helper")
    digests = []
    for change in ((), (), ("my_helper", "0", "1")):
        edit(*change)
        digests.append(digest(importlib.import_module("reaching").A))
        for name in ("reaching", "between"):
            sys.modules.pop(name, None)
    assert digests[0] == digests[1] != digests[2]


def test_only_the_arguments_that_an_agent_reads_count():
    scope = {"__name__": "__main__", "args": argparse.Namespace(arm=0, runs=1)}
    function = types.FunctionType((lambda: args.arm).__code__, scope)  # noqa: F821
    first = digest(function)
    scope["args"].runs = 2
    assert digest(function) == first
    scope["args"].arm = 1
    assert digest(function) != first


def test_a_mended_agent_that_never_finished_a_run_keeps_its_label(tmp_path, edit):
    edit("my_agent", "step = 0", "step = None")
    assert len(measured(tmp_path / "out", TASK1, "my_agent.Mine").failures) == 2
    edit()
    results = measured(tmp_path / "out", TASK1, "my_agent.Mine")
    assert regrets(results) == {"my_agent.Mine": 0} and results.failures.empty


def factory(arm):
    class Fixed(UCB):
        def choose(self):
            return arm

    return Fixed


def test_classes_from_one_factory_stay_apart_in_any_order(tmp_path):
    first = regrets(measured(tmp_path, TASK1, [factory(0), factory(1), factory(0)]))
    assert sorted(first.values()) == [0, 0, round(30 * 0.546, 2)]
    assert regrets(measured(tmp_path, TASK1, [factory(1), factory(0)], runs=4)) == first


def test_a_built_in_agent_that_a_release_changed_runs_afresh(tmp_path, monkeypatch, capsys):
    measured(tmp_path, TASK1, ["ucb", "ts"])
    monkeypatch.setattr(UCB, "behaviour_version", lambda self: 2)
    assert list(regrets(measured(tmp_path, TASK1, ["ucb", "ts"]))) == ["ucb", "ts", "ucb (v2)"]
    assert "ucb has changed in this release" in capsys.readouterr().err


class Names:
    """Names the design that is 2.26 dearer than the best."""

    def __init__(self, problem, seed, epsilon=0):
        self.action, self.epsilon = problem.naming(0), epsilon

    def act(self):
        return self.action

    def update(self, action, observation, reward):
        pass

    def run_diagnostics(self):
        return {"own_epsilon": self.epsilon}


def grades(out, agents, **settings):
    summary = measured(out, VARIANCE, agents, horizon=None, **settings).summary
    return summary[["epsilon", "wrong_rate"]].to_numpy().tolist()


def test_one_tolerance_grades_every_agent(tmp_path):
    lax, strict = (Names, {"epsilon": 1e9}), (Names, {"epsilon": 2})
    assert grades(tmp_path / "a", [lax, strict]) == [[2, 1], [2, 1]]
    assert grades(tmp_path / "b", [lax, strict, Names], epsilon=3) == [[3, 0]] * 3
    assert load_results(tmp_path / "b").runs["own_epsilon"][::2].tolist() == [1e9, 2, 3]
    assert grades(tmp_path / "c", [strict, "fixed-pilot:learner=linear"]) == [[2, 1], [2, 0]]
    with pytest.raises(UsageError, match="regret has none"):
        measured(tmp_path / "d", TASK1, "scm-aam", epsilon=0.1)


def test_stored_runs_keep_their_grades_and_take_no_runs_under_another_tolerance(tmp_path):
    lax, strict = (Names, {"epsilon": 1e9}), (Names, {"epsilon": 2})
    assert grades(tmp_path, [lax]) == [[1e9, 0]]
    assert grades(tmp_path, [lax, strict]) == [[1e9, 0], [2, 1]]
    assert grades(tmp_path, [lax], runs=3) == [[1e9, 0], [2, 1], [2, 1]]


def format_of(folder):
    with contextlib.closing(sqlite3.connect(folder / "runs.sqlite")) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def test_reading_or_refusing_format_1_leaves_it_alone(tmp_path):
    shutil.copytree(DATA / "format-1" / "causal", tmp_path / "out")
    assert load_results(tmp_path / "out").run_curves()["round"].max() == 50
    with pytest.raises(UsageError, match="seed 0, not 1"):
        measured(tmp_path / "out", TASK1, "ucb", horizon=None, seed=1)
    assert (tmp_path / "out" / "runs.sqlite").read_bytes() == (
        DATA / "format-1" / "causal" / "runs.sqlite"
    ).read_bytes()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
def test_migration_survives_a_kill_before_any_statement(tmp_path):
    def migrate_and_die(folder, fatal):
        with open_store(folder) as store:
            statements = iter(range(1000))
            store._connection.set_trace_callback(lambda _: next(statements) == fatal and os._exit(9))
            store._connection.execute("PRAGMA cache_size = 0")  # so that changes reach the file before the commit
            with store.changing():
                store.begin(store.entrants())
            store.is_new  # noqa: B018

    formats = []
    before = load_results(DATA / "format-1" / "causal").runs
    for fatal in range(1000):
        shutil.copytree(DATA / "format-1" / "causal", folder := tmp_path / str(fatal))
        if (child := os.fork()) == 0:
            try:
                migrate_and_die(folder, fatal)
            finally:
                os._exit(0)
        if os.waitpid(child, 0)[1] == 0:
            break
        pd.testing.assert_frame_equal(load_results(folder).runs, before)
        formats.append(format_of(folder))
        resumed = measured(folder, TASK1, "ucb", horizon=None, runs=3).runs
        assert resumed["agent"].tolist() == ["ucb"] * 3 and resumed["seconds"][:2].equals(before["seconds"])
    assert len(formats) > 10 and set(formats[:-1]) == {1} and formats[-1] == 2


def test_format_2_still_opens_and_resumes(tmp_path):
    shutil.copytree(DATA / "format-2", tmp_path / "out")
    results = measured(tmp_path / "out", TASK1, ["ucb", "scm-ts"], sweep={"prior": [1, 2]}, runs=3)
    assert results.summary["runs"].tolist() == [3, 3, 3] and results.summary["agent.prior"][1:].tolist() == [1, 2]
    assert results.runs["seconds"][0] == load_results(DATA / "format-2").runs["seconds"][0]


@pytest.fixture
def own_code(tmp_path, monkeypatch):
    """The user's module, and in `tmp_path` the folder that version 0.2.0 wrote with it, under its default name."""
    monkeypatch.syspath_prepend(DATA / "format-2-own")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(DATA / "format-2-own", "results/14e41d9b")
    return importlib.import_module("own_code")


@pytest.mark.parametrize("has_moved", [False, True])
def test_own_agents_of_version_0_2_resume(own_code, monkeypatch, capsys, has_moved):
    if has_moved:
        monkeypatch.setattr(UCB, "__module__", "causal_gym.agents")
    env, before = own_code.Taxed(gym.make(TASK1)), load_results("results/14e41d9b")
    # The default name holds a digest of the wrapper's bytecode, which Python 3.11 wrote.
    out = None if sys.version_info[:2] == (3, 11) else before.folder
    after = measured(out, env, [own_code.fixed(0), own_code.fixed(1)], runs=3)
    assert after.folder == before.folder and after.summary["runs"].tolist() == [3, 3, 2]
    pd.testing.assert_frame_equal(after.runs[after.runs["run"] < 2].reset_index(drop=True), before.runs)
    assert after.summary["regret_mean"][:2].tolist() == pytest.approx([0, 2 * 30 * 0.546], abs=0.01)
    notes = capsys.readouterr().err
    assert "has changed" not in notes and (not has_moved or notes.count("taken to be unchanged") == 2)
    assert measured(out, env, own_code.fixed(2)).summary["runs"].tolist() == [3, 3, 2, 2]


def test_an_edit_never_takes_the_runs_of_an_older_variant(own_code):
    env = own_code.Taxed(gym.make(TASK1))
    assert measured("results/14e41d9b", env, own_code.fixed(1), runs=3).summary["runs"].tolist() == [2, 3, 2]
    assert measured("results/14e41d9b", env, own_code.fixed(2), runs=4).summary["runs"].tolist() == [2, 3, 2, 4]


def test_moving_a_class_of_ours_is_no_edit_of_its_subclass(tmp_path, monkeypatch, capsys):
    measured(tmp_path, TASK1, factory(0))
    monkeypatch.setattr(UCB, "__module__", "causal_gym.agents")
    assert measured(tmp_path, TASK1, factory(0), runs=3).summary["runs"].tolist() == [3]
    assert not capsys.readouterr().err


@pytest.mark.parametrize("body", ["arm = 1", "__firstlineno__ = {line}; arm = 1"])
def test_moving_a_class_inside_a_method_is_no_change(body):
    """From Python 3.13, the compiler itself writes the first line into a class's body."""

    def digest_of(body, line):
        source = "#\n" * line + f"def act():\n    class Choice:\n        {body.format(line=line)}\n    return Choice"
        exec(source, scope := {"__name__": "mine"})
        return digest(scope["act"])

    assert digest_of(body, 0) == digest_of(body, 1) == digest_of(body, 300) != digest_of(f"{body} + 1", 0)
