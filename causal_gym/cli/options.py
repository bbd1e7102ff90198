"""Options that several commands share."""

import re
from typing import Annotated, Any

import typer

Arms = Annotated[str | None, typer.Option(help="pomis (default), mis, all, all-at-once, atomic, or a JSON list.")]
Bounds = Annotated[bool, typer.Option(help="Estimate the regret bounds, which takes a few seconds.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]


def split_list(text: str | None) -> list[str]:
    """Split at commas, except those inside a setting's brackets."""
    return [part.strip() for part in re.findall(r"(?:\[[^\]]*\]|[^,])+", text or "") if part.strip()]


def env_settings(arms: str | None) -> dict[str, Any]:
    from causal_gym.bench.settings import parse_value

    return {} if arms is None else {"arms": parse_value(arms)}
