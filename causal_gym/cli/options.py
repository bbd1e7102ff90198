"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from causal_gym.errors import UsageError

Arms = Annotated[
    str | None, typer.Option(help="pomis (default), mis, told, all, all-at-once, atomic, up-to-2, or a JSON list.")
]
Reward = Annotated[str | None, typer.Option(help="For a model file: Y, or Y=state to pay 1 for that state.")]
Hidden = Annotated[list[str] | None, typer.Option(help="For a model file: variables to hide, with commas.")]
NonManipulable = Annotated[list[str] | None, typer.Option(help="Variables that cannot be set, with commas.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any other environment setting.")]
Bounds = Annotated[bool, typer.Option(help="Estimate the regret bounds, which takes a few seconds.")]
GRAPH_HELP = "A graph file: lines such as X -> Y, or dagitty, DOT, GML or bnlearn."
Graph = Annotated[Path, typer.Option(help=GRAPH_HELP)]
Level = Annotated[float, typer.Option(help="The intervals' confidence level.")]
Plot = Annotated[Path | None, typer.Option(help="Draw to this .png, .svg or .pdf file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]


def split_list(text: str | None) -> list[str]:
    """Split at commas, except those inside a setting's brackets."""
    from causal_gym.bench.request.settings import split_outside_brackets

    return [part.strip() for part in split_outside_brackets(text or "", ",") if part.strip()]


def names(repeated: list[str] | None) -> list[str]:
    """From an option that may be repeated, and may hold commas."""
    return [name for text in repeated or () for name in split_list(text)]


def env_settings(
    arms: str | None, reward: str | None, hidden: list[str] | None, fixed: list[str] | None, more: list[str] | None
) -> dict[str, Any]:
    from causal_gym.bench.request.settings import parse_value, split_settings

    stray, settings = split_settings("".join(f":{setting}" for setting in more or ()))
    if stray:
        raise UsageError(f"--set takes KEY=VALUE, not {stray[1:]!r}")
    given = {
        "arms": arms and parse_value(arms),
        "reward": reward,
        "hidden": names(hidden),
        "non_manipulable": names(fixed),
    }
    return settings | {key: value for key, value in given.items() if value}
