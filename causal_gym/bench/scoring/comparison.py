"""How sure a benchmark's means, differences and ratios are. All intervals are at 95%."""

from typing import NamedTuple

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
    """A percentile bootstrap of the mean. Seeded, so that a rebuilt report is the same."""
    from scipy import special, stats  # slow to import

    if np.ptp(values) == 0:
        return float(values[0]), float(values[0])
    runs, mean = len(values), values.mean()
    settings = {"n_resamples": _RESAMPLES, "batch": max(1, 2_000_000 // runs), "method": "percentile"}
    low, high = stats.bootstrap(
        [values], np.mean, random_state=np.random.default_rng(0), **settings
    ).confidence_interval
    # Percentiles of few runs lie too close. This is Student's width over theirs.
    stretch = special.stdtrit(runs - 1, 0.975) / special.ndtri(0.975) * np.sqrt(runs / (runs - 1))
    return float(mean + stretch * (low - mean)), float(mean + stretch * (high - mean))


class Noise(NamedTuple):
    """Of the logarithm of an agent's geometric mean over some environments."""

    variance: float
    freedom: float

    @classmethod
    def of(cls, scores: pd.DataFrame) -> "Noise":
        """From scores by run and environment, by the delta method.

        A run has the same seeds on every environment, so like environments err together. The unit is a whole row.
        """
        scores = scores.dropna(how="all")
        if not scores.count().min() > 1:
            return cls(np.nan, np.nan)
        by_run, runs = ((scores / scores.mean() - 1) / scores.count()).fillna(0).mean(axis=1), len(scores)
        return cls(float(by_run @ by_run) * runs / (runs - 1), runs - 1)

    def margin(self, other: "Noise") -> float:
        """Half of Welch's interval for the difference of the two."""
        from scipy.special import stdtrit  # slow to import

        if (variance := self.variance + other.variance) == 0:
            return 0.0
        freedom = 1 / sum((each.variance / variance) ** 2 / each.freedom for each in (self, other))
        return float(stdtrit(freedom, 0.975) * np.sqrt(variance))


def scores_by_agent(runs: pd.DataFrame, measure: str) -> dict[str, pd.DataFrame]:
    """By run and environment, for those on which the agent's mean is above 0."""
    by_agent = runs.astype({measure: float}).groupby("agent", sort=False)
    tables = {agent: own.pivot(index="run", columns="env", values=measure) for agent, own in by_agent}
    return {agent: table.loc[:, table.mean() > 0] for agent, table in tables.items()}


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

    The interval speaks of these environments and no others. One on which either mean is not above 0 has no ratio, and
    `envs` counts the rest.
    """
    scores, rows = scores_by_agent(runs, measure), []
    for agent, own in scores.items():
        envs = own.columns.intersection(scores[baseline].columns if baseline in scores else [])
        if len(envs):
            own, theirs = own[envs], scores[baseline][envs]
            ratio = np.exp(np.log(own.mean() / theirs.mean()).mean())
            factor = np.exp(Noise.of(own).margin(Noise.of(theirs))) ** (agent != baseline)
            rows.append([agent, baseline, len(envs), ratio, ratio / factor, ratio * factor])
    return pd.DataFrame(rows, columns=RATIO_COLUMNS)
