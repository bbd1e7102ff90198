"""Posing a problem on a graph: its reward, and the arms on offer."""

import itertools
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from causal_gym.errors import LimitError, ModelError, UsageError, blaming, unknown
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.contexts import within_context
from causal_gym.graphs.graph import MAX_VARIABLES, require_graph
from causal_gym.graphs.interventions import iter_mis, iter_pomis
from causal_gym.models.discrete.problem import (
    FREE,
    MAX_ARMS,
    Arms,
    Costs,
    Intervention,
    Problem,
    State,
    arm_label,
    check_context,
    encode_interventions,
    in_order,
    resolve_reward,
    split_reward,
)
from causal_gym.models.frozen import FrozenDict

ARM_CHOICES = ("pomis", "mis", "all", "all-at-once", "atomic", "up-to-2")
TOLD = "told"  # the choice of an environment, for the POMISs of the graph that it tells


def make_problem(
    graph: CausalGraph,
    reward: str,
    *,
    domains: Mapping[str, Sequence[State]] | None = None,
    reward_values: Sequence[float] | None = None,
    arms: Arms = "pomis",
    non_manipulable: Iterable[str] = (),
    variables: Iterable[str] | None = None,
    costs: Costs | None = None,
    context: Iterable[str] = (),
    numeric: bool = False,
) -> Problem:
    """Pose a problem on a graph. Variables without a domain are binary; `reward` is `"Y"` or `"Y=state"`.

    `variables` is the order of values in an observation, and orders named arms. By default it is the graph's.
    `context` names variables that are seen before acting. Named arms never set them or their ancestors.
    With `numeric`, the reward is any number. It then has no states, and an observation holds the other variables.
    To give an environment's agent your own graph, use `graph=` or `env.unwrapped.problem.with_graph(graph)`.
    """
    require_graph(graph)
    listed = graph.ordered(domains or ())
    if variables is not None:
        graph = in_order(graph, tuple(variables))
    elif listed == graph.variables and tuple(domains or ()) != listed:
        warnings.warn(
            f"domains and the graph order the variables differently. Observations will be read as {', '.join(listed)}: "
            "give variables= to choose the order",
            stacklevel=2,
        )
    measured = split_reward(str(reward), graph.variables)[0] if numeric else None
    defaults = {name: () if name == measured else (0, 1) for name in graph.variables}
    states = FrozenDict({name: tuple((domains or {}).get(name, default)) for name, default in defaults.items()})
    for name, domain in states.items():
        if name == measured and domain:
            raise ModelError(f"the reward {name} is a number, so it has no states: leave it out of domains")
        if name != measured and (not domain or len(set(domain)) < len(domain)):
            raise ModelError(f"the states of {name} must be distinct, and at least one")
    reward, values = resolve_reward(reward, states, reward_values)
    fixed = graph.ordered(non_manipulable)
    seen = context_names(graph, context)
    check_context(graph, states, reward, seen)
    if isinstance(arms, str):
        menu = named_arms(arms, *search_space(graph, fixed, seen), states, reward)
    else:
        menu = _listed_arms(arms, graph, states, reward, fixed)
    if seen and menu == ({},) and isinstance(arms, str):
        warnings.warn(
            f"the only arm is to observe, since no arm may set the context {', '.join(seen)} or its causes",
            stacklevel=2,
        )
    problem = Problem(graph, states, reward, values, menu, fixed, context=seen)
    return problem if costs is None else problem.with_costs(costs)


def context_names(graph: CausalGraph, context: Iterable[str]) -> tuple[str, ...]:
    """In the order given, which is that of a context's positions."""
    if isinstance(context, str) and context not in graph.variables:
        context = [name.strip() for name in context.split(",") if name.strip()]
    names = tuple(context) if isinstance(context, Iterable) and not isinstance(context, str) else (context,)
    with blaming("the context must be observed variables"):
        graph.ordered(map(str, names))
    return tuple(dict.fromkeys(map(str, names)))


def search_space(graph: CausalGraph, fixed: Sequence[str], context: Sequence[str]) -> tuple[CausalGraph, Sequence[str]]:
    """The graph in which to look for sets worth setting, and its variables that cannot be set.

    Within one context other sets can be best, so POMISs are found in the graph that holds there.
    """
    if not context:
        return graph, fixed
    return within_context(graph, context), graph.ordered(graph.ancestors(context).union(fixed).difference(context))


def target_sets(choice: str, graph: CausalGraph, reward: str, fixed: Sequence[str]) -> Iterator[Iterable[str]]:
    free = [name for name in graph.variables if name != reward and name not in fixed]
    if choice in ("pomis", TOLD):
        yield from iter_pomis(graph, reward, fixed)
    elif choice == "mis":
        yield from iter_mis(graph, reward, fixed)
    elif choice == "all-at-once":
        yield free
    else:
        for size in range(min(_largest_set(choice), len(free)) + 1):
            yield from itertools.combinations(free, size)


def check_needs_no_graph(arms: Arms) -> None:
    if isinstance(arms, str) and arms in ("pomis", "mis", TOLD):
        raise UsageError(f'arms="{arms}" needs the graph, which is unknown. Use "all", "up-to-2", "atomic" or a list')


def _largest_set(choice: str) -> int:
    if numbered := re.fullmatch(r"up-to-([1-9][0-9]{0,3})", choice):
        return int(numbered[1])
    if choice.startswith("up-to"):
        raise ModelError(f'arms="{choice[:40]}" must end with a whole number of at least 1, as in "up-to-2"')
    if choice not in ("all", "atomic"):
        raise ModelError(unknown("choice of arms", choice, (*ARM_CHOICES, TOLD)))
    return MAX_VARIABLES if choice == "all" else 1


def named_arms(
    choice: Any, graph: CausalGraph, fixed: Sequence[str], domains: Mapping[str, Sequence[State]], reward: str
) -> tuple[Intervention, ...]:
    sets, count = [], 0
    for targets in target_sets(choice, graph, reward, fixed):
        sets.append(graph.ordered(targets))
        count += math.prod(len(domains[name]) for name in targets)
        if count > MAX_ARMS:
            raise LimitError(
                f'arms="{choice}" gives more than the limit of {MAX_ARMS:,} arms. '
                'Use arms="up-to-2" or "atomic", list the arms, or mark variables as non-manipulable'
            )
    return arms_on(sets, graph.variables, domains)


def arms_on(
    sets: Iterable[tuple[str, ...]], variables: Iterable[str], domains: Mapping[str, Sequence[State]]
) -> tuple[Intervention, ...]:
    """Every intervention on each set: the smaller sets first, and then in the order of `variables`."""
    rank = {name: position for position, name in enumerate(variables)}
    ordered = sorted(sets, key=lambda targets: (len(targets), [rank[name] for name in targets]))
    return tuple(
        FrozenDict(zip(targets, values))
        for targets in ordered
        for values in itertools.product(*(domains[name] for name in targets))
    )


def _listed_arms(
    listed: Any, graph: CausalGraph, domains: Mapping[str, Sequence[State]], reward: str, fixed: Sequence[str]
) -> tuple[Intervention, ...]:
    listed = list(itertools.islice(listed, MAX_ARMS + 1)) if isinstance(listed, Iterable) else []
    if len(listed) > MAX_ARMS:
        raise LimitError(f"the list has more than the limit of {MAX_ARMS:,} arms")
    if not listed or not all(isinstance(arm, Mapping) for arm in listed):
        raise ModelError(f"arms must be one of {', '.join(ARM_CHOICES)}, or a list of mappings like [{{'X': 1}}]")
    arms: dict[Intervention, None] = {}
    for row in encode_interventions(listed, domains).tolist():
        arm = FrozenDict({name: domains[name][i] for name, i in zip(graph.variables, row) if i != FREE})
        for name in arm:
            if name == reward or name in fixed:
                why = "the reward" if name == reward else "non-manipulable"
                raise ModelError(f"{arm_label(arm)} intervenes on {name}, which is {why}")
        if arm in arms:
            raise ModelError(f"{arm_label(arm)} is listed twice")
        arms[arm] = None
    return tuple(arms)
