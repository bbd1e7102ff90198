"""`suggest`."""

import atexit
import gc
from pathlib import Path
from typing import Annotated, Any

import typer

from causal_gym._terminal import working
from causal_gym.cli import options
from causal_gym.cli.display import print_json, print_warnings
from causal_gym.errors import UsageError


def suggest(
    log: Annotated[Path, typer.Argument(help="Experiments so far: a column per variable, and do. Text or xlsx.")],
    reward: Annotated[str, typer.Option(help="Y, or Y=state to pay 1 for that state.")],
    graph: Annotated[Path | None, typer.Option(help=f"{options.GRAPH_HELP} With none, it is learnt.")] = None,
    doubt: Annotated[
        float | None, typer.Option(help="The chance that a variable's causes are not as drawn, such as 0.25.")
    ] = None,
    minimise: Annotated[bool, typer.Option("--minimise", "--minimize", help="Less of the reward is better.")] = False,
    do: Annotated[str | None, typer.Option(help="What every row set, as in A+B, if there is no column do.")] = None,
    do_column: Annotated[str | None, typer.Option(help="The column to read as do: names or column numbers.")] = None,
    goal: Annotated[str, typer.Option(help="earn while learning, or find the best and say when to stop.")] = "earn",
    costs: Annotated[
        Path | None, typer.Option(help="For find: a table of variable and cost. A row costs 1 more.")
    ] = None,
    delta: Annotated[float | None, typer.Option(help="For find: the chance of a wrong stop. Default: 0.05.")] = None,
    epsilon: Annotated[
        float | None, typer.Option(help="For find: a loss that does not matter. Default: at most the reward's sd / 20.")
    ] = None,
    context: Annotated[
        list[str] | None, typer.Option(help="Variables seen before acting, with commas: advice for each segment.")
    ] = None,
    fit: Annotated[
        str, typer.Option(help="cells (a mean for each candidate), regression (they share) or auto.")
    ] = "auto",
    ranges: Annotated[
        list[str] | None, typer.Option("--range", help="Any value between these ends may be advised: Time=77:93")
    ] = None,
    control: Annotated[
        list[str] | None, typer.Option(help="The candidate that differences are from: trt=A. Default: the best.")
    ] = None,
    count: Annotated[str | None, typer.Option(help="A column that says how many rows each stands for.")] = None,
    out_of: Annotated[str | None, typer.Option(help="A column of totals. The reward then counts successes.")] = None,
    repeats: Annotated[bool, typer.Option(help="Whether it may advise what is in the log or the batch.")] = True,
    batch: Annotated[int, typer.Option(help="How many interventions to propose.")] = 1,
    agent: Annotated[
        str, typer.Option(help="For earn: scm-hedge, scm-learn, scm-ucb, scm-ts or scm-aam.")
    ] = "scm-hedge",
    arms: options.Arms = None,
    non_manipulable: options.NonManipulable = None,
    reward_values: Annotated[str | None, typer.Option(help="What each state pays: low=0,mid=0.5,high=1")] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="Columns to leave out without a note, with commas.")] = None,
    level: options.Level = 0.95,
    seed: Annotated[int, typer.Option(help="The agent's seed.")] = 0,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
) -> None:
    """Propose the next experiment, from a log and any graph. The log is never written to."""
    from causal_gym import studies
    from causal_gym.bench.request.settings import parse_value
    from causal_gym.cli.advice import show_suggestion
    from causal_gym.graphs.sources import is_unknown

    ask = working("Weighing the candidates. A first run also compiles, once")(studies.suggest)
    suggestion = ask(
        log,
        None if is_unknown(str(graph)) else graph,
        reward,
        batch=batch,
        agent=agent,
        arms=parse_value(arms or "pomis"),
        non_manipulable=options.names(non_manipulable),
        reward_values=None if reward_values is None else _reward_values(reward_values),
        ignore=options.names(ignore),
        level=level,
        seed=seed,
        minimise=minimise,
        do=do,
        do_column=do_column,
        goal=goal,
        costs=costs,
        delta=delta,
        epsilon=epsilon,
        context=options.names(context),
        fit=fit,
        ranges=_ranges(ranges),
        control=_control(control) if control else None,
        count=count,
        out_of=out_of,
        repeats=repeats,
        doubt=doubt,
    )
    if plot is not None:
        suggestion.plot(plot)
    if as_json:
        print_json(suggestion.to_dict())
    else:
        show_suggestion(suggestion)
    print_warnings(suggestion.all_warnings())
    atexit.register(gc.freeze)  # the last search for garbage takes longer than a small trial's answer


def _reward_values(text: str) -> list[Any] | dict[str, Any]:
    """`0,0.5,1` as a list, and `low=0,high=1` as a mapping."""
    from causal_gym.bench.request.settings import parse_value

    parts = options.split_list(text)
    if not any("=" in part for part in parts):
        return list(map(parse_value, parts))
    values = {}
    for part in parts:
        state, _, value = map(str.strip, part.rpartition("="))
        if not state:
            raise UsageError(f"--reward-values must name every state or none, as in low=0,high=0.5; {part!r} has none")
        if state in values:
            raise UsageError(f"--reward-values names the state {state} twice")
        values[state] = parse_value(value)
    return values


def _ranges(typed: list[str] | None) -> dict[str, tuple[float, float]]:
    ranges = {}
    for part in options.names(typed):
        name, _, ends = map(str.strip, part.rpartition("="))
        try:
            low, high = map(float, ends.split(":"))
        except ValueError:
            name = ""
        if not name:
            raise UsageError(f"--range takes a variable and its two ends, as in Time=77:93, not {part!r}")
        if name in ranges:
            raise UsageError(f"{name} has two ranges")
        ranges[name] = low, high
    return ranges


def _control(typed: list[str]) -> dict[str, str]:
    """Commas part the variables, unless they are in a value."""
    control = {}
    for text in typed:
        parts = options.split_list(text)
        for part in parts if all("=" in part for part in parts) else [text]:
            name, equals, state = map(str.strip, part.partition("="))
            if not equals or name in control:
                raise UsageError(f"--control takes each variable once, with its value, as in trt=A, not {part!r}")
            control[name] = state
    return control
