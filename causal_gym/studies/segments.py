"""A log split by its context, and what acting by segment gains."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from causal_gym._common import Floats, distinct_rows
from causal_gym.errors import DataError, LimitError
from causal_gym.graphs.contexts import within_context
from causal_gym.models.discrete.problem import Intervention, check_context
from causal_gym.models.frozen import FrozenDict
from causal_gym.studies.analysis import Estimates
from causal_gym.studies.answer import Suggestion
from causal_gym.tables.trials import Trial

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
    if trial.log:
        shown = np.concatenate([values[:, columns] for values in trial.log.values()])
        seen = shown[distinct_rows(shown)[0]].tolist()
    else:
        seen = list(itertools.product(*(range(len(trial.domains[name])) for name in context)))
    if len(seen) > MAX_SEGMENTS:
        raise LimitError(
            f"the context has {len(seen):,} segments, and the limit is {MAX_SEGMENTS}. "
            "Use fewer variables, or merge their states"
        )
    rest = trial._replace(
        graph=within_context(trial.graph, context),
        domains={name: trial.domains[name] for name in others},
        assumed=tuple(name for name in trial.assumed if name in others),
        notes=[],
        warnings=[],
    )
    for positions in seen:
        log, outcomes = {}, {}
        for targets, values in trial.log.items():
            if (rows := (values[:, columns] == positions).all(axis=1)).any():
                log[targets] = np.delete(values[rows], columns, axis=1)
                outcomes[targets] = trial.outcomes[targets][rows]
        shown_states = FrozenDict({name: trial.domains[name][i] for name, i in zip(context, positions)})
        yield shown_states, rest._replace(log=log, outcomes=outcomes)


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

    trials, means = column("trials", 0).sum(axis=0), weighted("estimate")
    identified = column("identified", 0).min(axis=0) > 0
    low, high = weighted("low", -math.inf), weighted("high", math.inf)
    below, above = (np.linalg.norm(shares * (column(end) - column("estimate")), axis=0) for end in ("low", "high"))
    low, high = np.where(identified, means - below, low), np.where(identified, means + above, high)
    observed = np.nansum(column("trials") * column("observed"), axis=0) / np.where(trials > 0, trials, np.nan)
    eligible = column("eligible", 1).min(axis=0) > 0
    unit = np.nanmax(np.abs(means), initial=0) or 1
    ranked = (-means, -high) if first.minimise else (means, low)
    scores = Estimates(ranked[0] / unit, ranked[1] / unit, high, identified)
    best = scores.best(eligible, first.level)
    columns = arms, trials.astype(int), means, low, high, observed, identified, weighted("model"), eligible
    order = np.lexsort([-scores.means, ~identified, np.arange(len(arms)) != best])
    table = pd.DataFrame(dict(zip(first.candidates.columns, columns))).iloc[order].reset_index(drop=True)
    return table, None if best is None else arms[best]


def gain_of(segments: Sequence[Suggestion], common: Intervention | None) -> dict[str, float] | None:
    """The mean gain of each segment's best over `common`, by the segments' shares of the rows. None if it is unknown.

    The bests were picked for looking good, so the interval is wide enough to hold for every way of picking them.
    """
    rows, gain, variance, picks = sum(segment.rows for segment in segments), 0.0, 0.0, 0.0
    for segment in segments:
        table = segment.candidates[segment.candidates["identified"]]
        own, shared = (table[[arm == wanted for arm in table["intervention"]]] for wanted in (segment.best, common))
        if own.empty or shared.empty:
            return None
        picks += math.log(max(table["eligible"].sum(), 1))
        if segment.best != common:
            pair, share = pd.concat([own, shared]), segment.rows / rows
            gain += share * (-1 if segment.minimise else 1) * (pair["estimate"].iloc[0] - pair["estimate"].iloc[1])
            errors = (pair["high"] - pair["low"]) / 2 / ndtri((1 + segment.level) / 2)
            variance += share**2 * float(errors @ errors)
    width = -ndtri((1 - segments[0].level) / 2 / max(math.expm1(picks), 1)) * math.sqrt(variance)
    return {"estimate": float(gain), "low": float(gain - width), "high": float(gain + width)}
