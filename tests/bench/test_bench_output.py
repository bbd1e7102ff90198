"""What a benchmark writes for a paper."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from helpers import cli, play, task
from matplotlib.colors import to_hex
from scipy import stats

from causal_gym.agents import UCB
from causal_gym.bench import load_results, run_benchmark
from causal_gym.bench.scoring.comparison import bootstrap_interval, ratios_to_baseline
from causal_gym.errors import UsageError

ENVS = ["CausalBandit-Task1-v0", "CausalBandit-Task2-v0"]
AWKWARD = "[a]_b 5% & #1 {x} ~^\\input{secret} <é|ñ> $结果$"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    agents = {"ucb": "ucb", "ts": "ts", AWKWARD: "random"}
    settings = {"runs": 8, "horizon": 60, "jobs": 1, "bounds": False, "figure_format": "pdf"}
    return run_benchmark(ENVS, agents, out=tmp_path_factory.mktemp("paper"), **settings)


def test_pulls_and_curves_are_those_of_a_plain_loop(results):
    env, run = task("Task1"), results.runs.iloc[3]
    actions, _ = play(env, UCB(env.unwrapped.problem, seed=run["agent_seed"]), 60, int(run["env_seed"]))
    pulls = pd.read_csv(results.folder / "pulls.csv")
    own = pulls.query("env == @ENVS[0] and agent == 'ucb' and run == 3")
    assert list(pulls) == ["env", "agent", "run", "arm", "pulls"] and own["arm"].iloc[0] == "do(V1=0)"
    assert own["pulls"].tolist() == np.bincount(actions, minlength=4).tolist()
    curve = results.run_curves(ENVS[0], "ucb").query("run == 3")
    np.testing.assert_allclose(curve["regret"], np.cumsum(0.773 - env.unwrapped.arm_means[actions]))
    assert len(results.run_curves()) == 2 * 3 * 8 * 60
    with pytest.raises(UsageError, match="did you mean 'ucb'"):
        results.run_curves(agent="ubc")


def test_differences_are_welchs(results):
    for row in results.summary.itertuples():
        runs = results.runs[results.runs["env"] == row.env].groupby("agent")["regret"]
        own, best = runs.get_group(row.agent), runs.get_group(runs.mean().idxmin())
        expected = stats.ttest_ind(own, best, equal_var=False).confidence_interval() if row.difference else (0, 0)
        assert (row.difference_low, row.difference_high) == pytest.approx(tuple(expected))
        assert row.difference == pytest.approx(own.mean() - best.mean())


def test_the_aggregate_is_the_geometric_mean_over_the_baseline(results):
    means = results.summary.pivot(index="env", columns="agent", values="regret_mean")
    for baseline, table in (("ts", pd.read_csv(results.folder / "aggregate.csv")), ("ucb", results.aggregate("ucb"))):
        expected = [stats.gmean(means[agent] / means[baseline]) for agent in table["agent"]]
        np.testing.assert_allclose(table["ratio"], expected)


def test_a_bootstrap_of_five_runs_is_as_wide_as_students_interval():
    samples = np.random.default_rng(0).normal(size=(30, 5))
    widths = [np.ptp(bootstrap_interval(x)) / np.ptp(stats.ttest_1samp(x, 0).confidence_interval()) for x in samples]
    assert np.mean(widths) == pytest.approx(1, abs=0.06)


def test_the_aggregates_interval_covers_the_true_ratio():
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        scales = {(agent, env): env * factor for agent, factor in (("ours", 0.5), ("ts", 1)) for env in (1, 5, 20)}
        rows = [(*pair, *run) for pair, scale in scales.items() for run in enumerate(scale * rng.gamma(4, size=30))]
        ours = ratios_to_baseline(pd.DataFrame(rows, columns=["agent", "env", "run", "regret"]), "regret", "ts").iloc[0]
        covered.append(ours["ratio_low"] < 0.5 < ours["ratio_high"])
    assert 0.89 <= np.mean(covered) < 1


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize("main", ["summary.tex", "paper.tex"])
def test_the_latex_table_compiles_alone_and_in_a_paper(results, tmp_path, main):
    shutil.copy(results.folder / "summary.tex", tmp_path)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\begin{document}\begin{table}\input{summary}\end{table}After.\end{document}"
    )
    done = subprocess.run(["pdflatex", "-halt-on-error", main], cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0 and b"(1 page" in done.stdout.replace(b"\n", b""), done.stdout


def test_the_latex_table_holds_the_means_and_marks_the_best(results):
    text = (results.folder / "summary.tex").read_text()
    for row in results.summary.itertuples():
        cell = rf"{row.regret_mean:.1f} \pm {row.regret_se:.1f}"
        assert (f"$\\mathbf{{{cell}}}$" if row.difference == 0 else f"${cell}$") in text
    assert r"\input{secret}" not in text


def test_figures_come_in_the_format_asked_for(results):
    assert (results.folder / "regret.pdf").read_bytes().startswith(b"%PDF") and not list(results.folder.glob("*.png"))
    assert b"Type3" not in (results.folder / "regret.pdf").read_bytes()
    assert (results.folder / "report.html").read_text().count("data:image/png") == 3 + 2


@pytest.mark.slow
def test_a_sweep_from_the_command_line_plots_its_score_and_report_rebuilds_it(tmp_path):
    options = ["--agents", "ucb", "--runs", 2, "--horizon", 20, "--jobs", 1, "--no-bounds", "--out", "out"]
    assert cli("bench", ENVS[0], "--sweep", "arms=mis,pomis", *options, cwd=tmp_path).returncode == 0
    assert pd.read_csv(tmp_path / "out" / "runs.csv")["env.arms"].tolist() == ["mis", "mis", "pomis", "pomis"]
    assert cli("report", "out", "--figure-format", "svg", cwd=tmp_path).returncode == 0
    assert "<svg" in (tmp_path / "out" / "sweep_arms.svg").read_text()


def test_the_sweep_plot_holds_the_summarys_means(tmp_path, no_output):
    sweep = {"prior": [4, 0.1, 1]}
    results = run_benchmark(
        ENVS[0], ["scm-ts", "ts"], sweep=sweep, runs=2, horizon=20, jobs=1, bounds=False, out=tmp_path
    )
    stem, figure = next(results.figures())
    drawn = [line.get_xydata().tolist() for line in figure.axes[0].lines]
    swept = results.summary.dropna(subset="agent.prior").sort_values("agent.prior")
    level = results.summary["regret_mean"].iloc[-1]
    assert stem == "sweep_prior" and swept[["agent.prior", "regret_mean"]].to_numpy().tolist() in drawn
    assert [[0, level], [1, level]] in drawn


def test_an_agent_has_one_colour_in_every_figure(tmp_path, no_output):
    request = {"sweep": {"prior": [0.25, 1]}, "runs": 2, "horizon": 5, "jobs": 1, "bounds": False, "out": tmp_path}
    colours = {}
    for _, figure in run_benchmark(ENVS[0], ["blind-ucb", "ts", "ucb"], **request).figures():
        (legend,) = figure.legends
        drawn = {text.get_text(): to_hex(line.get_color()) for text, line in zip(legend.texts, legend.legend_handles)}
        assert len(set(drawn.values())) == len(drawn)
        assert all(colours.setdefault(label, colour) == colour for label, colour in drawn.items())
    assert colours[" blind-ucb"] == colours[" blind-ucb:prior=0.25"]


@pytest.mark.parametrize("score", ["regret", "simple-regret"])
def test_bands_and_bars_are_students_for_each_agents_own_runs(tmp_path, no_output, score):
    request = {"sweep": {"arms": ["all"]}, "score": score, "horizon": 4, "jobs": 1, "bounds": False, "out": tmp_path}
    run_benchmark(ENVS[1], "random", runs=5, **request)
    results = run_benchmark(ENVS[1], "ts", runs=8, **request)
    groups = results.runs.groupby("agent", sort=False)[results.score.measure]
    expected = [tuple(stats.ttest_1samp(values, 0).confidence_interval()) for _, values in groups]
    for stem, figure in results.figures():
        ends = [shape.get_paths()[0].vertices for shape in figure.axes[0].collections]
        ends = [points[points[:, 0] == points[:, 0].max(), 1] for points in ends]
        if stem != "optimal_pulls":
            np.testing.assert_allclose([(end.min(), end.max()) for end in ends], expected)


def test_curves_differ_without_colour_and_titles_are_short(results):
    axes = dict(results.figures())["regret"].axes
    assert [each.get_title() for each in axes] == ["Task1", "Task2"]
    assert len({line.get_marker() for line in axes[0].lines}) == len(axes[0].lines) == 3
    assert [line.is_dashed() for line in axes[0].lines] == [False, True, True]


def test_many_environments_share_one_curve(tmp_path):
    envs = [f"CausalBandit-Random-v0:variables=3:instance={instance}" for instance in range(13)]
    found = run_benchmark(envs, ["ts", "ucb"], runs=3, horizon=20, jobs=1, bounds=False, figures=False, out=tmp_path)
    assert not list(tmp_path.glob("*.png")) and "<img" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    (axes,) = next(found.figures())[1].axes
    by_env = found.runs.query("agent == 'ts'").groupby("env")["regret"]
    assert axes.get_title() == "the mean of 13 environments"
    assert axes.lines[0].get_ydata()[-1] == pytest.approx(by_env.mean().mean())
    top = max(y for x, y in axes.collections[0].get_paths()[0].vertices if x == 20)
    error = found.runs.query("agent == 'ts'").groupby("run")["regret"].mean().sem()  # a run's seeds are shared
    assert top - by_env.mean().mean() == pytest.approx(stats.t.ppf(0.975, 2) * error)


def test_labels_can_be_changed_afterwards(tmp_path):
    agents = ["ucb", "ts", "scm-hedge:margin=2"]
    run_benchmark(ENVS, agents, runs=2, horizon=10, jobs=1, bounds=False, figures=False, out=tmp_path)
    labels = ["--label", "ts=Thompson", "--label", "scm-hedge:margin=2=Ours (m=2)", "--label", f"{ENVS[0]}=Chain"]
    assert "over that of Thompson" in cli("report", tmp_path, "--no-figures", *labels).stdout
    assert list(pd.read_csv(tmp_path / "summary.csv")["agent"][:3]) == ["ucb", "Thompson", "Ours (m=2)"]
    assert "Chain & Task2" in (tmp_path / "summary.tex").read_text(encoding="utf-8")
    stored = load_results(tmp_path)
    assert list(stored.summary["agent"][:3]) == agents
    for wrong, complaint in (
        ({"tss": "T"}, "did you mean 'ts'"),
        ({"ts": "ucb"}, "two things"),
        ({"ts": " "}, "empty"),
    ):
        with pytest.raises(UsageError, match=complaint):
            stored.write(labels=wrong)


@pytest.mark.parametrize(("copies", "runs"), [(1, 30), (4, 30), (3, 4)])
def test_a_ratios_interval_holds_where_environments_share_their_luck(copies, runs):
    """An agent that ignores what tells two environments apart has the same runs on both."""
    rng, held = np.random.default_rng(0), []
    names = pd.MultiIndex.from_product([["a", "b"], range(2 * copies), range(runs)], names=["agent", "env", "run"])
    for _ in range(200):
        scores = np.repeat(rng.gamma(3, size=(2, 2, runs)), copies, axis=1) * np.reshape([2, 1], (2, 1, 1))
        row = ratios_to_baseline(names.to_frame(index=False).assign(x=scores.ravel()), "x", "b").iloc[0]
        held.append(row["ratio_low"] < 2 < row["ratio_high"])
    assert 0.91 < np.mean(held) < 0.99
