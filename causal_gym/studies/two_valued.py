"""A measurement that has shown just two values, on a graph whose confounders only the discrete likelihood can undo."""

import numpy as np

from causal_gym._common import Floats
from causal_gym.inference.spreads import WELL_FILLED
from causal_gym.studies.analysis import Estimates, Search
from causal_gym.studies.candidates import Candidates
from causal_gym.studies.discrete import DiscreteAnalysis
from causal_gym.tables.rewards import Pay
from causal_gym.tables.trials import Trial


def with_two_states(trial: Trial) -> Trial | None:
    """The trial with the two values as its reward's states, if it is such a one."""
    causes = trial.graph.ancestors([trial.reward])
    if not trial.rows or not any(map(causes.issuperset, trial.graph.bidirected)):
        return None
    values, rows = np.unique(np.concatenate(list(trial.outcomes.values())), return_counts=True)
    if len(values) != 2 or rows.min() < WELL_FILLED:
        return None
    log = {targets: rows.copy() for targets, rows in trial.log.items()}
    for targets, paid in trial.outcomes.items():
        log[targets][:, list(trial.domains).index(trial.reward)] = paid == values[1]
    return trial._replace(log=log, pay=Pay((0, 1), values.tolist()))


class TwoValuedAnalysis(DiscreteAnalysis):
    """The two values were only seen, so a candidate whose mean the rows leave open may pay anything."""

    def __init__(self, trial: Trial, candidates: Candidates, minimise: bool, level: float, agent: str, seed: int):
        super().__init__(trial, candidates, minimise, level, agent, seed)
        self.by_graph = _unbounded(self.by_graph)

    def by_own_trials(self) -> Estimates:
        return _unbounded(super().by_own_trials())

    def row_variances(self, estimates: Estimates, level: float) -> tuple[Floats, Floats]:
        low, high = np.clip([estimates.low, estimates.high], self._values.min(), self._values.max())
        return super().row_variances(estimates._replace(low=low, high=high), level)

    def earn(self, agent: str, batch: int, seed: int) -> list[int]:
        return [*self._open_arms(), *super().earn(agent, batch, seed)][:batch]

    def find(self, epsilon: float, delta: float, batch: int, seed: int) -> Search:
        search, open_arms = super().find(epsilon, delta, batch, seed), self._open_arms()
        return Search([*open_arms, *search.next][:batch], None if open_arms else search.winner)

    def _open_arms(self) -> list[int]:
        identified = (self.by_graph if self.trusts_graph else self.by_own_trials()).identified
        return [arm for arm in self._candidates.experiments(self.trusts_graph).tolist() if not identified[arm]]


def _unbounded(estimates: Estimates) -> Estimates:
    means, low, high, known = estimates
    return Estimates(
        np.where(known, means, np.nan), np.where(known, low, -np.inf), np.where(known, high, np.inf), known
    )
