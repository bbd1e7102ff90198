"""From the usable rows of a log to the answer."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from causal_gym._common import Bools
from causal_gym.errors import UsageError
from causal_gym.inference.contradictions import Contradiction
from causal_gym.models.discrete.problem import arm_label
from causal_gym.studies.suggesting.analysis import Analysis, best_estimate
from causal_gym.studies.suggesting.answer import Suggestion
from causal_gym.studies.suggesting.candidates import MAX_CANDIDATES, ruled_out
from causal_gym.studies.suggesting.choice import analyse
from causal_gym.studies.suggesting.effects import effects_table
from causal_gym.studies.suggesting.learning import edges_table, edits, links_to_mend
from causal_gym.studies.suggesting.mediators import mediators_of
from causal_gym.studies.suggesting.oddities import looks_averaged, oddities
from causal_gym.studies.suggesting.request import Request
from causal_gym.studies.suggesting.verdict import Verdict, judge
from causal_gym.tables.mediators import HIDDEN
from causal_gym.tables.rows import Trial

_SHOWN_CONTRADICTIONS, _SHOWN_EDITS = 3, 5


def advise(trial: Trial, request: Request) -> Suggestion:
    prices = {name: price for name, price in request.prices.items() if name in trial.domains}
    request = request._replace(prices=prices, fixed=[name for name in request.fixed if name in trial.domains])
    analysis = analyse(trial, request)
    problem, control = analysis.candidates.problem, _control(analysis)
    needless = analysis.needless()
    worth_naming = analysis.candidates.eligible if needless is None else analysis.candidates.eligible & ~needless
    best = best_estimate(analysis.estimates, analysis.luck(), worth_naming)
    verdict = Verdict(analysis.earn(), best, {}, [], []) if request.goal == "earn" else judge(analysis, best)
    chosen = _with_comparison(analysis, verdict.next, verdict.best)
    is_alone = analysis.estimates.identified.sum() == 1 and np.count_nonzero(analysis.candidates.trials) > 1
    best = None if is_alone and trial.covariates else verdict.best  # the others are confounded, so it has beaten none
    (effects, cut), links = effects_table(analysis), analysis.links
    mending = links_to_mend(trial, problem, request.seed) if analysis.contradictions else links
    wanted = tuple(edits(mending, trial.graph)) if mending and request.doubt < 1 else ()
    never_better, never_set = ruled_out(problem, trial.log) if analysis.trusts_graph and not links else ((), ())
    unlisted = [*trial.ranges, *([] if trial.pay else [trial.reward])]
    return Suggestion(
        next=tuple(problem.arms[arm] for arm in chosen),
        best=None if best is None else problem.arms[best],
        candidates=_table(analysis, best, control, chosen, needless),
        ruled_out=never_better,
        never_set=never_set,
        states={name: states for name, states in trial.domains.items() if name not in unlisted},
        assumed=trial.assumed,
        reward=trial.reward,
        pays=dict(zip(map(str, trial.pay.states), map(float, trial.pay.values))) if trial.pay else {},
        warnings=(*_doubts(analysis, wanted), *trial.warnings, *verdict.warnings, *_warnings(analysis, chosen)),
        rows=trial.rows,
        level=request.level,
        notes=(*trial.notes, *_notes(analysis, chosen), *cut, *verdict.notes),
        contradictions=tuple(found.words for found in analysis.contradictions),
        trusts_graph=analysis.trusts_graph,
        minimise=request.minimise,
        goal=request.goal,
        fit=analysis.fit,
        adjusted_for=analysis.adjusted_for(),
        through=analysis.through,
        effects=effects,
        pending=int(trial.pending.weights.sum()),
        control=request.control,
        doubt=request.doubt,
        edges=edges_table(links),
        confounded=tuple(link[:2] for link in links.confounded()) if links else (),
        edits=wanted,
        _links=links,
        _surface=None if best is None else analysis.surface(best),
        **verdict.fields,
    )


def _control(analysis: Analysis) -> int | None:
    control, arms = analysis.request.control, analysis.candidates.problem.arms
    if control is not None and control not in arms:
        raise UsageError(
            f"the control {arm_label(control)} is unknown: it is neither on offer nor in the log. Give a value for "
            f"each variable that a candidate sets, as {arm_label(arms[0])} has"
        )
    return None if control is None else arms.index(control)


def _with_comparison(analysis: Analysis, chosen: list[int], best: int | None) -> list[int]:
    """A batch may be a new block. It tells nothing unless it holds two candidates, one of them known from before."""
    if len(chosen) < 2 or not any(each.is_block for each in analysis.trial.covariates):
        return chosen
    estimates, arms = analysis.estimates, analysis.candidates.experiments(analysis.trusts_graph)
    if not analysis.request.repeats:
        links = arms[estimates.identified[arms] & analysis.candidates.unused[arms]]
        best = int(links[estimates.high[links].argmax()]) if len(links) else None
    if best is not None and not estimates.identified[chosen].any():
        return [*chosen[:-1], best]
    rivals = arms[arms != chosen[0]]
    if len(set(chosen)) == 1 and len(rivals):
        return [*chosen[:-1], int(rivals[estimates.high[rivals].argmax()])]
    return chosen


def _table(
    analysis: Analysis, best: int | None, control: int | None, chosen: Sequence[int], needless: Bools | None
) -> pd.DataFrame:
    estimates, candidates, units = analysis.estimates, analysis.candidates, analysis.units
    low, high = np.sort(units.in_own_units(np.array([estimates.low, estimates.high])), axis=0)
    arms, base = np.arange(len(low)), best if control is None else control
    differences = np.full((3, len(arms)), np.nan)
    if base is not None and estimates.identified[base]:
        found = analysis.contrasts(np.eye(len(arms)) - (arms == base))
        ends = np.sort(units.factor * np.array([found.low, found.high]), axis=0)
        differences = np.where(found.identified, [units.factor * found.means, *ends], np.nan) + 0.0
        differences[:, base] = 0
    columns = {
        "intervention": list(candidates.problem.arms),
        "trials": candidates.trials.astype(int),
        "estimate": units.in_own_units(estimates.means),
        "low": low,
        "high": high,
        "observed": candidates.observed,
        "identified": estimates.identified,
        "model": units.in_own_units(analysis.by_graph.means),
        **dict(zip(("difference", "difference_low", "difference_high"), differences)),
        "eligible": candidates.eligible,
    }
    if needless is not None:
        columns["needless"] = needless & (arms != best) & ~np.isin(arms, chosen)
    order = np.lexsort([-estimates.means.round(9), ~estimates.identified, arms != best])
    if candidates.size:
        order = order[
            ~candidates.unused[order] | np.isin(order, [arm for arm in (*chosen, best, control) if arm is not None])
        ]
    return pd.DataFrame(columns).iloc[order].reset_index(drop=True)


def _doubts(analysis: Analysis, wanted: Sequence[str]) -> Iterator[str]:
    trial, problem = analysis.trial, analysis.candidates.problem
    yield from _first_of(analysis.contradictions)
    if wanted:
        more = f"; and {len(wanted) - _SHOWN_EDITS:,} more, which --json lists" * (len(wanted) > _SHOWN_EDITS)
        yield f"the data would fit better if you edit the graph: {'; '.join(wanted[:_SHOWN_EDITS])}{more}"
    if not analysis.trusts_graph and any(trial.log):  # with observations alone, nothing has been tried to go by
        yield "the next experiment is chosen without the graph, by what each candidate has paid"
    if not analysis.links and trial.graph.ancestors([trial.reward]).isdisjoint(itertools.chain(*problem.arms)):
        yield f"by this graph no candidate affects {trial.reward}. Check the direction of its edges"


def _warnings(analysis: Analysis, chosen: Sequence[int]) -> Iterator[str]:
    trial, request, arms = analysis.trial, analysis.request, analysis.candidates.problem.arms
    yield from analysis.warnings()
    advised = {name for arm in chosen for name in arms[arm]}
    was_set = request.every_row_set or (set(itertools.chain(*trial.log)) if request.doubt == 1 else ())
    if was_set and (new := trial.graph.ordered(advised.difference(was_set, trial.ranges))):
        yield (
            f"the advice sets {' and '.join(new)}, which no row has set. Is that a block, or something else that you "
            f"cannot choose? If so, give --non-manipulable {','.join(new)}"
        )
    if len(chosen) < request.batch:
        yield f"the batch has {len(chosen):,} of {request.batch:,} runs, since --no-repeats leaves no more candidates"
    if looks_averaged(trial):
        yield (
            f"each count goes with a single value of {trial.reward}, which is read as that many equal rows. If the "
            "values are means, the intervals are wrong: give the rows themselves. For successes, give --out-of"
        )
    yield from oddities(analysis)


def _notes(analysis: Analysis, chosen: Sequence[int]) -> Iterator[str]:
    trial, candidates = analysis.trial, analysis.candidates
    if not analysis.trusts_graph:
        yield "the graph is left out of the estimates and the advice, which rest on each candidate's own trials"
    if analysis.contradictions and (trial.pay is None or trial.ranges):
        yield "an edit of the graph is named only for discrete variables. To get one, group the numbers into states"
    if trial.mediators and not analysis.through:
        could_serve = analysis.fit == "cells" and mediators_of(trial, candidates.sets)
        yield HIDDEN.format(", ".join(trial.mediators)) + (
            ". --fit regression learns through them" if could_serve else ""
        )
    yield from analysis.notes()
    is_wide = not trial.ranges and (candidates.size or candidates.offered) > 2 * trial.rows
    is_repeating = analysis.request.goal == "earn" and candidates.trials[list(chosen)].any()
    if analysis.fit == "regression" and is_wide and is_repeating:
        yield "the advice repeats what paid well, though most is untried. To search more widely, give --no-repeats"
    if left_out := candidates.left_out:
        yield f"left out: {left_out:,} tried interventions, past the limit of {MAX_CANDIDATES:,}"
    for covariate, values in zip(trial.covariates, trial.results.covariates.T):
        rows = np.bincount(values.astype(int), trial.results.weights) if covariate.is_block else np.zeros(0)
        if alone := int((rows == 1).sum()):
            yield (
                f"a row that is alone in its {covariate.name} compares nothing, and the log has {alone:,}. Run at "
                "least two candidates in each, as --batch 2 advises"
            )


def _first_of(found: Sequence[Contradiction]) -> Iterable[str]:
    yield from map(str, found[:_SHOWN_CONTRADICTIONS])
    if len(found) > _SHOWN_CONTRADICTIONS:
        bearing = sum(each.bears_on_reward for each in found)
        yield (
            f"those are {_SHOWN_CONTRADICTIONS} of {len(found):,} contradictions, of which {bearing:,} bear on the "
            "reward. --json lists them all"
        )
