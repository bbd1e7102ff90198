"""A log split by its context, and what acting by segment gains."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from causal_gym._common import Bools, Floats, distinct_rows
from causal_gym.errors import DataError, LimitError
from causal_gym.graphs.contexts import within_context
from causal_gym.inference.beliefs.base import Estimates
from causal_gym.models.discrete.problem import Intervention, check_context
from causal_gym.models.frozen import FrozenDict
from causal_gym.studies.suggesting.analysis import best_estimate, common_errors, independent_contrasts
from causal_gym.studies.suggesting.answer import Suggestion
from causal_gym.tables.rows import Trial

MAX_SEGMENTS = 64


def check_segments(trial: Trial, context: Sequence[str]) -> None:
    check_context(trial.graph, trial.domains, trial.reward, context)
    for name in trial.graph.ordered(trial.graph.ancestors(context).intersection(itertools.chain(*trial.log))):
        reached = next(each for each in context if each in trial.graph.descendants([name]))
        raise DataError(
            f"the log sets {name}, which {'is' if name == reached else f'can affect {reached},'} a context. A context "
            "is seen before acting: choose one that no experiment changes"
        )


def split(trial: Trial, context: Sequence[str]) -> Iterator[tuple[Intervention, Trial]]:
    """Each value of the context that has rows, or every value if the log is empty, with the graph that holds there."""
    names = list(trial.domains)
    columns, others = list(map(names.index, context)), [name for name in names if name not in context]
    if trial.rows:
        shown = trial.results.values[:, columns]
        seen = shown[distinct_rows(shown)[0]].tolist()
    else:
        seen = list(itertools.product(*(range(len(trial.domains[name])) for name in context)))
    if len(seen) > MAX_SEGMENTS:
        raise LimitError(
            f"the context has {len(seen):,} segments, and the limit is {MAX_SEGMENTS}. "
            "Use fewer variables, or merge their states"
        )
    rest = replace(
        trial,
        graph=within_context(trial.graph, context),
        whole_graph=within_context(trial.whole_graph, context),
        measured_graph=within_context(trial.measured_graph, context),
        domains={name: trial.domains[name] for name in others},
        assumed=tuple(name for name in trial.assumed if name in others),
        notes=[],
        warnings=[],
    )
    for positions in seen:
        parts = (
            rows.take((rows.values[:, columns] == positions).all(axis=1)) for rows in (trial.results, trial.pending)
        )
        results, pending = (rows._replace(values=np.delete(rows.values, columns, axis=1)) for rows in parts)
        shown_states = FrozenDict({name: trial.domains[name][i] for name, i in zip(context, positions)})
        yield shown_states, replace(rest, results=results, pending=pending)


def for_all(segments: Sequence[Suggestion]) -> tuple[pd.DataFrame, Intervention | None]:
    """The table and the best of one choice for every segment, which are weighted by their shares of the rows.

    Pooling the rows would mislead wherever the experiments differed between segments, as advice by segment makes them.
    """
    first, rows = segments[0], np.array([segment.rows for segment in segments])
    shares = (rows / rows.sum() if rows.any() else np.full(len(rows), 1 / len(rows)))[:, None]
    arms = list(dict.fromkeys(arm for segment in segments for arm in segment.candidates["intervention"]))
    tables = [dict(zip(each.candidates["intervention"], each.candidates.to_dict("records"))) for each in segments]

    def column(name: str, lacking: float = math.nan) -> Floats:
        return np.array([[table[arm][name] if arm in table else lacking for arm in arms] for table in tables], float)

    def weighted(name: str, lacking: float = math.nan) -> Floats:
        return np.asarray((shares * column(name, lacking)).sum(axis=0))

    sign, is_known = -1 if first.minimise else 1, column("identified", 0) > 0
    trials, identified, eligible = (
        column("trials", 0).sum(axis=0),
        is_known.all(axis=0),
        column("eligible", 1).all(axis=0),
    )
    observed = np.nansum(column("trials") * column("observed"), axis=0) / np.where(trials > 0, trials, np.nan)
    means, low, high = weighted("estimate"), weighted("low", -math.inf), weighted("high", math.inf)
    below, above = (np.linalg.norm(shares * (column(end) - column("estimate")), axis=0) for end in ("low", "high"))
    low, high = np.where(identified, means - below, low), np.where(identified, means + above, high)
    cautious_end = column("high" if first.minimise else "low")
    widths = sign * (column("estimate") - cautious_end)
    if not first.pays:
        widths = np.array([common_errors(*each) for each in zip(widths, column("trials", 0))])
    scores = _scores(shares, sign * column("estimate"), widths, is_known)
    luck = (scores.means - scores.low) / ndtri((1 + first.level) / 2)
    best = best_estimate(scores, luck, np.asarray(eligible))
    base = arms.index(first.control) if first.control in arms else best
    differences = _differences(Estimates(means, low, high, np.asarray(identified)), base)
    columns = (
        arms,
        trials.astype(int),
        means,
        low,
        high,
        observed,
        identified,
        weighted("model"),
        *differences,
        eligible,
    )
    order = np.lexsort([-scores.means, ~identified, np.arange(len(arms)) != best])
    table = pd.DataFrame(dict(zip(first.candidates.columns, columns))).iloc[order].reset_index(drop=True)
    return table, None if best is None else arms[best]


def _differences(estimates: Estimates, base: int | None) -> Floats:
    """With the ends of their intervals."""
    count = len(estimates.means)
    if base is None or not estimates.identified[base]:
        return np.full((3, count), np.nan)
    found = independent_contrasts(estimates, np.eye(count) - (np.arange(count) == base))
    return np.where(found.identified, found[:3], np.nan)


def _scores(shares: Floats, means: Floats, widths: Floats, is_known: Bools) -> Estimates:
    """The arguments are by segment and arm. An arm that a segment knows nothing of counts as that segment's worst.

    So a segment weighs only by its rows, however few of the arms it has tried.
    """
    worst = np.where(is_known, means, np.inf).argmin(axis=1, keepdims=True)
    means, errors = (np.where(is_known, each, np.take_along_axis(each, worst, 1)) for each in (means, widths))
    # What is not finite is so for all arms of a segment: it has no estimate, or its reward never varied.
    is_told = is_known.any(axis=1, keepdims=True)
    means, errors = (shares * np.where(is_told & np.isfinite(each), each, 0) for each in (means, errors))
    total, error = means.sum(axis=0), np.linalg.norm(errors, axis=0)
    unit = np.abs(total).max() or 1
    return Estimates(total / unit, (total - error) / unit, (total + error) / unit, np.asarray(is_known.any(axis=0)))


def comparisons(segments: Sequence[Suggestion], common: Intervention | None) -> list[pd.DataFrame | None]:
    """For each segment, the rows of its own best and of `common`. None where it cannot yet compare them."""
    pairs: list[pd.DataFrame | None] = []
    for segment in segments:
        table = segment.candidates[segment.candidates["identified"]]
        pair = pd.concat([table[[arm == wanted for arm in table["intervention"]]] for wanted in (segment.best, common)])
        is_sound = len(pair) == 2 and (segment.best == common or np.isfinite(pair["high"] - pair["low"]).all())
        pairs.append(pair if is_sound else None)
    return pairs


def gain_of(segments: Sequence[Suggestion], common: Intervention | None) -> dict[str, float] | None:
    """The mean gain of each segment's best over `common`, by the segments' shares of the rows.

    A segment that cannot compare the two adds nothing, and the gain is None if those have half the rows.
    The bests were picked for looking good, so the interval is wide enough to hold for every way of picking them.
    """
    rows, gain, variance, picks = sum(segment.rows for segment in segments), 0.0, 0.0, 0.0
    compared = [(each, pair) for each, pair in zip(segments, comparisons(segments, common)) if pair is not None]
    if 2 * sum(segment.rows for segment, _ in compared) <= rows:
        return None
    for segment, pair in compared:
        picks += math.log(max((segment.candidates["identified"] & segment.candidates["eligible"]).sum(), 1))
        if segment.best != common:
            share = segment.rows / rows
            gain += share * (-1 if segment.minimise else 1) * (pair["estimate"].iloc[0] - pair["estimate"].iloc[1])
            errors = (pair["high"] - pair["low"]) / 2 / ndtri((1 + segment.level) / 2)
            variance += share**2 * float(errors @ errors)
    width = -ndtri((1 - segments[0].level) / 2 / max(math.expm1(picks), 1)) * math.sqrt(variance)
    return {"estimate": float(gain), "low": float(gain - width), "high": float(gain + width)}
