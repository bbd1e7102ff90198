"""Protocols, and the scores that the package ships for them."""

import importlib
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, cli, measured, play, task
from scipy import stats

from causal_gym.agents import UCB, BanditAgent
from causal_gym.agents.catalogue import AGENTS
from causal_gym.bench import load_results, run_benchmark
from causal_gym.bench.request.plan import make_plan
from causal_gym.bench.request.tasks import DEFAULT_ENVS, resolve_tasks
from causal_gym.bench.scoring.base import Rules
from causal_gym.bench.scoring.comparison import ratios_to_baseline
from causal_gym.bench.scoring.ranking import ranked
from causal_gym.bench.scoring.regret import Regret
from causal_gym.bench.store import Store
from causal_gym.bench.stored import read_scores
from causal_gym.envs_registry.protocols import PROTOCOLS, SCORES
from causal_gym.errors import DataError, UsageError

QUICKLY = {"jobs": 1, "bounds": False, "figures": False}
REMAKE = "remake the stored scores with benchmarks/protocols.py"
SB3 = {name for name, listing in AGENTS.items() if listing.path.startswith("sb3.")}


def cases(*quick):
    """Each protocol with its agents, apart from those that need the sb3 extra. Only the `quick` ones are not slow."""
    for name, protocol in PROTOCOLS.items():
        yield pytest.param(
            name, [a for a in protocol.agents if a not in SB3], marks=[pytest.mark.slow] * (name not in quick), id=name
        )
        if extra := [agent for agent in protocol.agents if agent in SB3]:
            yield pytest.param(name, extra, marks=pytest.mark.sb3, id=f"{name}-sb3")


def some_envs(protocol, count):
    return dict(list(protocol.envs.items())[:count]) if isinstance(protocol.envs, dict) else protocol.envs[:count]


class InTurn(BanditAgent):
    def choose(self):
        return self.rounds % len(self.pulls)

    @property
    def certified(self):
        return self.rounds >= 30


class Fragile(InTurn):
    def choose(self):
        if self.rounds == 0 and self.rng.random() < 0.1:
            raise RuntimeError("unlucky")
        return super().choose()


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    return run_benchmark(agents={"mine": InTurn}, protocol="tasks", out=tmp_path_factory.mktemp("tasks"), **QUICKLY)


def test_every_agent_is_stored_in_under_a_megabyte():
    stored = {name: read_scores(name) for name in PROTOCOLS}
    assert {agent.entrant.naming.name for agents in stored.values() for agent in agents} == set(AGENTS)
    assert all([agent.entrant.label for agent in stored[name]] == list(PROTOCOLS[name].agents) for name in PROTOCOLS)
    assert sum(path.stat().st_size for path in SCORES.iterdir()) < 1_000_000


@pytest.mark.parametrize(("name", "agents"), list(cases(*PROTOCOLS)))
def test_stored_scores_are_of_todays_behaviour_versions(name, agents):
    protocol = PROTOCOLS[name]
    rules = Rules(protocol.horizon, protocol.epsilon, protocol.delta)
    plan = make_plan(resolve_tasks(some_envs(protocol, 1)), agents, {}, 1, rules, protocol.score)
    stored = {agent.entrant.label: agent.entrant.version for agent in read_scores(name)}
    today = {applicant.entrant.label: applicant.entrant.version for applicant in plan.applicants}
    assert today == {agent: stored[agent] for agent in agents}, REMAKE


@pytest.mark.parametrize(("name", "agents"), list(cases("tasks", "best-arm")))
def test_a_sample_of_the_stored_runs_comes_out_the_same(name, agents, tmp_path, no_output):
    protocol, stored = PROTOCOLS[name], {agent.entrant.label: agent for agent in read_scores(name)}
    # Processors differ in the last bit of exp and log, which turns some runs over a continuous range another way.
    # A change of behaviour turns them all.
    count = 12 if name == "continuous" else 1
    results = run_benchmark(
        some_envs(protocol, 1), agents, **protocol.settings() | {"runs": count}, out=tmp_path, **QUICKLY
    )
    measure = results.score.measure
    assert len(results.runs) == count * len(agents)
    for (agent, env), runs in results.runs.groupby(["agent", "env"]):
        shipped = stored[agent].on(env).runs[:count]
        assert shipped["agent_seed"].tolist() == runs["agent_seed"].tolist()
        assert np.isclose(shipped[measure], runs[measure], rtol=1e-5, atol=1e-12).any(), f"{agent}: {REMAKE}"


@pytest.mark.slow
def test_the_leaderboard_is_that_of_the_stored_scores(monkeypatch):
    """This also makes every protocol's environments, and holds them to their fingerprints."""
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    script = importlib.import_module("protocols")
    assert (
        script.GENERATED.search((ROOT / "docs" / "results.md").read_text(encoding="utf-8"))[0] == script.leaderboards()
    )


def test_tasks_is_the_default_benchmark(tasks):
    assert [env["label"] for env in tasks.settings["envs"]] == list(DEFAULT_ENVS)
    assert (tasks.settings["horizon"], tasks.settings["runs"], tasks.settings["seed"]) == (800, 100, 0)
    env, run = task("Task2"), tasks.runs.query("agent == 'ucb' and env == @DEFAULT_ENVS[1]").iloc[99]
    regret = play(env, UCB(env.unwrapped.problem, seed=run["agent_seed"]), 800, int(run["env_seed"]))[1]
    assert run["stored"] and run["regret"] == pytest.approx(regret, rel=1e-5)


def test_an_agent_is_ranked_among_the_stored_ones(tasks):
    summary, ranking = (pd.read_csv(tasks.folder / f"{name}.csv") for name in ("summary", "aggregate"))
    assert summary["stored"].tolist() == (summary["agent"] != "mine").tolist()
    assert summary["seconds_per_run"].isna().tolist() == summary["stored"].tolist()
    assert set(summary.query("agent == 'scm-hedge'")["behaviour_version"]) == {4}
    means = tasks.runs.pivot_table("regret", "env", "agent")
    expected = means.div(means["ts"], axis=0).apply(stats.gmean).sort_values()
    assert ranking["agent"].tolist() == expected.index.tolist()
    assert ranking["rank"].tolist() == list(range(1, len(expected) + 1))
    np.testing.assert_allclose(ranking["ratio"], expected)
    # Playing in turn is random play without its noise.
    mine = ranking.set_index("agent").loc["mine"]
    assert (mine["rank_low"], mine["rank_high"]) == (len(expected) - 1, len(expected))
    assert mine["ratio_low"] < mine["ratio"] < mine["ratio_high"]


def test_stored_agents_are_marked_wherever_people_read(tasks):
    page, table = ((tasks.folder / name).read_text(encoding="utf-8") for name in ("report.html", "summary.tex"))
    assert "<td>ts°</td>" in page and "<td>c-ts*°</td>" in page and "<td>mine†</td>" in page and "nan" not in page
    assert r"ts$^\circ$" in table and "was not run here" in table
    legend = next(tasks.figures())[1].legends[0]
    labels = [text.get_text().strip() for text in legend.get_texts()]
    assert {"mine†", "ts°", "scm-hedge†°"} <= set(labels) and len(labels) <= 7 and "°" in legend.get_title().get_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_marks_compile(tasks):
    assert (
        subprocess.run(["pdflatex", "-halt-on-error", "summary.tex"], cwd=tasks.folder, capture_output=True).returncode
        == 0
    )


def test_a_folder_keeps_its_protocol_and_its_own_copy_of_the_scores(tasks, tmp_path, monkeypatch):
    folder = shutil.copytree(tasks.folder, tmp_path / "copy")
    later = [agent._replace(tables={}) for agent in read_scores("tasks")]
    monkeypatch.setattr("causal_gym.bench.request.protocol.read_scores", lambda name: later)
    pd.testing.assert_frame_equal(run_benchmark(out=folder, **QUICKLY).summary, tasks.summary)
    load_results(folder).write(figures=False, labels={"ts": "Thompson"})
    assert set(pd.read_csv(folder / "aggregate.csv")["baseline"]) == {"Thompson"}
    assert "<td>Thompson°</td>" in (folder / "report.html").read_text(encoding="utf-8")
    with pytest.raises(UsageError, match="fixes the environments"):
        run_benchmark("CausalBandit-Task1-v0", "ts", out=folder)


@pytest.mark.slow
def test_a_built_in_agent_that_is_named_runs_here_in_place_of_its_scores(tmp_path):
    results = run_benchmark(agents="ucb", protocol="contexts", out=tmp_path, **QUICKLY)
    own, (stored,) = (
        results.runs.query("agent == 'ucb'"),
        [a for a in read_scores("contexts") if a.entrant.label == "ucb"],
    )
    assert not own["stored"].any()
    np.testing.assert_allclose(
        own["regret"], pd.concat(stored.on(env).runs for env in stored.tables)["regret"], rtol=1e-5
    )


@pytest.mark.slow
def test_wrong_answers_and_crashes_cost_the_rank(tmp_path, capsys):
    agents = {"hasty": InTurn, "fragile": Fragile}
    ranking = run_benchmark(agents=agents, protocol="best-arm", out=tmp_path, **QUICKLY).aggregate().set_index("agent")
    assert (
        ranking["rank"].dropna().to_dict() == {"scm-top-two": 1, "top-two": 2} and ranking.loc["hasty", "ratio"] < 0.1
    )
    notes = capsys.readouterr().err
    assert "hasty has no rank, since it was wrong" in notes and len(notes.splitlines()) < 10
    assert re.search(r"fragile has no rank, since \d+ of its 460 runs are missing", notes)


def test_a_range_of_ranks_spans_the_agents_that_cannot_be_told_apart():
    means = {"a": 10, "b": 11, "c": 20, "d": 21, "e": 50, "perfect": 0}
    rows = [
        (agent, "env", run, mean + 3 * (-1) ** run * (mean > 0)) for agent, mean in means.items() for run in range(10)
    ]
    runs = pd.DataFrame(rows, columns=["agent", "env", "run", "regret"]).assign(stored=True)
    ranking = ranked(ratios_to_baseline(runs, "regret", "e"), runs, Regret(), 10, 0.05)
    assert ranking[["rank_low", "rank_high"]][:-1].to_numpy().tolist() == [[1, 2], [1, 2], [3, 4], [3, 4], [5, 5]]
    assert ranking["agent"].iloc[-1] == "perfect" and "no ratio" in ranking["unranked"].iloc[-1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protocol": "task"}, "did you mean 'tasks'"),
        ({"envs": "CausalBandit-Task1-v0"}, "fixes the environments"),
        ({"env_settings": {"arms": "all"}}, "fixes the environments"),
        ({"agents": "ts", "sweep": {"arms": ["mis", "all"]}}, "cannot sweep env.arms"),
        ({"runs": 10}, "fixes runs at 100"),
        ({"seed": 1}, "fixes seed at 0"),
        ({"horizon": 80}, "fixes horizon at 800"),
        ({"score": "best-arm"}, "fixes score at regret"),
        ({"epsilon": 0.1}, "has no epsilon"),
        ({"agents": {"ts": InTurn}}, "label of a stored agent"),
        ({"agents": {"scm-ucb": "scm-ucb:prior=1"}}, "label of a stored agent"),
    ],
)
def test_what_would_spoil_the_comparison_is_refused(settings, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        run_benchmark(**{"protocol": "tasks"} | settings, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_of_other_runs_is_refused(tmp_path, no_output):
    measured(tmp_path, DEFAULT_ENVS[0], "ts", horizon=800)
    with pytest.raises(UsageError, match="holds a benchmark with no protocol"):
        run_benchmark(protocol="tasks", out=tmp_path)


def test_scores_from_other_models_are_refused(tmp_path, monkeypatch):
    other = [agent._replace(fingerprints=dict.fromkeys(DEFAULT_ENVS, "")) for agent in read_scores("tasks")]
    monkeypatch.setattr("causal_gym.bench.request.protocol.read_scores", lambda name: other)
    with pytest.raises(DataError, match="Task1-v0 is not the model"):
        run_benchmark(protocol="tasks", out=tmp_path)


@pytest.mark.slow
def test_the_commands(tmp_path):
    assert re.findall(r"^(\S+) +\S+ ", cli("list").stdout.partition("\nprotocol ")[2], re.MULTILINE)[
        -len(PROTOCOLS) :
    ] == list(PROTOCOLS)
    done = cli("bench", "--protocol", "best-arm", "--no-figures", cwd=tmp_path)
    assert done.returncode == 0 and re.search(r"^scm-top-two° +23 +0\.\d+ \(.*\) +1 ", done.stdout, re.MULTILINE)
    assert [folder.name[:9] for folder in (tmp_path / "results").iterdir()] == ["best-arm-"]


def test_a_folder_can_be_read_as_its_first_run_lands(tmp_path, monkeypatch, no_output):
    measured(tmp_path, DEFAULT_ENVS[0], "ts")
    entrants = Store.entrants
    monkeypatch.setattr(Store, "entrants", lambda store, finished_only=False: [] if finished_only else entrants(store))
    assert len(load_results(tmp_path).runs) == 2
