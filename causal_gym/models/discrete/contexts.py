"""The truth in each context, and draws that agree with the context that was shown."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from causal_gym._common import Floats, Ints
from causal_gym.errors import DataError
from causal_gym.models.discrete.mechanisms import in_units
from causal_gym.models.discrete.model import CausalModel
from causal_gym.models.discrete.problem import Problem, arm_label
from causal_gym.models.discrete.replay import ReplayModel
from causal_gym.models.protocols import Sampler

_MOST_DRAWS = 2**18  # at once


class ContextSampler:
    """Its menu has each arm in each context, and then a plain draw. A row ends with the next round's context.

    Attributes:
        chances: of each of `problem.contexts`.
        means: by context and arm. They are NaN in a context that never comes up.
    """

    def __init__(self, model: CausalModel | ReplayModel, problem: Problem, sampler: Sampler, is_direct: bool) -> None:
        """`sampler` draws for the arms and then a plain observation, whatever the context."""
        self._problem, self._sampler = problem, sampler
        self._direct = model.sampler_by_context(problem) if is_direct else None
        joint = model.distributions(problem.arms, (*problem.context, problem.reward))
        joint = joint.reshape(len(problem.arms), len(problem.contexts), -1).swapaxes(0, 1)
        by_arm = joint.sum(axis=2)
        # In a replayed log the arms' rows show the contexts in slightly different shares.
        self.chances: Floats = by_arm.mean(axis=1)
        for context, arm in np.argwhere((by_arm == 0) & (self.chances[:, None] > 0))[:1]:
            raise DataError(
                f"the log has no row of {arm_label(problem.arms[arm])} where {problem.context_label(context)}: "
                "use a coarser context, or raise min_rows"
            )
        paid = joint @ problem.as_discrete.reward_values
        self.means = in_units(paid / np.where(by_arm > 0, by_arm, np.nan), model.span)
        tries = 2 / np.maximum(by_arm, 1 / _MOST_DRAWS)
        if problem.is_numeric:  # its units move the last digit, which must not change the draws
            tries = tries.round(6)
        self._tries = np.append(np.ceil(tries), 1).astype(np.int64)
        self._ends = self.chances.cumsum() / self.chances.cumsum()[-1]
        self._values = np.array(problem.contexts)

    def draw(self, arms: Ints, rng: np.random.Generator) -> NDArray[Any]:
        if self._direct is None:
            rows = self._by_rejection(arms, rng)
        else:
            rows, is_plain = self._blank_rows(len(arms)), arms == self.means.size
            rows[~is_plain] = self._direct.draw(arms[~is_plain], rng)
            if is_plain.any():
                rows[is_plain] = self._sampler.draw(np.full(is_plain.sum(), len(self._problem.arms)), rng)
        return np.hstack([rows, self._values[self._ends.searchsorted(rng.random(len(arms)), "right")]])

    def _blank_rows(self, count: int) -> NDArray[Any]:
        return np.empty((count, len(self._problem.variables)), float if self._problem.is_numeric else np.int64)

    def _by_rejection(self, arms: Ints, rng: np.random.Generator) -> NDArray[Any]:
        """It is exact, since no arm changes the context. Its draws are frozen with the environments' versions."""
        problem, plain = self._problem, len(self._tries) - 1
        wanted, menu = np.divmod(arms, len(problem.arms))
        menu[arms == plain] = len(problem.arms)
        rows, waiting = self._blank_rows(len(arms)), np.arange(len(arms))
        while len(waiting):
            tries = np.minimum(self._tries[arms[waiting]], max(_MOST_DRAWS // len(waiting), 1))
            owners = np.repeat(waiting, tries)
            drawn = self._sampler.draw(menu[owners], rng)
            fits = (problem.context_numbers(drawn[:, problem.context_columns]) == wanted[owners]) | (
                arms[owners] == plain
            )
            served, first = np.unique(owners[fits], return_index=True)
            rows[served] = drawn[fits][first]
            waiting = np.setdiff1d(waiting, served, assume_unique=True)
        return rows
