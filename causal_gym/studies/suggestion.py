"""Which experiment to run next, from a graph and a log of the experiments so far."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from causal_gym._common import FilePath, real_number, whole_number
from causal_gym._output import write_figure
from causal_gym.agents.bandit import DELTA
from causal_gym.errors import DataError, UsageError, unknown
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.sources import load_graph
from causal_gym.inference.contradictions import Contradiction
from causal_gym.models.discrete.posing import MAX_ARMS
from causal_gym.models.discrete.problem import Intervention, State
from causal_gym.studies.analysis import Analysis, Estimates, rows_to_go
from causal_gym.studies.candidates import MAX_CANDIDATES, Candidates, pose, ruled_out
from causal_gym.studies.discrete import AGENTS, DiscreteAnalysis
from causal_gym.studies.numeric import NumericAnalysis
from causal_gym.studies.plots import suggestion_figure
from causal_gym.tables.experiments import OneOrMore, as_names, variable_named
from causal_gym.tables.pilot import read_costs
from causal_gym.tables.rewards import RewardValues
from causal_gym.tables.table import alike
from causal_gym.tables.trials import Layout, Trial, read_trial

MAX_BATCH = 1000
GOALS = ("earn", "find")
EPSILON_SHARE = 0.05  # of the reward's standard deviation
_SHOWN_CONTRADICTIONS = 3


@dataclass(frozen=True, eq=False)
class Suggestion:
    """What to try next, and what is known so far. An empty intervention means leaving the system alone.

    Attributes:
        next: the interventions to run now, unless the verdict is to stop.
        best: the candidate to use if you must stop now, or None if no mean is identified yet.
        candidates: a row each, best first: `intervention`, `trials`, `estimate`, `low` and `high`; `observed`, the
            mean of its own trials; `identified`; `model`, the graph's estimate; and `eligible`, false for a tried
            intervention that your settings exclude. An estimate is NaN where the log says nothing, and one that is
            not identified is just a point inside its interval. All are in the reward's units.
        ruled_out: sets of variables whose setting can never beat the best POMIS; the first 50, log's sets first.
        never_set: variables that are in no POMIS, so that no best intervention needs them.
        states: each discrete variable's states. Those of the variables in `assumed` were taken from the log.
        pays: the reward of each state of the reward variable. It is empty if the reward is numeric.
        warnings: the first contradictions and their count, then whatever else to check.
        rows: those that were used.
        stop: under the goal `find`, whether `best` is certified to be within `epsilon` of the best.
        notes: what was left out.
        contradictions: all the places where the data contradict the graph, nearest the reward first.
        trusts_graph: false if one of them bears on the reward. Estimates and advice then rest on own trials alone.
        rows_to_go, cost_to_go: under the goal `find`, a rough guess of what it takes to stop, or None.
    """

    next: tuple[Intervention, ...]
    best: Intervention | None
    candidates: pd.DataFrame
    ruled_out: tuple[tuple[str, ...], ...]
    never_set: tuple[str, ...]
    states: Mapping[str, tuple[State, ...]]
    assumed: tuple[str, ...]
    reward: str
    pays: Mapping[str, float]
    warnings: tuple[str, ...]
    rows: int
    level: float
    stop: bool = False
    notes: tuple[str, ...] = ()
    contradictions: tuple[str, ...] = ()
    trusts_graph: bool = True
    minimise: bool = False
    goal: str = "earn"
    epsilon: float | None = None
    delta: float | None = None
    rows_to_go: int | None = None
    cost_to_go: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """What `causal-gym suggest --json` prints, where a number that is not finite is null."""
        return vars(self) | {"candidates": self.candidates.to_dict("records")}

    def plot(self, path: FilePath) -> None:
        write_figure(suggestion_figure(self), path)


def suggest(
    log: Any,
    graph: Any,
    reward: str | int,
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
) -> Suggestion:
    """The decision of an agent that has seen the log's rows. The log is the only state, and is only read.

    Args:
        log: a text or xlsx file, or a data frame: a column per variable, and `do`. It may be empty.
        graph: a graph file, its text, a `CausalGraph` or a networkx graph. A line `dose: low, high` declares states.
        reward: `"Y"`, or `"Y=state"` to pay 1 for that state. Numbers other than 0 and 1 are measurements.
        batch: how many interventions to propose.
        agent: for `earn`: `"scm-hedge"`, or if the graph is known to be true, `"scm-ucb"`, `"scm-ts"` or `"scm-aam"`.
        arms: the candidates, as for the environments.
        non_manipulable: variables that cannot be set.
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
            of the reward's standard deviation in the log.
    """
    batch, level = whole_number("batch", batch, 1, MAX_BATCH), real_number("level", level, 0.5, 1, strict=True)
    for kind, name, known in (("agent", agent, AGENTS), ("goal", goal, GOALS)):
        if name not in known:
            raise UsageError(unknown(kind, name, known))
    has_find_settings = any(setting is not None for setting in (costs, delta, epsilon))
    delta = DELTA if delta is None else real_number("delta", delta, 0, 1, strict=True)
    epsilon = None if epsilon is None else real_number("epsilon", epsilon, 0)
    minimise, drawn = bool(minimise or minimize), load_graph(graph)
    fixed = [variable_named(drawn.graph, each, "non-manipulable variable") for each in as_names(non_manipulable)]
    prices = _prices(costs, drawn.graph)
    if isinstance(arms, Iterable) and not isinstance(arms, str):
        arms = list(itertools.islice(arms, MAX_ARMS + 1))
    trial = read_trial(log, drawn, reward, reward_values, Layout(do, do_column, ignore), _set_by(arms, drawn.graph))
    prices = {name: price for name, price in prices.items() if name in trial.domains}
    candidates = pose(trial, arms, [name for name in fixed if name in trial.domains], prices)
    analysis: Analysis
    if trial.pay is None:
        analysis = NumericAnalysis(trial, candidates, minimise, level)
    else:
        analysis = DiscreteAnalysis(trial, candidates, minimise, level, agent if goal == "earn" else "scm-hedge", seed)

    estimates = analysis.by_graph if analysis.trusts_graph else analysis.by_own_trials()
    best, verdict = estimates.best(candidates.eligible, level), dict[str, Any]()
    if goal == "earn":
        chosen = analysis.earn(agent, batch, seed)
    else:
        tolerance = _tolerance(epsilon, analysis, trial)
        chosen, winner = analysis.find(tolerance, delta, batch, seed)
        verdict = {"epsilon": epsilon or tolerance * abs(analysis.factor), "delta": delta}
        if winner is not None and estimates.identified[winner]:
            best, verdict = winner, verdict | {"stop": True, "rows_to_go": 0, "cost_to_go": 0.0}
        elif best is not None and analysis.spread:
            verdict |= _still_to_go(analysis, estimates, candidates, best, tolerance, delta, level, trial.rows)

    notes = [*trial.notes, *_notes(analysis, candidates)]
    if goal == "earn" and has_find_settings:
        notes.append("costs, delta and epsilon are left out: they apply to --goal find")
    if goal == "earn" and trial.pay is None and agent == "scm-aam":
        notes.append("scm-aam needs a discrete reward, so the advice is scm-ucb's")
    problem = candidates.problem
    never_better, never_set = ruled_out(problem, trial.log) if analysis.trusts_graph else ((), ())
    return Suggestion(
        next=tuple(problem.arms[arm] for arm in chosen),
        best=None if best is None else problem.arms[best],
        candidates=_table(analysis, estimates, candidates, best),
        ruled_out=never_better,
        never_set=never_set,
        states={name: states for name, states in problem.domains.items() if trial.pay or name != trial.reward},
        assumed=trial.assumed,
        reward=trial.reward,
        pays=dict(zip(map(str, trial.pay.states), map(float, trial.pay.values))) if trial.pay else {},
        warnings=(*_first_of(analysis.contradictions), *trial.warnings, *analysis.warnings()),
        rows=trial.rows,
        level=level,
        notes=tuple(notes),
        contradictions=tuple(found.words for found in analysis.contradictions),
        trusts_graph=analysis.trusts_graph,
        minimise=minimise,
        goal=goal,
        **verdict,
    )


def _prices(costs: Any, graph: CausalGraph) -> dict[str, float]:
    where, given = ("", {}) if costs is None else read_costs(costs)
    prices: dict[str, float] = {}
    for name, price in given.items():
        matches = alike(name, graph.variables)
        if len(matches) != 1 or matches[0] in prices:
            complaint = f"{name} is listed twice" if len(matches) == 1 else unknown("variable", name, graph.variables)
            raise DataError(f"{where}: {complaint}")
        prices[matches[0]] = price
    return prices


def _set_by(arms: Any, graph: CausalGraph) -> set[str]:
    """The variables that listed arms set."""
    names = {str(name) for arm in (arms if isinstance(arms, list) else ()) if isinstance(arm, Mapping) for name in arm}
    return {known for name in names for known in alike(name, graph.variables)}


def _tolerance(epsilon: float | None, analysis: Analysis, trial: Trial) -> float:
    """Epsilon in the analysis's units."""
    # A log that has shown only 0 and 1, or nothing, may yet show the larger numbers that such an epsilon is meant for.
    is_unmeasured = trial.pay is not None and trial.reward in trial.assumed and (epsilon or 0) >= 1
    if epsilon is None or is_unmeasured:
        return EPSILON_SHARE * analysis.spread
    return epsilon / abs(analysis.factor)


def _still_to_go(
    analysis: Analysis,
    estimates: Estimates,
    candidates: Candidates,
    best: int,
    epsilon: float,
    delta: float,
    level: float,
    rows: int,
) -> dict[str, Any]:
    variances, worth = analysis.row_variances(estimates, level)
    means = np.where(estimates.identified, estimates.means, np.nan)
    arms = candidates.experiments(analysis.trusts_graph)
    # An arm that the graph makes equal to the leader needs no rows.
    is_twin = np.isclose(means[arms], means[best], 0, 1e-6) & np.isclose(worth[arms], worth[best], 1e-4)
    is_twin &= candidates.trials[arms] != candidates.trials[best]
    arms = [best, *arms[~is_twin & (arms != best)]]
    costs = candidates.problem.arm_costs[arms]
    more, cost = rows_to_go(means[arms], variances[arms], worth[arms], costs, epsilon, delta, rows)
    if not math.isfinite(more):
        return {}
    more, cost = (float(f"{math.ceil(max(amount - 1e-6, 1)):.2g}") for amount in (more, cost))
    return {"rows_to_go": int(more), "cost_to_go": cost}


def _table(analysis: Analysis, estimates: Estimates, candidates: Candidates, best: int | None) -> pd.DataFrame:
    def in_own_units(values: Any) -> Any:
        return analysis.offset + analysis.factor * values

    low, high = np.sort(in_own_units(np.array([estimates.low, estimates.high])), axis=0)
    columns = {
        "intervention": list(candidates.problem.arms),
        "trials": candidates.trials.astype(int),
        "estimate": in_own_units(estimates.means),
        "low": low,
        "high": high,
        "observed": candidates.observed,
        "identified": estimates.identified,
        "model": in_own_units(analysis.by_graph.means),
        "eligible": candidates.eligible,
    }
    is_other = np.arange(len(low)) != best
    order = np.lexsort([-estimates.means.round(9), ~estimates.identified, is_other])
    return pd.DataFrame(columns).iloc[order].reset_index(drop=True)


def _notes(analysis: Analysis, candidates: Candidates) -> Iterable[str]:
    if not analysis.trusts_graph:
        yield "the graph is left out of the estimates and the advice, which rest on each candidate's own trials"
    if candidates.left_out:
        yield f"left out: {candidates.left_out:,} tried interventions, past the limit of {MAX_CANDIDATES:,}"


def _first_of(found: Sequence[Contradiction]) -> Iterable[str]:
    yield from map(str, found[:_SHOWN_CONTRADICTIONS])
    if len(found) > _SHOWN_CONTRADICTIONS:
        bearing = sum(each.bears_on_reward for each in found)
        yield (
            f"those are {_SHOWN_CONTRADICTIONS} of {len(found):,} contradictions, of which {bearing:,} bear on the "
            "reward. --json lists them all"
        )
