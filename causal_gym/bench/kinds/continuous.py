"""Causal bandits with continuous interventions."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from causal_gym._digest import digest
from causal_gym._terminal import print_table, show
from causal_gym.bench.kinds.base import Kind, attribute_of, fingerprint
from causal_gym.bench.result_tables import OTHER_GRAPH, TRUE_GRAPH
from causal_gym.bench.scoring.base import Env
from causal_gym.bench.scoring.continuous import RegretInRanges, SimpleRegretInRanges
from causal_gym.errors import UsageError
from causal_gym.graphs.drawing import draw_graph, panel_inches
from causal_gym.models import ContinuousModel, ContinuousProblem
from causal_gym.models.continuous.problem import intervention_label, set_label

_AGENTS = ("scm-gp", "gp-ts", "cbo", "random")
_COLUMNS = 3
_DASHES = ("-", "--", "-.", ":")


class ContinuousKind(Kind):
    name, problem_class = "continuous", ContinuousProblem
    scores: ClassVar = {RegretInRanges(): _AGENTS, SimpleRegretInRanges(): _AGENTS}
    takes_any_result = True

    def facts(self, env: Env) -> dict[str, Any]:
        problem, model = attribute_of(env, "problem"), attribute_of(env, "model")
        space, size = env.action_space, problem.action_size
        if not isinstance(space, gym.spaces.Box) or space != gym.spaces.Box(-1, 1, (size,), space.dtype.type):
            raise UsageError(f"its action space must be Box(-1, 1, ({size},)), as problem.encode gives")
        names = [str(problem.graph), problem.as_data(), attribute_of(env, "observations")]
        facts = {"reward": problem.reward, "arms": len(problem.arms), "arm_labels": list(map(set_label, problem.arms))}
        if isinstance(model, ContinuousModel):
            names.append(
                [(name, _written(each.source) or digest(each.source)) for name, each in model.equations.items()]
            )
            facts["given_graph"] = TRUE_GRAPH if model.graph == problem.graph else OTHER_GRAPH
        return facts | {"fingerprint": fingerprint(names, [])}

    def description(self, env: Env, bounds: bool) -> dict[str, Any]:
        problem, model = attribute_of(env, "problem"), _model_of(env)
        return {
            "graph": str(problem.graph),
            "true_graph": str(model.graph),
            **problem.as_data(),
            "costs": problem.arm_costs.tolist(),
            "equations": {name: _written(each.source) or "a Python function" for name, each in model.equations.items()},
            "hidden": model.hidden,
            "optima": [each._asdict() for each in attribute_of(env, "optima")],
            "optimum": attribute_of(env, "optimum")._asdict(),
        }

    def show(self, description: Mapping[str, Any]) -> None:
        if description["true_graph"] != description["graph"]:
            show(f"Agents are told that graph. The true one is: {description['true_graph']}")
        show(f"reward: {'minus ' * description['minimise']}the value of {description['reward']}\n")
        for name, equation in description["equations"].items():
            ends = description["ranges"].get(name)
            remark = (
                "hidden" if name in description["hidden"] else ends and f"can be set from {ends[0]:g} to {ends[1]:g}"
            )
            show(f"{name} = {equation}{f'    ({remark})' if remark else ''}")
        show()
        optima, best = description["optima"], description["optimum"]
        columns = {
            "each arm at its best": [intervention_label(each["intervention"]) for each in optima],
            **({"cost": [f"{cost:g}" for cost in description["costs"]]} if max(description["costs"]) > 1 else {}),
            "mean reward": [f"{each['mean']:z.6g}" for each in optima],
            "standard error": [
                f"{each['error']:.1g}" if each["error"] > 1e-12 * abs(each["mean"]) else "0" for each in optima
            ],
            "": ["best" if each == best else "" for each in optima],
        }
        print_table(list(columns), list(zip(*columns.values())))

    def figure(self, env: Env) -> Figure:
        """The graph, and under it the mean over each range."""
        problem, model = attribute_of(env, "problem"), _model_of(env)
        columns, (width, height) = min(len(problem.ranges), _COLUMNS), panel_inches(model.graph)
        rows = math.ceil(len(problem.ranges) / columns)
        figure = Figure(figsize=(max(width, 3.6 * columns, 5), height + 2.9 * rows + 0.4), layout="constrained")
        halves: Any = figure.subfigures(2, height_ratios=[height, 2.9 * rows + 0.4])
        upper, lower = halves
        draw_graph(upper.subplots(), model.graph, problem.reward)
        panels = lower.subplots(rows, columns, squeeze=False).ravel()
        for axes, name in zip(panels, problem.ranges):
            _draw_range(axes, env, name)
        for axes in panels[len(problem.ranges) :]:
            axes.set_axis_off()
        lower.suptitle("Each arm's other variables are at its best values. A dot marks its best.", fontsize=9)
        return figure


def _draw_range(axes: Axes, env: Env, name: str) -> None:
    problem, model = attribute_of(env, "problem"), _model_of(env)
    optima = sorted(
        (each for each in attribute_of(env, "optima") if name in each.intervention), key=lambda each: -each.mean
    )
    low, high = problem.ranges[name]
    values = np.linspace(low, high, 201)
    for dashes, (best, mean, _) in zip(_DASHES, optima):
        label = "all variables set" if len(best) > 3 and len(best) == len(problem.ranges) else set_label(tuple(best))
        (line,) = axes.plot(values, model.means([best | {name: value} for value in values]), dashes, label=label)
        axes.plot(best[name], mean, "o", color=line.get_color(), clip_on=False)
    axes.set_xlabel(name, parse_math=False)
    axes.set_ylabel(f"mean of {'minus ' * problem.minimise}{problem.reward}", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    if len(problem.arms) > 1:
        for text in axes.legend(
            fontsize=8, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False
        ).get_texts():
            text.set_parse_math(False)


def _model_of(env: Env) -> ContinuousModel:
    if not isinstance(model := attribute_of(env, "model"), ContinuousModel):
        raise UsageError("only an environment with a known model can be described")
    return model


def _written(source: Any) -> str:
    return source if isinstance(source, str) else ""
