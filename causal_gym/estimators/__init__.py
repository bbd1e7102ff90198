"""Estimators of a causal effect, and intervals for their asymptotic variances."""

from causal_gym.estimators.intervals import AsymptoticSequence, SplitSampleBound
from causal_gym.estimators.learners import Learners
from causal_gym.estimators.scores import aipw_score, front_door_score

__all__ = ["AsymptoticSequence", "Learners", "SplitSampleBound", "aipw_score", "front_door_score"]
