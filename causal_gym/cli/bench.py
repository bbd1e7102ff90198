"""`bench` and `report`."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from causal_gym._terminal import print_table, show, tell
from causal_gym.cli import options

if TYPE_CHECKING:
    from causal_gym.bench import Results

_MOST_ENVS_WITH_RANKING = 4

Baseline = Annotated[
    str | None, typer.Option(help="The agent that the aggregate divides by. Default: ts, or the first.")
]
Figures = Annotated[bool, typer.Option(help="Draw the plots and graphs.")]
FigureFormat = Annotated[str, typer.Option(help="png, pdf or svg.")]


def bench(
    envs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ENV]...", help="Ids or model files, each with any :key=value. Default: Tasks 1 to 3."),
    ] = None,
    agents: Annotated[
        str | None, typer.Option(help="Names or package.module.Class, with commas: ts,scm-aam:gamma=0.2")
    ] = None,
    protocol: Annotated[
        str | None, typer.Option(help="A fixed benchmark that ranks your agents among stored ones. See `list`.")
    ] = None,
    horizon: Annotated[
        int | None, typer.Option(help="Rounds in a run, or its budget or cap. Default: the folder's, or the ids' own.")
    ] = None,
    runs: Annotated[int | None, typer.Option(help="Runs for each environment and agent. Default: 100.")] = None,
    seed: Annotated[int | None, typer.Option(help="The seed that all runs' seeds come from. Default: 0.")] = None,
    jobs: Annotated[int | None, typer.Option(help="Worker processes. Default: all cores.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="A new or empty folder, or one to resume. Default: under results/.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(help="Run on the Dask scheduler at this address.")] = None,
    arms: options.Arms = None,
    reward: options.Reward = None,
    hidden: options.Hidden = None,
    non_manipulable: options.NonManipulable = None,
    settings: options.Set = None,
    bounds: options.Bounds = True,
    sweep: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B,C", help="Every value, for what has that setting. Repeated, it is a product."),
    ] = None,
    epsilon: Annotated[
        float | None, typer.Option(help="The tolerance that answers are graded by. Default: 0.02 for best-arm.")
    ] = None,
    score: Annotated[
        str | None, typer.Option(help="regret, simple-regret or best-arm. Default: the folder's, or regret.")
    ] = None,
    delta: Annotated[
        float | None, typer.Option(help="The chance of a wrong answer that agents are allowed. Default: 0.05.")
    ] = None,
    baseline: Baseline = None,
    figure_format: FigureFormat = "png",
    figures: Figures = True,
) -> None:
    """Run agents on environments. With no arguments, the experiment of Wei et al. (NeurIPS 2023)."""
    from causal_gym.bench import run_benchmark
    from causal_gym.bench.request.sweeps import parse_sweep

    threading.excepthook = _quiet_about_cancelled_jobs
    try:
        results = run_benchmark(
            envs,
            None if agents is None else options.split_list(agents),
            horizon=horizon,
            runs=runs,
            seed=seed,
            jobs=jobs,
            out=out,
            scheduler=scheduler,
            env_settings=options.env_settings(arms, reward, hidden, non_manipulable, settings),
            bounds=bounds,
            progress=True,
            sweep=parse_sweep(sweep or ()),
            epsilon=epsilon,
            score=score,
            delta=delta,
            baseline=baseline,
            figure_format=figure_format,
            figures=figures,
            protocol=protocol,
        )
    except KeyboardInterrupt:
        tell("Interrupted. Finished runs are stored: repeat the command to resume.")
        raise typer.Exit(130) from None
    _show(results, baseline, figures)


def _quiet_about_cancelled_jobs(failure: threading.ExceptHookArgs) -> None:
    """On Ctrl-C, joblib's manager thread can look up a job that it has just cancelled."""
    if not (failure.exc_type is KeyError and failure.thread and failure.thread.name == "ExecutorManagerThread"):
        threading.__excepthook__(failure)


def report(
    folder: Annotated[Path, typer.Argument(help="A benchmark's folder, finished or not.")],
    baseline: Baseline = None,
    figure_format: FigureFormat = "png",
    figures: Figures = True,
    label: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Another name for an agent or environment. Repeatable.")
    ] = None,
) -> None:
    """Rebuild a benchmark's tables, plots and HTML report from its stored runs."""
    from causal_gym.bench import load_results
    from causal_gym.bench.reporting.labels import parse_labels, relabelled

    results = load_results(folder)
    labels = parse_labels(label or (), results)
    results.write(figure_format, baseline, figures, labels)
    _show(relabelled(results, labels, baseline or results.baseline), None, figures)


def _show_tables(results: "Results", baseline: str | None) -> None:
    from causal_gym.bench.reporting.cells import BEHIND_THE_BEST, aggregate_cells, cell, difference_cell
    from causal_gym.bench.reporting.marking import marked_results, marked_table
    from causal_gym.bench.scoring import learning

    score = results.score
    columns = {"agent": ("agent", ""), "runs": ("runs", ""), **score.columns}
    columns |= {name: column for name, column in learning.COLUMNS.items() if name in results.summary}
    header = [*(title for title, _ in columns.values()), BEHIND_THE_BEST, "seconds a run"]
    summary = marked_results(results).summary
    if "protocol" in results.settings:  # its ranking matters most, and must not scroll away
        is_short = summary["env"].nunique() <= _MOST_ENVS_WITH_RANKING
        summary = summary[[is_short] * len(summary)].sort_values(["env", "difference"], kind="stable")
    for env, table in summary.groupby("env", sort=False):
        show(f"\n{env}{score.heading(results.settings)}")
        rows = []
        for row in table.to_dict("records"):
            rows.append([cell(row[name], style) for name, (_, style) in columns.items()])
            rows[-1] += [difference_cell(row, score), cell(row["seconds_per_run"], ".3f")]
        print_table(header, rows)
    if aggregate := aggregate_cells(marked_table(results.aggregate(baseline), results), score):
        show(f"\n{aggregate.title}")
        print_table(aggregate.header, aggregate.rows)


def _show(results: "Results", baseline: str | None, has_plots: bool) -> None:
    from causal_gym.bench.reporting.cells import last_line

    if len(results.summary):
        _show_tables(results, baseline)
        show(f"\nTables{', plots' * has_plots} and report.html are in {results.folder}")
    else:
        show("No run has finished.")
    if len(results.software) > 1:
        tell("note: these runs come from more than one set of package versions")
    if len(results.failures):
        for (env, agent), table in results.failures.groupby(["env", "agent"], sort=False):
            first = table.iloc[0]
            tell(
                f"error: {agent} crashed in {len(table)} of its runs on {env}. The first is run {first['run']}, "
                f"with agent seed {first['agent_seed']} and environment seed {first['env_seed']}: "
                f"{last_line(first['error'])}"
            )
        tell(f"Every seed and traceback is in {results.folder / 'failures.csv'}")
        raise typer.Exit(1)
