"""`describe`."""

import itertools
from pathlib import Path
from typing import Annotated, Any

import typer

from causal_gym._terminal import show, working
from causal_gym.cli import options
from causal_gym.cli.display import print_json, print_table

_FORMS = {
    "types": "response types",
    "table": "a probability table",
    "tables": "a table per variable (too many response types)",
    "ignored": "nothing (cannot affect the reward)",
}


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
    from causal_gym.bench.tasks import resolve_task

    task = resolve_task(env, options.env_settings(arms, reward, hidden, non_manipulable, settings))
    with working("Finding the arms and their exact values"):
        bandit = task.make().unwrapped
    is_causal = task.family == "causal"
    if plot is not None:
        with working("Drawing the graph"):
            _draw(bandit.problem, is_causal, plot)
    with working("Estimating the regret bounds, which --no-bounds skips" if bounds else "Finding the components"):
        facts = {"env": task.label} | (_causal_facts(bandit, bounds) if is_causal else _variance_facts(bandit))
    (print_json if as_json else _print_causal if is_causal else _print_variance)(facts)


def _draw(problem: Any, is_causal: bool, path: Path) -> None:
    from causal_gym._output import write_figure
    from causal_gym.graphs.drawing import graph_figure, sets_figure
    from causal_gym.graphs.interventions import iter_pomis
    from causal_gym.models.discrete.posing import MAX_ARMS

    graph = problem.graph
    if is_causal:
        found = itertools.islice(iter_pomis(graph, problem.reward, problem.non_manipulable), MAX_ARMS)
        sets = sorted(map(graph.ordered, found), key=lambda names: (len(names), names))
    write_figure(
        sets_figure(graph, problem.reward, sets, "POMIS") if is_causal else graph_figure(graph, problem.outcome), path
    )


def _variance_facts(bandit: Any) -> dict[str, Any]:
    problem, products = bandit.problem, bandit.arm_costs * bandit.arm_variances
    return {
        "graph": str(problem.graph),
        "arms": [vars(design) for design in problem.designs],
        "costs": bandit.arm_costs.tolist(),
        "variances": bandit.arm_variances.tolist(),
        "best_arms": [int(products.argmin())],
        "batch_size": problem.batch_size,
        "budget": problem.budget,
    }


def _print_variance(facts: dict[str, Any]) -> None:
    from causal_gym.graphs import Design

    show(
        f"{facts['env']}\ngraph: {facts['graph']}\nbatches of {facts['batch_size']:,}, budget {facts['budget']:,.0f}\n"
    )
    print_table(
        ["action", "design", "cost a row", "variance", "cost x variance", ""],
        [
            [
                k,
                Design(**arm),
                f"{cost:g}",
                f"{variance:.4f}",
                f"{cost * variance:.4f}",
                "best" * (k in facts["best_arms"]),
            ]
            for k, (arm, cost, variance) in enumerate(zip(facts["arms"], facts["costs"], facts["variances"]))
        ],
        text_columns=2,
    )


def _causal_facts(bandit: Any, bounds: bool) -> dict[str, Any]:
    from causal_gym.bench.constants import regret_constants
    from causal_gym.inference.factorisation import DEFAULT_TYPES, Factorisation

    problem, means = bandit.problem, bandit.arm_means
    components = Factorisation(problem, DEFAULT_TYPES, canonical=False).components
    return {
        "graph": str(problem.graph),
        "domains": problem.domains,
        "reward": problem.reward,
        "reward_values": problem.reward_values,
        "arms": problem.arms,
        "means": means.tolist(),
        "best_arms": (bandit.arm_gaps == 0).nonzero()[0].tolist(),
        "components": [{"variables": part.variables, "form": part.form} for part in components],
    } | (regret_constants(bandit) if bounds else {})


def _print_causal(facts: dict[str, Any]) -> None:
    from causal_gym.models.discrete.problem import arm_label

    reward = facts["reward"]
    pays = zip(facts["domains"][reward], facts["reward_values"])
    show(f"{facts['env']}\ngraph: {facts['graph']}")
    show(f"reward: {', '.join(f'{value:g} for {reward}={state}' for state, value in pays)}\n")
    allocation, best = facts.get("allocation"), set(facts["best_arms"])
    print_table(
        ["action", "arm", "mean", "", *(["pulls / ln T"] if allocation else [])],
        [
            [action, arm_label(arm), f"{mean:.6f}", "best" if action in best else ""]
            + ([] if not allocation else ["the rest" if action in best else f"{allocation[action]:.2f}"])
            for action, (arm, mean) in enumerate(zip(facts["arms"], facts["means"]))
        ],
        text_columns=2,
    )
    show("\nSCM-UCB and SCM-TS model")
    for form, words in _FORMS.items():
        groups = [", ".join(part["variables"]) for part in facts["components"] if part["form"] == form]
        if groups:
            show(f"  {' '.join('{' + group + '}' for group in groups)} with {words}")
    if "lai_robbins" in facts:
        show("\nRegret / ln T in the long run")
        for key, words in (
            ("lower_bound", "at least, for any agent (Theorem 1; a numerical estimate)"),
            ("lai_robbins", "at least, for agents that ignore the graph (Lai and Robbins)"),
            ("scm_aam_bound", "at most, for SCM-AAM with its defaults (Theorem 2)"),
        ):
            show(f"  {'none' if facts[key] is None else format(facts[key], '.4g'):>9}  {words}")
        if facts["note"]:
            show(f"  none: {facts['note']}")
