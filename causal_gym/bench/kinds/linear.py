"""Linear causal bandits with soft interventions."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from causal_gym._terminal import print_table, show
from causal_gym.bench.kinds.base import Kind, attribute_of, check_discrete_actions, fingerprint
from causal_gym.bench.scoring.base import Env
from causal_gym.bench.scoring.best_arm import BestArm
from causal_gym.bench.scoring.regret import Regret
from causal_gym.bench.scoring.simple_regret import SimpleRegret
from causal_gym.errors import UsageError
from causal_gym.models import LinearProblem
from causal_gym.models.linear.model import LinearModel
from causal_gym.models.linear.problem import soft_label

_SHOWN = 20


class LinearKind(Kind):
    name, problem_class = "linear", LinearProblem
    scores: ClassVar = {
        Regret(): ("linsem-ts", "gaussian-ts"),
        SimpleRegret(): ("linsem-ts", "gaussian-ts"),
        BestArm(): (),
    }
    takes_any_result = True

    def facts(self, env: Env) -> dict[str, Any]:
        problem, model = attribute_of(env, "problem"), attribute_of(env, "model")
        check_discrete_actions(env)
        numbers = [model.coefficients] if isinstance(model, LinearModel) else []
        return {
            "fingerprint": fingerprint([problem.variables, problem.arms, problem.reward], numbers),
            "reward": problem.reward,
            "arms": len(problem.arms),
            "arm_labels": list(map(soft_label, problem.arms)),
        }

    def description(self, env: Env, bounds: bool) -> dict[str, Any]:
        problem, model = attribute_of(env, "problem"), attribute_of(env, "model")
        if not isinstance(model, LinearModel):
            raise UsageError("only an environment with a known model can be described")

        def equation(name: str, regime: int) -> dict[str, Any]:
            *weights, intercept, noise = model.coefficients[regime, model.variables.index(name)].tolist()
            parents = {parent: weights[model.variables.index(parent)] for parent in model.graph.parents(name)}
            return {"intercept": intercept, "weights": parents, "noise": noise}

        return {
            "graph": str(problem.graph),
            "reward": problem.reward,
            "equations": {name: equation(name, 0) for name in model.variables},
            "intervened": {name: equation(name, 1) for name in model.manipulable},
            "arms": problem.arms,
            "means": attribute_of(env, "arm_means").tolist(),
            "best_arms": (attribute_of(env, "arm_gaps") == 0).nonzero()[0].tolist(),
        }

    def show(self, description: Mapping[str, Any]) -> None:
        show(f"reward: the value of {description['reward']}\n")
        for name, equation in description["equations"].items():
            show(f"{name} = {_written(equation)}")
            if name in description["intervened"]:
                show(f"  intervened: {_written(description['intervened'][name])}")
        show()
        arms, means, best = description["arms"], description["means"], description["best_arms"]
        shown = np.argsort(np.negative(means), kind="stable")[:_SHOWN].tolist()
        rows = [[arm, soft_label(arms[arm]), f"{means[arm]:.6f}", "best" if arm in best else ""] for arm in shown]
        print_table(["action", "arm", "mean", ""], rows, text_columns=2)
        if len(arms) > _SHOWN:
            show(f"Those are the best {_SHOWN} of {len(arms):,} arms. --json lists them all.")


def _written(equation: Mapping[str, Any]) -> str:
    terms = [f"{'-' if weight < 0 else '+'} {abs(weight):.7g} {name}" for name, weight in equation["weights"].items()]
    return " ".join([f"{equation['intercept']:.7g}", *terms, f"+ noise of sd {equation['noise']:.7g}"])
