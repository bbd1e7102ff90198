"""`suggest`."""

import collections
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from causal_gym._terminal import print_table, show
from causal_gym.cli import options
from causal_gym.cli.display import print_json, print_warnings
from causal_gym.errors import UsageError

if TYPE_CHECKING:
    from causal_gym.studies import Suggestion


def suggest(
    log: Annotated[Path, typer.Argument(help="Experiments so far: a column per variable, and do. CSV, TSV or xlsx.")],
    graph: options.Graph,
    reward: Annotated[str, typer.Option(help="Y, or Y=state to pay 1 for that state.")],
    batch: Annotated[int, typer.Option(help="How many interventions to propose.")] = 1,
    agent: Annotated[str, typer.Option(help="scm-hedge, scm-ucb, scm-ts or scm-aam.")] = "scm-hedge",
    arms: options.Arms = None,
    non_manipulable: options.NonManipulable = None,
    reward_values: Annotated[str | None, typer.Option(help="What each state pays: low=0,mid=0.5,high=1")] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="Columns that are not variables, with commas.")] = None,
    level: options.Level = 0.95,
    seed: Annotated[int, typer.Option(help="The agent's seed.")] = 0,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
) -> None:
    """Propose the next experiment, from a graph and a log. The log is never written to."""
    from causal_gym import studies
    from causal_gym.bench.settings import parse_value

    suggestion = studies.suggest(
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
    )
    if plot is not None:
        suggestion.plot(plot)
    if as_json:
        print_json(suggestion.to_dict())
    else:
        _show(suggestion)
    print_warnings(suggestion.warnings)


def _reward_values(text: str) -> list[Any] | dict[str, Any]:
    """`0,0.5,1` as a list, and `low=0,high=1` as a mapping."""
    from causal_gym.bench.settings import parse_value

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
    show(f"{suggestion.rows:,} rows. The reward is {pays}.")
    if suggestion.assumed:
        show("States assumed (declare them in the graph, as in 'dose: low, high', if there are others):")
        for name in suggestion.assumed:
            show(f"  {name}: {', '.join(map(str, suggestion.states[name]))}")
    show()
    print_table(
        ["candidate", "trials", "estimate", f"{suggestion.level:.0%} interval"],
        [
            [
                arm_label(arm),
                f"{trials:,}",
                "no data" if math.isnan(mean) else f"{mean:.3f}",
                f"{low:.3f} to {high:.3f}",
            ]
            for arm, trials, mean, low, high in suggestion.candidates.itertuples(index=False)
        ],
    )
    show()
    if suggestion.ruled_out:
        sets = ["{" + ", ".join(names) + "}" if names else "nothing" for names in suggestion.ruled_out]
        more = ", and more" * (len(sets) > 12)
        show(f"Never better than the best choice, by the graph alone: setting {', '.join(sets[:12])}{more}")
    if suggestion.never_set:
        show(f"Never worth setting: {', '.join(suggestion.never_set)}")
    show(f"Best so far: {'unknown' if suggestion.best is None else arm_label(suggestion.best)}")
    for arm, times in collections.Counter(suggestion.next).items():
        show(f"Next: {arm_label(arm)}{'' if arm else ', which is to only observe'}{f', {times} times' * (times > 1)}")
