"""`select`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from causal_gym._terminal import print_table, show, working
from causal_gym.cli import options
from causal_gym.cli.display import WIDTH, common_style, figure, print_json, print_warnings, roughly, show_wrapped

if TYPE_CHECKING:
    from causal_gym.studies import Selection

_SHOWN = 16


def select(
    table: Annotated[Path, typer.Argument(help="The pilot's rows: text or xlsx.")],
    graph: options.Graph,
    treatment: Annotated[str, typer.Option(help="A variable; X=value names the treated value.")],
    outcome: Annotated[str, typer.Option(help="A numeric variable.")],
    costs: Annotated[Path, typer.Option(help="A table with the columns variable and cost.")],
    control: Annotated[str | None, typer.Option(help="The value to compare with, if there are more than two.")] = None,
    estimand: Annotated[str, typer.Option(help="ate, the average effect, or att, that on the treated.")] = "ate",
    cluster: Annotated[str | None, typer.Option(help="A column that says which rows belong together.")] = None,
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

    selection = working("Estimating each design")(studies.select)(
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
        estimand=estimand,
        cluster=cluster,
        control=control,
    )
    if as_json:
        print_json(selection.to_dict())
    else:
        _show(selection)
    print_warnings(selection.warnings)
    if plot is not None:
        selection.plot(plot)


def _show(selection: "Selection") -> None:
    from causal_gym.graphs.designs import Design, short_labels

    def verdict(rank: int, row: Any) -> str:
        word = "ruled out" if row.ruled_out else "open" if rank else "best"
        return f"{word} *" if row.poor_overlap else word

    def needed(row: Any, price: float = 1) -> str:
        return " to ".join(roughly(price * rows) for rows in (row.rows_needed_low, row.rows_needed_high))

    rows = list(selection.designs.itertuples())
    best, style = rows[0], common_style([row.effect for row in rows], [row.effect_high - row.effect for row in rows], 0)
    labels = short_labels([Design(row.kind, row.covariates) for row in rows])
    shown = [(rank, row) for rank, row in enumerate(rows) if rank < _SHOWN or not row.ruled_out]
    clusters = f" in {selection.clusters:,} clusters" if selection.clusters else ""
    other = f", and {selection.rows_other:,} had another treatment" if selection.rows_other else ""
    show_wrapped(f"Estimand ({selection.estimand.upper()}): {selection.question}.")
    show_wrapped(f"{selection.rows_used:,} rows used{clusters}, {selection.rows_missing:,} left out{other}.")
    show()
    print_table(
        ["design", "verdict", "cost a row", f"effect ({100 * selection.level:g}%)", "cost x variance", "rows needed"],
        [
            [
                labels[rank],
                verdict(rank, row),
                f"{row.cost:,.4g}" if row.cost < 1000 else figure(row.cost),
                f"{row.effect:z{style}} ± {row.effect_high - row.effect:{style}}",
                figure(row.cost_variance),
                needed(row),
            ]
            for rank, row in shown
        ],
        text_columns=2,
        width=WIDTH,
    )
    if len(shown) < len(rows):
        show(f"Further designs that are ruled out: {len(rows) - len(shown):,}. --json lists them.")
    if any(row.poor_overlap for row in rows):
        show("* poor overlap")
    for design, reason in selection.skipped:
        show_wrapped(f"skipped {design}: {reason}")
    show()
    show_wrapped(f"Best: {selection.best}. Other designs not ruled out: {sum(not row.ruled_out for row in rows) - 1}.")
    show_wrapped(
        f"Its variance is {figure(best.variance)} ({figure(best.variance_low)} to {figure(best.variance_high)}), with "
        f"the learner {best.learner}. A standard error of {selection.target_se:,g} needs about "
        f"{roughly(best.rows_needed)} rows ({needed(best)}), which cost {needed(best, best.cost)}."
    )
