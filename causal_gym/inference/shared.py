"""What the data so far say about every arm's mean."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from causal_gym._common import FilePath, Floats, Ints, action_index, real_number, whole_number
from causal_gym._state import State, Stateful
from causal_gym.errors import UsageError
from causal_gym.inference.kl import interval_radius
from causal_gym.inference.likelihood.factorisation import DEFAULT_TYPES, MAX_TYPES, Component
from causal_gym.inference.likelihood.fitter import Fitter
from causal_gym.inference.likelihood.optimism import Optimist
from causal_gym.inference.likelihood.terms import likelihood_of
from causal_gym.models import Problem

_DRAW_TOLERANCE = 0.05  # of log-likelihood: small beside the half a unit per parameter that a draw itself costs


class Inference(Stateful):
    """Takes rows from any intervention, and gives means, intervals and draws for all of `problem.arms`.

    Every row informs every arm that the graph links it to. All answers assume that the graph is right.

    Args:
        max_types: components with more response types than this are modelled by tables.
        canonical: model every variable as Wei et al. do, even if it cannot affect the reward, or raise `LimitError`.

    Attributes:
        counts: its whole memory of the data, which does not grow with the rows.
    """

    state_names = ("counts", "types=_sampler.best.types")

    def __init__(self, problem: Problem, *, max_types: int = DEFAULT_TYPES, canonical: bool = False) -> None:
        if not isinstance(problem, Problem):
            raise UsageError("Inference is for causal bandits: give it `env.unwrapped.problem` of a CausalBandit id")
        if problem.is_numeric:
            raise UsageError(f"Inference needs a discrete reward, and {problem.reward} is a number")
        self.problem = problem
        self.likelihood = likelihood_of(problem, whole_number("max_types", max_types, 1, MAX_TYPES), canonical)
        self.counts: Floats = np.zeros(self.likelihood.term_count)
        self._sampler = Fitter(self.likelihood, _DRAW_TOLERANCE)
        self._draw_prior, self._prior_counts = np.nan, self.likelihood.uniform

    @property
    def components(self) -> tuple[Component, ...]:
        """The graph's confounded components, and the form that models each."""
        return tuple(self.likelihood.factorisation.components)

    def add(self, arm: int, observation: Any) -> None:
        """Take what the environment returned for one pull."""
        arm = action_index(arm, len(self.problem.arms))
        self.add_checked(arm, self.problem.checked(arm, observation))

    def observe(self, data: FilePath | Any) -> None:
        """Take a log of observations and experiments, on the menu or not, as the causal agents' `observe` does."""
        from causal_gym.tables.logs import read_log  # pandas is slow to import

        for targets, values in read_log(data, self.problem)[0].items():
            self.add_rows(targets, values)

    def means(self, prior: float = 0.1) -> Floats:
        """Each arm's mean under the best fit, with `prior` imagined rows in each stratum.

        Where the data do not identify a mean, this is just one point inside its interval.
        """
        weights = self.counts + real_number("prior", prior, 0, strict=True) * self.likelihood.uniform
        return Fitter(self.likelihood, 1e-5).means(weights)

    def intervals(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Profile-likelihood intervals, as lower and upper ends. Each holds alone, at one look at the data."""
        radius = interval_radius(level)
        return self.lower_bounds(radius), self.upper_bounds(radius)

    def upper_bounds(self, radius: ArrayLike) -> Floats:
        """Each arm's largest mean in any model within `radius` of the best log-likelihood. It may differ by arm."""
        return self._largest_means(np.array(self.problem.reward_values), radius)

    def lower_bounds(self, radius: ArrayLike) -> Floats:
        """Likewise each arm's least mean."""
        return 1 - self._largest_means(1 - np.array(self.problem.reward_values), radius)

    def draw(self, rng: np.random.Generator, prior: float = 2.0) -> Floats:
        """All arms' means in one model from the posterior, with `prior` imagined rows in each stratum.

        It is exact for probability tables, and a weighted likelihood bootstrap for response types.
        """
        if prior != self._draw_prior:  # an agent draws every round, nearly always with one prior
            self._prior_counts = real_number("prior", prior, 0, strict=True) * self.likelihood.uniform
            self._draw_prior = prior
        return self._sampler.means(rng.standard_gamma(self.counts + self._prior_counts))

    def saved_state(self) -> State:
        """For `save_agent`: the counts, what each run of them counts, and the start of the next draw's fit."""
        return super().saved_state() | {"factors": self._factors()}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        if state["factors"] != self._factors():
            raise ValueError("its counts do not fit its graph")
        super().restore_state({"types": self._sampler.best.types, **state})

    def add_checked(self, arm: int, values: Sequence[int]) -> None:
        """Internal: `add` for a caller that has checked both."""
        self.likelihood.count_pull(arm, values, self.counts)

    def add_rows(self, targets: tuple[str, ...], values: Ints) -> None:
        """Internal: checked rows of domain positions, in all of which `targets` were set."""
        self.counts += self.likelihood.count(targets, values)

    def _factors(self) -> list[list[list[str]]]:
        return [list(map(list, factor)) for factor in self.likelihood.first_term]

    def _largest_means(self, reward_values: Floats, radius: Any) -> Floats:
        arms = np.arange(len(self.problem.arms))
        if np.ndim(radius) == 0:
            radius = np.full(len(arms), real_number("radius", radius, 0, strict=True))
        radii = np.array(radius, float)
        if radii.shape != arms.shape or not np.all(np.isfinite(radii) & (radii > 0)):
            raise UsageError(f"radius must be a number above 0, or one for each of the {len(arms)} arms")
        optimist = Optimist(self.likelihood, reward_values)
        optimist.refit(self.counts)
        return optimist.careful(arms, radii)
