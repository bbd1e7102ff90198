"""`suggest`."""

import collections
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from causal_gym._terminal import print_table, show, working
from causal_gym.cli import options
from causal_gym.cli.display import WIDTH, common_style, print_json, print_warnings, show_wrapped
from causal_gym.errors import UsageError

if TYPE_CHECKING:
    from causal_gym.studies import Suggestion


def suggest(
    log: Annotated[Path, typer.Argument(help="Experiments so far: a column per variable, and do. Text or xlsx.")],
    graph: options.Graph,
    reward: Annotated[str, typer.Option(help="Y, or Y=state to pay 1 for that state.")],
    minimise: Annotated[bool, typer.Option("--minimise", "--minimize", help="Less of the reward is better.")] = False,
    do: Annotated[str | None, typer.Option(help="What every row set, as in A+B, if there is no column do.")] = None,
    do_column: Annotated[str | None, typer.Option(help="The column to read as do: names or column numbers.")] = None,
    goal: Annotated[str, typer.Option(help="earn while learning, or find the best and say when to stop.")] = "earn",
    costs: Annotated[
        Path | None, typer.Option(help="For find: a table of variable and cost. A row costs 1 more.")
    ] = None,
    delta: Annotated[float | None, typer.Option(help="For find: the chance of a wrong stop. Default: 0.05.")] = None,
    epsilon: Annotated[
        float | None, typer.Option(help="For find: a loss that does not matter. Default: the reward's sd / 20.")
    ] = None,
    context: Annotated[
        list[str] | None, typer.Option(help="Variables seen before acting, with commas: advice for each segment.")
    ] = None,
    batch: Annotated[int, typer.Option(help="How many interventions to propose.")] = 1,
    agent: Annotated[str, typer.Option(help="For earn: scm-hedge, scm-ucb, scm-ts or scm-aam.")] = "scm-hedge",
    arms: options.Arms = None,
    non_manipulable: options.NonManipulable = None,
    reward_values: Annotated[str | None, typer.Option(help="What each state pays: low=0,mid=0.5,high=1")] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="Columns to leave out without a note, with commas.")] = None,
    level: options.Level = 0.95,
    seed: Annotated[int, typer.Option(help="The agent's seed.")] = 0,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
) -> None:
    """Propose the next experiment, from a graph and a log. The log is never written to."""
    from causal_gym import studies
    from causal_gym.bench.request.settings import parse_value

    ask = working("Weighing the candidates. A first run also compiles, once")(studies.suggest)
    suggestion = ask(
        log,
        graph,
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
    )
    if plot is not None:
        suggestion.plot(plot)
    if as_json:
        print_json(suggestion.to_dict())
    else:
        _show(suggestion)
    print_warnings(suggestion.all_warnings())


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


def _show(suggestion: "Suggestion") -> None:
    from causal_gym.models.discrete.problem import arm_label

    pays = ", ".join(f"{value:g} for {suggestion.reward}={state}" for state, value in suggestion.pays.items())
    reward = pays or f"{suggestion.reward}, in its own units"
    if not suggestion.rows and suggestion.reward in suggestion.assumed:
        reward = f"taken to be {reward}, until the log shows other values"
    rows = f"{suggestion.rows:,} row{'' if suggestion.rows == 1 else 's'}"
    show_wrapped(f"{rows}. The reward is {reward}.{' Lower is better.' if suggestion.minimise else ''}")
    if suggestion.assumed:
        show("States assumed (declare them in the graph, as in 'dose: low, high', if there are others):")
        for name in suggestion.assumed:
            show_wrapped(f"  {name}: {', '.join(map(str, suggestion.states[name]))}")
    if not suggestion.segments:
        return _show_advice(suggestion)
    for note in suggestion.notes:
        show_wrapped(f"Note: {note}.")
    for segment in suggestion.segments:
        show()
        show_wrapped(f"== {segment.segment}: {segment.rows:,} rows")
        _show_advice(segment)
    show()
    show_wrapped(f"== One choice for all: {'unknown' if suggestion.best is None else arm_label(suggestion.best)}")
    if suggestion.gain is None:
        show("What acting by segment gains over it is not known yet.")
    elif all(segment.best == suggestion.best for segment in suggestion.segments):
        show("It is also the best so far in every segment, so acting by segment gains nothing yet.")
    else:
        gain, low, high = (f"{suggestion.gain[key]:.3g}" for key in ("estimate", "low", "high"))
        show_wrapped(f"Acting by segment gains {gain} a row ({100 * suggestion.level:g}% interval: {low} to {high}).")


def _show_advice(suggestion: "Suggestion") -> None:
    from causal_gym.models.discrete.problem import arm_label

    for note in suggestion.notes:
        show_wrapped(f"Note: {note}.")
    show()
    _show_candidates(suggestion)
    show()
    if suggestion.ruled_out:
        sets = ["{" + ", ".join(names) + "}" if names else "no variable" for names in suggestion.ruled_out]
        more = ", and more" if len(sets) > 12 else ""
        show_wrapped(f"Never better than the best choice, by the graph alone: setting {', '.join(sets[:12])}{more}")
    if suggestion.never_set:
        show_wrapped(f"Never worth setting: {', '.join(suggestion.never_set)}")
    show_wrapped(f"Best so far: {'unknown' if suggestion.best is None else arm_label(suggestion.best)}")
    if suggestion.goal == "find":
        show_wrapped(_verdict(suggestion))
    for arm, times in collections.Counter(() if suggestion.stop else suggestion.next).items():
        observing = "" if arm else ", which is to only observe"
        show_wrapped(f"Next: {arm_label(arm)}{observing}{f', {times} times' if times > 1 else ''}")


def _show_candidates(suggestion: "Suggestion") -> None:
    from causal_gym.models.discrete.problem import arm_label

    table = suggestion.candidates
    known = table[table["identified"]]
    style = common_style(known["estimate"], (known["high"] - known["low"]) / 2)

    def number(value: float) -> str:
        return "" if math.isnan(value) else format(value, f"z{style}")

    def estimate(row: Any) -> str:
        is_silent = math.isnan(row.estimate) and math.isnan(row.model)
        return number(row.estimate) if row.identified else "no data" if is_silent else "not identified"

    rows = list(table.itertuples())
    columns = {
        "candidate": [arm_label(row.intervention) + ("" if row.eligible else " *") for row in rows],
        "trials": [f"{row.trials:,}" for row in rows],
        "observed": [number(row.observed) for row in rows],
        **({} if suggestion.trusts_graph else {"by the graph": [number(row.model) for row in rows]}),
        "estimate": list(map(estimate, rows)),
        f"{100 * suggestion.level:g}% interval": [
            f"{number(row.low)} to {number(row.high)}" if math.isfinite(row.high) else "unbounded" for row in rows
        ],
    }
    if not suggestion.rows:
        columns.popitem()
    print_table(list(columns), list(zip(*columns.values())), width=WIDTH)
    if not table["eligible"].all():
        show("* was tried, but --arms or --non-manipulable excludes it from the advice")


def _verdict(suggestion: "Suggestion") -> str:
    from causal_gym.models.discrete.problem import arm_label

    claim = f"within {suggestion.epsilon:.3g} of the best candidate"
    if suggestion.stop and suggestion.best is not None and suggestion.delta is not None:
        sure = f"{100 * (1 - suggestion.delta):.4g}%"
        return f"Stop, and use {arm_label(suggestion.best)}: it is {claim}, with {sure} confidence."
    if suggestion.rows_to_go is None:
        return "Go on. It cannot yet say for how long."
    rows = f"{suggestion.rows_to_go:,} more row{'s' if suggestion.rows_to_go > 1 else ''}"
    cost = f", at a cost of {suggestion.cost_to_go:,.0f}," if suggestion.cost_to_go != suggestion.rows_to_go else ""
    return f"Go on: roughly {rows}{cost} should show which is {claim}."
