"""From the usable rows of a log to the answer."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causal_gym.inference.contradictions import Contradiction
from causal_gym.inference.spreads import Sample
from causal_gym.studies.analysis import Analysis, Estimates, rows_to_go
from causal_gym.studies.answer import Suggestion
from causal_gym.studies.candidates import MAX_CANDIDATES, Candidates, pose, ruled_out
from causal_gym.studies.discrete import DiscreteAnalysis
from causal_gym.studies.numeric import NumericAnalysis
from causal_gym.tables.trials import Trial

EPSILON_SHARE = 0.05  # of the reward's standard deviation
_SHOWN_CONTRADICTIONS = 3


class Request(NamedTuple):
    arms: Any
    fixed: Sequence[str]
    prices: Mapping[str, float]
    batch: int
    agent: str
    level: float
    seed: int
    minimise: bool
    goal: str
    delta: float
    epsilon: float | None


def advise(trial: Trial, request: Request) -> Suggestion:
    arms, fixed, prices, batch, agent, level, seed, minimise, goal, delta, epsilon = request
    prices = {name: price for name, price in prices.items() if name in trial.domains}
    candidates = pose(trial, arms, [name for name in fixed if name in trial.domains], prices)
    analysis: Analysis
    if trial.pay is None:
        analysis = NumericAnalysis(trial, candidates, minimise, level)
    else:
        analysis = DiscreteAnalysis(trial, candidates, minimise, level, agent if goal == "earn" else "scm-hedge", seed)

    estimates = analysis.by_graph if analysis.trusts_graph else analysis.by_own_trials()
    best, verdict = estimates.best(candidates.eligible, level), dict[str, Any]()
    objections = list(_objections(trial)) if goal == "find" else []
    if goal == "earn":
        chosen = analysis.earn(agent, batch, seed)
    else:
        tolerance = _tolerance(epsilon, analysis, trial)
        chosen, winner = analysis.find(tolerance, delta, batch, seed)
        verdict = {"epsilon": tolerance * abs(analysis.factor) if epsilon is None else epsilon, "delta": delta}
        if not trial.rows and not prices:  # its first rows may yet show that the reward is numeric
            chosen = np.resize(np.random.default_rng(seed).permutation(candidates.offered), batch).tolist()
        if objections:
            winner = None
        if winner is not None and estimates.identified[winner]:
            best, verdict = winner, verdict | {"stop": True, "rows_to_go": 0, "cost_to_go": 0.0}
        elif best is not None and analysis.spread and not objections:
            verdict |= _still_to_go(analysis, estimates, candidates, best, tolerance, delta, level, trial.rows)

    notes = [*trial.notes, *_notes(analysis, candidates)]
    if goal == "find" and epsilon is None and trial.rows:
        notes.append(
            "epsilon is a twentieth of the reward's standard deviation. Give --epsilon for the loss you accept"
        )
    if goal == "earn" and trial.pay is None and agent == "scm-aam":
        notes.append("scm-aam needs a discrete reward, so the advice is scm-ucb's")
    doubts = list(_first_of(analysis.contradictions))
    if not analysis.trusts_graph and any(trial.log):  # with observations alone, nothing has been tried to go by
        doubts.append("the next experiment is chosen without the graph, by what each candidate has paid")
    problem = candidates.problem
    if problem.graph.ancestors([trial.reward]).isdisjoint(itertools.chain(*problem.arms)):
        doubts.append(f"by this graph no candidate affects {trial.reward}. Check the direction of its edges")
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
        warnings=(*doubts, *trial.warnings, *objections, *analysis.warnings()),
        rows=trial.rows,
        level=level,
        notes=tuple(notes),
        contradictions=tuple(found.words for found in analysis.contradictions),
        trusts_graph=analysis.trusts_graph,
        minimise=minimise,
        goal=goal,
        **verdict,
    )


def _objections(trial: Trial) -> Iterable[str]:
    """Why no verdict to stop could be trusted."""
    if trial.has_slips:
        yield "it will not say stop while a label looks misspelt, since that may be a candidate"
    is_declared = trial.pay is not None and trial.pay.declared
    if trial.rows and not is_declared and not np.ptp(np.concatenate(list(trial.outcomes.values()))):
        yield (
            f"it will not say stop while {trial.reward} has never varied, since its other values may be of any size. "
            f"If you know them, declare them in the graph, as in '{trial.reward}: 0, 1'"
        )


def default_epsilon(trial: Trial) -> float:
    """A discrete reward gets a row at each end, so that it is not 0."""
    ends = [min(trial.pay.values), max(trial.pay.values)] if trial.pay else []
    return EPSILON_SHARE * Sample(np.concatenate([*trial.outcomes.values(), ends])).scale


def _tolerance(epsilon: float | None, analysis: Analysis, trial: Trial) -> float:
    """Epsilon in the analysis's units."""
    # A log that has shown only 0 and 1, or nothing, may yet show the larger numbers that such an epsilon is meant for.
    is_unmeasured = trial.pay is not None and trial.reward in trial.assumed and (epsilon or 0) >= 1
    if epsilon is None or is_unmeasured:
        epsilon = default_epsilon(trial)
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
