"""A trial as agents take it: more is better, and the reward is in [0, 1] or else in standard deviations."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats, Log, Outcomes
from causal_gym.inference.spreads import WELL_FILLED, Sample
from causal_gym.models import Problem
from causal_gym.models.frozen import FrozenDict
from causal_gym.tables.rows import Trial

_NARROW = 0.1  # rewards that span less of [0, 1] are stretched, since the solvers' tolerances are absolute


class Units(NamedTuple):
    """A reward is `offset + factor *` its value here. The factor is negative to minimise."""

    offset: float
    factor: float
    spread: float  # the standard deviation of one row, or 0 if a measurement has never varied

    def in_own_units(self, values: Floats) -> Floats:
        return self.offset + self.factor * values


class Scaled(NamedTuple):
    problem: Problem
    log: Log
    outcomes: Outcomes
    units: Units


def scaled(trial: Trial, problem: Problem, minimise: bool) -> Scaled:
    if trial.pay is not None:
        return _discrete(problem, trial.log, np.array(trial.pay.values, float), minimise)
    rewards = np.concatenate([np.zeros(0), *trial.outcomes.values()])
    if (pays := _two_values(trial, rewards)) is not None:
        log = {targets: values.copy() for targets, values in trial.log.items()}
        for targets, paid in trial.outcomes.items():
            log[targets][:, problem.reward_column] = paid == pays[1]
        return _discrete(problem, log, pays, minimise)
    sample = Sample(rewards)
    factor = -sample.unit if minimise else sample.unit
    outcomes = {targets: (paid - sample.centre) / factor for targets, paid in trial.outcomes.items()}
    problem = replace(problem, domains=FrozenDict({**problem.domains, problem.reward: ()}), reward_values=())
    return Scaled(problem, trial.log, outcomes, Units(sample.centre, factor, float(sample.scale > 0)))


def _two_values(trial: Trial, rewards: Floats) -> Floats | None:
    """A measurement's values, if it has just two and there is a confounder. Only a discrete likelihood can undo one."""
    if not any(map(trial.graph.ancestors([trial.reward]).issuperset, trial.graph.bidirected)):
        return None
    values, rows = np.unique(rewards, return_counts=True)
    return values if len(values) == 2 and rows.min() >= WELL_FILLED else None


def _discrete(problem: Problem, log: Log, pays: Floats, minimise: bool) -> Scaled:
    is_stretched = np.ptp(pays) > 0 and (pays.min() < 0 or pays.max() > 1 or np.ptp(pays) < _NARROW)
    offset, factor = (float(pays.min()), float(np.ptp(pays))) if is_stretched else (0.0, 1.0)
    if minimise:
        offset, factor = offset + factor, -factor
    values = ((pays - offset) / factor).clip(0, 1) + 0.0
    problem = replace(problem, reward_values=tuple(values.tolist()))
    outcomes = {targets: problem.rewards(rows) for targets, rows in log.items()}
    with_ends = np.concatenate([*outcomes.values(), [values.min(), values.max()]])  # so that the spread is not 0
    return Scaled(problem, log, outcomes, Units(offset, factor, float(with_ends.std())))
