"""Causal Bayesian optimisation (Aglietti, Lu, Paleyes and González, AISTATS 2020)."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from causal_gym._common import Floats, whole_number
from causal_gym.agents.base import State
from causal_gym.agents.continuous.base import RangeAgent
from causal_gym.inference.process.curve import Curve, Sample
from causal_gym.inference.stages.equation import Units, fitted_curves
from causal_gym.inference.stages.inputs import Inputs
from causal_gym.inference.stages.observed import Estimate, estimates_from_observations
from causal_gym.inference.stages.terms import Regime, Targets
from causal_gym.models import ContinuousProblem


class _Fit(NamedTuple):
    """An arm's process. `rows` and `start` are all that it depended on."""

    rows: int
    start: Floats | None
    end: Floats
    curve: Curve
    inputs: Inputs
    unit: float
    prior: Estimate


class CBO(RangeAgent):
    """A Gaussian process for each set of variables, whose prior comes from the observations by the do-calculus.

    The prior mean is the estimate m(x) of the reward's mean, and the kernel gains s(x) s(x'), where s is the standard
    error of m. It plays the largest expected improvement for the cost. That is the number of variables set, or
    `problem.arm_costs` if the problem has costs. A pull teaches only its own set.

    Departures from the paper:
    - The kernel is that of `GPTS`, in place of a plain squared exponential, and the noise is learnt.
    - Improvement is over the best mean among the points tried, since the best reward may be luck.
    - Its first points are paid for. It never buys more observations, except as pulls of `do()`.
    - A set gets no prior if hidden causes tie one of its variables to a child that it leaves alone.

    Args:
        initial: how many random points each set starts with. The authors' code gives each 10 for free.
    """

    state_names = ("_begun", "_observed")
    _rebuilt = ("rows", "_factors", "_priors", "_fits")

    def __init__(self, problem: ContinuousProblem, *, seed: int | None = None, initial: int = 3) -> None:
        super().__init__(problem, seed=seed)
        self.initial = whole_number("initial", initial, 2)
        self._begun, self._observed = np.zeros(len(problem.arms)), 0
        self._priors: dict[Targets, Estimate] = {}
        self._fits: dict[Targets, _Fit] = {}
        costs = problem.arm_costs if problem.costs else [max(len(arm), 1) for arm in problem.arms]
        self._costs = dict(zip(problem.arms, map(float, costs)))

    def act(self) -> Any:
        arms = self.problem.arms
        counts = np.maximum(self._begun, [len(self._rows_of(arm)) for arm in arms])
        if counts.min() < self.initial or len(self._fits) < len(arms):
            waiting = [
                number for number, arm in enumerate(arms) if counts[number] < self.initial or arm not in self._fits
            ]
            arm = min(waiting, key=counts.__getitem__)
            self._begun[arm] = counts[arm] + 1
            return self._random_action(arms[arm], self.rng)
        best = max(self._belief(arm, self._rows_of(arm).columns(arm))[0].max() for arm in arms)

        def improvement(arm: Targets, settings: Floats) -> Floats:
            means, errors = self._belief(arm, settings)
            scores = (means - best) / errors
            return np.asarray(errors * (scores * ndtr(scores) + _density(scores)) / self._costs[arm])

        return self._best_action(improvement, arms)

    def recommend(self) -> Any:
        rng, known = np.random.default_rng(self._entropy), [arm for arm in self.problem.arms if arm in self._fits]
        return self._recommended(lambda *at: self._belief(*at)[0], lambda *at: self._belief(*at)[1], known, rng)

    def saved_state(self) -> State:
        fits = [[list(arm), fit.rows, fit.start] for arm, fit in self._fits.items()]
        return super().saved_state() | {"fits": fits}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        self._estimate()
        for arm, rows, start in state["fits"]:
            self._fit(tuple(arm), rows, start)

    def _learn(self) -> None:
        arm = self.rows.regimes[self.rows.codes[-1]].targets
        self._fit(arm, len(self.rows), self._fits[arm].end if arm in self._fits else None)

    def _learn_log(self, regimes: Sequence[Regime]) -> None:
        self._observed = len(self.rows)
        self._estimate()
        for arm in self.problem.arms:
            self._fit(arm, len(self.rows), None)

    def _estimate(self) -> None:
        self._priors = estimates_from_observations(self.problem, self._factors, self.rows.take(slice(self._observed)))

    def _fit(self, arm: Targets, count: int, start: Floats | None) -> None:
        if len(rows := self._rows_of(arm, count)) < 2:
            return
        centre, unit = Units.of(self.rows.columns([self.problem.reward])[:count, 0])
        prior = self._priors.get(arm) or Estimate(np.array([centre, 0.0]))
        settings, rng = rows.columns(arm), np.random.default_rng(count)
        inputs, (means, errors) = Inputs(arm, settings, self._factors), prior.at(settings)
        surprises = (rows.columns([self.problem.reward])[:, 0] - means) / unit
        sample = Sample(inputs.points(settings), surprises, 1 / rows.samples, _nuisance(errors / unit))
        (curve,), end = fitted_curves(inputs.factors, sample, rows.leading(rng), 1, start, rng)
        self._fits[arm] = _Fit(count, start, end, curve, inputs, unit, prior)

    def _belief(self, arm: Targets, settings: Floats) -> tuple[Floats, Floats]:
        """The mean of what each pays, and its standard error."""
        fit = self._fits[arm]
        prior_means, prior_errors = fit.prior.at(settings)
        means, errors = fit.curve.marginals(fit.inputs.points(settings), _nuisance(prior_errors / fit.unit))
        return self._sign * (prior_means + fit.unit * means), fit.unit * errors.clip(1e-9)


def _nuisance(errors: Floats) -> Floats:
    return np.column_stack([np.ones(len(errors)), errors])


def _density(scores: Floats) -> Floats:
    return np.asarray(np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi))
