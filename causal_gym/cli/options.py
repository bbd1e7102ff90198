"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

Arms = Annotated[str | None, typer.Option(help="pomis (default), mis, all, all-at-once, atomic, or a JSON list.")]
Bounds = Annotated[bool, typer.Option(help="Estimate the regret bounds, which takes a few seconds.")]
Graph = Annotated[Path, typer.Option(help="A graph file: lines such as X -> Y and X <-> Y, or a dagitty export.")]
Level = Annotated[float, typer.Option(help="The intervals' confidence level.")]
Plot = Annotated[Path | None, typer.Option(help="Draw to this .png, .svg or .pdf file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]


def split_list(text: str | None) -> list[str]:
    """Split at commas, except those inside a setting's brackets."""
    return [part.strip() for part in re.findall(r"(?:\[[^\]]*\]|\{[^}]*\}|[^,])+", text or "") if part.strip()]


def env_settings(arms: str | None) -> dict[str, Any]:
    from causal_gym.bench.settings import parse_value

    return {} if arms is None else {"arms": parse_value(arms)}
