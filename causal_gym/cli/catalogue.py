"""`list` and `describe`."""

from typing import Annotated

import typer

from causal_gym.cli import options
from causal_gym.cli.display import print_json, print_table
from causal_gym.envs_registry import DESCRIPTIONS


def list_all() -> None:
    """List the environments and the agents."""
    from causal_gym.bench.players import AGENTS

    print_table(["environment", "what it is"], DESCRIPTIONS.items(), text_columns=2)
    print()
    rows = [(name, f"{family} bandits", description) for name, (_, family, description) in AGENTS.items()]
    print_table(["agent", "for", "what it is"], rows, text_columns=3)


def describe(
    env: Annotated[str, typer.Argument(help="An id, optionally with :key=value settings.")],
    arms: options.Arms = None,
    as_json: options.AsJson = False,
) -> None:
    """Show an environment's graph, arms and exact means."""
    from causal_gym.bench.tasks import resolve_task
    from causal_gym.models.problem import arm_label

    task = resolve_task(env, options.env_settings(arms))
    bandit = task.make().unwrapped
    problem, means = bandit.problem, bandit.arm_means.tolist()
    if as_json:
        print_json({"env": task.label, "graph": str(problem.graph), "arms": problem.arms, "means": means})
        return
    print(f"{task.label}\ngraph: {problem.graph}\nreward: {problem.reward}\n")
    print_table(["arm", "mean"], [(arm_label(arm), f"{mean:.6f}") for arm, mean in zip(problem.arms, means)])
