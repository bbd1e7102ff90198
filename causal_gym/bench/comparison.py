"""How sure a benchmark's means, differences and ratios are. All intervals are at 95%."""

import numpy as np

from causal_gym._common import Floats

_RESAMPLES = 2000


def bootstrap_interval(values: Floats) -> tuple[float, float]:
    """A percentile bootstrap of the mean. Seeded, so that a rebuilt report is the same."""
    low, high = np.quantile(_resampled_means(values, np.random.default_rng(0)), [0.025, 0.975])
    return float(low), float(high)


def _resampled_means(values: Floats, rng: np.random.Generator) -> Floats:
    from scipy import stats  # slow to import

    if np.ptp(values) == 0:
        return np.full(_RESAMPLES, values[0], float)
    settings = {"n_resamples": _RESAMPLES, "batch": max(1, 2_000_000 // len(values)), "method": "percentile"}
    return np.asarray(stats.bootstrap([values], np.mean, random_state=rng, **settings).bootstrap_distribution)
