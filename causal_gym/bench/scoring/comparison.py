"""How sure a benchmark's means, differences and ratios are. All intervals are at 95%."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from causal_gym._common import Floats

RATIO_COLUMNS = ["agent", "baseline", "envs", "ratio", "ratio_low", "ratio_high"]
_RESAMPLES = 2000


def half_width(error: pd.Series, runs: pd.Series) -> pd.Series:
    """Of Student's interval for a mean with this standard error."""
    from scipy.special import stdtrit  # slow to import

    return error * stdtrit(runs - 1, 0.975)


def bootstrap_interval(values: Floats) -> tuple[float, float]:
    """A widened percentile bootstrap of the mean. Seeded, so that a rebuilt report is the same."""
    low, high = np.quantile(_resampled_means(values, np.random.default_rng(0)), [0.025, 0.975])
    mean, stretch = values.mean(), _stretch([values], [1.0])
    return float(mean + stretch * (low - mean)), float(mean + stretch * (high - mean))


def _stretch(samples: Sequence[Floats], scales: Sequence[float]) -> float:
    """Percentiles of few runs lie too close. This is Welch's width over theirs, for a sum of means over `scales`."""
    from scipy.special import ndtri, stdtrit  # slow to import

    runs = np.array([len(values) for values in samples])
    variances = np.array([np.var(values / scale, ddof=1) for values, scale in zip(samples, scales)]) / runs
    if not variances.any():
        return 1.0
    shares = variances / variances.sum()
    freedom = 1 / np.sum(shares**2 / (runs - 1))
    return float(stdtrit(freedom, 0.975) / ndtri(0.975) / np.sqrt(np.sum(shares * (runs - 1) / runs)))


def _resampled_means(values: Floats, rng: np.random.Generator) -> Floats:
    from scipy import stats  # slow to import

    if np.ptp(values) == 0:
        return np.full(_RESAMPLES, values[0], float)
    settings = {"n_resamples": _RESAMPLES, "batch": max(1, 2_000_000 // len(values)), "method": "percentile"}
    return np.asarray(stats.bootstrap([values], np.mean, random_state=rng, **settings).bootstrap_distribution)


def differences_from_best(summary: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Each row's mean less the least on its environment, with Welch's interval, since agents' runs are not paired."""
    from scipy.special import stdtrit

    best = summary.loc[summary.groupby("env")[f"{measure}_mean"].transform("idxmin")].set_axis(summary.index)
    difference = summary[f"{measure}_mean"] - best[f"{measure}_mean"]
    own, theirs = summary[f"{measure}_se"] ** 2, best[f"{measure}_se"] ** 2
    freedom = (own + theirs) ** 2 / (own**2 / (summary["runs"] - 1) + theirs**2 / (best["runs"] - 1))
    width = stdtrit(freedom, 0.975) * np.sqrt(own + theirs)
    width = width.mask((summary["agent"] == best["agent"]) | (own + theirs == 0), 0.0)
    return pd.DataFrame(
        {"difference": difference, "difference_low": difference - width, "difference_high": difference + width}
    )


def ratios_to_baseline(runs: pd.DataFrame, measure: str, baseline: str) -> pd.DataFrame:
    """For each agent: the geometric mean, over environments, of its mean over the baseline's.

    The interval resamples the runs within each environment, so it speaks of these environments and no others.
    One on which either mean is not above 0 has no ratio, and `envs` counts the rest.
    """
    rng = np.random.default_rng(0)
    groups = {pair: own.to_numpy(float) for pair, own in runs.groupby(["agent", "env"], sort=False)[measure]}
    resampled = {pair: _resampled_means(values, rng) for pair, values in groups.items()}
    usable = {pair for pair, values in groups.items() if values.mean() > 0}
    rows = []
    for agent in runs["agent"].unique():
        envs = [env for env in runs["env"].unique() if {(agent, env), (baseline, env)} <= usable]
        if not envs:
            continue
        ratio = np.exp(np.mean([np.log(groups[agent, env].mean() / groups[baseline, env].mean()) for env in envs]))
        with np.errstate(divide="ignore", invalid="ignore"):
            draws = np.exp(np.mean([np.log(resampled[agent, env] / resampled[baseline, env]) for env in envs], axis=0))
        samples = [groups[each, env] for each in (agent, baseline) for env in envs]
        low = high = np.nan
        if min(map(len, samples)) > 1:
            ends = np.nanquantile(draws, [0.025, 0.975], method="nearest")
            low, high = ratio * (ends / ratio) ** _stretch(samples, [values.mean() for values in samples])
        rows.append([agent, baseline, len(envs), ratio, low, high])
    return pd.DataFrame(rows, columns=RATIO_COLUMNS)
