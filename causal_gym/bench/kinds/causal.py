"""Structural causal bandits."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
from matplotlib.figure import Figure

from causal_gym._terminal import print_table, show
from causal_gym.bench.kinds.base import Kind, attribute_of, check_discrete_actions, fingerprint
from causal_gym.bench.result_tables import NO_GRAPH, OTHER_GRAPH, TRUE_GRAPH
from causal_gym.bench.scoring.base import Env, Score
from causal_gym.bench.scoring.best_arm import BestArm
from causal_gym.bench.scoring.regret import Regret
from causal_gym.bench.scoring.simple_regret import SimpleRegret
from causal_gym.errors import CausalGymError, UsageError
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.drawing import sets_figure
from causal_gym.graphs.interventions import iter_pomis
from causal_gym.graphs.sources import UNKNOWN
from causal_gym.models import CausalModel, Problem
from causal_gym.models.discrete.mechanisms import NormalMechanism
from causal_gym.models.discrete.posing import search_space
from causal_gym.models.discrete.problem import MAX_ARMS, arm_label
from causal_gym.models.discrete.replay import ReplayModel

_DESCRIBE_SECONDS, _PLOT_SECONDS = 30, 10
_PLOT_ARMS = _SHOWN_CONTEXTS = 16
_FOR_NUMERIC = {
    "regret": ("scm-hedge", "blind-ucb", "gaussian-ts", "ucb"),
    "simple-regret": ("scm-top-two", "top-two", "successive-rejects", "scm-hedge", "gaussian-ts"),
}
_FOR_UNKNOWN = {
    "regret": ("scm-learn", "ucb-plus", "blind-ucb", "ts"),
    "simple-regret": ("scm-top-two", "top-two", "scm-learn", "ts"),
}
_FORMS = {
    "types": "response types",
    "table": "a probability table",
    "tables": "a table per variable (too many response types)",
    "ignored": "nothing (cannot affect the reward)",
}
_CONSTANTS = {
    "lower_bound": "at least, for any agent (Theorem 1; a numerical estimate)",
    "lai_robbins": "at least, for agents that ignore the graph (Lai and Robbins)",
    "scm_aam_bound": "at most, for SCM-AAM with its defaults (Theorem 2)",
}


class CausalKind(Kind):
    name, problem_class = "causal", Problem
    scores: ClassVar = {
        Regret(): ("scm-hedge", "scm-ucb", "scm-ts", "scm-aam", "blind-ucb", "ts", "kl-ucb", "ucb"),
        SimpleRegret(): ("scm-top-two", "top-two", "successive-rejects", "scm-hedge", "ts"),
        BestArm(): ("scm-top-two", "top-two"),
    }
    truths = ("parent_distributions",)
    takes_any_result = True

    def default_agents(self, score: Score, env: Env) -> tuple[str, ...]:
        problem, usual = attribute_of(env, "problem"), self.scores[score]
        special = _FOR_NUMERIC if problem.is_numeric else _FOR_UNKNOWN if problem.graph is None else {}
        return special.get(score.name, usual)

    def graph(self, env: Env) -> CausalGraph:
        problem = attribute_of(env, "problem")
        return problem.graph or _true_graph(env) or CausalGraph(problem.variables)

    def facts(self, env: Env) -> dict[str, Any]:
        problem, model = attribute_of(env, "problem"), attribute_of(env, "model")
        check_discrete_actions(env)
        mechanisms = model.mechanisms if isinstance(model, CausalModel) else {}
        arms = list(map(model.as_stored, problem.arms)) if isinstance(model, ReplayModel) else problem.arms
        names = [problem.variables, arms, problem.reward, problem.reward_values]
        names += [(name, mechanism.inputs) for name, mechanism in mechanisms.items()]
        tables = [mechanism.table for mechanism in mechanisms.values()]
        if isinstance(model, ReplayModel):
            tables = [model.rows[arm] for arm in problem.arms]
        if isinstance(normal := mechanisms.get(problem.reward), NormalMechanism):
            tables += map(_every_bit, (normal.means, normal.sds))
        elif problem.is_numeric:
            tables = list(map(_every_bit, tables))
        if _true_graph(env) != problem.graph and isinstance(model, CausalModel | ReplayModel):
            names.append(str(problem.graph))
        if _lacks_a_best_arm(env):
            names.append("regret is from an intervention that is no arm")
        if problem.costs:
            names.append(problem.costs)
        if problem.context or attribute_of(env, "observations"):
            names.append([problem.context, attribute_of(env, "observations")])
        labels, is_true = [arm_label(arm) for arm in problem.arms], _true_graph(env) == problem.graph
        return {
            "fingerprint": fingerprint(names, tables),
            "reward": problem.reward,
            "arms": len(labels),
            "arm_labels": labels,
            "given_graph": NO_GRAPH if problem.graph is None else TRUE_GRAPH if is_true else OTHER_GRAPH,
        }

    def references(self, env: Env) -> dict[str, Any] | None:
        """The lower bounds, where they are cheap enough to add to every benchmark."""
        from causal_gym.bounds import lai_robbins  # CasADi is slow to import

        if attribute_of(env, "problem").context or attribute_of(env, "problem").is_numeric or _lacks_a_best_arm(env):
            return None
        if len(attribute_of(env, "problem").arms) > _PLOT_ARMS:
            note = f"plots estimate it for at most {_PLOT_ARMS} arms; try `describe`"
            return {"lower_bound": None, "lai_robbins": lai_robbins(env), "note": note}
        return _lower_bounds(env, _PLOT_SECONDS)

    def figure(self, env: Env) -> Figure:
        problem = attribute_of(env, "problem")
        told, problem = problem.graph, problem.with_graph(_true_graph(env) or self.graph(env))
        searched, fixed = search_space(problem.graph, problem.non_manipulable, problem.context)
        found = itertools.islice(iter_pomis(searched, problem.reward, fixed), MAX_ARMS)
        sets = sorted(map(problem.graph.ordered, found), key=lambda names: (len(names), names))
        name = "the graph" if told == problem.graph or not _true_graph(env) else "the true graph"
        name += f"; context: {', '.join(problem.context)}" if problem.context else ""
        return sets_figure(problem.graph, problem.reward, sets, "POMIS", name)

    def description(self, env: Env, bounds: bool) -> dict[str, Any]:
        from causal_gym.inference.likelihood.factorisation import (  # Numba is slow to import
            DEFAULT_TYPES,
            Factorisation,
        )

        problem = attribute_of(env, "problem")
        if attribute_of(env, "arm_gaps") is None:
            raise UsageError("only an environment with a known model can be described")
        learnt = problem.by_context.as_discrete
        components = Factorisation(learnt, DEFAULT_TYPES, canonical=False).components if problem.graph else ()
        bounds = bounds and not problem.is_numeric and not _lacks_a_best_arm(env)
        return {
            "graph": str(problem.graph or UNKNOWN),
            "true_graph": _true_graph(env) and str(_true_graph(env)),
            "domains": problem.domains,
            "reward": problem.reward,
            "reward_values": problem.reward_values,
            "arms": problem.arms,
            "costs": problem.arm_costs.tolist(),
            "means": attribute_of(env, "arm_means").tolist(),
            "best_arms": (attribute_of(env, "arm_gaps") == 0).nonzero()[0].tolist(),
            "shortfall": float(attribute_of(env, "arm_gaps").min()),
            "components": [{"variables": part.variables, "form": part.form} for part in components],
        } | (_by_context(env) if problem.context else _all_bounds(env) if bounds else {})

    def show(self, description: Mapping[str, Any]) -> None:
        if description["true_graph"] not in (None, description["graph"]):
            told = "no" if description["graph"] == UNKNOWN else "that"
            show(f"Agents are told {told} graph. The true one is: {description['true_graph']}")
        reward = description["reward"]
        pays = zip(description["domains"][reward], description["reward_values"])
        listed = ", ".join(f"{value:g} for {reward}={state}" for state, value in pays)
        show(f"reward: {listed or f'the value of {reward}, a number'}\n")
        if "context" in description:
            _show_contexts(description)
        else:
            _show_arms(description)
        if description["shortfall"]:
            show(f"\nThe best intervention is no arm. It pays {description['shortfall']:.6g} more than any of these.")
        if not listed:
            show("\nThe regret bounds are for rewards in [0, 1], so they do not apply.")
            return
        if description["components"]:
            show("\nSCM-UCB and SCM-TS model, within their size limits,")
        for form, words in _FORMS.items():
            groups = [", ".join(part["variables"]) for part in description["components"] if part["form"] == form]
            if groups:
                show(f"  {' '.join('{' + group + '}' for group in groups)} with {words}")
        if "lai_robbins" in description:
            show("\nRegret / ln T in the long run")
            for key, words in _CONSTANTS.items():
                constant = "none" if description[key] is None else format(description[key], ".4g")
                show(f"  {constant:>9}  {words}")
            if description["note"]:
                show(f"  none: {description['note']}")


def _every_bit(numbers: Any) -> Any:
    """As numbers that single precision keeps whole. It would lose the differences between rewards far from 0."""
    return np.ravel(numbers).astype("<f8").view("<u2")


def _mean_format(description: Mapping[str, Any]) -> str:
    """Six decimals, or more for a numeric reward in small units."""
    largest = 1 if description["reward_values"] else max(map(abs, description["means"])) or 1
    return f"z.{min(max(6, 5 - math.floor(math.log10(largest))), 30)}f"


def _true_graph(env: Env) -> CausalGraph | None:
    model = attribute_of(env, "model")
    return model.graph if isinstance(model, CausalModel) else None


def _lacks_a_best_arm(env: Env) -> bool:
    gaps = attribute_of(env, "context_gaps")
    return gaps is not None and bool(gaps.min(axis=1).any())


def _show_arms(description: Mapping[str, Any]) -> None:
    arms, best = description["arms"], set(description["best_arms"])
    columns: dict[str, Iterable[Any]] = {"action": range(len(arms)), "arm": map(arm_label, arms)}
    if max(description["costs"]) > 1:
        columns["cost"] = [f"{cost:g}" for cost in description["costs"]]
    columns["mean"] = [format(mean, _mean_format(description)) for mean in description["means"]]
    columns[""] = ["best" if action in best else "" for action in range(len(arms))]
    if allocation := description.get("allocation"):
        columns["pulls / ln T"] = ["the rest" if k in best else f"{allocation[k]:.2f}" for k in range(len(arms))]
    print_table(list(columns), list(zip(*columns.values())), text_columns=2)


def _by_context(env: Env) -> dict[str, Any]:
    problem, contexts = attribute_of(env, "problem"), []
    truths = (attribute_of(env, f"context_{name}") for name in ("chances", "means", "gaps"))
    for positions, chance, means, gaps in zip(problem.contexts, *truths):
        if chance > 0:
            shown = {name: problem.domains[name][i] for name, i in zip(problem.context, positions)}
            best = (gaps == 0).nonzero()[0].tolist()
            contexts.append({"context": shown, "chance": float(chance), "means": means.tolist(), "best_arms": best})
    return {"context": problem.context, "contexts": contexts}


def _show_contexts(description: Mapping[str, Any]) -> None:
    contexts = description["contexts"]
    for each in contexts[:_SHOWN_CONTEXTS]:
        label = ", ".join(f"{name}={state}" for name, state in each["context"].items())
        show(f"In the context {label}, which has the chance {each['chance']:.4g}")
        _show_arms({**description, **each})
        show()
    if len(contexts) > _SHOWN_CONTEXTS:
        show(f"Those are {_SHOWN_CONTEXTS} of {len(contexts):,} contexts. --json lists them all.")
    best = sum(each["chance"] * max(each["means"]) for each in contexts)
    each, overall = (format(mean, _mean_format(description)) for mean in (best, max(description["means"])))
    show(f"The best arm for each context pays {each}, and the best for all of them {overall}.")


def _all_bounds(env: Env) -> dict[str, Any]:
    """The regret constants as plain data, with the reason for any that is missing."""
    from causal_gym.bounds import scm_aam_bound

    constants = _lower_bounds(env, _DESCRIBE_SECONDS)
    try:
        return constants | {"scm_aam_bound": scm_aam_bound(env)}
    except CausalGymError as error:
        return constants | {"scm_aam_bound": None, "note": constants["note"] or str(error)}


def _lower_bounds(env: Env, seconds: float) -> dict[str, Any]:
    from causal_gym.bounds import lai_robbins, lower_bound

    constants = {"lower_bound": None, "allocation": None, "lai_robbins": lai_robbins(env), "note": None}
    try:
        bound = lower_bound(env, seconds=seconds)
    except CausalGymError as error:
        return constants | {"note": str(error)}
    return constants | {"lower_bound": bound.constant, "allocation": bound.allocation}
