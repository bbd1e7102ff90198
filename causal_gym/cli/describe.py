"""`describe`."""

from typing import Annotated

import typer

from causal_gym._terminal import show, working
from causal_gym.cli import options
from causal_gym.cli.display import print_json


def describe(
    env: Annotated[str, typer.Argument(help="An id or a model file, optionally with :key=value settings.")],
    arms: options.Arms = None,
    reward: options.Reward = None,
    hidden: options.Hidden = None,
    non_manipulable: options.NonManipulable = None,
    settings: options.Set = None,
    bounds: options.Bounds = True,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
) -> None:
    """Show an environment's graph, arms, exact means and regret bounds."""
    from causal_gym._output import write_figure
    from causal_gym.bench.kinds import kind_of
    from causal_gym.bench.request.tasks import resolve_task

    task = resolve_task(env, options.env_settings(arms, reward, hidden, non_manipulable, settings))
    with working("Finding the arms and their exact values"):
        bandit = task.make()
    kind = kind_of(bandit)
    if plot is not None:
        with working("Drawing the graph"):
            write_figure(kind.figure(bandit), plot)
    with working("Estimating the regret bounds, which --no-bounds skips" if bounds else "Finding the components"):
        description = kind.description(bandit, bounds)
    if as_json:
        print_json({"env": task.label} | description)
    else:
        show(f"{task.label}\ngraph: {description['graph']}")
        kind.show(description)
