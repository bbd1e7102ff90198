"""Differences between designs that were scored on the same rows."""

import numpy as np

from causal_gym._common import Floats


def paired_differences(means: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """For each two designs: the difference of their means, and the standard deviation of one row's difference."""
    variances = np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance
    return np.subtract.outer(means, means), np.sqrt(np.maximum(variances, 0))
