"""`bench` and `report`."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from causal_gym._terminal import print_table, show, tell
from causal_gym.cli import options

if TYPE_CHECKING:
    from causal_gym.bench import Results


def bench(
    envs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ENV]...", help="Ids or model files, each with any :key=value. Default: Tasks 1 to 3."),
    ] = None,
    agents: Annotated[
        str | None, typer.Option(help="Names or package.module.Class, with commas: ts,scm-aam:gamma=0.2")
    ] = None,
    horizon: Annotated[int | None, typer.Option(help="Rounds in a run. Default: 800.")] = None,
    runs: Annotated[int, typer.Option(help="Runs for each environment and agent.")] = 100,
    seed: Annotated[int, typer.Option(help="The seed that all runs' seeds come from.")] = 0,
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
) -> None:
    """Run agents on environments. With no arguments, the experiment of Wei et al. (NeurIPS 2023)."""
    from causal_gym.bench import run_benchmark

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
        )
    except KeyboardInterrupt:
        tell("Interrupted. Finished runs are stored: repeat the command to resume.")
        raise typer.Exit(130) from None
    _show(results)


def _quiet_about_cancelled_jobs(failure: threading.ExceptHookArgs) -> None:
    """On Ctrl-C, joblib's manager thread can look up a job that it has just cancelled."""
    if not (failure.exc_type is KeyError and failure.thread and failure.thread.name == "ExecutorManagerThread"):
        threading.__excepthook__(failure)


def report(folder: Annotated[Path, typer.Argument(help="A benchmark's folder, finished or not.")]) -> None:
    """Rebuild a benchmark's tables, plots and HTML report from its stored runs."""
    from causal_gym.bench import load_results

    results = load_results(folder)
    results.write()
    _show(results)


def _show(results: "Results") -> None:
    columns = {"agent": ("agent", ""), "runs": ("runs", ""), **results.score.columns}
    columns["seconds_per_run"] = ("seconds a run", ".3f")
    for env, table in results.summary.groupby("env", sort=False) if len(results.summary) else ():
        show(f"\n{env}{results.score.heading(results.settings['horizon'])}")
        rows = [[format(row[name], style) for name, (_, style) in columns.items()] for row in table.to_dict("records")]
        print_table([title for title, _ in columns.values()], rows)
    show(f"\nTables, plots and report.html are in {results.folder}" if len(results.summary) else "No run has finished.")
    if len(results.software) > 1:
        tell("note: these runs come from more than one set of package versions")
    if len(results.failures):
        for (env, agent), table in results.failures.groupby(["env", "agent"], sort=False):
            first = table.iloc[0]
            tell(
                f"error: {agent} crashed in {len(table)} of its runs on {env}. The first is run {first['run']}, "
                f"with agent seed {first['agent_seed']} and environment seed {first['env_seed']}: "
                f"{first['error'].strip().splitlines()[-1]}"
            )
        tell(f"Every seed and traceback is in {results.folder / 'failures.csv'}")
        raise typer.Exit(1)
