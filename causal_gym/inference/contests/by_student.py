"""The contest for a numeric reward, with Student's t for the likelihood."""

from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtr

from causal_gym._common import Floats
from causal_gym.inference.contests.base import OUT_OF_REACH, Contest, Question, urgency
from causal_gym.inference.delta import DIGITS, NumericMeans
from causal_gym.inference.spreads import ENOUGH_ROWS, LEAST_ROWS

_TIE = 1e-7


def least_rows(found: NumericMeans) -> Floats:
    """That each arm needs before estimates steer anything. One that has never varied may pay rarely, and much."""
    return np.where(found.is_flat, ENOUGH_ROWS, float(LEAST_ROWS))


class StudentContest(Contest):
    """`found` is for the question's arms, and epsilon is in its units. Nobody wins unless it `knows_spread`."""

    def __init__(self, question: Question, found: NumericMeans, all_visits: Floats, knows_spread: bool) -> None:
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
        stakes = (urgency(evidence) * (1 + evidence)) @ (found.loadings[self.leader] - found.loadings) ** 2
        gains = (1 / rows - 1 / (rows + found.visits)) @ stakes
        return np.asarray(np.round(gains / (gains.max() or 1), DIGITS))

    def _evidence(self, found: NumericMeans) -> Floats:
        """Half the square of the normal score that is as rare as each challenger's t."""
        errors, freedom = found.errors(found.loadings[self.leader] - found.loadings)
        margins = np.maximum(found.means[self.leader] - found.means + self._question.epsilon + _TIE, 0)
        chances = stdtr(freedom, -margins / np.maximum(errors, 1e-50))
        evidence: Floats = ndtri(np.maximum(chances, 1e-300)) ** 2 / 2
        evidence[self.leader] = OUT_OF_REACH
        return np.nan_to_num(evidence, nan=OUT_OF_REACH)
