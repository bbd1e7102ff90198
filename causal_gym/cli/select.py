"""`select`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from causal_gym._terminal import print_table, show
from causal_gym.cli import options
from causal_gym.cli.display import figure, print_json, print_warnings

if TYPE_CHECKING:
    from causal_gym.studies import Selection


def select(
    table: Annotated[Path, typer.Argument(help="The pilot's rows: CSV, TSV or xlsx.")],
    graph: options.Graph,
    treatment: Annotated[str, typer.Option(help="A binary variable; X=value names the treated value.")],
    outcome: Annotated[str, typer.Option(help="A numeric variable.")],
    costs: Annotated[Path, typer.Option(help="A table with the columns variable and cost.")],
    row_cost: Annotated[float, typer.Option(help="What each row costs besides its variables.")] = 0.0,
    target_se: Annotated[
        float | None, typer.Option(help="The main study's standard error. Default: the outcome's sd / 20.")
    ] = None,
    level: options.Level = 0.95,
    learner: Annotated[str, typer.Option(help="auto, linear, products, spline or boosting.")] = "auto",
    max_designs: Annotated[int, typer.Option(help="The cap on the number of designs.")] = 64,
    seed: Annotated[int, typer.Option(help="For the cross-fitting folds.")] = 0,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
) -> None:
    """Rank the ways to estimate an effect by cost times variance, from a pilot table."""
    from causal_gym import studies

    selection = studies.select(
        table,
        graph,
        treatment,
        outcome,
        costs,
        row_cost=row_cost,
        target_se=target_se,
        level=level,
        learner=learner,
        max_designs=max_designs,
        seed=seed,
    )
    if as_json:
        print_json(selection.to_dict())
    else:
        _show(selection)
    print_warnings(selection.warnings)
    if plot is not None:
        selection.plot(plot)


def _show(selection: "Selection") -> None:
    from causal_gym.graphs.designs import Design

    def interval(row: Any, name: str) -> str:
        return f"{figure(row[name])} ({figure(row[f'{name}_low'])} to {figure(row[f'{name}_high'])})"

    rows = selection.designs.to_dict("records")
    measures = {"effect": "effect", "variance": "variance", "cost_variance": "cost x variance"}
    show(f"{selection.rows_used:,} rows used, {selection.rows_missing:,} left out; {selection.level:.0%} intervals\n")
    print_table(
        ["design", "verdict", "learner", "cost a row", *measures.values(), "rows needed", "money needed"],
        [
            [
                Design(row["kind"], row["covariates"]),
                ("ruled out" if row["ruled_out"] else "in the running" if rank else "best")
                + (", poor overlap" if row["poor_overlap"] else ""),
                row["learner"],
                f"{row['cost']:,g}",
                *(interval(row, name) for name in measures),
                f"{row['rows_needed']:,}",
                figure(row["cost_needed"]),
            ]
            for rank, row in enumerate(rows)
        ],
        text_columns=3,
    )
    for design, reason in selection.skipped:
        show(f"skipped {design}: {reason}")
    show(
        f"\nBest: {selection.best}. A standard error of {selection.target_se:,g} needs "
        f"{rows[0]['rows_needed']:,} rows, which cost {figure(rows[0]['cost_needed'])}. Other designs not ruled out: "
        f"{sum(not row['ruled_out'] for row in rows) - 1}."
    )
