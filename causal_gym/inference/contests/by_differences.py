"""The contest among means whose errors move together. What they share, such as a block's effect, cancels."""

from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtr

from causal_gym._common import Floats
from causal_gym.inference.contests.base import OUT_OF_REACH, Contest, Question, urgency
from causal_gym.inference.joint import DIGITS, Joint
from causal_gym.inference.spreads import LEAST_ROWS

_TIE = 1e-7
_RIVALS = 64  # the closest challengers, for whose sake a pull is chosen
_TRIED = 5  # the best arms with rows of their own, which may win in place of one that has none


class JointContest(Contest):
    """`joint` is for the question's arms, and epsilon is in its units. A winner needs three rows of its own."""

    def __init__(self, question: Question, joint: Joint) -> None:
        self._question, self._joint, self._is_open = question, joint, np.isnan(joint.means)
        self._means = np.nan_to_num(joint.means, nan=-OUT_OF_REACH)
        self.leader = question.leader(self._means, _TIE)
        if joint.rows[self.leader] < LEAST_ROWS:
            # In a range the best value moves with every row, so it would never get its rows.
            tried = [arm for arm in np.argsort(-self._means).tolist() if joint.rows[arm]][:_TRIED]
            good = [arm for arm in tried if self._evidence(arm, joint.covariance).min() > question.needed]
            self.leader = max(good, key=joint.rows.__getitem__, default=self.leader)

    @cached_property
    def is_won(self) -> bool:
        return self._would_win(self._joint.covariance, self._joint.rows)

    def would_win(self, awaited: Floats) -> bool:
        """Whether it will have won after these pulls, if they turn out as expected."""
        return self._would_win(self._joint.after(awaited), self._joint.rows + awaited)

    def gains(self, awaited: Floats) -> Floats:
        """How much a pull cuts the variance of the leader's lead over its closest challengers."""
        joint, leader, awaited = self._joint, self.leader, awaited[self._question.arms]
        rows = joint.rows + awaited
        if (is_short := rows < joint.least_rows).any():
            return np.where(is_short & (rows == rows[is_short].min()), 1.0, 0.0)
        if (is_owed := self._is_open & (awaited <= awaited.mean())).any():
            return np.where(is_owed, 1 / (1 + awaited), 0.0)  # an arm with no estimate keeps an even share of a batch
        covariance = joint.after(awaited)
        evidence = self._evidence(leader, covariance, awaited.sum())
        is_first_of_block = joint.has_blocks and not awaited.any()  # alone in its block, it would teach nothing
        if is_first_of_block or (rows[leader] < LEAST_ROWS and evidence.min() > self._question.needed):
            return np.where(np.arange(len(rows)) == leader, 1.0, 0.0)
        rivals = np.argsort(evidence, kind="stable")[:_RIVALS]
        links = covariance[leader] - covariance[rivals]
        spreads = np.diag(covariance)[:-1] + 2 * covariance[-1, :-1] + covariance[-1, -1] + joint.noise
        stakes = urgency(evidence[rivals]) * (1 + evidence[rivals])
        gains = stakes @ (links[:, :-1] + links[:, -1:]) ** 2 / spreads
        return np.asarray(np.round(gains / (gains.max() or 1), DIGITS))

    def _would_win(self, covariance: Floats, rows: Floats) -> bool:
        if self._is_open.any() or (rows < self._joint.least_rows).any() or rows[self.leader] < LEAST_ROWS:
            return False
        added = (rows - self._joint.rows).sum()
        return bool(self._evidence(self.leader, covariance, added).min() > self._question.needed)

    def _evidence(self, leader: int, covariance: Floats, added: float = 0.0) -> Floats:
        """Half the square of the normal score that is as rare as each challenger's t, with `added` rows more."""
        joint, count = self._joint, len(self._means)
        own = np.diag(covariance)[:count]
        errors = np.sqrt(np.maximum(own + own[leader] - 2 * covariance[leader, :count], 1e-100))
        inverse = (own**2 / joint.freedom + own[leader] ** 2 / joint.freedom[leader]) / (
            own + own[leader] + 1e-100
        ) ** 2
        freedom = joint.freedom.min() if joint.is_pooled else np.maximum(1 / np.maximum(inverse, 1e-12), 1)
        margins = np.maximum(self._means[leader] - self._means + self._question.epsilon + _TIE, 0)
        evidence: Floats = ndtri(np.maximum(stdtr(freedom + added, -margins / errors), 1e-300)) ** 2 / 2
        evidence[leader] = OUT_OF_REACH
        return evidence
