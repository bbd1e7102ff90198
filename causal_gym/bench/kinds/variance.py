"""Variance bandits."""

from collections.abc import Mapping
from typing import Any, ClassVar

from causal_gym._terminal import print_table, show
from causal_gym.bench.kinds.base import Kind, attribute_of, fingerprint
from causal_gym.bench.scoring.base import Env
from causal_gym.bench.scoring.design_cost import DesignCost
from causal_gym.errors import UsageError
from causal_gym.graphs import Design
from causal_gym.models import VarianceProblem


class VarianceKind(Kind):
    name, problem_class = "variance", VarianceProblem
    scores: ClassVar = {
        DesignCost(): ("paired-se", "cs-se", "cs-lucb", "uniform", "fixed-pilot"),
    }

    def facts(self, env: Env) -> dict[str, Any]:
        problem, costs, variances = _truth(env)
        designs = [str(design) for design in problem.designs]
        return {
            "fingerprint": fingerprint([designs, problem.batch_size], [costs, variances, problem.budget]),
            "reward": problem.outcome,
            "arms": len(designs),
            "cost_variances": (costs * variances).tolist(),
            "designs": designs,
            "arm_labels": designs,
        }

    def env_settings(self, agent_class: type, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {"unions": True} if getattr(agent_class, "always_shares", False) or settings.get("share") else {}

    def description(self, env: Env, bounds: bool) -> dict[str, Any]:
        problem, costs, variances = _truth(env)
        return {
            "graph": str(problem.graph),
            "arms": [vars(design) for design in problem.designs],
            "costs": costs.tolist(),
            "variances": variances.tolist(),
            "best_arms": [int((costs * variances).argmin())],
            "batch_size": problem.batch_size,
            "budget": problem.budget,
        }

    def show(self, description: Mapping[str, Any]) -> None:
        show(f"batches of {description['batch_size']:,}, budget {description['budget']:,.0f}\n")
        rows = []
        for k, (arm, cost, variance) in enumerate(zip(*(description[key] for key in ("arms", "costs", "variances")))):
            verdict = "best" if k in description["best_arms"] else ""
            rows.append([k, Design(**arm), f"{cost:g}", f"{variance:.4f}", f"{cost * variance:.4f}", verdict])
        print_table(["action", "design", "cost a row", "variance", "cost x variance", ""], rows, text_columns=2)


def _truth(env: Env) -> tuple[Any, ...]:
    names = ("problem", "arm_costs", "arm_variances")
    for name in names:
        if attribute_of(env, name) is None:
            raise UsageError(f"a variance bandit needs the attribute {name}")
    return tuple(attribute_of(env, name) for name in names)
