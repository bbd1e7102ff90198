"""The analysis of a reward that is a measurement: the agents' rules, with Student's t for their likelihood."""

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit
from scipy.stats import rankdata

from causal_gym._common import Floats, Ints
from causal_gym.agents.causal.contest import threshold, urgency
from causal_gym.agents.causal.optimistic import PATIENCE, radii
from causal_gym.graphs import CausalGraph
from causal_gym.inference.contradictions import FALSE_ALARM_RATE, Contradiction, contradictions
from causal_gym.inference.numeric import NumericMeans, NumericRows
from causal_gym.inference.spreads import WELL_FILLED, Sample
from causal_gym.models import make_problem
from causal_gym.studies.analysis import Analysis, Estimates, Search, own_mean_differs
from causal_gym.studies.candidates import Candidates
from causal_gym.tables.trials import Trial

ENOUGH_ROWS = 30  # for an interval's coverage to hold, with `WELL_FILLED` unusual ones
_FIRST_ROWS = {"earn": 2, "find": 3}  # that every arm needs before estimates steer anything
_MARGIN = 2.5  # of radius: the most that the graph may lower an arm's own index
_BINS = 3
_TIE = 1e-7


class NumericAnalysis(Analysis):
    """Its units are the standard deviation of all rows."""

    def __init__(self, trial: Trial, candidates: Candidates, minimise: bool, level: float) -> None:
        sign = -1 if minimise else 1
        sample = Sample(sign * np.concatenate(list(trial.outcomes.values())))
        self.offset, self.factor = sign * sample.centre, sign * (sample.scale or 1)
        self.spread = float(sample.scale > 0)
        self._candidates, self._level, self._rows = candidates, level, len(sample.values)
        self._knows_spread = bool(sample.unusual.sum() >= WELL_FILLED)
        self.least_worth, self.least_rows = _FIRST_ROWS["find"], WELL_FILLED / max(sample.unusual.mean(), _TIE)
        rows = NumericRows(candidates.problem, trial.log, sample)
        self._own, self._shared = rows.own_means(), rows.shared_means()
        self.by_graph = self._estimates(self._shared)
        self.contradictions = self._differing_means() + _failed_tests(trial, sample)

    def by_own_trials(self) -> Estimates:
        return self._estimates(self._own)

    def row_variances(self, estimates: Estimates, level: float) -> tuple[Floats, Floats]:
        found = self._trusted()
        errors = found.errors(found.loadings)[0]
        return np.where(estimates.identified, errors**2 * found.support, 1.0), found.support * estimates.identified

    def warnings(self) -> list[str]:
        found = self._trusted()
        is_known = ~np.isnan(found.means)
        is_short = is_known & ((found.support < ENOUGH_ROWS - 0.5) | (found.unusual < WELL_FILLED - 0.5))
        if not is_short.any():
            return []
        return [
            f"{is_short.sum():,} of {is_known.sum():,} intervals rest on under {ENOUGH_ROWS} rows, or on under "
            f"{WELL_FILLED} that differ from the usual value. They hold less often than stated if the reward is "
            "skewed, or if its spread differs between candidates"
        ]

    def earn(self, agent: str, batch: int, seed: int) -> list[int]:
        """The largest upper bound, or for scm-ts the best of a draw."""
        candidates, rng = self._candidates, np.random.default_rng(seed)
        arms = np.arange(candidates.offered) if self.trusts_graph else candidates.experiments(trusts_graph=False)
        found, own, trials = self._trusted().of(arms), self._own.of(arms), candidates.trials[arms]
        awaited, order, chosen = np.zeros(len(arms)), rng.permutation(len(arms)), []
        for _ in range(batch):
            radius = radii(trials + awaited, trials.sum() + awaited.sum() + 1, PATIENCE)
            scores = self._first_needs(found, awaited, "earn")
            if scores is None and agent == "scm-ts":
                noise = rng.standard_t(found.sources.freedom) / np.sqrt(found.sources.rows)
                scores = found.means + found.loadings @ noise
            elif scores is None:
                scores = _upper_bounds(found, awaited, radius)
                if agent == "scm-hedge":  # so that a wrong graph hides no arm for ever
                    by_own = _upper_bounds(_unborrowed(own), awaited, np.maximum(radius - _MARGIN, 0))
                    scores = np.where(radius > _MARGIN, np.maximum(scores, np.nan_to_num(by_own, nan=1e9)), scores)
            chosen.append(_best_of(scores, order))
            awaited[chosen[-1]] += 1
        return [arms[each] for each in chosen]

    def find(self, epsilon: float, delta: float, batch: int, seed: int) -> Search:
        arms = self._candidates.experiments(self.trusts_graph)
        found, costs = self._trusted().of(arms), self._candidates.problem.arm_costs[arms]
        awaited, order, chosen = np.zeros(len(arms)), np.random.default_rng(seed).permutation(len(arms)), []
        leader = _best_of(np.nan_to_num(found.means, nan=-1e9), np.arange(len(arms)))
        has_won = self._knows_spread and self._first_needs(found, awaited, "find") is None
        has_won = has_won and _evidence(found, leader, epsilon).min() > threshold(self._rows, delta)
        for _ in range(batch):
            if (scores := self._first_needs(found, awaited, "find")) is None:
                scores = _gains(_after(found, awaited), leader, epsilon) / costs
                scores /= scores.max() or 1
            chosen.append(_best_of(scores, order))
            awaited[chosen[-1]] += 1
        return Search([arms[each] for each in chosen], arms[leader] if has_won else None)

    def _trusted(self) -> NumericMeans:
        return self._shared if self.trusts_graph else self._own

    def _estimates(self, found: NumericMeans) -> Estimates:
        widths = found.half_widths(self._level) if self.spread else np.inf
        middles = np.nan_to_num(found.means)
        return Estimates(found.means, middles - widths, middles + widths, ~np.isnan(found.means))

    def _first_needs(self, found: NumericMeans, awaited: Floats, goal: str) -> Floats | None:
        """While some arm has too few rows to go by, scores that favour the fewest."""
        is_open = np.isnan(found.means)
        rows = np.where(is_open, 0, found.support) + awaited
        if not self.spread or is_open.all() or rows.min() < _FIRST_ROWS[goal] - _TIE:
            return -rows
        # An arm with no estimate keeps an even share of the batch.
        return -np.where(is_open, rows, np.inf) if (is_open & (awaited <= awaited.mean())).any() else None

    def _differing_means(self) -> list[Contradiction]:
        """The arm whose own trials are furthest from the graph's mean, if that is beyond luck."""
        own, graph = self._own, self._shared
        errors, freedom = own.errors(own.loadings)
        is_testable = (own.unusual >= WELL_FILLED) & ~np.isnan(graph.means)
        chances = np.where(is_testable, 2 * stdtr(freedom, -np.abs(own.means - graph.means) / errors), 1)
        arm = int(chances.argmin())
        if chances[arm] * max(is_testable.sum(), 1) >= FALSE_ALARM_RATE / 10:  # skewness inflates so far a tail
            return []
        observed, fitted = (self.offset + self.factor * found.means[arm] for found in (own, graph))
        return [own_mean_differs(self._candidates.problem, arm, observed, own.support[arm], fitted)]


def _failed_tests(trial: Trial, sample: Sample) -> list[Contradiction]:
    """The reward is tested in bins. Conditioning on bins would break true independences, so it comes last.

    Its effects are therefore dropped, except that one which was set becomes a lone variable: its setting, or none.
    """
    names, effects = list(trial.domains), trial.graph.descendants([trial.reward])
    settings = [name for name in names if name in effects and any(name in targets for targets in trial.log)]
    others = [name for name in names if name not in effects]
    domains = {name: (*range(len(trial.domains[name]) + 1),) for name in settings}
    domains |= {name: (*range(len(trial.domains[name])),) for name in others} | {trial.reward: (*range(_BINS),)}
    kept = trial.graph.subgraph([*others, trial.reward])
    graph = CausalGraph(domains, kept.directed, kept.bidirected)
    problem = make_problem(graph, trial.reward, domains=domains, reward_values=[0.0] * _BINS, arms=[{}])
    bins = (_BINS * (rankdata(sample.values) - 0.5) // len(sample.values)).astype(np.int16)
    ends, parts = np.cumsum(list(map(len, trial.log.values()))), dict[tuple[str, ...], list[Ints]]()
    for (targets, values), own_bins in zip(trial.log.items(), np.split(bins, ends[:-1])):
        shown = [(values[:, names.index(name)] + 1) * (name in targets) for name in settings]
        binned = np.column_stack([*shown, values[:, list(map(names.index, others))], own_bins])
        parts.setdefault((*settings, *filter(others.__contains__, targets)), []).append(binned)
    log = {targets: np.concatenate(rows) for targets, rows in parts.items()}
    return contradictions(problem, log, None, thorough=True)


def _after(found: NumericMeans, awaited: Floats) -> NumericMeans:
    """As if the awaited pulls had turned out as expected."""
    added, sources = awaited @ found.visits, found.sources
    return found._replace(sources=sources._replace(rows=sources.rows + added, freedom=sources.freedom + added))


def _unborrowed(own: NumericMeans) -> NumericMeans:
    """With only each arm's own degrees of freedom, since it may be noisier than those that lent it a variance."""
    freedom = np.minimum(own.sources.freedom, np.maximum(own.sources.rows - 1, 1))
    return own._replace(sources=own.sources._replace(freedom=freedom))


def _upper_bounds(found: NumericMeans, awaited: Floats, radius: Floats) -> Floats:
    errors, freedom = _after(found, awaited).errors(found.loadings)
    bounds: Floats = found.means + errors * stdtrit(freedom, ndtr(np.sqrt(2 * radius)))
    return bounds


def _evidence(found: NumericMeans, leader: int, epsilon: float) -> Floats:
    """Against each challenger: half the square of the normal score that is as rare as its t."""
    errors, freedom = found.errors(found.loadings[leader] - found.loadings)
    margins = np.maximum(found.means[leader] - found.means + epsilon + _TIE, 0)
    chances = stdtr(freedom, -margins / np.maximum(errors, 1e-50))
    evidence: Floats = ndtri(np.maximum(chances, 1e-300)) ** 2 / 2
    evidence[leader] = 1e3
    return np.nan_to_num(evidence, nan=1e3)


def _gains(found: NumericMeans, leader: int, epsilon: float) -> Floats:
    """By arm: how much a pull cuts the variance of the leader's lead over its closest challengers."""
    evidence, rows = _evidence(found, leader, epsilon), found.sources.rows
    stakes = (urgency(evidence) * (1 + evidence)) @ (found.loadings[leader] - found.loadings) ** 2
    gains: Floats = (1 / rows - 1 / (rows + found.visits)) @ stakes
    return gains


def _best_of(scores: Floats, order: Ints) -> int:
    """Near ties go by `order`, so that rounding in other units changes nothing."""
    scores = np.nan_to_num(scores[order], nan=-np.inf, neginf=-np.inf)
    return int(order[np.argmax(scores >= scores.max() - _TIE)])
