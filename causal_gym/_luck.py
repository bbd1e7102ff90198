"""The allowance for luck, when an arm must be named by its mean so far."""

import numpy as np

from causal_gym._common import Floats

LUCK = 1.5  # standard errors


def cautious_means(sums: Floats, rows: Floats) -> Floats:
    """Means of rewards in [0, 1], less their errors under a uniform prior. An arm with no row comes last."""
    means = (sums + 1) / (rows + 2)
    return np.where(rows > 0, means - LUCK * np.sqrt(means * (1 - means) / (rows + 3)), -np.inf)
