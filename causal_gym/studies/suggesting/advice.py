"""From the usable rows of a log to the answer."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from causal_gym.inference.contradictions import Contradiction
from causal_gym.studies.suggesting.analysis import Analysis, best_estimate
from causal_gym.studies.suggesting.answer import Suggestion
from causal_gym.studies.suggesting.candidates import MAX_CANDIDATES, Candidates, pose, ruled_out
from causal_gym.studies.suggesting.request import Request
from causal_gym.studies.suggesting.verdict import judge
from causal_gym.tables.trials import Trial

_SHOWN_CONTRADICTIONS = 3


def advise(trial: Trial, request: Request) -> Suggestion:
    arms, fixed, prices, batch, agent, level, seed, minimise, goal, _, epsilon = request
    prices = {name: price for name, price in prices.items() if name in trial.domains}
    candidates = pose(trial, arms, [name for name in fixed if name in trial.domains], prices)
    analysis = Analysis(trial, candidates, minimise, level)
    best = best_estimate(analysis.estimates, candidates.eligible, level)
    verdict, objections = dict[str, Any](), list[str]()
    if goal == "earn":
        chosen = analysis.earn(agent, batch, seed)
    else:
        chosen, best, verdict, objections = judge(trial, request, candidates, analysis, best)

    notes = [*trial.notes, *_notes(analysis, candidates)]
    if goal == "find" and epsilon is None and trial.rows:
        notes.append(
            "epsilon is a twentieth of the reward's standard deviation. Give --epsilon for the loss you accept"
        )
    if goal == "earn" and analysis.scaled.problem.is_numeric and agent == "scm-aam":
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
        candidates=_table(analysis, candidates, best),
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


def _table(analysis: Analysis, candidates: Candidates, best: int | None) -> pd.DataFrame:
    estimates, in_own_units = analysis.estimates, analysis.scaled.in_own_units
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
    problem = analysis.scaled.problem
    if problem.is_numeric and problem.graph.bidirected and not analysis.by_graph.identified.all():
        yield (
            f"{problem.reward} is read as a measurement, for which a front door is not used. If it has only a few "
            "values, declare them in the graph, and more candidates may be identified"
        )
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
