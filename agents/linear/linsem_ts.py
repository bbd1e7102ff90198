"""LinSEM-TS (Varici, Shanmugam, Sattigeri and Tajer, JMLR 2023)."""

from typing import Any

from causal_gym._common import real_number
from causal_gym.agents.bandit import BanditAgent
from causal_gym.inference.regression import Regressions
from causal_gym.models import LinearProblem

_ROWS_FOR_UNITS = 3


class LinSEMTS(BanditAgent):
    """Draws the weights of each variable's two equations from their posteriors, and plays the best set under them.

    With x as 1 and the parents, V = I + sum of x x', and g = sum of x times the value, the weights are drawn from a
    normal with mean V^-1 g and covariance noise^2 V^-1. A pull teaches one equation of every variable.

    Args:
        noise: the standard deviation of every variable's noise. The paper's is 1. By default the variables are
            standardised and each equation's noise is drawn too, since the paper's prior fails in other units.
    """

    problem_class = LinearProblem
    _rebuilt = state_names = ("_regressions",)

    def __init__(self, problem: LinearProblem, *, seed: int | None = None, noise: float | None = None) -> None:
        super().__init__(problem, seed=seed)
        self.noise = None if noise is None else real_number("noise", noise, 0, strict=True)
        self._regressions = Regressions(problem, self.noise or 0.0)

    def choose(self) -> int:
        if self.noise is None and self._regressions.rows < _ROWS_FOR_UNITS:
            return int(self.rng.integers(len(self.pulls)))
        return self.best_of(self._regressions.means(self.rng))

    def learn(self, arm: int, values: list[Any], reward: float) -> None:
        self._regressions.add(arm, values)

    def _favourite(self) -> int:
        """The best arm under the posterior means, which may never have been pulled."""
        return self.named_by(self._regressions.means())

    def behaviour_version(self) -> int:
        """Version 1 took its estimates of the noise for the truth."""
        return 2 if self.noise is None else 1
