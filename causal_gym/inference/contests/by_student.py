"""The contest for a numeric reward, with Student's t for the likelihood."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtr

from causal_gym._common import Floats
from causal_gym.inference.contests.base import OUT_OF_REACH, Contest, Question, urgency
from causal_gym.inference.delta import NumericMeans, Sums, held_sparsely
from causal_gym.inference.joint import DIGITS
from causal_gym.inference.spreads import ENOUGH_ROWS, LEAST_ROWS

_TIE = 1e-7


def least_rows(found: NumericMeans) -> Floats:
    """That each arm needs before estimates steer anything. One that has never varied may pay rarely, and much."""
    return np.where(found.is_flat, ENOUGH_ROWS, float(LEAST_ROWS))


class StudentContest(Contest):
    """`found` is for the question's arms, and epsilon is in its units. Nobody wins unless it `knows_spread`."""

    def __init__(self, question: Question, found: NumericMeans, all_visits: Any, knows_spread: bool) -> None:
        self._question, self._found, self._all_visits, self._knows_spread = question, found, all_visits, knows_spread
        self._is_open = np.isnan(found.means)
        self._rows = np.where(self._is_open, 0, found.support)
        self.leader = question.leader(np.nan_to_num(found.means, nan=-OUT_OF_REACH), _TIE)

    @cached_property
    def is_won(self) -> bool:
        has_rows = self._knows_spread and (self._rows >= least_rows(self._found) - _TIE).all()
        return bool(has_rows and self._evidence(self._found).min() > self._question.needed)

    def gains(self, awaited: Floats) -> Floats:
        """How much a pull cuts the variance of the leader's lead over its closest challengers."""
        rows: Floats = (self._rows + awaited[self._question.arms]).round(DIGITS)
        is_short = (rows < least_rows(self._found)) | self._is_open.all()
        if is_short.any():
            return np.where(is_short & (rows == rows[is_short].min()), 1.0, 0.0)
        if (is_owed := self._is_open & (rows <= awaited[self._question.arms].mean())).any():
            return np.where(is_owed, 1 / rows, 0.0)  # an arm with no estimate keeps an even share of a batch
        found = self._found.after(awaited @ self._all_visits)
        evidence, rows = self._evidence(found), found.sources.rows
        stakes = (urgency(evidence) * (1 + evidence)) @ self._leads.squares
        if sparse.issparse(self._visits):
            arms, sources, visits = sparse.find(self._visits)
            gains = np.bincount(
                arms, (1 / rows[sources] - 1 / (rows[sources] + visits)) * stakes[sources], len(evidence)
            )
        else:
            gains = (1 / rows - 1 / (rows + self._visits)) @ stakes
        return np.asarray(np.round(gains / (gains.max() or 1), DIGITS))

    @cached_property
    def _leads(self) -> Sums:
        return Sums(self._found.loadings[self.leader] - self._found.loadings)

    @cached_property
    def _visits(self) -> Any:
        return held_sparsely(self._found.visits)

    def _evidence(self, found: NumericMeans) -> Floats:
        """Half the square of the normal score that is as rare as each challenger's t."""
        errors, freedom = self._leads.errors(found.sources)
        margins = np.maximum(found.means[self.leader] - found.means + self._question.epsilon + _TIE, 0)
        chances = stdtr(freedom, -margins / np.maximum(errors, 1e-50))
        evidence: Floats = ndtri(np.maximum(chances, 1e-300)) ** 2 / 2
        evidence[self.leader] = OUT_OF_REACH
        return np.nan_to_num(evidence, nan=OUT_OF_REACH)
