"""Benchmarks under crashes, signals and a full disk, and on a cluster."""

import contextlib
import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from helpers import DATA, ROOT, cli
from scipy import stats

from causal_gym.bench import load_results, run_benchmark
from causal_gym.bench.scoring.comparison import bootstrap_interval
from causal_gym.bench.store import open_store
from causal_gym.errors import CausalGymError, DataError, UsageError

TASK1 = "CausalBandit-Task1-v0"
RUNS = 30
AGENTS = """
import os, time
from causal_gym.agents import UCB

class Slow(UCB):
    def __init__(self, problem, seed):
        super().__init__(problem, seed=seed)
        time.sleep(0.25)

class Raises(UCB):
    def __init__(self, problem, seed):
        super().__init__(problem, seed=seed)
        self.doomed = seed % 2 and not os.path.exists("mended")

    def choose(self):
        return self.fail() if self.doomed else super().choose()

    def fail(self):
        raise RuntimeError("<b>boom</b>")

class Dies(Raises):
    def fail(self):
        os._exit(1)

class DiesOnce(Raises):
    def fail(self):
        open("mended", "w").close()
        os._exit(1)
"""
pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals and resource limits")


def arguments(agent, *more, runs=RUNS):
    return [
        "bench",
        TASK1,
        "--agents",
        agent,
        "--runs",
        str(runs),
        "--horizon",
        "50",
        "--no-bounds",
        "--out",
        "out",
        *more,
    ]


def start(command, cwd, **settings):
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, **settings}
    return subprocess.Popen([sys.executable, "-m", *command], cwd=cwd, text=True, start_new_session=True, **streams)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def stored(folder):
    with contextlib.suppress(CausalGymError):
        return len(load_results(folder / "out").runs)
    return 0


@pytest.fixture
def project(tmp_path):
    (tmp_path / "mine.py").write_text(AGENTS)
    return tmp_path


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    out = tmp_path_factory.mktemp("plain")
    return run_benchmark(TASK1, "ucb", runs=RUNS, horizon=50, jobs=1, bounds=False, out=out).runs["regret"].tolist()


def regrets(project):
    return load_results(project / "out").runs["regret"].tolist()


@pytest.mark.parametrize("sent", ["SIGINT", pytest.param("SIGKILL", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_resumes_after_a_signal(project, undisturbed, sent):
    process = start(["causal_gym", *arguments("mine.Slow", "--jobs", "2")], project)
    wait_until(lambda: stored(project) >= 3)
    os.killpg(process.pid, getattr(signal, sent))
    message = process.communicate()[1]
    assert sent == "SIGKILL" or (process.returncode == 130 and "resume" in message and "Traceback" not in message)
    kept = load_results(project / "out").runs
    assert 3 <= len(kept) < RUNS
    assert cli(*arguments("mine.Slow", "--jobs", "1"), cwd=project).returncode == 0
    assert regrets(project) == undisturbed
    assert set(kept["seconds"]) < set(load_results(project / "out").runs["seconds"])


@pytest.mark.parametrize("sent", ["SIGTERM", "SIGKILL"])
@pytest.mark.slow
def test_workers_end_with_the_command(project, sent):
    process = start(["causal_gym", *arguments("mine.Slow", "--jobs", "2")], project, stderr=subprocess.DEVNULL)
    wait_until(lambda: stored(project) >= 1)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(getattr(signal, sent))
    process.wait()

    def is_alive(child):
        with contextlib.suppress(psutil.NoSuchProcess):
            return child.status() != psutil.STATUS_ZOMBIE
        return False

    assert len(children) >= 2
    wait_until(lambda: not any(map(is_alive, children)))


def test_a_store_that_appears_while_the_folder_is_inspected_is_shared(tmp_path, monkeypatch, undisturbed):
    listing = Path.iterdir

    def after_a_rival(folder):
        (folder / "runs.sqlite").touch()
        return listing(folder)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "iterdir", after_a_rival)
        results = run_benchmark(TASK1, "ucb", runs=2, horizon=50, jobs=1, bounds=False, out=tmp_path)
    assert results.runs["regret"].tolist() == undisturbed[:2]


def test_a_run_takes_the_place_of_a_crash_but_never_of_a_finished_run(tmp_path):
    run_benchmark(TASK1, "ucb", runs=1, horizon=5, jobs=1, bounds=False, out=tmp_path)
    with open_store(tmp_path) as store:
        store.begin(store.entrants())
        (first,) = store.outcomes(TASK1, "ucb")
        for seconds, error in [(1, "crash"), (2, ""), (3, ""), (4, "crash")]:
            store.add(replace(first, run=1, seconds=seconds, error=error))
    assert load_results(tmp_path).runs["seconds"].tolist() == [first.seconds, 2]


def test_resumes_after_a_full_disk(project, undisturbed):
    import resource

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    process = start(["causal_gym", *arguments("ucb", "--jobs", "1")], project, preexec_fn=small_disk)
    message = process.communicate()[1]
    assert process.returncode == 2 and "repeat the command" in message and "Traceback" not in message
    assert 0 < stored(project) < RUNS
    run_benchmark(TASK1, "ucb", runs=RUNS, horizon=50, jobs=1, bounds=False, out=project / "out")
    assert regrets(project) == undisturbed


@pytest.mark.slow
def test_a_crash_is_reported_with_its_seed_and_can_be_mended(project, undisturbed):
    done = cli(*arguments("mine.Raises,ucb", "--jobs", "1"), cwd=project)
    results = load_results(project / "out")
    assert done.returncode == 1 and f"agent seed {results.failures['agent_seed'][0]}" in done.stderr
    assert (results.failures["agent_seed"] % 2).all() and results.summary["runs"].tolist() == [
        RUNS - len(results.failures),
        RUNS,
    ]
    assert "&lt;b&gt;boom" in (project / "out" / "report.html").read_text()
    (project / "mended").touch()
    assert cli(*arguments("mine.Raises,ucb", "--jobs", "1"), cwd=project).returncode == 0
    assert regrets(project) == 2 * undisturbed and not (project / "out" / "failures.csv").exists()


@pytest.mark.slow
def test_the_command_shows_the_failure_when_every_run_crashes(project):
    (project / "always.py").write_text("from mine import UCB\nclass Raises(UCB):\n    choose = lambda self: 1 / 0")
    for command in (arguments("always.Raises", "--jobs", "1", runs=2), ["report", "out"]):
        done = cli(*command, cwd=project)
        assert done.returncode == 1 and "ZeroDivisionError" in done.stderr and "Traceback" not in done.stderr
    assert pd.read_csv(project / "out" / "summary.csv")["regret_mean"].empty


@pytest.mark.slow
def test_a_dying_worker_loses_no_other_agents_runs(project, undisturbed):
    done = cli(*arguments("mine.Dies,ucb", "--jobs", "2", runs=4), cwd=project)
    results = load_results(project / "out")
    assert done.returncode == 1 and "process died" in done.stderr and results.failures["agent_seed"][0] % 2
    assert results.runs.query("agent == 'ucb'")["regret"].tolist() == undisturbed[:4]


@pytest.mark.slow
def test_cluster_gives_the_same_results_though_a_worker_is_killed(project, undisturbed, tmp_path_factory):
    elsewhere, quiet = tmp_path_factory.mktemp("cluster"), {"stderr": subprocess.DEVNULL}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    card = elsewhere / "scheduler.json"
    processes = [start(["dask", "scheduler", "--port", "0", "--scheduler-file", str(card), *local], elsewhere, **quiet)]
    try:
        wait_until(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
        address = json.loads(card.read_text())["address"]
        worker = ["dask", "worker", address, "--nthreads", "1", "--no-nanny", *local]
        processes += [start(worker, elsewhere, **quiet) for _ in range(2)]
        import distributed

        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        processes.append(bench := start(["causal_gym", *arguments("mine.Slow", "--scheduler", address)], project))
        wait_until(lambda: stored(project) >= 3 or bench.poll() is not None)
        processes[1].kill()
        assert stored(project) < RUNS
        message = bench.communicate(timeout=120)[1]
        assert bench.returncode == 0, message
        assert regrets(project) == undisturbed

        shutil.rmtree(project / "out")
        done = cli(*arguments("mine.Dies,ucb", "--scheduler", address, runs=4), cwd=project)
        assert done.returncode == 1 and "mine.Dies crashed" in done.stderr and "process died" in done.stderr
        assert load_results(project / "out").runs.query("agent == 'ucb'")["regret"].tolist() == undisturbed[:4]
        assert processes[2].poll() is None

        shutil.rmtree(project / "out")
        done = cli(*arguments("mine.DiesOnce", "--scheduler", address, runs=4), cwd=project)
        assert done.returncode == 0 and (elsewhere / "mended").exists() and regrets(project) == undisturbed[:4]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_unreachable_scheduler_and_unwritable_folder(tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(UsageError, match="Start one with `dask scheduler`"):
            run_benchmark(TASK1, "ucb", scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}", out=tmp_path / "out")
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="cannot write to"):
        run_benchmark(TASK1, "ucb", out=tmp_path / "file" / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.parametrize(
    ("package", "ours", "settings", "extra"),
    [
        ("stable_baselines3", "causal_gym.agents.sb3", {"agents": "ppo"}, "sb3"),
        ("distributed", "causal_gym.bench.running.cluster", {"agents": "ucb", "scheduler": "unused"}, "cluster"),
    ],
)
def test_missing_extra_says_what_to_install(tmp_path, monkeypatch, package, ours, settings, extra):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, ours, raising=False)
    with pytest.raises(UsageError, match=rf'pip install "\.\[{extra}\]"'):
        run_benchmark(TASK1, out=tmp_path, **settings)


def test_format_1_still_opens_and_resumes(tmp_path, undisturbed):
    shutil.copytree(DATA / "format-1" / "causal", tmp_path / "causal")
    old = load_results(tmp_path / "causal")
    assert old.runs["regret"].tolist() == undisturbed[:2] and old.bounds[TASK1]["lower_bound"] == pytest.approx(
        3.608, 1e-2
    )
    assert (
        run_benchmark(TASK1, "ucb", runs=3, horizon=50, jobs=1, out=old.folder).runs["regret"].tolist()
        == undisturbed[:3]
    )
    shutil.copytree(DATA / "format-1" / "variance", tmp_path / "variance")
    assert cli("report", tmp_path / "variance").returncode == 0 and (tmp_path / "variance" / "intervals.png").exists()


def test_newer_and_damaged_stores_are_refused(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "runs.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(DataError, match="upgrade"):
        load_results(tmp_path)
    (tmp_path / "runs.sqlite").write_text("not a database" * 100)
    with pytest.raises(DataError, match="damaged"):
        load_results(tmp_path)


def test_report_is_self_contained_rebuildable_and_keeps_names_as_text(tmp_path, monkeypatch):
    name = "=1+<script>$\\oops$.toml"
    monkeypatch.chdir(tmp_path)
    model = (ROOT / "envs_registry" / "task1.toml").read_text()
    (tmp_path / name).write_text(model.replace('reward = "V3"', 'reward = "<i>$_$"').replace("V3 =", '"<i>$_$" ='))
    run_benchmark(name, "ucb", runs=3, horizon=20, jobs=1, bounds=False, out="out")
    page, tags = (tmp_path / "out" / "report.html").read_text(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    assert not {"script", "i", "link"} & {tag for tag, _ in tags} and "&lt;script&gt;" in page
    assert [attributes["src"][:5] for tag, attributes in tags if tag == "img"] == ["data:"] * 4
    assert pd.read_csv("out/summary.csv")["env"][0] == f"'{name}"
    (tmp_path / "out" / "report.html").unlink()
    (tmp_path / name).unlink()
    load_results("out").write()
    assert (tmp_path / "out" / "report.html").read_text() == page


def test_bootstrap_matches_the_t_interval():
    values = np.random.default_rng(0).exponential(size=200)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert bootstrap_interval(values) == pytest.approx(tuple(expected), abs=0.015)
