"""Which experiment to run next, from a log of the experiments so far and any graph."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from causal_gym._common import real_number, whole_number
from causal_gym.agents.bandit import DELTA
from causal_gym.errors import UsageError, unknown
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.sources import DrawnGraph, is_unknown, load_graph
from causal_gym.inference.beliefs.averaged import DOUBT
from causal_gym.inference.contests.by_draws import LEAST_DELTA
from causal_gym.inference.jit import compiling
from causal_gym.models.discrete.posing import check_needs_no_graph
from causal_gym.models.discrete.problem import MAX_ARMS, arm_label
from causal_gym.studies.suggesting.advice import advise
from causal_gym.studies.suggesting.answer import Suggestion
from causal_gym.studies.suggesting.by_graph import AGENTS
from causal_gym.studies.suggesting.options import read_control, read_prices, read_ranges, set_by
from causal_gym.studies.suggesting.request import Request
from causal_gym.studies.suggesting.segments import check_segments, comparisons, for_all, gain_of, split
from causal_gym.studies.suggesting.verdict import default_epsilon
from causal_gym.tables.experiments import OneOrMore, as_names, variable_named
from causal_gym.tables.rewards import RewardValues
from causal_gym.tables.rows import Trial
from causal_gym.tables.trials import Layout, Roles, read_trial
from causal_gym.tables.variables import LEFT_OUT, find_variables

MAX_BATCH = 1000
GOALS, FITS = ("earn", "find"), ("auto", "cells", "regression")


def suggest(
    log: Any,
    graph: Any = None,
    reward: str | int | None = None,
    *,
    batch: int = 1,
    agent: str = "scm-hedge",
    arms: str | Iterable[Mapping[Any, Any]] = "pomis",
    non_manipulable: OneOrMore = (),
    reward_values: RewardValues | None = None,
    ignore: OneOrMore = (),
    level: float = 0.95,
    seed: int = 0,
    minimise: bool = False,
    minimize: bool = False,
    do: OneOrMore | None = None,
    do_column: str | int | None = None,
    goal: str = "earn",
    costs: Any = None,
    delta: float | None = None,
    epsilon: float | None = None,
    context: OneOrMore = (),
    fit: str = "auto",
    ranges: Mapping[Any, Sequence[float]] | None = None,
    control: Mapping[Any, Any] | None = None,
    count: str | int | None = None,
    out_of: str | int | None = None,
    repeats: bool = True,
    doubt: float | None = None,
) -> Suggestion:
    """The decision of an agent that has seen the log's rows. The log is the only state, and is only read.

    A reward of two declared or ordered states pays for the second, and declared numbers pay what they are. For a
    numeric reward, neither its units nor its origin changes any decision.

    Args:
        log: a text or xlsx file, or a data frame: a column per variable, and `do`. It may be empty.
        graph: a graph file, its text, a `CausalGraph` or a networkx graph. A line `dose: low, high` declares states.
            With None, the log's columns are the variables, and their graph is learnt.
        reward: `"Y"`, or `"Y=state"` to pay 1 for that state. Numbers other than 0 and 1 are measurements.
        batch: how many interventions to propose.
        agent: for `earn`: `"scm-hedge"`, or if the graph is known to be true, `"scm-ucb"`, `"scm-ts"` or `"scm-aam"`.
        arms: the candidates, as for the environments.
        non_manipulable: variables that cannot be set. Blocks, days and baseline values among them are adjusted for.
        reward_values: what each state of the reward pays, in [0, 1]: a mapping such as `{"low": 0, "high": 1}`, or
            a list if the states are declared, an ordered categorical, numbers, or no and yes.
        ignore: columns to leave out without a note, even if they look like misspelt variables.
        level: of each candidate's interval, taken alone.
        seed: the agent's.
        minimise, minimize: less of the reward is better.
        do: the variables that every row set, as in `"A+B"`, for a log with no column `do`.
        do_column: the column to read in place of `do`. It may hold the numbers of columns, from 1, or 0 for none.
        goal: `"earn"` while learning, or `"find"` the best for the least cost, and say when to stop.
        costs: for `find`: what setting each variable adds to a row's cost of 1. A mapping, or a table with the
            columns `variable` and `cost`.
        delta: for `find`: the chance that it may stop with a wrong answer. Default: 0.05.
        epsilon: for `find`: how far from the best a right answer may be, in the reward's units. Default: a twentieth
            of the reward's standard deviation in the log, or less for a rare outcome.
        context: variables that are seen before acting. Each of their values is a segment, and gets its own advice.
        fit: `"cells"` gives each candidate a mean of its own, and `"regression"` shares between them. `"auto"` uses
            the regression where all candidates set the same two or more variables, until each has three rows.
        ranges: for variables that may be set to any number, the least and the most, as in `{"Time": (77, 93)}`.
        control: the candidate that differences are from, as in `{"trt": "A"}`. Default: the best so far.
        count: a column that says how many rows each row stands for.
        out_of: a column of totals. The reward then counts the successes among so many rows.
        repeats: if false, it never advises what is in the log or the batch already.
        doubt: the chance that a variable's causes are not as drawn, such as 0.25. The answer then averages over graphs,
            and any intervention is a candidate. It needs discrete variables. `agent="scm-learn"` implies 0.25.
    """
    if reward is None:
        raise UsageError('say which variable is the reward, as in suggest(log, reward="Y")')
    batch, level = whole_number("batch", batch, 1, MAX_BATCH), real_number("level", level, 0.5, 1, strict=True)
    for kind, name, known in (("agent", agent, [*AGENTS, "scm-learn"]), ("goal", goal, GOALS), ("fit", fit, FITS)):
        if name not in known:
            raise UsageError(unknown(kind, name, known))
    has_find_settings = any(setting is not None for setting in (costs, delta, epsilon))
    delta = DELTA if delta is None else real_number("delta", delta, 0, 1, strict=True)
    epsilon = None if epsilon is None else real_number("epsilon", epsilon, 0)
    minimise, layout = bool(minimise or minimize), Layout(do, do_column, ignore, count, out_of)
    has_graph = graph is not None and not is_unknown(graph)
    if doubt == 0 and not has_graph:
        raise UsageError("a doubt of 0 takes the graph as drawn, so give a --graph")
    doubt = real_number("doubt", DOUBT * (agent == "scm-learn") if doubt is None else doubt, 0, 1)
    if not has_graph:
        check_needs_no_graph("all" if arms == "pomis" else arms)
        variables, unused = find_variables(log, str(reward), layout)
        drawn, doubt = DrawnGraph(CausalGraph(variables), {}, ()), 1.0
        layout = layout._replace(ignore=[*as_names(ignore), *unused])
    else:
        drawn, unused = load_graph(graph, [reward]), []
    _check_doubt(doubt, agent, fit, delta)
    fixed = [variable_named(drawn.graph, each, "non-manipulable variable") for each in as_names(non_manipulable)]
    prices, spans = read_prices(costs, drawn.graph), read_ranges(ranges, drawn.graph, reward)
    if spans and fit == "cells":
        raise UsageError("a range needs a regression, so leave out --fit cells")
    if isinstance(arms, Iterable) and not isinstance(arms, str):
        arms = list(itertools.islice(arms, MAX_ARMS + 1))
    seen = list(dict.fromkeys(variable_named(drawn.graph, each, "context") for each in as_names(context)))
    for name in spans.keys() & {*fixed, *seen}:
        raise UsageError(f"{name} has a range, so it cannot also be non-manipulable or a context")
    roles = Roles(fixed, seen, spans, None if isinstance(arms, str) else set_by(arms, drawn.graph))
    trial = read_trial(log, drawn, reward, reward_values, layout, roles)
    if unused:
        trial.notes.append(LEFT_OUT.format(", ".join(unused)))
    request = Request(
        arms=arms,
        fixed=fixed,
        prices=prices,
        batch=batch,
        agent=agent,
        level=level,
        seed=seed,
        minimise=minimise,
        goal=goal,
        delta=delta,
        epsilon=epsilon,
        fit=fit,
        control=read_control(control, trial),
        repeats=bool(repeats),
        every_row_set=None if do is None else trial.results.regimes.targets[0],
        doubt=doubt,
    )
    if goal == "earn" and has_find_settings:
        trial.notes.append("costs, delta and epsilon are left out: they apply to --goal find")
    with compiling(False):
        return _by_segment(trial, request, seen) if seen else advise(trial, request)


def _check_doubt(doubt: float, agent: str, fit: str, delta: float) -> None:
    if agent == "scm-learn" and not doubt:
        raise UsageError("scm-learn needs a --doubt above 0. To take the graph as drawn, leave out --agent")
    if doubt and fit == "regression":
        raise UsageError(
            "a regression needs a graph that is taken as drawn: give a --graph and no --doubt, or no --fit"
        )
    if doubt and delta < LEAST_DELTA:
        raise UsageError(f"a verdict over graphs rests on draws, so delta must be at least {LEAST_DELTA:g}")


def _by_segment(trial: Trial, request: Request, context: Sequence[str]) -> Suggestion:
    check_segments(trial, context)
    earlier = trial.graph.ordered(trial.graph.ancestors(context))
    for name in set_by(request.arms, trial.graph).intersection(earlier):
        raise UsageError(f"an arm sets {name}, which can affect the context. Remove it, or choose another context")
    request, parts = request._replace(fixed=[*request.fixed, *earlier]), list(split(trial, context))
    # One tolerance serves all segments, and their verdicts must hold together.
    epsilon = default_epsilon(trial)[0] if request.epsilon is None else request.epsilon
    shared = request._replace(epsilon=epsilon, delta=request.delta / len(parts))
    segments = tuple(replace(advise(part, shared), context=shown) for shown, part in parts)
    (table, best), stop = for_all(segments), all(each.stop for each in segments)
    to_go = [(each.rows_to_go, each.cost_to_go) for each in segments]
    rows, cost = (None if None in amounts else sum(amounts) for amounts in zip(*to_go))
    if unseen := math.prod(len(trial.domains[name]) for name in context) - len(parts):
        trial.notes.append(f"left out: {unseen:,} of the context's {unseen + len(parts):,} values, for having no rows")
    silent = [each for each, pair in zip(segments, comparisons(segments, best)) if pair is None]
    if silent and best is not None:
        trial.notes.append(
            f"{sum(each.rows for each in silent):,} of the {trial.rows:,} rows are in segments that cannot yet judge "
            f"{arm_label(best)}, the one choice for all, such as {silent[0].segment}. They add nothing to the gain"
        )
    return replace(
        segments[0],
        context=None,
        segments=segments,
        next=(),
        best=best,
        candidates=table,
        gain=gain_of(segments, best),
        ruled_out=(),
        never_set=(),
        states={name: states for name, states in trial.domains.items() if name in {*context, *segments[0].states}},
        assumed=trial.assumed,
        rows=trial.rows,
        notes=tuple(trial.notes),
        warnings=tuple(trial.warnings),
        contradictions=tuple(f"for {each.segment}, {words}" for each in segments for words in each.contradictions),
        trusts_graph=all(each.trusts_graph for each in segments),
        delta=segments[0].delta and request.delta,
        stop=stop,
        rows_to_go=rows,
        cost_to_go=cost,
        fit="regression" if any(each.fit == "regression" for each in segments) else "cells",
        through=trial.measured_graph.ordered(name for each in segments for name in each.through),
        effects=segments[0].effects.iloc[:0],
        pending=int(trial.pending.weights.sum()),
        rests_on=tuple(sorted({ground for each in segments for ground in each.rests_on})) if stop else (),
        edges=segments[0].edges.iloc[:0],
        confounded=(),
        edits=(),
        _links=None,
        _surface=None,
    )
