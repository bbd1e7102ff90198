"""The `causal-gym` command. Commands import what they need when they run, which keeps `--help` quick."""

import gc
import io
import sys
import warnings

import typer

from causal_gym._terminal import tell
from causal_gym.cli import bench, catalogue, describe, select, suggest
from causal_gym.errors import CausalGymError

__all__ = ["main"]

app = typer.Typer(
    help="Environments, agents and benchmarks for causal bandits.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("list")(catalogue.list_all)
app.command()(describe.describe)
app.command()(bench.bench)
app.command()(bench.report)
app.command()(suggest.suggest)
app.command()(select.select)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr has it, for names outside the encoding
    gc.set_threshold(10_000)  # or a short command spends a seventh of its time searching new imports for garbage
    warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
    try:
        app(prog_name="causal-gym")
    except CausalGymError as error:
        tell(f"error: {error}")
        sys.exit(2)
